use crate::{BASE, read_layers};

/// Text to add to the base, and on the next line the one error that it leads to.
const CASES: &str = include_str!("errors.txt");

#[test]
fn each_mistake_has_one_error_at_its_place() {
    let cases = CASES.split("\n\n").map(|case| case.trim_end().rsplit_once('\n').unwrap());
    let wrong = cases.filter_map(|(text, expected)| {
        let found = read_layers(&[BASE, text], |_| Ok(())).err().unwrap_or_default();
        (found != expected).then(|| format!("{text}\n{found}\n\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "these have other errors now:\n\n{wrong}");
}

#[test]
fn deep_and_long_expressions_meet_a_limit() {
    let doubling: String = (0..40).map(|_| "let a = a + a;").collect();
    let openings =
        ["(", "{", "[", "a<", "-", "1 + ", "1 + if ", "(a - ", "(a(", "(a[", "(a: const a(", "if a { ", "{ let a = "];
    let deep = openings.map(|opening| format!("0 + {}1", opening.repeat(5000)));
    for expr in deep.into_iter().chain([format!("0 + {{ let a = 1; {doubling} a }}")]) {
        let error = read_layers(&[BASE, &format!(r#"require {expr}: "";"#)], |_| Ok(())).unwrap_err();
        assert!(error.starts_with("G0108"), "{}", &error[..80]);
    }
}

#[test]
fn seeded_damage_never_causes_a_panic() {
    let text = format!("{BASE} def A : Two<1>; def B {{ ins k: Imm4, r: GPR; expands {{ top: (A r, r0); }} }}");
    let tokens: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    let (random, mut refused) = (&mut fastrand::Rng::with_seed(3), 0);
    for _ in 0..1000 {
        let mut tokens = tokens.clone();
        let (at, from) = (random.usize(..tokens.len()), random.usize(..tokens.len()));
        match random.u8(..4) {
            0 => tokens.truncate(at),
            1 => _ = tokens.remove(at),
            2 => tokens.insert(at, tokens[from]),
            _ => tokens[at] = tokens[from],
        }
        refused += usize::from(read_layers(&[&tokens.concat()], |_| Ok(())).is_err());
    }
    assert!(refused > 500, "only {refused} were refused");
}
