//! Tests of the front end and the machine half, on descriptions without a prelude or any rules.

mod errors;
mod expressions;
mod machine;

use girih_dsl::context::Context;
use girih_dsl::machine::{Machine, conventions};
use girih_dsl::syntax::{Input, Inputs, load};
use girih_dsl::{Diagnostics, Sources};
use girih_tables::Convention;

/// A machine that every test starts from.
const BASE: &str = r#"
target toy;
feature Wide "wide";
feature Mul "mul";
feature Div "div" implies Mul;
type word = i32 if Wide else i16;
space generic 0: word;
registers GPR: word = r0..r7 { alias sp = r7; reserved sp; order r3..r1; }
subclass Low: GPR = r0..r3;
immediate Imm4 = signed(4);
convention "ccc" { word word; arguments r0; arguments r1 if Mul; results r0; }
class Two<code: bits<2>> { outs rd: GPR; ins rs: GPR; asm "{mnemonic} {rd}, {rs}"; encoding code rd rs; }
"#;

/// What is known once the machine half is read.
struct Read<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    conventions: &'static [Convention],
}

/// Reads layers of text and looks at the result. An error is `code message @ the text that it points at`.
fn read_layers<T>(layers: &[&str], look: impl FnOnce(Read) -> Result<T, Diagnostics>) -> Result<T, String> {
    let layer = |text: &&str| Input::Text { path: "test.gtd".into(), text: (*text).to_owned() };
    let mut sources = Sources::default();
    let result = load(&Inputs(layers.iter().map(layer).collect()), &mut sources).and_then(|description| {
        let cx = &Context::new(&description, &sources)?;
        let machine = &Machine::new(cx)?;
        look(Read { cx, machine, conventions: conventions(cx, &machine.registers)? })
    });
    result.map_err(|errors| {
        assert!(errors.render(&sources, false).starts_with("error[G"));
        let lines = errors
            .list()
            .iter()
            .map(|error| format!("{} {} @ {}", error.code, error.message, sources.text(error.span)));
        lines.collect::<Vec<_>>().join("\n")
    })
}

/// Looks at the base with more text, which has to be right.
fn with<T>(text: &str, look: impl FnOnce(Read) -> T) -> T {
    read_layers(&[BASE, text], |read| Ok(look(read))).unwrap_or_else(|errors| panic!("{errors}\nin:\n{text}"))
}
