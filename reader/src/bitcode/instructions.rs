//! Instructions.

use girih_runtime::Result;
use girih_runtime::ir::{Detour, Flags, Tail};
use girih_tables::{Flag, Op, Ordering};
use smallvec::SmallVec;

use super::body::{BodyReader, label};
use super::codes::function;
use super::constants::{binary_numbered, cast_numbered};
use super::stream::Record;
use super::{alignment, entry, signed, undefined};
use crate::build::{Atomic, CallSite, Callee, FAST, Predicate, Transfer};
use crate::constant::{Cast, Operand};
use crate::policy;
use crate::types::Ty;

/// The flags that the low bits of a field stand for, from the lowest up.
#[inline]
fn flags(field: Option<u64>, meanings: &[Flag]) -> Flags {
    let set = meanings.iter().enumerate().filter(|&(bit, _)| field.unwrap_or(0) >> bit & 1 != 0);
    set.fold(Flags::default(), |flags, (_, &flag)| flags.with(flag))
}

#[inline]
fn fast_math(field: Option<u64>) -> Flags {
    use Flag::*;
    match field {
        None => Flags::default(),
        Some(bits) if bits & 1 != 0 => FAST,
        Some(bits) => flags(
            Some(bits >> 1),
            &[NoNans, NoInfinities, NoSignedZeros, Reciprocal, Contract, Approximate, Reassociate],
        ),
    }
}

fn ordering(field: u64) -> Result<Ordering> {
    match field {
        1 => Ok(Ordering::Monotonic),
        _ => entry(Ordering::ALL, field.wrapping_sub(2), "atomic ordering").copied(),
    }
}

