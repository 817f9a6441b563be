//! The escapes in a statement's text.

use girih_tables::{AsmModifier, Tables};

use super::choose::{Choice, Constant, Seats};
use super::constraints::Wish;
use crate::ir::Block;
use crate::mir::AsmPiece;

/// How an operand appears in the text.
#[derive(Clone, Copy)]
pub(super) enum Shown {
    Constant(Constant),
    /// The register in the instruction's operand with this index.
    Register(u16),
    /// The same, between two texts.
    Memory(u16, &'static str, &'static str),
    Label(Block),
    /// The register that stands for the two of the operand with this number.
    Joined(usize),
}

/// The text of a statement, between the lines that join the registers of its operands and those that part them.
pub(super) fn expand_statement(
    tables: &Tables,
    text: &[u8],
    wishes: &[Wish],
    choices: &[Choice],
    mut operands: Vec<Shown>,
) -> Result<Vec<AsmPiece>, String> {
    let (mut before, mut after, new_line) = (vec![], vec![], || AsmPiece::Text(b"\n\t".to_vec()));
    for (index, (choice, shown)) in choices.iter().zip(&mut operands).enumerate() {
        let owner = if let Choice::Tied(output) = *choice { output } else { index };
        let (Choice::Registers(Seats { joining: [declare, fill, empty], .. }), Shown::Register(first)) =
            (&choices[owner], *shown)
        else {
            continue;
        };
        *shown = Shown::Joined(owner);
        let parts = [*shown, Shown::Register(first), Shown::Register(first + 1)];
        let line = |template: &str| expand(tables, template.as_bytes(), &parts);
        if owner == index {
            before.splice(..0, line(declare)?.into_iter().chain([new_line()]));
        }
        match wishes[index].is_output {
            false => before.extend(line(fill)?.into_iter().chain([new_line()])),
            true => after.extend([new_line()].into_iter().chain(line(empty)?)),
        }
    }
    Ok(before.into_iter().chain(expand(tables, text, &operands)?).chain(after).collect())
}

/// Replaces a template's escapes.
fn expand(tables: &Tables, mut text: &[u8], operands: &[Shown]) -> Result<Vec<AsmPiece>, String> {
    let mut expansion = Expansion { tables, operands, pieces: vec![], dialect: None };
    while let Some(dollar) = text.iter().position(|&byte| byte == b'$') {
        expansion.text(&text[..dollar]);
        text = expansion.escape(&text[dollar + 1..])?;
    }
    expansion.text(text);
    if expansion.dialect.is_some() { Err("`$(` has no `$)`".into()) } else { Ok(expansion.pieces) }
}

struct Expansion<'a> {
    tables: &'a Tables,
    operands: &'a [Shown],
    pieces: Vec<AsmPiece>,
    /// Within `$(…$|…$)`, the number of the current alternative. Only the first is kept.
    dialect: Option<u32>,
}

impl Expansion<'_> {
    fn push(&mut self, piece: AsmPiece) {
        if self.dialect.unwrap_or(0) == 0 {
            self.pieces.push(piece);
        }
    }

    fn text(&mut self, text: impl AsRef<[u8]>) {
        self.push(AsmPiece::Text(text.as_ref().to_vec()));
    }

    /// Reads what follows a `$`, and gives the text after it.
    fn escape<'t>(&mut self, text: &'t [u8]) -> Result<&'t [u8], String> {
        let mut length = 1;
        match (text.first(), self.dialect) {
            (Some(b'$'), _) => self.text("$"),
            (Some(b'('), Some(_)) => return Err("`$(` cannot be nested".into()),
            (Some(b'('), None) => self.dialect = Some(0),
            (Some(b'|'), Some(current)) => self.dialect = Some(current + 1),
            (Some(b')'), Some(_)) => self.dialect = None,
            (Some(b'|'), None) => self.text("|"),
            (Some(b')'), None) => self.text("}"),
            (Some(b'{'), _) => {
                length += text.iter().position(|&byte| byte == b'}').ok_or("`${` has no `}`")?;
                let inside = String::from_utf8_lossy(&text[1..length - 1]);
                match inside.split_once(':') {
                    Some(("", name)) => self.special(name)?,
                    Some((number, modifier)) => self.operand(number, Some(modifier))?,
                    None => self.operand(&inside, None)?,
                }
            }
            (Some(b'0'..=b'9'), _) => {
                length = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
                self.operand(&String::from_utf8_lossy(&text[..length]), None)?;
            }
            _ => return Err("a `$` has no operand after it; write `$$` for the sign itself".into()),
        }
        Ok(&text[length..])
    }

    fn special(&mut self, name: &str) -> Result<(), String> {
        match name {
            "uid" => self.push(AsmPiece::Unique),
            "comment" => self.text(self.tables.object.assembly.comment),
            "private" => self.text(self.tables.object.assembly.private_prefix),
            _ => return Err(format!("`${{:{}}}` is not `uid`, `comment` or `private`", name.escape_debug())),
        }
        Ok(())
    }

    fn operand(&mut self, number: &str, modifier: Option<&str>) -> Result<(), String> {
        let operand = number.parse().ok().and_then(|number: usize| self.operands.get(number));
        let &operand = operand.ok_or_else(|| format!("there is no operand `{}`", number.escape_debug()))?;
        let Some(modifier) = modifier.filter(|_| self.dialect.unwrap_or(0) == 0) else {
            self.plain(operand);
            return Ok(());
        };
        let declared = self.tables.object.inline_asm.modifiers.iter().find(|(name, _)| *name == modifier);
        match (declared.map(|&(_, meaning)| meaning), modifier, operand) {
            (Some(AsmModifier::Zero(text)), _, Shown::Constant(Constant::Number(0))) => self.text(text),
            (Some(AsmModifier::Zero(_)), _, Shown::Constant(_) | Shown::Register(_)) => self.plain(operand),
            (Some(AsmModifier::UnlessRegister(text)), _, Shown::Constant(_)) => self.text(text),
            (Some(AsmModifier::UnlessRegister(_)), _, Shown::Register(_)) => {}
            (Some(AsmModifier::Encoding), _, Shown::Register(index)) => self.push(AsmPiece::Encoding(index)),
            (None, "c", Shown::Constant(_)) | (None, "l", Shown::Label(_) | Shown::Constant(Constant::Symbol(..))) => {
                self.plain(operand)
            }
            (None, "n", Shown::Constant(Constant::Number(number))) => self.text(number.wrapping_neg().to_string()),
            (Some(_), ..) | (_, "c" | "l" | "n", _) => {
                return Err(format!("the modifier `{modifier}` does not apply to operand {number}"));
            }
            _ => return Err(format!("{} has no operand modifier `{}`", self.tables.name, modifier.escape_debug())),
        }
        Ok(())
    }

    fn plain(&mut self, operand: Shown) {
        match operand {
            Shown::Constant(Constant::Number(number)) => self.text(number.to_string()),
            Shown::Constant(Constant::Symbol(reference, offset)) => self.push(AsmPiece::Symbol(reference, offset)),
            Shown::Register(index) => self.push(AsmPiece::Operand(index)),
            Shown::Label(block) => self.push(AsmPiece::Block(block)),
            Shown::Joined(number) => {
                self.text(format!("{}joined{number}_", self.tables.object.assembly.private_prefix));
                self.push(AsmPiece::Unique);
            }
            Shown::Memory(index, before, after) => {
                self.text(before);
                self.push(AsmPiece::Operand(index));
                self.text(after);
            }
        }
    }
}
