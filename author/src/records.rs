//! A description's resolved records, as data for other programs.

use girih_dsl::{Compiled, Sources, when};
use girih_tables::{Condition, Field, Form, Instruction, Opcode, OperandInfo, Preset, Role, SyntaxPiece, Tables};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

/// An instruction, after inheritance and `foreach`.
#[derive(Serialize)]
pub struct InstructionRecord {
    /// Its name.
    pub name: &'static str,
    /// Its file and line.
    pub place: String,
    /// The classes that it names as its parents.
    pub classes: Vec<&'static str>,
    /// The features under which it exists, in words.
    pub when: String,
    /// Its outputs and then its inputs.
    pub operands: Vec<OperandRecord>,
    /// The ways to write it. One that is only an expansion has none.
    pub forms: Vec<FormRecord>,
    /// The size in bytes of the literal that may follow its encoding.
    pub literal: Option<u8>,
    /// The instructions that it stands for.
    pub expands: Vec<&'static str>,
    /// The text of each of its own `does` clauses.
    pub does: Vec<String>,
    /// The registers that it reads without naming them.
    pub uses: Vec<&'static str>,
    /// Those that it writes.
    pub clobbers: Vec<&'static str>,
    /// What it does besides writing its outputs.
    pub effect: String,
    /// How it passes control on.
    pub control: String,
}

/// An operand.
#[derive(Serialize)]
pub struct OperandRecord {
    /// Its name.
    pub name: &'static str,
    /// `in`, `out`, `early out` or `tied out`.
    pub role: &'static str,
    /// The classes of registers and the immediates that it may be.
    pub kinds: Vec<&'static str>,
}

/// One way to write an instruction.
#[derive(Serialize)]
pub struct FormRecord {
    /// The features under which it exists, in words.
    pub when: String,
    /// Its text, with each operand's name in braces.
    pub asm: String,
    /// Its bits, from the most significant, as one number in the target's byte order.
    pub encoding: Vec<Run>,
}

/// Neighbouring bits of an encoding.
#[derive(Serialize)]
pub struct Run {
    /// The position of the highest.
    pub high: usize,
    /// How many there are.
    pub width: usize,
    /// The operand that they are from, unless they are fixed.
    pub operand: Option<&'static str>,
    /// Their digits if they are fixed, and otherwise which bits of the operand they are, as in `11:5`.
    pub bits: String,
}

/// The records of a target's own instructions.
pub fn instructions(compiled: &Compiled, sources: &Sources) -> Vec<InstructionRecord> {
    let tables = compiled.tables;
    let named = |decl| Some((girih_dsl::syntax::Decl::subject(decl).ok()?.0.name().ok()?.text, decl));
    let decls: FxHashMap<_, _> = compiled.description.all("def").filter_map(named).collect();
    let registers = |list: &[_]| list.iter().map(|&register| tables.register(register).name).collect();
    let record = |instruction: &Instruction| {
        let decl = decls.get(instruction.name);
        let parents = decl.and_then(|decl| decl.subject().ok()).map_or(vec![], |(_, parents)| parents);
        let clauses = decl.iter().flat_map(|decl| decl.all("does"));
        InstructionRecord {
            name: instruction.name,
            place: decl.map(|decl| sources.place(decl.span)).unwrap_or_default(),
            classes: parents.iter().filter_map(|parent| Some(parent.head().ok()?.name.text)).collect(),
            when: when(&tables.features, instruction.when),
            operands: instruction.operands.iter().map(|operand| operand_record(tables, operand)).collect(),
            forms: forms(tables, instruction),
            literal: (instruction.operands.iter().filter(|_| instruction.expansion.is_empty()))
                .find_map(|operand| Some(tables.immediates[operand.immediate?.index()].literal?.size)),
            expands: instruction.expansion.iter().map(|emit| tables.instruction(emit.opcode).name).collect(),
            does: clauses
                .map(|does| crate::excerpt(sources, does.values.last().map_or(does.span, |it| does.span.to(it.span))))
                .collect(),
            uses: registers(instruction.implicit_uses),
            clobbers: registers(instruction.implicit_defs),
            effect: word(instruction.effect),
            control: word(instruction.control),
        }
    };
    tables.instructions[Opcode::PSEUDO.len()..].iter().map(record).collect()
}

fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn operand_record(tables: &Tables, operand: &OperandInfo) -> OperandRecord {
    let classes = [operand.class, operand.also].into_iter().flatten().map(|class| tables.class(class).name);
    let role = match operand.role {
        Role::Use => "in",
        Role::Def => "out",
        Role::EarlyDef => "early out",
        Role::TiedDef(_) => "tied out",
    };
    let kinds = classes.chain(operand.immediate.map(|id| tables.immediates[id.index()].name)).collect();
    OperandRecord { name: operand.name, role, kinds }
}

