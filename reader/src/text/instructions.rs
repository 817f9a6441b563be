//! Instructions.

use girih_runtime::Result;
use girih_runtime::ir::{Detour, InlineAsm, Tail};
use girih_tables::Ordering;
use smallvec::SmallVec;

use super::body::BodyParser;
use super::constants::{FAST_MATH, IN_BOUNDS, SAME_SIGN, binary_named, cast_named};
use super::cursor::{Cursor, Name};
use crate::attributes::{CallAttributes, Requests};
use crate::build::{Atomic, CallSite, Callee, Transfer};
use crate::constant::{Compound, Operand};
use crate::globals::UPDATES;
use crate::intrinsics::Intrinsic;
use crate::layout::align_log2;
use crate::types::{FunctionType, Ty};
use crate::{lossy, policy};

impl BodyParser<'_, '_> {
    #[inline]
    pub fn instruction(&mut self) -> Result<Operand> {
        let start = self.at;
        let word = self.at.peek_word();
        if self.at.ahead(word.len()) == b':' || self.at.peek() == b'}' {
            fail!("the block that ends here has no terminator");
        }
        self.at.advance(word.len());
        match word {
            b"load" => self.load(),
            b"store" => self.store(),
            b"getelementptr" => self.offset(),
            b"br" => self.branch(),
            b"phi" => self.phi(),
            b"icmp" | b"fcmp" => self.compare(word == b"fcmp"),
            b"call" => self.call(Tail::No),
            b"tail" => self.at.expect_word("call").and_then(|()| self.call(Tail::May)),
            b"musttail" => self.at.expect_word("call").and_then(|()| self.call(Tail::Must)),
            b"notail" => self.at.expect_word("call").and_then(|()| self.call(Tail::No)),
            b"alloca" => self.alloca(),
            b"switch" => self.switch(),
            b"ret" => {
                let ty = self.ty()?;
                let value = if ty == Ty::Void { Operand::VOID } else { self.operand(ty)? };
                self.host.ret(value)
            }
            b"select" => {
                let (flags, test, x, y) =
                    (self.flags(FAST_MATH), self.typed()?, self.next_typed()?, self.next_typed()?);
                self.host.select(flags, test, x, y)
            }
            _ => {
                if let Some((op, flags)) = binary_named(word) {
                    let (flags, [x, y]) = (self.flags(flags), self.pair()?);
                    self.host.binary(op, flags, x, y)
                } else if let Some((cast, flags)) = cast_named(word) {
                    let (flags, x) = (self.flags(flags), self.typed()?);
                    let to = self.at.expect_word("to").and_then(|()| self.ty())?;
                    self.host.cast(cast, flags, x, to)
                } else {
                    self.rare_instruction(word)?.ok_or_else(|| start.expected("an instruction"))
                }
            }
        }
    }

    fn rare_instruction(&mut self, word: &[u8]) -> Result<Option<Operand>> {
        let result = match word {
            b"unreachable" => self.host.unreachable(),
            b"fneg" => {
                let (flags, x) = (self.flags(FAST_MATH), self.typed()?);
                self.host.negate(flags, x)
            }
            b"freeze" => self.typed().and_then(|x| self.host.freeze(x)),
            b"extractvalue" => {
                let (whole, indices) = (self.typed()?, self.indices()?);
                self.host.extract_value(whole, &indices)
            }
            b"insertvalue" => {
                let (whole, member, indices) = (self.typed()?, self.next_typed()?, self.indices()?);
                self.host.insert_value(whole, member, &indices)
            }
            b"extractelement" => {
                let (vector, index) = (self.typed()?, self.next_typed()?);
                self.host.extract_lane(vector, index)
            }
            b"insertelement" => {
                let (vector, lane, index) = (self.typed()?, self.next_typed()?, self.next_typed()?);
                self.host.insert_lane(vector, lane, index)
            }
            b"shufflevector" => {
                let (x, y, mask) = (self.typed()?, self.next_typed()?, self.next_typed()?);
                self.host.shuffle(x, y, mask)
            }
            b"va_arg" => {
                let list = self.typed()?;
                let ty = self.at.expect(b',').and_then(|()| self.ty())?;
                self.host.va_arg(list, ty)
            }
            b"fence" => self.atomic().and_then(|atomic| self.host.fence(atomic)),
            b"cmpxchg" => self.compare_exchange(),
            b"atomicrmw" => self.update(),
            b"indirectbr" => self.jump_indirect(),
            b"invoke" => self.call_or_detour(Tail::No, Detour::Unwinds),
            b"callbr" => self.call_or_detour(Tail::No, Detour::Jumps),
            b"landingpad" => self.landing_pad(),
            b"resume" => self.typed().and_then(|landed| self.host.resume(landed)),
            b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => self.host.refuse_funclet(),
            _ => return Ok(None),
        };
        result.map(Some)
    }

