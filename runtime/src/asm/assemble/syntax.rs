//! Finds instructions and registers by how they are written.

use girih_tables::{Instruction, Opcode, Register, SyntaxPiece, Tables};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cursor::{Cursor, is_name_byte};

/// A target's words, in lower case.
#[derive(Default)]
pub(super) struct Syntax {
    /// The instructions that begin with each word. Under the empty word are those that begin with no fixed one.
    instructions: FxHashMap<Vec<u8>, Vec<Opcode>>,
    registers: FxHashMap<Vec<u8>, SmallVec<[Register; 2]>>,
}

fn lowercase(word: &[u8]) -> SmallVec<[u8; 24]> {
    word.iter().map(u8::to_ascii_lowercase).collect()
}

/// The word that an instruction's text always begins with, or nothing if an operand may be part of it.
fn mnemonic(instruction: &Instruction) -> &'static [u8] {
    let [SyntaxPiece::Text(text), rest @ ..] = instruction.syntax else { return b"" };
    let length = text.bytes().position(|byte| !is_name_byte(byte));
    &text.as_bytes()[..length.unwrap_or(if rest.is_empty() { text.len() } else { 0 })]
}

impl Syntax {
    pub fn new(tables: &Tables) -> Syntax {
        let mut syntax = Syntax::default();
        for (opcode, instruction) in (0..).map(Opcode).zip(tables.instructions) {
            if !instruction.syntax.is_empty() && instruction.size > 0 {
                syntax.instructions.entry(lowercase(mnemonic(instruction)).to_vec()).or_default().push(opcode);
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
    pub fn candidates(&self, word: &[u8]) -> SmallVec<[Opcode; 8]> {
        let lists = [&lowercase(word)[..], b""].map(|key| self.instructions.get(key));
        lists.into_iter().flatten().flatten().copied().collect()
    }

    /// Reads a register that passes a test, if one comes next.
    pub fn register(&self, cursor: &mut Cursor, test: impl Fn(&Register) -> bool) -> Option<Register> {
        let mut ahead = *cursor;
        let register = self.registers.get(&lowercase(ahead.signed_word())[..])?.iter().copied().find(test)?;
        *cursor = ahead;
        Some(register)
    }
}
