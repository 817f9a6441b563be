use girih_tables::FeatureId;

use crate::{BASE, read_layers, with};

/// The value of an expression after some definitions, with all features off and with all on.
fn values(definitions: &str, expr: &str) -> [i128; 2] {
    with(&format!("{definitions} probe {expr};"), |read| {
        let variants = read.cx.variants(&read.cx.description.all("probe").next().unwrap().head[0]).unwrap();
        [false, true].map(|on| variants.iter().find(|(when, _)| read.cx.bdds.evaluate(*when, |_| on)).unwrap().1)
    })
}

#[test]
fn operators_have_rusts_precedence() {
    macro_rules! agree {
        ($($expr:expr),*) => {$(
            #[allow(clippy::precedence, clippy::nonminimal_bool)]
            let expected: i128 = $expr.into();
            assert_eq!(values("", stringify!($expr)), [expected; 2], "{}", stringify!($expr));
        )*};
    }
    agree!(1 + 2 * 3, 7 - 2 - 1, 1 << 2 + 1, 6 & 3 | 8 ^ 9, 5 & 4 == 4, -7 / 2, -7 % 4, 64 >> 2 >> 1, 2 - -3);
    agree!(1 < 2 || 2 < 1 && 3 >= 4, if 2 > 1 { 5 } else { 6 }, 0x_ff + 0b101 + 0o17 + 1_000);
}

#[test]
fn seeded_expressions_have_the_values_of_their_trees() {
    fn tree(random: &mut fastrand::Rng, depth: u32) -> (String, [i128; 2]) {
        if depth == 0 {
            let number = random.i128(0..50);
            return if number < 10 { ("bits(word)".to_owned(), [16, 32]) } else { (number.to_string(), [number; 2]) };
        }
        let [(a, x), (b, y)] = [depth - 1, random.u32(..depth)].map(|depth| tree(random, depth));
        let (text, apply): (_, fn(i128, i128) -> i128) = match random.u8(..6) {
            0 => (format!("({a} - {b})"), |x, y| x - y),
            1 => (format!("({a}*{b})"), i128::wrapping_mul),
            2 => (format!("(~{a} ^ {b})"), |x, y| !x ^ y),
            3 => (format!("({a} > {b})"), |x, y| (x > y).into()),
            4 => (format!("min({a}, -{b})"), |x, y| x.min(-y)),
            _ => (format!("gap({a}, {b})"), |x, y| (x - y).abs()),
        };
        (text, [0, 1].map(|index| apply(x[index], y[index])))
    }
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (text, expected) = tree(random, 4);
        assert_eq!(values("fn gap(a, b) = { let d = a - b; if d < 0 { -d } else { d } }", &text), expected, "{text}");
    }
}

#[test]
fn a_block_does_not_capture_the_names_of_an_argument() {
    assert_eq!(values("let x = 10; fn f(a) = { let x = 1; a + x }", "f(x)"), [11; 2]);
}

#[test]
fn a_function_can_recurse_on_constants() {
    assert_eq!(values("fn fact(n) = if n == 0 { 1 } else { n * fact(n - 1) };", "fact(10)"), [3_628_800; 2]);
}

#[test]
fn types_depend_on_features() {
    assert_eq!(values("", "bytes(vec(4, double(ptr)))"), [16, 32]);
    assert_eq!(values("type t = f16 if Div else i8 if Mul else f64;", "fraction(t)"), [52, 10]);
    assert_eq!(values("", "lo(word) == i8"), [1, 0]);
}

#[test]
fn foreach_pastes_names_and_strings() {
    let text = r#"foreach (a, n) in pairs + [(Z, 3)] { foreach ab in 1..0 { feature F$a_$ab "$a.$n.$ab$"; } }
                  let pairs = [(Y, 0x10)];"#;
    let features: Vec<_> = with(text, |read| read.cx.features.list[3..].iter().map(|it| (it.name, it.flag)).collect());
    assert_eq!(features, [("FY_1", "Y.16.1$"), ("FY_0", "Y.16.0$"), ("FZ_1", "Z.3.1$"), ("FZ_0", "Z.3.0$")]);
}

#[test]
fn a_later_layer_overrides_what_an_earlier_one_uses() {
    let first = r#"let names = [A]; foreach name in names { feature $name "$name"; }"#;
    let found = read_layers(&[BASE, first, "override let names = [B];"], |read| {
        Ok(["A", "B"].map(|name| read.cx.feature(name)))
    });
    assert_eq!(found, Ok([None, Some(FeatureId(3))]));
}

/// The value of each `probe` in some layers.
fn probes(layers: &[&str]) -> Result<Vec<i128>, String> {
    read_layers(&[&[BASE], layers].concat(), |read| {
        Ok(read.cx.description.all("probe").map(|probe| read.cx.integer(&probe.head[0]).unwrap()).collect())
    })
}

#[test]
fn a_name_that_is_used_again_changes_nothing_in_earlier_layers() {
    let first = "fn half(n) = n / 2; fn quarter(n) = half(half(n)); probe quarter(min(16, 32));";
    let second = "fn half(a, b) = a - b; fn min(a, b) = 0; probe half(5, 3); probe quarter(half(9, 1));";
    assert_eq!(probes(&[first, second]), Ok(vec![4, 2, 2]));
    assert_eq!(probes(&[first, second, "override fn half(a, b) = a + b + 2;"]), Ok(vec![4, 10, 3]));
}

#[test]
fn a_setting_is_changed_only_on_purpose() {
    let (first, second) = ("setting let size = 1; probe size;", "override let size = 2;");
    assert_eq!(probes(&[first, second, "override let size = 3;"]), Ok(vec![3]));
    for layers in [&[first, "let size = 2;"][..], &[first, second, "fn size(a) = a;"]] {
        assert_eq!(probes(layers), Err("G0104 `size` is a setting of an earlier layer @ size".to_owned()));
    }
}

#[test]
fn only_what_presets_can_reach_is_valid() {
    let text = r#"feature Hard; abi "hard" if Div = Hard; abi "soft"; probe Hard && !Mul; probe Hard && !Wide;"#;
    let possible: Vec<_> = with(text, |read| {
        let probes = read.cx.description.all("probe").map(|probe| read.cx.condition(&probe.head[0]).unwrap());
        probes.map(|when| read.cx.is_possible(when).then(|| read.cx.describe(when))).collect()
    });
    assert_eq!(possible, [None, Some("with Hard and without Wide".to_owned())]);
}

#[test]
fn line_ends_marks_and_scripts_do_not_matter() {
    assert_eq!(values("\u{feff}// 説明\rlet\tдлина = 4; /* é */\r\n", "длина"), [4; 2]);
}