    /// A type, and two values of it.
    #[inline]
    fn pair(&mut self) -> Result<[Operand; 2]> {
        let x = self.typed()?;
        self.at.expect(b',')?;
        Ok([x, self.operand(x.ty)?])
    }

    fn indices(&mut self) -> Result<SmallVec<[u64; 4]>> {
        let mut indices = SmallVec::new();
        while self.more() {
            indices.push(self.at.number()?);
        }
        Ok(indices)
    }

    fn compare(&mut self, is_float: bool) -> Result<Operand> {
        let flags = self.flags(if is_float { FAST_MATH } else { SAME_SIGN });
        let (predicate, [x, y]) = (self.predicate(is_float)?, self.pair()?);
        self.host.compare(predicate, flags, x, y)
    }

    fn offset(&mut self) -> Result<Operand> {
        let (flags, source) = (self.flags(IN_BOUNDS), self.ty()?);
        let mut operands = SmallVec::<[Operand; 4]>::new();
        while self.more() {
            operands.push(self.typed()?);
        }
        self.host.offset(source, flags, &operands)
    }

    fn alloca(&mut self) -> Result<Operand> {
        if let word @ (b"inalloca" | b"swifterror") = self.at.peek_word() {
            fail!("`{}` is not supported", lossy(word));
        }
        let ty = self.ty()?;
        let (mut count, mut align, mut space) = (Operand::number(Ty::I32, 1), None, self.host.pool.layout.stack_space);
        while self.more() {
            if self.at.eat_word("align") {
                align = Some(align_log2(self.at.number()?)?);
            } else if let Some(number) = self.address_space()? {
                space = number;
            } else {
                count = self.typed()?;
            }
        }
        let pointer = self.host.pool.layout.pointer_into(space);
        self.host.alloca(ty, count, align, pointer)
    }

    fn ordering(&mut self) -> Result<Ordering> {
        match self.at.eat_among(Ordering::NAMES) {
            Some(index) => Ok(Ordering::ALL[index]),
            None if self.at.eat_word("unordered") => Ok(Ordering::Monotonic),
            None => Err(self.at.expected("an atomic ordering")),
        }
    }

    fn atomic(&mut self) -> Result<Atomic> {
        let name = if self.at.eat_word("syncscope") { self.enclosed(|it| it.at.string())? } else { Default::default() };
        Ok(Atomic { scope: policy::scope(&lossy(&name)), ordering: self.ordering()? })
    }

    #[inline]
    fn alignment(&mut self) -> Result<Option<u8>> {
        if !self.more() {
            return Ok(None);
        }
        self.at.expect_word("align")?;
        align_log2(self.at.number()?).map(Some)
    }

    /// Reads what follows the operands of an access.
    #[inline]
    fn transfer(&mut self, is_atomic: bool, volatile: bool) -> Result<Transfer> {
        let atomic = if is_atomic { Some(self.atomic()?) } else { None };
        Ok(Transfer { atomic, volatile, align_log2: self.alignment()? })
    }

