//! Checks that no bytes could be read as two instructions, unless one is a special case of the other.

use super::encoding::{Bit, Encoding};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::{Code, Diagnostic, Diagnostics};

/// An operand with more values than this is taken to allow any bits.
const MAX_LISTED: i128 = 1 << 12;

/// What is required of the first 128 bits of an instruction.
#[derive(Clone, Copy, Default)]
struct Bits {
    mask: u128,
    value: u128,
}

impl Bits {
    fn of(encoding: &Encoding, value_of: impl Fn(Bit) -> Option<bool>) -> Bits {
        let known = (0..128).zip(&encoding.bits).filter_map(|(position, &bit)| Some((position, value_of(bit)?)));
        known.fold(Bits::default(), |bits, (position, set)| Bits {
            mask: bits.mask | 1 << position,
            value: bits.value | u128::from(set) << position,
        })
    }

    fn fixed(encoding: &Encoding) -> Bits {
        Bits::of(encoding, |bit| if let Bit::Fixed(set) = bit { Some(set) } else { None })
    }

    fn agrees(self, other: Bits) -> bool {
        (self.value ^ other.value) & self.mask & other.mask == 0
    }
}

pub(super) fn check(cx: &Context, encodings: &[Encoding], errors: &mut Diagnostics) {
    let fixed: Vec<Bits> = encodings.iter().map(Bits::fixed).collect();
    for (index, (later, &y)) in encodings.iter().zip(&fixed).enumerate() {
        let clashes = |&(earlier, &x): &(&Encoding, &Bits)| {
            let is_special_case =
                x.mask != y.mask && [x.mask, y.mask].contains(&(x.mask & y.mask)) && earlier.may_be_as_long_as(later);
            let together = || cx.bdds.and(earlier.when, later.when);
            x.agrees(y)
                && !is_special_case
                && earlier.name.text != later.name.text
                && cx.is_possible(together())
                && can_coincide(cx, earlier, later, together())
        };
        if let Some((earlier, _)) = encodings[..index].iter().zip(&fixed).find(clashes) {
            let message = format!("the encodings of `{}` and `{}` overlap", later.name, earlier.name);
            let error = Diagnostic::new(Code::Overlap, later.name.span, message)
                .related(earlier.name.span, "the other instruction")
                .note(format!("{} is {}", diagram(later), later.name))
                .note(format!("{} is {}", diagram(earlier), earlier.name))
                .help("if one is another use of the same instruction, give it `expands` in place of `encoding`");
            errors.report(cx.ensure(cx.bdds.and(earlier.when, later.when), Bdd::FALSE, || error));
        }
    }
}

/// Whether each part of one encoding can agree with each part of the other.
fn can_coincide(cx: &Context, first: &Encoding, second: &Encoding, when: Bdd) -> bool {
    let differ = |(x, y): (&Bit, &Bit)| matches!((x, y), (Bit::Fixed(x), Bit::Fixed(y)) if x != y);
    let (xs, ys) = (parts(cx, first, when), parts(cx, second, when));
    let can_agree = |x: &[Bits], y: &[Bits]| x.iter().any(|x| y.iter().any(|&y| x.agrees(y)));
    !first.bits.iter().zip(&second.bits).any(differ) && xs.iter().all(|x| ys.iter().all(|y| can_agree(x, y)))
}

/// What the fixed bits are, and what those of each operand with few values may be.
fn parts(cx: &Context, encoding: &Encoding, when: Bdd) -> Vec<Vec<Bits>> {
    let operands = (0..=u8::MAX).zip(&encoding.domains).filter_map(|(operand, domain)| {
        let place = |value: i64| {
            Bits::of(encoding, |bit| match bit {
                Bit::Operand { index, bit, inverted } if index == operand => Some((value >> bit & 1 == 1) != inverted),
                _ => None,
            })
        };
        let values = domain.values(cx, when, MAX_LISTED).filter(|values| !values.is_empty())?;
        Some(values.into_iter().map(place).collect())
    });
    operands.chain([vec![Bits::fixed(encoding)]]).collect()
}

/// Its bytes in the order of memory, with `.` for a bit of an operand.
fn diagram(encoding: &Encoding) -> String {
    let digit = |bit: &Bit| match *bit {
        Bit::Fixed(set) => char::from(b'0' + u8::from(set)),
        Bit::Operand { .. } => '.',
    };
    encoding.bits.chunks(8).map(|byte| byte.iter().rev().map(digit).collect()).collect::<Vec<String>>().join(" ")
}
