//! The formatter changes only space, and only space that means nothing.

use std::fs;
use std::path::Path;

use girih_author::format::format;
use girih_dsl::syntax::{Input, Inputs, tokens};
use girih_dsl::{Sources, compile};

fn toy() -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/ui/toy.gtd")).unwrap()
}

#[test]
fn it_indents_and_spaces_and_keeps_comments() {
    let messy = "\u{feff}\r\n\r\n// Первый  \r\ndef A:R<1 ,2>{\r\n\r\n\touts d: R ;ins s:R;// why\r\n\r\n\r\n does d = ( shl -1,s )\r\nif X;\r\n\r\n}\r\n\
                 foreach x in [\r\n1,\r\n(2,\r\n3),\r\n]{pattern (a)=>(B);}";
    let tidy = "// Первый\ndef A:R<1, 2> {\n  outs d: R; ins s:R; // why\n\n  does d = (shl -1, s)\n    if X;\n}\n\
                foreach x in [\n  1,\n  (2,\n    3),\n] { pattern (a) => (B); }\n";
    assert_eq!(format(messy), tidy);
    assert_eq!(format(tidy), tidy);
    assert_eq!(format(" \n"), "");
}

#[test]
fn any_spacing_of_a_description_comes_back_to_one_with_the_same_tables() {
    let tables = |text: String| {
        let input = Input::Text { path: "toy.gtd".into(), text };
        compile(&Inputs::target(input), &mut Sources::default()).unwrap().tables
    };
    let texts = |text: &str| tokens(text).iter().map(|token| token.text.trim_end().to_owned()).collect::<Vec<_>>();
    let original = toy();
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let spoil = |line: &str| {
            ["", "\t", "     "][random.usize(..3)].to_owned() + line.trim() + ["\n", " \r\n"][random.usize(..2)]
        };
        let spoiled: String = original.lines().map(spoil).collect();
        assert_eq!(format(&spoiled), format(&original), "seed {seed}");
        assert_eq!(texts(&format(&spoiled)), texts(&original), "seed {seed}");
    }
    let squeezed = original.replace(", (", ",(").replace(" { outs", "{outs").replace(" => ", "=>");
    assert!(tables(format(&squeezed)) == tables(original));
}