    fn load(&mut self) -> Result<Operand> {
        let (is_atomic, volatile) = (self.at.eat_word("atomic"), self.at.eat_word("volatile"));
        let (ty, pointer, how) = (self.ty()?, self.next_typed()?, self.transfer(is_atomic, volatile)?);
        self.host.load(ty, pointer, how)
    }

    fn store(&mut self) -> Result<Operand> {
        let (is_atomic, volatile) = (self.at.eat_word("atomic"), self.at.eat_word("volatile"));
        let (value, pointer, how) = (self.typed()?, self.next_typed()?, self.transfer(is_atomic, volatile)?);
        self.host.store(value, pointer, how)
    }

    fn compare_exchange(&mut self) -> Result<Operand> {
        self.at.eat_word("weak");
        let (volatile, operands) =
            (self.at.eat_word("volatile"), [self.typed()?, self.next_typed()?, self.next_typed()?]);
        let (atomic, failure) = (Some(self.atomic()?), self.ordering()?);
        let how = Transfer { atomic, volatile, align_log2: self.alignment()? };
        self.host.compare_exchange(operands, how, failure)
    }

    fn update(&mut self) -> Result<Operand> {
        let volatile = self.at.eat_word("volatile");
        let update = self.at.eat_among(&UPDATES).ok_or_else(|| self.at.expected("an atomic operation"))?;
        let (pointer, value, how) = (self.typed()?, self.next_typed()?, self.transfer(true, volatile)?);
        self.host.update(update, pointer, value, how)
    }

    fn phi(&mut self) -> Result<Operand> {
        self.flags(FAST_MATH);
        let ty = self.ty()?;
        let (phi, mut more) = (self.host.phi(ty)?, self.at.peek() == b'[');
        while more {
            self.at.expect(b'[')?;
            let value = self.operand(ty)?;
            self.at.expect(b',')?;
            let label = self.block_name()?;
            self.at.expect(b']')?;
            self.host.incoming(ty, value, label)?;
            more = self.more();
        }
        Ok(phi)
    }

    fn branch(&mut self) -> Result<Operand> {
        if self.at.eat_word("label") {
            let label = self.block_name()?;
            return self.host.jump(label);
        }
        let (test, labels) = (self.typed()?, [self.next_label()?, self.next_label()?]);
        self.host.branch(test, labels)
    }

    fn switch(&mut self) -> Result<Operand> {
        let (scrutinee, default, mut cases) = (self.typed()?, self.next_label()?, vec![]);
        self.at.expect(b'[')?;
        while !self.at.eat(b']') {
            cases.push((self.typed_constant()?, self.next_label()?));
        }
        self.host.switch(scrutinee, default, &cases)
    }

    fn jump_indirect(&mut self) -> Result<Operand> {
        let (target, mut labels) = (self.typed()?, vec![]);
        self.at.expect(b',')?;
        self.labels(&mut labels)?;
        self.host.jump_indirect(target, labels)
    }

    /// Reads labels in brackets.
    fn labels(&mut self, labels: &mut impl Extend<u32>) -> Result<()> {
        self.at.expect(b'[')?;
        let mut more = !self.at.eat(b']');
        while more {
            labels.extend([self.label()?]);
            more = self.at.continues(b']')?;
        }
        Ok(())
    }

    fn landing_pad(&mut self) -> Result<Operand> {
        let (ty, mut clauses) = (self.ty()?, vec![]);
        let is_cleanup = self.at.eat_word("cleanup");
        while self.at.eat_among(&["catch", "filter"]).is_some() {
            clauses.push(self.typed_constant()?);
        }
        self.host.landing_pad(ty, &clauses, is_cleanup)
    }

    fn call(&mut self, tail: Tail) -> Result<Operand> {
        self.call_or_detour(tail, Detour::None)
    }

