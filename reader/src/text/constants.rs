//! Constants.

use girih_runtime::ir::Flags;
use girih_runtime::{Error, Result};
use girih_tables::{Flag, FloatCond, IntCond, Op, Type};
use num_bigint::{BigInt, Sign};

use super::Parser;
use crate::build::Predicate;
use crate::constant::{Cast, Compound, Operand};
use crate::expression::Expression;
use crate::locate;
use crate::types::{Pool, Ty};

/// The keywords that may follow an instruction's name, and the flags that each sets.
pub type FlagWords = &'static [(&'static str, Flags)];

const fn only(flag: Flag) -> Flags {
    Flags(0).with(flag)
}

pub const WRAPPING: FlagWords = &[("nsw", only(Flag::Nsw)), ("nuw", only(Flag::Nuw))];
pub const EXACT: FlagWords = &[("exact", only(Flag::Exact))];
pub const DISJOINT: FlagWords = &[("disjoint", only(Flag::Nuw))];
pub const SAME_SIGN: FlagWords = &[("samesign", only(Flag::Nuw))];
pub const NOT_NEGATIVE: FlagWords = &[("nneg", only(Flag::Nuw))];
pub const IN_BOUNDS: FlagWords = &[("inbounds", only(Flag::Nsw)), ("nuw", only(Flag::Nuw)), ("nusw", only(Flag::Nsw))];
pub const FAST_MATH: FlagWords = &[
    ("fast", crate::build::FAST),
    ("nnan", only(Flag::NoNans)),
    ("ninf", only(Flag::NoInfinities)),
    ("nsz", only(Flag::NoSignedZeros)),
    ("arcp", only(Flag::Reciprocal)),
    ("contract", only(Flag::Contract)),
    ("afn", only(Flag::Approximate)),
    ("reassoc", only(Flag::Reassociate)),
];

/// The binary operation with this name, and the flags that it may have.
#[inline]
pub fn binary_named(word: &[u8]) -> Option<(Op, FlagWords)> {
    Some(match word {
        b"add" => (Op::ADD, WRAPPING),
        b"sub" => (Op::SUB, WRAPPING),
        b"mul" => (Op::MUL, WRAPPING),
        b"shl" => (Op::SHL, WRAPPING),
        b"lshr" => (Op::LSHR, EXACT),
        b"ashr" => (Op::ASHR, EXACT),
        b"udiv" => (Op::UDIV, EXACT),
        b"sdiv" => (Op::SDIV, EXACT),
        b"urem" => (Op::UREM, &[]),
        b"srem" => (Op::SREM, &[]),
        b"and" => (Op::AND, &[]),
        b"or" => (Op::OR, DISJOINT),
        b"xor" => (Op::XOR, &[]),
        b"fadd" => (Op::FADD, FAST_MATH),
        b"fsub" => (Op::FSUB, FAST_MATH),
        b"fmul" => (Op::FMUL, FAST_MATH),
        b"fdiv" => (Op::FDIV, FAST_MATH),
        b"frem" => (Op::FREM, FAST_MATH),
        _ => return None,
    })
}

/// The conversion with this name, and the flags that it may have.
#[inline]
pub fn cast_named(word: &[u8]) -> Option<(Cast, FlagWords)> {
    Some(match word {
        b"trunc" => (Cast::Trunc, WRAPPING),
        b"zext" => (Cast::Zext, NOT_NEGATIVE),
        b"sext" => (Cast::Sext, &[]),
        b"fptoui" => (Cast::FpToUi, &[]),
        b"fptosi" => (Cast::FpToSi, &[]),
        b"uitofp" => (Cast::UiToFp, NOT_NEGATIVE),
        b"sitofp" => (Cast::SiToFp, &[]),
        b"fptrunc" => (Cast::FpTrunc, FAST_MATH),
        b"fpext" => (Cast::FpExt, FAST_MATH),
        b"ptrtoint" => (Cast::PtrToInt, &[]),
        b"ptrtoaddr" => (Cast::PtrToAddr, &[]),
        b"inttoptr" => (Cast::IntToPtr, &[]),
        b"bitcast" => (Cast::Bitcast, &[]),
        b"addrspacecast" => (Cast::AddrSpace, &[]),
        _ => return None,
    })
}

