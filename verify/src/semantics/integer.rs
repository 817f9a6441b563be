//! Ops on integers, one lane at a time.

use girih_tables::{Flag, IntCond};
use smallvec::{SmallVec, smallvec};

use super::{Lane, Node, Results};
use crate::word::Word;

/// Whether a comparison holds.
fn compare<W: Word>(cond: IntCond, x: &W, y: &W) -> W {
    match cond {
        IntCond::Eq => x.equals(y),
        IntCond::Ne => x.differs(y),
        IntCond::Ugt => y.below(x),
        IntCond::Uge => x.below(y).not(),
        IntCond::Ult => x.below(y),
        IntCond::Ule => y.below(x).not(),
        IntCond::Sgt => y.less(x),
        IntCond::Sge => x.less(y).not(),
        IntCond::Slt => x.less(y),
        IntCond::Sle => y.less(x).not(),
    }
}

/// The result of `add`, `sub`, `mul` or `shl` in a width where nothing is lost.
fn exactly<W: Word>(name: &str, signed: bool, x: &W, y: &W) -> Option<W> {
    let (width, wide) = (x.width(), |x: &W, extra| x.resize(x.width() + extra, signed));
    Some(match name {
        "add" => wide(x, 2).add(&wide(y, 2)),
        "sub" => wide(x, 2).sub(&wide(y, 2)),
        "mul" => wide(x, width).mul(&wide(y, width)),
        "shl" => wide(x, width).shl(&y.zext(2 * width)),
        _ => return None,
    })
}

/// Whether a number does not fit in fewer bits.
pub(super) fn overflows<W: Word>(exact: &W, width: u32, signed: bool) -> W {
    let Some(spare @ 1..) = exact.width().checked_sub(width) else { return W::truth(false) };
    exact.extract(width, spare).differs(&exact.bit(width - 1).and(&W::truth(signed)).sext(spare))
}

/// The least number of a width, or else the greatest.
pub(super) fn extreme<W: Word>(least: &W, width: u32, signed: bool) -> W {
    let lowest = if signed { W::sign_bit(width) } else { W::number(width, 0) };
    least.choose(&lowest, &lowest.not())
}

fn saturate<W: Word>(exact: &W, negative: &W, width: u32, signed: bool) -> W {
    overflows(exact, width, signed).choose(&extreme(negative, width, signed), &exact.zext(width))
}

/// `high` and `low` joined, shifted by the count modulo their width, and cut to the half that the shift moves towards.
fn funnel<W: Word>(left: bool, high: &W, low: &W, count: &W) -> W {
    let width = high.width();
    let count = if width.is_power_of_two() {
        count.and(&count.like(i128::from(width) - 1))
    } else {
        count.urem(&count.like(width.into()))
    };
    let (both, count) = (high.concat(low), count.zext(2 * width));
    if left { both.shl(&count).extract(width, width) } else { both.lshr(&count).zext(width) }
}

/// Extends the low bits of `x`, as many as an immediate says.
fn extend_low<W: Word>(x: &W, count: &W, signed: bool, poison: &mut W) -> W {
    *poison = poison.or(&count.is(0)).or(&count.is_below(x.width() + 1).not());
    let spare = x.like(x.width().into()).sub(&count.zext(x.width()));
    if signed { x.shl(&spare).ashr(&spare) } else { x.shl(&spare).lshr(&spare) }
}