fn forms(tables: &Tables, instruction: &Instruction) -> Vec<FormRecord> {
    let record = |condition: Condition, opening: &str, syntax: &[SyntaxPiece], fixed, fields| {
        let piece = |piece: &SyntaxPiece| match *piece {
            SyntaxPiece::Text(text) => text.to_owned(),
            SyntaxPiece::Operand(index) => format!("{{{}}}", instruction.operands[usize::from(index)].name),
        };
        let asm = opening.to_owned() + &syntax.iter().map(piece).collect::<String>();
        FormRecord { when: when(&tables.features, condition), asm, encoding: runs(tables, instruction, fixed, fields) }
    };
    let of_form = |form: &Form| {
        let shape = &tables.shapes[usize::from(form.shape)];
        record(form.when, form.opening, shape.syntax, form.fixed, shape.fields)
    };
    match (instruction.forms, instruction.syntax) {
        ([], []) => vec![],
        ([], syntax) => vec![record(Condition::ALWAYS, "", syntax, instruction.fixed, instruction.fields)],
        (forms, _) => forms.iter().map(of_form).collect(),
    }
}

/// A position in an encoding, its fixed value, and the operand and the bit of that which go there.
type Bit = (usize, u8, Option<(u8, u8)>);

fn runs(tables: &Tables, instruction: &Instruction, fixed: &[u8], fields: &[Field]) -> Vec<Run> {
    let bit = |position: usize| {
        let (byte, shift) =
            (if tables.big_endian { fixed.len() - 1 - position / 8 } else { position / 8 }, position as u8 % 8);
        let field =
            fields.iter().find(|it| usize::from(it.byte) == byte && (it.shift..it.shift + it.width).contains(&shift));
        (position, fixed[byte] >> shift & 1, field.map(|field| (field.operand, field.from + shift - field.shift)))
    };
    let bits: Vec<_> = (0..8 * fixed.len()).rev().map(bit).collect();
    let runs = bits.chunk_by(|(.., higher), (.., lower)| *higher == lower.map(|(operand, bit)| (operand, bit + 1)));
    let run = |bits: &[Bit]| {
        let ((high, _, source), width) = (bits[0], bits.len());
        let operand = source.map(|(operand, _)| instruction.operands[usize::from(operand)].name);
        let bits = match source {
            None => bits.iter().map(|(_, value, _)| value.to_string()).collect(),
            Some((_, top)) if width == 1 => top.to_string(),
            Some((_, top)) => format!("{top}:{}", usize::from(top) + 1 - width),
        };
        Run { high, width, operand, bits }
    };
    runs.map(run).collect()
}

/// All the records of a description.
pub fn dump(compiled: &Compiled, sources: &Sources) -> Value {
    let (tables, features) = (compiled.tables, &compiled.tables.features);
    let names =
        |ids: &[girih_tables::FeatureId]| ids.iter().map(|id| features.list[id.index()].name).collect::<Vec<_>>();
    let preset =
        |it: &Preset| json!({ "name": it.name, "when": when(features, it.when), "features": names(it.features) });
    let rule = |written: &girih_dsl::listing::Written| {
        let [left, right] = [written.left, written.right].map(|span| sources.text(span));
        json!({ "kind": written.keyword, "place": sources.place(written.right), "left": left, "right": right })
    };
    let listing = &compiled.listing;
    json!({
        "target": tables.name,
        "features": each(features.list, |it| json!({ "name": it.name, "flag": it.flag, "implies": names(it.implies) })),
        "architectures": each(features.architectures, preset),
        "processors": each(features.processors, preset),
        "abis": each(features.abis, preset),
        "registers": each(tables.registers, |it| json!({
            "name": it.name, "aliases": it.aliases, "encoding": it.encoding, "dwarf": it.dwarf,
            "reserved": when(features, it.reserved),
        })),
        "register_classes": each(tables.classes, |it| json!({
            "name": it.name, "when": when(features, it.when),
            "members": each(it.members, |&member| tables.register(member).name.into()),
        })),
        "immediates": each(tables.immediates, |it| json!({ "name": it.name, "min": it.min, "max": it.max, "step": it.step })),
        "instructions": instructions(compiled, sources),
        "ops": each(tables.ops, |it| json!({
            "name": it.name, "operands": it.operands.len(), "results": it.results.len(), "effect": word(it.effect),
            "commutative": it.commutative, "routine": it.routine,
        })),
        "rules": each(listing.rewrites.iter().chain(&listing.patterns).chain(listing.peepholes.iter().flatten()), rule),
    })
}

fn each<T>(items: impl IntoIterator<Item = T>, record: impl Fn(T) -> Value) -> Value {
    items.into_iter().map(record).collect()
}
