//! Finds the instruction whose `asm` clause a statement fits.

use girih_dsl::semantics::Semantics;
use girih_runtime::Subtarget;
use girih_tables::{Immediate, Opcode, OperandInfo, Role, SyntaxPiece};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::cursor::{number, split_word};
use crate::sim::fault::{FaultKind, Result};
use crate::sim::registers::Place;

type Places = SmallVec<[Place; 4]>;

/// The text of a subtarget's instructions.
#[derive(Debug)]
pub struct Spellings {
    /// The instructions that have a meaning, by the first letters of their text.
    by_stem: FxHashMap<&'static str, Vec<Opcode>>,
}

/// The letters and digits that some text begins with.
fn stem(text: &str) -> &str {
    text.split(|it: char| !it.is_ascii_alphanumeric()).next().unwrap_or(text)
}

impl Spellings {
    pub fn new(subtarget: &Subtarget, semantics: &Semantics) -> Spellings {
        let mut by_stem = FxHashMap::<_, Vec<_>>::default();
        for (opcode, info) in (0..).map(Opcode).zip(subtarget.tables.instructions) {
            if let Some(SyntaxPiece::Text(text)) = info.syntax.first()
                && subtarget.holds(info.when)
                && !semantics.does[opcode.index()].is_empty()
            {
                by_stem.entry(stem(text)).or_default().push(opcode);
            }
        }
        Spellings { by_stem }
    }

    /// The instruction that a statement is, and its operands. `lookup` knows the names that are declared.
    pub fn find(
        &self,
        subtarget: &Subtarget,
        text: &str,
        lookup: &dyn Fn(&str) -> Option<Place>,
    ) -> Result<(Opcode, Places)> {
        // Parameters lie in the frame, as local variables do.
        let (mnemonic, operands) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let text = format!(
            "{} {operands};",
            mnemonic.replace("::entry", "").replace("::func", "").replace(".param", ".local")
        );
        let candidates = self.by_stem.get(stem(&text)).map_or(&[][..], Vec::as_slice);
        let attempt = |is_exact, &opcode: &Opcode| {
            let info = subtarget.tables.instruction(opcode);
            let places = smallvec![Place::Number(0); info.operands.len()];
            let mut fit = Fit { subtarget, operands: info.operands, lookup, is_exact, places };
            fit.pieces(info.syntax, "", &text).then(|| (opcode, fit.tied()))
        };
        let found =
            [true, false].into_iter().find_map(|is_exact| candidates.iter().find_map(|it| attempt(is_exact, it)));
        found.ok_or_else(|| FaultKind::NoMeaning.because("this is no instruction that the features allow"))
    }
}

/// An attempt to read a statement as one instruction.
struct Fit<'a> {
    subtarget: &'a Subtarget,
    operands: &'static [OperandInfo],
    lookup: &'a dyn Fn(&str) -> Option<Place>,
    /// Whether each input has to be of the kind that is declared. Otherwise a number or a wider register will do.
    is_exact: bool,
    places: Places,
}

impl Fit<'_> {
    /// Whether some text is `literal` and then these pieces, whatever blanks either has.
    fn pieces(&mut self, pieces: &[SyntaxPiece], literal: &str, mut text: &str) -> bool {
        for (at, wanted) in literal.char_indices().filter(|(_, it)| !it.is_whitespace()) {
            match text.trim_start().strip_prefix(wanted) {
                Some(rest) => text = rest,
                // An address may leave out its offset.
                None if wanted == '+' && text.starts_with(']') => {
                    return self.pieces(pieces, &literal[at..], &format!("+0{text}"));
                }
                None => return false,
            }
        }
        match pieces {
            [] => text.trim().trim_end_matches(';').is_empty(),
            [SyntaxPiece::Text(literal), rest @ ..] => self.pieces(rest, literal, text),
            [SyntaxPiece::Operand(index), rest @ ..] => {
                let index = usize::from(*index);
                self.readings(&self.operands[index], text).into_iter().any(|(place, text)| {
                    self.places[index] = place;
                    self.pieces(rest, "", text)
                })
            }
        }
    }

    /// Each operand that some text may begin with, and what would be left.
    fn readings<'t>(&self, operand: &OperandInfo, text: &'t str) -> SmallVec<[(Place, &'t str); 2]> {
        let (tables, text) = (self.subtarget.tables, text.trim_start());
        let immediate = operand.immediate.map(|id| &tables.immediates[id.index()]);
        if let Some(Immediate { names: names @ [_, ..], .. }) = immediate {
            return names
                .iter()
                .filter_map(|&(value, name)| Some((Place::Number(value), text.strip_prefix(name.trim())?)))
                .collect();
        }
        let (word, rest) = split_word(text);
        let is_input = operand.role == Role::Use;
        let takes_anything = is_input && operand.class.is_some() && !self.is_exact;
        let takes_symbol =
            operand.class.is_none() && immediate.is_none_or(|it| it.is_target || !it.relocations.is_empty());
        let place = match (number(word), (self.lookup)(word)) {
            (Some(number), _) if takes_anything => Some(Place::Number(number)),
            (Some(number), _) => immediate.and_then(|immediate| self.in_range(immediate, number)).map(Place::Number),
            (_, Some(place @ Place::Register(_, form))) => {
                let types = operand.class.map_or(&[][..], |class| tables.class(class).types);
                let fits = |bits| bits == form.bits() || takes_anything && (2..form.bits()).contains(&bits);
                types.iter().any(|ty| fits(self.subtarget.fixed_type(ty).bits())).then_some(place)
            }
            (_, Some(address)) if takes_anything || takes_symbol => Some(address),
            _ => (word == "_" && !is_input).then_some(Place::Number(0)),
        };
        let (offset, beyond) = split_word(rest.strip_prefix('+').unwrap_or(rest));
        let moved = place.zip(number(offset)).and_then(|(place, offset)| match place {
            Place::Number(address) => Some((Place::Number(address.wrapping_add(offset)), beyond)),
            Place::Frame(at) => Some((Place::Frame(at.checked_add_signed(offset.try_into().ok()?)?), beyond)),
            Place::Register(..) => None,
        });
        place.map(|place| (place, rest)).into_iter().chain(moved).collect()
    }

    /// Text may show as unsigned what an operand holds as signed.
    fn in_range(&self, immediate: &Immediate, number: i64) -> Option<i64> {
        let signed =
            [u16::try_from(number).map(|it| (it as i16).into()), u32::try_from(number).map(|it| (it as i32).into())];
        let mut values = [number].into_iter().chain(signed.into_iter().rev().flatten());
        values.find(|&value| immediate.accepts(value, |condition| self.subtarget.holds(condition)))
    }

    /// The operands, with both of a tied pair where the text shows one.
    fn tied(mut self) -> Places {
        for (output, operand) in self.operands.iter().enumerate() {
            if let Role::TiedDef(input) = operand.role {
                let pair = [output, usize::from(input)];
                let shown = pair.map(|at| self.places[at]).into_iter().find(|place| *place != Place::Number(0));
                pair.into_iter().for_each(|at| self.places[at] = shown.unwrap_or(Place::Number(0)));
            }
        }
        self.places
    }
}