    fn call_or_detour(&mut self, tail: Tail, detour: Detour) -> Result<Operand> {
        let (flags, convention) = (self.flags(FAST_MATH), self.convention()?);
        let mut attributes = CallAttributes { result: self.param_attributes()?, ..CallAttributes::default() };
        let layout = self.host.pool.layout;
        let pointer = layout.pointer_into(self.address_space()?.unwrap_or(layout.program_space));
        let result = self.ty()?;
        let given = if result == Ty::Function { self.function_type.take() } else { None };
        let start = self.at;
        let undeclared;
        let callee = match self.callee(pointer) {
            Ok(callee) => Callee::Value(callee),
            Err(error) => {
                self.at = start;
                let Ok(Name::Text(name)) = self.at.name(b'@') else { return Err(error) };
                undeclared = Intrinsic::named(&name, layout.tables).ok_or(error)?;
                Callee::Undeclared(&undeclared)
            }
        };
        let mut arguments = SmallVec::<[Operand; 8]>::new();
        self.at.expect(b'(')?;
        let mut more = !self.at.eat(b')');
        while more {
            if !(tail == Tail::Must && self.at.eat_word("...")) {
                let ty = self.ty()?;
                attributes.params.push(self.param_attributes()?);
                arguments.push(if ty == Ty::Metadata { self.metadata_argument(callee)? } else { self.operand(ty)? });
            }
            more = self.at.continues(b')')?;
        }
        let mut requests = Requests::default();
        self.attributes(&mut requests, |requests, group| requests.returns_twice |= group.returns_twice)?;
        attributes.returns_twice = requests.returns_twice;
        let bundle = self.bundles()?;
        let params = || arguments.iter().map(|argument| argument.ty).collect();
        let ty = &given.unwrap_or_else(|| FunctionType { result, params: params(), variadic: false });
        let (arguments, attributes, bundle) = (&arguments[..], &attributes, bundle.as_deref());
        let site = CallSite { callee, ty, arguments, attributes, convention, tail, flags, bundle };
        if detour == Detour::None {
            return self.host.call(&site);
        }
        let mut labels = SmallVec::<[u32; 2]>::new();
        labels.push(self.at.expect_word("to").and_then(|()| self.label())?);
        match detour {
            Detour::Unwinds => labels.push(self.at.expect_word("unwind").and_then(|()| self.label())?),
            _ => self.labels(&mut labels)?,
        }
        self.host.call_with_detour(&site, detour, &labels)
    }

    fn callee(&mut self, pointer: Ty) -> Result<Operand> {
        if self.at.peek() == b'@' {
            return self.global();
        } else if !self.at.eat_word("asm") {
            return self.operand(pointer);
        }
        let has_side_effects = self.at.eat_word("sideeffect");
        self.at.eat_word("alignstack");
        if let word @ (b"inteldialect" | b"unwind") = self.at.peek_word() {
            fail!("inline assembly with `{}` is not supported", lossy(word));
        }
        let text = self.at.string()?.into();
        self.at.expect(b',')?;
        let asm =
            InlineAsm { text, constraints: lossy(&self.at.string()?).into(), has_side_effects, ..InlineAsm::default() };
        Ok(self.host.pool.compound(pointer, Compound::Asm(asm)))
    }

    fn metadata_argument(&mut self, callee: Callee) -> Result<Operand> {
        match (self.at.peek(), self.at.ahead(1)) {
            (b'!', b'"') => {
                self.at.pass(1);
                return Ok(Operand::metadata(&self.at.string()?));
            }
            (b'!', _) if self.host.names_register(callee) => {
                let name = self.scope.first_text(Cursor::at(self.names.bytes, self.at.offset()))?;
                return self.at.skip_metadata().map(|()| self.host.register_name(&name));
            }
            (b'!', _) => self.at.skip_metadata()?,
            _ => drop(self.typed()?),
        }
        Ok(Operand::metadata(b""))
    }

    /// Moves past a call's operand bundles, and gives the tag of the first.
    #[inline]
    fn bundles(&mut self) -> Result<Option<String>> {
        if self.at.peek() != b'[' {
            return Ok(None);
        }
        let mut inside = self.at;
        self.at.skip_group()?;
        inside.advance(1);
        Ok(Some(lossy(&inside.string()?).into_owned()))
    }
}
