//! LLVM's constraint strings.

use girih_tables::{Register, Tables};

/// What a statement's constraint string says.
pub(super) struct Constraints<'a> {
    /// The outputs and then the inputs, as the template numbers them.
    pub operands: Vec<Wish<'a>>,
    /// The registers that lose their values.
    pub clobbers: Vec<Register>,
    /// The number of labels, which the template numbers after the operands.
    pub labels: usize,
}

/// The constraint of one operand.
pub(super) struct Wish<'a> {
    /// All of it, for messages.
    pub text: &'a str,
    pub is_output: bool,
    /// Whether it may be written before every input is read.
    pub is_early: bool,
    /// Whether the call passes its address in place of its value.
    pub is_indirect: bool,
    /// The codes of each alternative. All operands have to use the alternative in the same position.
    pub alternatives: Vec<Vec<Code<'a>>>,
}

/// One thing that an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code<'a> {
    /// What these letters mean.
    Letters(&'a str),
    /// In the register with this name.
    Named(&'a str),
    /// Wherever the output with this number is.
    Tied(usize),
}

impl<'a> Constraints<'a> {
    pub fn parse(tables: &Tables, text: &'a str) -> Result<Constraints<'a>, String> {
        let mut constraints = Constraints { operands: vec![], clobbers: vec![], labels: 0 };
        for piece in text.split(',').filter(|_| !text.is_empty()) {
            let malformed = || format!("the constraint {piece:?} is malformed");
            if let Some(clobber) = piece.strip_prefix('~') {
                let name = clobber.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).ok_or_else(malformed)?;
                // Any other name is `memory`, which every statement may change, or state that no value lives in.
                constraints.clobbers.extend(register_named(tables, name));
            } else if piece.starts_with('!') {
                constraints.labels += 1;
            } else if constraints.labels > 0 {
                return Err(format!("the constraint {piece:?} comes after a label"));
            } else {
                constraints.operands.push(Wish::parse(piece).ok_or_else(malformed)?);
            }
        }
        constraints.clobbers.sort_unstable();
        constraints.clobbers.dedup();
        Ok(constraints)
    }
}

impl<'a> Wish<'a> {
    fn parse(text: &'a str) -> Option<Wish<'a>> {
        let rest = text.strip_prefix('=').unwrap_or(text);
        let (flags, rest) = rest.split_at(rest.len() - rest.trim_start_matches(['*', '&', '%']).len());
        Some(Wish {
            text,
            is_output: text.starts_with('='),
            is_early: flags.contains('&'),
            is_indirect: flags.contains('*'),
            alternatives: rest.split('|').map(codes).collect::<Option<_>>()?,
        })
    }

    /// The codes of an alternative. An operand with too few uses its last for the rest.
    pub fn codes(&self, alternative: usize) -> &[Code<'a>] {
        &self.alternatives[alternative.min(self.alternatives.len() - 1)]
    }
}

fn codes(mut text: &str) -> Option<Vec<Code<'_>>> {
    let mut codes = vec![];
    while let Some(first) = text.chars().next() {
        let letters = |(letters, rest)| (Code::Letters(letters), rest);
        let after = &text[first.len_utf8()..];
        let (code, rest) = match first {
            '{' => after.split_once('}').map(|(name, rest)| (Code::Named(name), rest))?,
            '0'..='9' => {
                let rest = text.trim_start_matches(|next: char| next.is_ascii_digit());
                (Code::Tied(text[..text.len() - rest.len()].parse().ok()?), rest)
            }
            '^' => letters(after.split_at_checked(2)?),
            '@' => {
                let (length, rest) = after.split_at_checked(1)?;
                letters(rest.split_at_checked(length.parse().ok()?)?)
            }
            _ => letters(text.split_at(first.len_utf8())),
        };
        codes.push(code);
        text = rest;
    }
    (!codes.is_empty()).then_some(codes)
}

/// The register that goes by a name, in either case.
pub(super) fn register_named(tables: &Tables, name: &str) -> Option<Register> {
    let name = name.to_ascii_lowercase();
    let stems = tables.object.inline_asm.register_suffixes.iter().filter_map(|suffix| name.strip_suffix(suffix));
    [&name[..]].into_iter().chain(stems).find_map(|stem| {
        let mut registers = (0..).map(Register).zip(tables.registers);
        let found = registers.find(|(_, info)| info.names().any(|known| known.eq_ignore_ascii_case(stem)));
        found.map(|(register, _)| register)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constraint_has_flags_and_alternatives() {
        let wish = Wish::parse("=*&r^cf|12{a0}@3abc").unwrap();
        assert!(wish.is_output && wish.is_early && wish.is_indirect);
        assert_eq!(wish.codes(0), [Code::Letters("r"), Code::Letters("cf")]);
        assert_eq!(wish.codes(5), [Code::Tied(12), Code::Named("a0"), Code::Letters("abc")]);
    }

    #[test]
    fn malformed_constraints_are_refused() {
        for text in ["", "=", "=&", "{a0", "^c", "^aé", "r|", "@9a", "99999999999999999999999"] {
            let parsed = Wish::parse(text).map(|wish| wish.alternatives);
            assert!(parsed.is_none(), "{text} gave {parsed:?}");
        }
    }
}