impl<'m, H: AsMut<Pool<'m>>> Parser<'_, '_, H> {
    #[inline(always)]
    pub(super) fn flags(&mut self, words: FlagWords) -> Flags {
        let mut flags = Flags::default();
        while let Some((_, set)) = words.iter().find(|(word, _)| self.at.eat_word(word)) {
            flags.0 |= set.0;
        }
        flags
    }

    pub(super) fn typed_constant(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: Ty) -> Result<Operand> {
        let negative = self.at.peek() == b'-';
        if matches!(ty, Ty::Value(ty) if ty.is_scalar_int())
            && let Some((magnitude @ ..=0x7fff_ffff_ffff_ffff, length)) = self.at.digits(negative.into())
        {
            self.at.advance(length);
            return Ok(Operand::number(ty, if negative { -(magnitude as i64) } else { magnitude as i64 }));
        }
        let place = self.at.place();
        let constant = self.nested(|parser| parser.other_constant(ty));
        let checked = constant.and_then(|constant| self.pool().expect(constant.ty, ty).map(|()| constant));
        checked.map_err(|error| locate(error, place))
    }

    /// The address of a function, variable or alias.
    pub(super) fn global(&mut self) -> Result<Operand> {
        let (place, name) = (self.at.place(), self.at.name(b'@')?);
        self.scope.globals.get(&name).copied().ok_or_else(|| Error::at(place, format!("`@{name}` is not defined")))
    }

    fn other_constant(&mut self, ty: Ty) -> Result<Operand> {
        match (self.at.peek(), ty) {
            (_, Ty::Refused(_)) => Err(self.pool().unexpected(ty, "a constant")),
            (b'@', _) => self.global(),
            (b'[' | b'{' | b'<', _) => self.members(ty),
            (b'c', _) if self.at.ahead(1) == b'"' => {
                self.at.pass(1);
                let bytes = self.at.string()?;
                self.pool().string(ty, bytes.into())
            }
            (b'0'..=b'9' | b'-' | b'+' | b'f', Ty::Value(float))
                if float.is_float() && !float.is_vector() && !matches!(self.at.rest(), [b'f', b'a'..=b'z', ..]) =>
            {
                self.float(float)
            }
            (b'0'..=b'9' | b'-' | b'u', Ty::Value(int))
                if int.is_scalar_int() && !matches!(self.at.rest(), [b'u', b'a'..=b'z', ..]) =>
            {
                self.wide_integer(ty)
            }
            _ => self.keyword_constant(ty),
        }
    }

    /// A constant that begins with a keyword. An expression has its own type, which need not be `ty`.
    fn keyword_constant(&mut self, ty: Ty) -> Result<Operand> {
        let start = self.at;
        let word = self.at.word();
        match word {
            b"null" if matches!(ty, Ty::Pointer { ty, .. } if !ty.is_vector()) => Ok(Operand::number(ty, 0)),
            b"zeroinitializer" => Ok(Operand::number(ty, 0)),
            b"true" | b"false" => Ok(Operand::number(Ty::I1, (word == b"true").into())),
            b"poison" | b"undef" => Ok(Operand::poison(ty)),
            b"none" => Ok(Operand::poison(Ty::Token)),
            b"splat" => {
                let lane = self.enclosed(Self::typed_constant)?;
                self.pool().splat(ty, lane)
            }
            b"no_cfi" | b"dso_local_equivalent" => self.global(),
            b"blockaddress" => {
                let names = self.at.block_address()?;
                self.scope.labels.get(&names).copied().ok_or_else(|| start.expected("the address of a block"))
            }
            b"getelementptr" => self.constant_offset(),
            b"select" => self.expression(Expression::Select),
            b"icmp" | b"fcmp" => {
                self.predicate(word == b"fcmp").and_then(|it| self.expression(Expression::Compare(it)))
            }
            b"fneg" => self.expression(Expression::Negate),
            b"extractelement" => self.expression(Expression::ExtractLane),
            b"insertelement" => self.expression(Expression::InsertLane),
            b"shufflevector" => self.expression(Expression::Shuffle),
            b"extractvalue" => self.enclosed(Self::constant_member),
            b"insertvalue" | b"ptrauth" => fail!("`{}` is not supported as a constant expression", crate::lossy(word)),
            _ => {
                if let Some((cast, flags)) = cast_named(word) {
                    self.flags(flags);
                    self.enclosed(|parser| {
                        let from = parser.typed_constant()?;
                        let to = parser.at.expect_word("to").and_then(|()| parser.ty())?;
                        Ok(parser.pool().cast(cast, from, to))
                    })
                } else if let Some((op, flags)) = binary_named(word) {
                    self.flags(flags);
                    let [x, y] = self.constant_operands()?[..] else { fail!("expected two operands") };
                    Ok(self.pool().compound(x.ty, Compound::Binary(op, [x, y])))
                } else {
                    Err(start.expected(&format!("a value of type {}", self.pool().show(ty))))
                }
            }
        }
    }