impl BodyReader<'_> {
    #[inline]
    pub fn instruction(&mut self, record: &mut Record) -> Result<Operand> {
        match record.code {
            function::LOAD | function::ATOMIC_LOAD => {
                let (pointer, ty, how) = (self.typed(record)?, self.ty(record)?, self.transfer(record)?);
                self.builder.load(ty, pointer, how)
            }
            function::STORE | function::ATOMIC_STORE => {
                let (pointer, value, how) = (self.typed(record)?, self.typed(record)?, self.transfer(record)?);
                self.builder.store(value, pointer, how)
            }
            function::GEP => {
                let (flags, source) = (flags(record.optional(), &[Flag::Nsw, Flag::Nsw, Flag::Nuw]), self.ty(record)?);
                let mut operands = SmallVec::<[Operand; 4]>::new();
                while !record.fields.is_empty() {
                    operands.push(self.typed(record)?);
                }
                self.builder.offset(source, flags, &operands)
            }
            function::BINARY => self.binary(record),
            function::CAST => self.cast(record),
            function::COMPARE => {
                let ([x, y], code) = (self.pair(record)?, record.take()?);
                let predicate = Predicate::numbered(code).ok_or_else(|| undefined("condition", code))?;
                let flags = match predicate {
                    Predicate::Int(_) => flags(record.optional(), &[Flag::Nuw]),
                    _ => fast_math(record.optional()),
                };
                self.builder.compare(predicate, flags, x, y)
            }
            function::SELECT => {
                let ([x, y], test) = (self.pair(record)?, self.typed(record)?);
                self.builder.select(fast_math(record.optional()), test, x, y)
            }
            function::PHI => {
                let ty = self.ty(record)?;
                let phi = self.builder.phi(ty)?;
                for &[distance, block] in record.fields.as_chunks().0 {
                    self.builder.incoming(ty, self.values.relative(signed(distance) as u64, ty), label(block))?;
                }
                Ok(phi)
            }
            function::BR => match *record.fields {
                [to] => self.builder.jump(label(to)),
                [yes, no, test] => self.builder.branch(self.values.relative(test, Ty::I1), [label(yes), label(no)]),
                _ => fail!("a branch has the wrong number of fields"),
            },
            function::CALL => self.call(record),
            function::RET if record.fields.is_empty() => self.builder.ret(Operand::VOID),
            function::RET => self.builder.ret(self.typed(record)?),
            function::ALLOCA => self.alloca(record),
            _ => self.rare_instruction(record),
        }
    }

    fn rare_instruction(&mut self, record: &mut Record) -> Result<Operand> {
        match record.code {
            function::UNREACHABLE => self.builder.unreachable(),
            function::SWITCH => {
                let ty = self.ty(record)?;
                let (scrutinee, default) = (self.operand(record, ty)?, label(record.take()?));
                let case = |&[value, block]: &[u64; 2]| Ok((self.values.absolute(value)?, label(block)));
                let cases = record.fields.as_chunks().0.iter().map(case).collect::<Result<Vec<_>>>()?;
                self.builder.switch(scrutinee, default, &cases)
            }
            function::INDIRECT_BR => {
                let target = self.ty(record).and_then(|ty| self.operand(record, ty))?;
                self.builder.jump_indirect(target, record.fields.iter().copied().map(label))
            }
            function::NEGATE => match (self.typed(record)?, record.take()?) {
                (x, 0) => self.builder.negate(fast_math(record.optional()), x),
                (_, code) => Err(undefined("unary operation", code)),
            },
            function::FREEZE => self.builder.freeze(self.typed(record)?),
            function::EXTRACT_VALUE => self.builder.extract_value(self.typed(record)?, record.fields),
            function::INSERT_VALUE => {
                self.builder.insert_value(self.typed(record)?, self.typed(record)?, record.fields)
            }
            function::EXTRACT_LANE => self.builder.extract_lane(self.typed(record)?, self.typed(record)?),
            function::INSERT_LANE => {
                let vector = self.typed(record)?;
                self.builder.insert_lane(vector, self.operand(record, vector.ty.with_lanes(0))?, self.typed(record)?)
            }
            function::SHUFFLE => {
                let [x, y] = self.pair(record)?;
                self.builder.shuffle(x, y, self.typed(record)?)
            }
            function::VA_ARG => {
                let list = self.ty(record).and_then(|ty| self.operand(record, ty))?;
                self.builder.va_arg(list, self.ty(record)?)
            }
            function::FENCE => self.builder.fence(self.atomic(record)?),
            function::CMPXCHG => {
                let (pointer, [expected, new]) = (self.typed(record)?, self.pair(record)?);
                let (volatile, atomic) = (record.take()? != 0, Some(self.atomic(record)?));
                let [failure, _weak, align] = record.padded();
                let how = Transfer { align_log2: alignment(align)?, volatile, atomic };
                self.builder.compare_exchange([pointer, expected, new], how, ordering(failure)?)
            }
            function::UPDATE | function::OLD_UPDATE => {
                // The old record leaves the type of a value that is defined later to its pointer's.
                let pointer = self.typed(record)?;
                let value =
                    if record.code == function::UPDATE { self.typed(record)? } else { self.operand(record, Ty::Void)? };
                let update = record.take()?;
                let (volatile, atomic) = (record.take()? != 0, Some(self.atomic(record)?));
                let how = Transfer { align_log2: alignment(record.optional().unwrap_or(0))?, volatile, atomic };
                self.builder.update(update as usize, pointer, value, how)
            }
            function::INVOKE | function::CALL_BR => self.call(record),
            function::RESUME => self.builder.resume(self.typed(record)?),
            function::LANDING_PAD => {
                let (ty, [is_cleanup, count]) = (self.ty(record)?, record.padded());
                let clauses = (0..count).map(|_| record.take().and_then(|_sort| self.typed(record)));
                let clauses = clauses.collect::<Result<Vec<_>>>()?;
                self.builder.landing_pad(ty, &clauses, is_cleanup != 0)
            }
            function::FIRST_PAD..=function::LAST_PAD => self.builder.refuse_funclet(),
            code => fail!("an instruction has the unknown code {code}; it may come from a newer LLVM than 22"),
        }
    }

    /// Two values of one type.
    #[inline]
    fn pair(&self, record: &mut Record) -> Result<[Operand; 2]> {
        let x = self.typed(record)?;
        Ok([x, self.operand(record, x.ty)?])
    }

    fn binary(&mut self, record: &mut Record) -> Result<Operand> {
        let [x, y] = self.pair(record)?;
        let (op, field) = (binary_numbered(record.take()?, x.ty)?, record.optional());
        let flags = match op {
            Op::ADD | Op::SUB | Op::MUL | Op::SHL => flags(field, &[Flag::Nuw, Flag::Nsw]),
            Op::UDIV | Op::SDIV | Op::LSHR | Op::ASHR => flags(field, &[Flag::Exact]),
            Op::OR => flags(field, &[Flag::Nuw]),
            Op::AND | Op::XOR | Op::UREM | Op::SREM => Flags::default(),
            _ => fast_math(field),
        };
        self.builder.binary(op, flags, x, y)
    }

    fn cast(&mut self, record: &mut Record) -> Result<Operand> {
        let (x, to, cast) = (self.typed(record)?, self.ty(record)?, cast_numbered(record.take()?)?);
        let flags = match cast {
            Cast::Trunc => flags(record.optional(), &[Flag::Nuw, Flag::Nsw]),
            Cast::Zext | Cast::UiToFp => flags(record.optional(), &[Flag::Nuw]),
            Cast::FpTrunc | Cast::FpExt => fast_math(record.optional()),
            _ => Flags::default(),
        };
        self.builder.cast(cast, flags, x, to)
    }

    fn atomic(&self, record: &mut Record) -> Result<Atomic> {
        Ok(Atomic { ordering: ordering(record.take()?)?, scope: *entry(&self.module.scopes, record.take()?, "scope")? })
    }

    #[inline]
    fn transfer(&self, record: &mut Record) -> Result<Transfer> {
        let (align_log2, volatile) = (alignment(record.take()?)?, record.take()? != 0);
        let is_atomic = matches!(record.code, function::ATOMIC_LOAD | function::ATOMIC_STORE);
        Ok(Transfer { align_log2, volatile, atomic: if is_atomic { Some(self.atomic(record)?) } else { None } })
    }

    fn alloca(&mut self, record: &mut Record) -> Result<Operand> {
        const IN_ALLOCA: u64 = 1 << 5;
        const SWIFT_ERROR: u64 = 1 << 7;
        let (ty, [count_type, count, bits]) = (self.ty(record)?, record.padded());
        if bits & (IN_ALLOCA | SWIFT_ERROR) != 0 {
            fail!("`{}` is not supported", if bits & IN_ALLOCA != 0 { "inalloca" } else { "swifterror" });
        }
        let count = self
            .values
            .relative(self.values.next().wrapping_sub(count as u32).into(), self.module.types.get(count_type)?);
        let layout = self.builder.pool.layout;
        let pointer = layout.pointer_into(record.optional().unwrap_or(layout.stack_space));
        self.builder.alloca(ty, count, alignment(bits & 31 | bits >> 8 << 5)?, pointer)
    }

    fn call(&mut self, record: &mut Record) -> Result<Operand> {
        const TAIL: u64 = 1;
        const MUST_TAIL: u64 = 1 << 14;
        const HAS_FLAGS: u64 = 1 << 17;
        let module = self.module;
        let (attributes, bits) = (&entry(&module.attributes, record.take()?, "attribute list")?.call, record.take()?);
        let (detour, labels) = detour(record)?;
        // An `invoke` has only the convention here, in the lowest bits.
        let bits = if detour == Detour::Unwinds { (bits & 0x3ff) << 1 } else { bits };
        let flags = fast_math(if bits & HAS_FLAGS != 0 { record.optional() } else { None });
        let (ty, callee) = (module.types.function(record.take()?)?, Callee::Value(self.typed(record)?));
        let mut arguments = SmallVec::<[Operand; 8]>::new();
        let mut metadata = SmallVec::<[u64; 6]>::new();
        for &param in &ty.params {
            arguments.push(match param {
                Ty::Metadata => {
                    let number = self.values.next().wrapping_sub(record.take()? as u32);
                    metadata.push(number.into());
                    if self.builder.names_register(callee) {
                        let name = self.metadata()?.first_text(number)?;
                        self.builder.register_name(&name)
                    } else {
                        Operand::metadata(self.metadata()?.text(number).unwrap_or_default())
                    }
                }
                _ => self.operand(record, param)?,
            });
        }
        if !metadata.is_empty() {
            self.debug_call(callee, &metadata)?;
        }
        while !record.fields.is_empty() {
            arguments.push(self.typed(record)?);
        }
        let tail = match bits & (TAIL | MUST_TAIL) {
            0 => Tail::No,
            TAIL => Tail::May,
            _ => Tail::Must,
        };
        let (convention, bundle) = (policy::convention(bits >> 1 & 0x3ff)?, self.bundle.take());
        let site = CallSite { callee, ty, arguments: &arguments, attributes, convention, tail, flags, bundle };
        match detour {
            Detour::None => self.builder.call(&site),
            _ => self.builder.call_with_detour(&CallSite { tail: Tail::No, ..site }, detour, &labels),
        }
    }
}

/// Reads where a call may go, if it ends its block.
#[inline]
fn detour(record: &mut Record) -> Result<(Detour, SmallVec<[u32; 2]>)> {
    Ok(match record.code {
        function::INVOKE => (Detour::Unwinds, record.take_many(2)?.iter().copied().map(label).collect()),
        function::CALL_BR => {
            let (next, count) = (record.take()?, record.take()?);
            (Detour::Jumps, [&next].into_iter().chain(record.take_many(count)?).copied().map(label).collect())
        }
        _ => (Detour::None, SmallVec::new()),
    })
}
