//! Types.

use girih_runtime::{Error, Result};
use girih_tables::Type;
use smallvec::SmallVec;

use super::Parser;
use crate::types::{FunctionType, Pool, Refusal, Shape, Ty};

impl<'m, H: AsMut<Pool<'m>>> Parser<'_, '_, H> {
    #[inline]
    pub(super) fn ty(&mut self) -> Result<Ty> {
        let missing = self.missing.len();
        let ty = if self.at.eat_word("ptr") {
            match self.address_space()? {
                None => self.pool().layout.pointer,
                Some(space) => self.pool().layout.pointer_into(space),
            }
        } else if self.at.peek() == b'i'
            && let Some((width, length)) = self.at.digits(1)
        {
            self.at.advance(length);
            Ty::int(width)?
        } else if self.at.eat_word("float") {
            Ty::Value(Type::F32)
        } else if self.at.eat_word("double") {
            Ty::Value(Type::F64)
        } else if self.at.eat_word("void") {
            Ty::Void
        } else {
            self.nested(Self::other_type)?
        };
        if matches!(self.at.peek(), b'*' | b'(' | b'a') { self.suffixes(ty, missing) } else { Ok(ty) }
    }

    /// Reads what makes a type into a function type or a typed pointer, which does not depend on what it points to.
    fn suffixes(&mut self, mut ty: Ty, missing: usize) -> Result<Ty> {
        loop {
            if self.at.eat(b'(') {
                self.function_type = Some(self.nested(|parser| parser.parameter_types(ty, |_| Ok(())))?);
                ty = Ty::Function;
                continue;
            }
            let space = self.address_space()?;
            if space.is_none() && self.at.peek() != b'*' {
                return Ok(ty);
            }
            self.at.expect(b'*')?;
            self.missing.truncate(missing);
            self.pointee = (ty, self.at.offset());
            ty = self.pool().layout.pointer_into(space.unwrap_or(0));
        }
    }

    /// Reads parameters up to the closing parenthesis; `rest` reads what follows the type of each.
    pub(super) fn parameter_types(
        &mut self,
        result: Ty,
        mut rest: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<FunctionType> {
        let mut ty = FunctionType { result, params: SmallVec::new(), variadic: false };
        self.list(b')', |parser| {
            if ty.variadic {
                return Err(parser.at.expected("no parameter after `...`"));
            }
            ty.variadic = parser.at.eat_word("...");
            if !ty.variadic {
                ty.params.push(parser.ty()?);
                rest(parser)?;
            }
            Ok(())
        })?;
        Ok(ty)
    }

    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u64>> {
        if !self.at.eat_word("addrspace") {
            return Ok(None);
        }
        self.enclosed(|parser| parser.at.number()).map(Some)
    }

    fn other_type(&mut self) -> Result<Ty> {
        let start = self.at;
        if self.at.peek() == b'%' {
            let name = self.at.name(b'%')?;
            return match self.scope.types.get(&name) {
                Some(&Some(ty)) => Ok(ty),
                Some(None) => {
                    self.missing.push(name);
                    Ok(Ty::Refused(Refusal::Opaque))
                }
                None => Err(Error::at(start.place(), format!("the type `%{name}` is not defined"))),
            };
        } else if self.at.eat(b'[') {
            let (count, element) = self.repeated(b']')?;
            return Ok(self.pool().aggregate(Shape::Array { element, count }));
        } else if self.at.eat(b'{') {
            return self.fields(false);
        } else if self.at.eat(b'<') {
            return self.packed_or_vector();
        }
        Ok(match self.at.word() {
            b"half" => Ty::Value(Type::F16),
            b"bfloat" => Ty::Value(Type::BF16),
            b"fp128" => Ty::Value(Type::F128),
            b"label" => Ty::Label,
            b"metadata" => Ty::Metadata,
            b"token" => Ty::Token,
            b"opaque" => Ty::Refused(Refusal::Opaque),
            b"x86_fp80" | b"ppc_fp128" => Ty::Refused(Refusal::LongDouble),
            b"x86_mmx" | b"x86_amx" => Ty::Refused(Refusal::Target),
            b"target" => self.at.skip_group().map(|()| Ty::Refused(Refusal::Target))?,
            _ => return Err(start.expected("a type")),
        })
    }

    fn packed_or_vector(&mut self) -> Result<Ty> {
        if self.at.eat(b'{') {
            let ty = self.fields(true)?;
            return self.at.expect(b'>').map(|()| ty);
        }
        let scalable = self.at.eat_word("vscale") && self.at.eat_word("x");
        let (lanes, lane) = self.repeated(b'>')?;
        if scalable { Ok(Ty::Refused(Refusal::Scalable)) } else { Ty::vector(lane, lanes) }
    }

    fn repeated(&mut self, close: u8) -> Result<(u64, Ty)> {
        let count = self.at.number()?;
        self.at.expect_word("x")?;
        let ty = self.ty()?;
        self.at.expect(close).map(|()| (count, ty))
    }

    fn fields(&mut self, packed: bool) -> Result<Ty> {
        let mut fields = SmallVec::new();
        self.list(b'}', |parser| parser.ty().map(|ty| fields.push(ty)))?;
        Ok(self.pool().aggregate(Shape::Struct { fields, packed }))
    }
}
