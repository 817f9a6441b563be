//! Finds instructions and registers by how they are written.

use girih_tables::{Condition, Layout, Opcode, Register, SyntaxPiece, Tables};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cursor::{Cursor, is_name_byte};

/// One way to write an instruction, and when it exists.
pub(super) type Candidate = (Opcode, Condition, Layout);

/// A target's words, in lower case.
#[derive(Default)]
pub(super) struct Syntax {
    /// The instructions that begin with each word. Under the empty word are those that begin with no fixed one.
    instructions: FxHashMap<Vec<u8>, Vec<Candidate>>,
    registers: FxHashMap<Vec<u8>, SmallVec<[Register; 2]>>,
}

fn lowercase(word: &[u8]) -> SmallVec<[u8; 24]> {
    word.iter().map(u8::to_ascii_lowercase).collect()
}

/// The word that an instruction's text always begins with, or nothing if an operand may be part of it.
fn mnemonic(layout: &Layout) -> &'static [u8] {
    let (text, rest) = match (layout.opening, layout.shape.syntax) {
        ("", [SyntaxPiece::Text(text), rest @ ..]) => (*text, rest),
        other => other,
    };
    let length = text.bytes().position(|byte| !is_name_byte(byte));
    &text.as_bytes()[..length.unwrap_or(if rest.is_empty() { text.len() } else { 0 })]
}

impl Syntax {
    pub fn new(tables: &Tables) -> Syntax {
        let mut syntax = Syntax::default();
        for (opcode, instruction) in (0..).map(Opcode).zip(tables.instructions) {
            for (when, layout) in tables.layouts(instruction) {
                if (layout.opening, layout.shape.syntax) != ("", &[]) && instruction.size > 0 {
                    let word = lowercase(mnemonic(&layout)).to_vec();
                    syntax.instructions.entry(word).or_default().push((opcode, when, layout));
                }
            }
        }
        for (register, info) in (0..).map(Register).zip(tables.registers) {
            for name in info.names() {
                syntax.registers.entry(lowercase(name.as_bytes()).to_vec()).or_default().push(register);
            }
        }
        syntax
    }

    /// The instructions that a statement which begins with this word may be.
    pub fn candidates(&self, word: &[u8]) -> SmallVec<[Candidate; 4]> {
        let lists = [&lowercase(word)[..], b""].map(|key| self.instructions.get(key));
        lists.into_iter().flatten().flatten().copied().collect()
    }

    /// Reads a register that passes a test, if one comes next.
    pub fn register(&self, cursor: &mut Cursor, test: impl Fn(&Register) -> bool) -> Option<Register> {
        // A name may have brackets, as `v[0:1]` does, and a modifier may follow it, as in `v0.h`.
        let mut ahead = *cursor;
        let word = ahead.subscripted_word();
        let stem = word.iter().rposition(|&byte| byte == b'.').map(|dot| &word[..dot]);
        let (name, register) = [Some(word), stem]
            .into_iter()
            .flatten()
            .find_map(|name| Some((name, self.registers.get(&lowercase(name)[..])?.iter().copied().find(&test)?)))?;
        cursor.skip(name.len());
        Some(register)
    }
}