impl<W: Word> Node<'_, W> {
    pub(super) fn integer(&mut self, name: &str, lanes: &[&Lane<W>], poison: &mut W) -> Option<Results<W>> {
        let operands: SmallVec<[_; 4]> = lanes.iter().map(|lane| &lane.bits).collect();
        let (width, signed) = (self.ty.width(), name.starts_with('s'));
        let cond = || IntCond::ALL[usize::from(self.attributes[0])];
        let result = match (name, &operands[..]) {
            ("add", [x, y]) => x.add(y),
            ("sub", [x, y]) => x.sub(y),
            ("mul", [x, y]) => x.mul(y),
            ("and" | "ptrmask", [x, y]) => x.and(y),
            ("or", [x, y]) => x.or(y),
            ("xor", [x, y]) => x.xor(y),
            ("shl", [x, count]) => x.shl(count),
            ("lshr", [x, count]) => x.lshr(count),
            ("ashr", [x, count]) => x.ashr(count),
            ("setcc", [x, y]) => compare(cond(), *x, y).zext(width),
            ("trunc" | "zext" | "sext", [x]) => x.resize(width, signed),
            ("sext_inreg" | "zext_inreg", [x, count]) => extend_low(*x, count, signed, poison),
            ("narrow_setcc", [x, y, count]) => {
                *poison = poison.or(&W::truth(cond() >= IntCond::Sgt));
                let (x, y) = (extend_low(*x, count, false, poison), extend_low(*y, count, false, poison));
                compare(cond(), &x, &y).zext(width)
            }
            ("anyext", [x]) => self.any_extend(x, width),
            ("udiv" | "sdiv" | "urem" | "srem" | "udivrem", [x, y]) => {
                self.undefined(&y.is(0).or(&lanes[1].poison), "division by zero");
                if signed {
                    let least = x.equals(&W::sign_bit(width)).or(&lanes[0].poison);
                    self.undefined(&least.and(&y.is(-1)), "a signed division that overflows");
                }
                match name {
                    "udiv" => x.udiv(y),
                    "sdiv" => x.sdiv(y),
                    "urem" => x.urem(y),
                    "srem" => x.srem(y),
                    _ => return Some(smallvec![x.udiv(y), x.urem(y)]),
                }
            }
            ("smin", [x, y]) => x.less(y).choose(x, y),
            ("smax", [x, y]) => x.less(y).choose(y, x),
            ("umin", [x, y]) => x.below(y).choose(x, y),
            ("umax", [x, y]) => x.below(y).choose(y, x),
            ("scmp", [x, y]) => y.less(x).zext(width).sub(&x.less(y).zext(width)),
            ("ucmp", [x, y]) => y.below(x).zext(width).sub(&x.below(y).zext(width)),
            ("abs" | "abs_flagged", [x, ..]) => x.sign().choose(&x.neg(), x),
            ("ctlz" | "ctlz_flagged", [x, ..]) => x.leading_zeros(),
            ("cttz" | "cttz_flagged", [x, ..]) => x.trailing_zeros(),
            ("ctpop", [x]) => x.ones(),
            ("bswap", [x]) if width % 8 == 0 => x.reverse(8),
            ("bswap", [x]) => {
                *poison = W::truth(true);
                (*x).clone()
            }
            ("bitreverse", [x]) => x.reverse(1),
            ("fshl" | "fshr", [high, low, count]) => funnel(name == "fshl", *high, low, count),
            ("umulh" | "smulh", [x, y]) => exactly("mul", signed, *x, y)?.extract(width, width),
            ("clmul", [x, y]) => {
                (0..width).fold(x.like(0), |sum, bit| sum.xor(&x.shl(&x.like(bit.into())).and(&y.bit(bit).sext(width))))
            }
            _ => return self.compound(name, lanes, poison),
        };
        if let Some(when) = self.broken_promise(name, &operands, &result) {
            *poison = poison.or(&when);
        }
        Some(smallvec![result])
    }

    /// Where a count, a flag or an immediate makes the result poison.
    fn broken_promise(&self, name: &str, operands: &[&W], result: &W) -> Option<W> {
        let (x, y, width) = (operands[0], operands[operands.len() - 1], result.width());
        let by_flag = |&flag: &Flag| match (name, flag) {
            ("add" | "sub" | "mul" | "shl", Flag::Nuw | Flag::Nsw) => {
                Some(overflows(&exactly(name, flag == Flag::Nsw, x, y)?, width, flag == Flag::Nsw))
            }
            ("trunc", Flag::Nuw | Flag::Nsw) => Some(overflows(x, width, flag == Flag::Nsw)),
            ("zext", Flag::Nuw) => Some(x.sign()),
            ("or", Flag::Nuw) => Some(x.and(y).is(0).not()),
            ("setcc", Flag::Nuw) => Some(x.sign().xor(&y.sign())),
            ("lshr" | "ashr", Flag::Exact) => Some(result.shl(y).differs(x)),
            ("udiv" | "sdiv", Flag::Exact) => Some(result.mul(y).differs(x)),
            _ => None,
        };
        let by_operand = match name {
            "shl" | "lshr" | "ashr" => Some(y.is_below(width).not()),
            "abs_flagged" => Some(y.is(0).not().and(&x.equals(&W::sign_bit(width)))),
            "ctlz_flagged" | "cttz_flagged" => Some(y.is(0).not().and(&x.is(0))),
            _ => None,
        };
        self.flags.iter().filter_map(by_flag).chain(by_operand).reduce(|first, second| first.or(&second))
    }

    /// Arithmetic that is exact in a wider integer: with overflow, saturating, in fixed point, or on many words.
    fn compound(&mut self, name: &str, lanes: &[&Lane<W>], poison: &mut W) -> Option<Results<W>> {
        let operands: SmallVec<[_; 4]> = lanes.iter().map(|lane| &lane.bits).collect();
        let width = self.ty.width();
        let split = |whole: W| smallvec![whole.zext(width), whole.extract(width, whole.width() - width)];
        Some(match (name, &operands[..]) {
            ("add_carry", [x, y, carry]) => {
                split(x.zext(width + 1).add(&y.zext(width + 1)).add(&carry.zext(width + 1)))
            }
            ("sub_borrow", [x, y, borrow]) => {
                split(x.zext(width + 1).sub(&y.zext(width + 1)).sub(&borrow.zext(width + 1)))
            }
            ("mul_add_words", [sum, x, factor, carry]) => {
                let wide = |x: &W| x.zext(width + factor.width());
                split(wide(x).mul(&wide(factor)).add(&wide(sum)).add(&wide(carry)))
            }
            ("shl_words" | "lshr_words", [x, beside, count]) if width >= beside.width() => {
                let word = beside.width();
                *poison = poison.or(&count.is_below(word).not());
                let count = count.zext(width + word);
                match name {
                    "shl_words" => {
                        smallvec![x.concat(beside).shl(&count).extract(word, width), x.extract(width - word, word)]
                    }
                    _ => smallvec![beside.concat(x).lshr(&count).zext(width), x.zext(word)],
                }
            }
            (_, [x, y, rest @ ..]) => {
                let (signed, name) = (name.starts_with('s'), name.strip_prefix(['s', 'u'])?);
                match (name.split_once('_')?, rest) {
                    ((step, "overflow"), []) => {
                        let exact = exactly(step, signed, *x, y)?;
                        smallvec![exact.zext(width), overflows(&exact, width, signed)]
                    }
                    ((step, "sat"), []) => {
                        let exact = exactly(step, signed, *x, y)?;
                        if step == "shl" {
                            *poison = poison.or(&y.is_below(width).not());
                        }
                        smallvec![saturate(
                            &exact,
                            &exact.sign().and(&W::truth(signed || step == "sub")),
                            width,
                            signed
                        )]
                    }
                    ((step, kind @ ("fix" | "fix_sat")), [scale]) => {
                        let exact = self.fixed_point(step, signed, lanes)?;
                        self.undefined(&scale.is_below(width + u32::from(!signed)).not(), "a scale that is too large");
                        if kind == "fix" {
                            *poison = poison.or(&overflows(&exact, width, signed));
                        }
                        smallvec![saturate(&exact, &exact.sign().and(&W::truth(signed)), width, signed)]
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// A product or quotient in twice the width. LLVM lets it round either way; girih promises to round down.
    fn fixed_point(&mut self, step: &str, signed: bool, lanes: &[&Lane<W>]) -> Option<W> {
        let wide = 2 * self.ty.width();
        let (x, y, scale) =
            (lanes[0].bits.resize(wide, signed), lanes[1].bits.resize(wide, signed), lanes[2].bits.zext(wide));
        if step == "div" {
            self.undefined(&y.is(0).or(&lanes[1].poison), "division by zero");
            self.undefined(&lanes[0].poison.and(&W::truth(signed)), "a signed division of poison");
        }
        Some(match (step, signed) {
            ("mul", false) => x.mul(&y).lshr(&scale),
            ("mul", true) => x.mul(&y).ashr(&scale),
            ("div", false) => x.shl(&scale).udiv(&y),
            ("div", true) => {
                let rounds_up = x.shl(&scale).srem(&y).is(0).not().and(&x.sign().xor(&y.sign()));
                x.shl(&scale).sdiv(&y).sub(&rounds_up.zext(wide))
            }
            _ => return None,
        })
    }
}