    /// The condition of a comparison.
    #[inline]
    pub(super) fn predicate(&mut self, is_float: bool) -> Result<Predicate> {
        let predicate = if !is_float {
            self.at.eat_among(IntCond::NAMES).map(|index| Predicate::Int(IntCond::ALL[index]))
        } else if let Some(index) = self.at.eat_among(FloatCond::NAMES) {
            Some(Predicate::Float(FloatCond::ALL[index]))
        } else {
            self.at.eat_among(&["false", "true"]).map(|index| Predicate::Constant(index == 1))
        };
        predicate.ok_or_else(|| self.at.expected("a condition"))
    }

    fn constant_operands(&mut self) -> Result<Vec<Operand>> {
        let mut operands = vec![];
        self.at.expect(b'(')?;
        self.list(b')', |parser| parser.typed_constant().map(|operand| operands.push(operand)))?;
        Ok(operands)
    }

    fn expression(&mut self, expression: Expression) -> Result<Operand> {
        let operands = self.constant_operands()?;
        let ty = expression.result(&operands)?;
        Ok(self.pool().compound(ty, Compound::Expression(expression, operands.into())))
    }

    fn constant_member(&mut self) -> Result<Operand> {
        let mut member = self.typed_constant()?;
        while self.at.eat(b',') {
            let index = self.at.number()?;
            member = self.pool().element(member, index)?;
        }
        Ok(member)
    }

    fn constant_offset(&mut self) -> Result<Operand> {
        self.flags(IN_BOUNDS);
        if self.at.eat_word("inrange") {
            self.at.skip_group()?;
        }
        self.at.expect(b'(')?;
        let source = self.ty()?;
        self.at.expect(b',')?;
        let mut operands = vec![self.typed_constant()?];
        while self.at.continues(b')')? {
            self.at.eat_word("inrange");
            operands.push(self.typed_constant()?);
        }
        let lanes = operands.iter().filter_map(|operand| operand.ty.machine()).map(Type::lanes).max();
        let ty = match lanes {
            Some(lanes @ 1..) => Ty::vector(operands[0].ty.with_lanes(0), lanes.into())?,
            _ => operands[0].ty,
        };
        Ok(self.pool().compound(ty, Compound::Offset(source, operands.into())))
    }

    fn members(&mut self, ty: Ty) -> Result<Operand> {
        let mut close = match self.at.peek() {
            b'[' => b']',
            b'{' => b'}',
            _ => b'>',
        };
        self.at.advance(1);
        let packed = close == b'>' && self.at.eat(b'{');
        if packed {
            close = b'}';
        }
        let mut members = vec![];
        self.list(close, |parser| parser.typed_constant().map(|member| members.push(member)))?;
        if packed {
            self.at.expect(b'>')?;
        }
        self.pool().members(ty, members)
    }

    fn wide_integer(&mut self, ty: Ty) -> Result<Operand> {
        let word = self.at.peek_word();
        let (digits, radix) = word.strip_prefix(b"u0x").map_or((word, 10), |digits| (digits, 16));
        let fits = digits.len() <= Type::MAX_BITS as usize / 3 && !digits.contains(&b'_');
        let number = fits.then(|| BigInt::parse_bytes(digits, radix)).flatten();
        let number = number.ok_or_else(|| self.at.expected("an integer"))?;
        self.at.advance(word.len());
        let fill = if number.sign() == Sign::Minus { u8::MAX } else { 0 };
        let mut bytes = number.to_signed_bytes_le();
        bytes.resize(bytes.len().next_multiple_of(8), fill);
        let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        self.pool().wide(ty, &words, u64::from_le_bytes([fill; 8]))
    }
}
