//! The blocks of a function, and the operands of its instructions.

use std::ops::{Deref, DerefMut};

use girih_runtime::ir::SymbolId;
use girih_runtime::{Place, Result};

use super::cursor::Cursor;
use super::locals::{Buffers, Local, Names};
use super::{Bodies, Definition, Parser};
use crate::build::{Builder, Locals};
use crate::constant::Operand;
use crate::locate;
use crate::types::Ty;

/// A parser that also knows the names within one function.
pub struct BodyParser<'a, 's> {
    parser: Parser<'a, 's, Builder<'s>>,
    pub names: Names<'a, 's>,
}

impl<'a, 's> Deref for BodyParser<'a, 's> {
    type Target = Parser<'a, 's, Builder<'s>>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.parser
    }
}

impl DerefMut for BodyParser<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.parser
    }
}

impl Bodies<'_> {
    pub fn read<'s>(&'s self, function: SymbolId, builder: Builder<'s>, buffers: &'s mut Buffers) -> Result<()> {
        let definition = &self.definitions[&function];
        let at = Cursor::at(&self.bytes[..definition.body.end], definition.body.start);
        let names = Names::new(self.bytes, definition.body.len(), buffers);
        let mut parser = BodyParser { parser: Parser::new(at, &self.scope, builder), names };
        parser.body(definition).map_err(|error| locate(error, parser.host.place))
    }
}

impl<'a> BodyParser<'a, '_> {
    fn body(&mut self, definition: &Definition<'a>) -> Result<()> {
        let (place, mut parameters) = (self.host.place, definition.parameters.iter());
        self.parser.host.parameters(|parameter| {
            self.names.define(parameters.next().cloned().flatten(), Local::Value(parameter), place)
        })?;
        self.host.precede(definition.prefix);
        self.at.expect(b'{')?;
        loop {
            self.block()?;
            while self.at.eat_word("uselistorder") {
                while self.at.peek() != b'{' {
                    self.at.skip_group()?;
                }
                self.at.skip_group()?;
            }
            if self.at.eat(b'}') {
                break;
            }
            self.host.begin_block();
        }
        if !self.at.is_at_end() {
            return Err(self.at.expected("the end of the function"));
        }
        for (symbol, name, offset) in &definition.labels {
            let label = self.names.id(name.clone(), Place(*offset as u32));
            self.parser.host.label(*symbol, self.names.block(label)?)?;
        }
        self.parser.host.finish(&self.names)
    }

    fn block(&mut self) -> Result<()> {
        let place = self.at.place();
        let name = if self.at.is_at_label() { Some(self.at.bare_name()?) } else { None };
        if name.is_some() {
            self.at.expect(b':')?;
        }
        self.names.define(name, Local::Block(self.parser.host.current_block()), place)?;
        while !self.host.is_terminated() {
            self.statement()?;
        }
        Ok(())
    }

    #[inline]
    fn statement(&mut self) -> Result<()> {
        let place = self.at.place();
        let last = std::mem::replace(&mut self.host.place, place);
        let name = match self.at.peek() {
            b'%' => {
                let name = self.at.name(b'%')?;
                self.at.expect(b'=').map(|()| Some(name))?
            }
            b'#' | b'c' | b't' if self.debug_statement(last)? => {
                self.host.place = last;
                return Ok(());
            }
            _ => None,
        };
        let result = self.instruction()?;
        while self.at.eat(b',') {
            if self.at.peek() != b'!' {
                return Err(self.at.expected("metadata"));
            }
            let (kind, metadata) = self.at.attachment()?;
            if self.host.is_terminated() && kind == b"prof" {
                let weights = self.scope.branch_weights(Cursor::at(self.names.bytes, metadata.offset()))?;
                let block = self.host.current_block();
                self.host.weigh(block, &weights);
            } else if self.host.has_debug_info() {
                self.debug_attachment(kind, metadata)?;
            } else if kind == b"invariant.load" {
                self.host.mark_invariant(result);
            } else if kind == b"llvm.loop"
                && self.host.takes_loop_hints()
                && self.scope.forbids_unrolling(Cursor::at(self.names.bytes, metadata.offset()))
            {
                let block = self.host.current_block();
                self.host.keep_rolled(block);
            } else if kind == crate::policy::COARSE_MEMORY.as_bytes() {
                self.host.mark_coarse(result);
            }
        }
        match (result.ty, name) {
            (Ty::Void, None) => Ok(()),
            (Ty::Void, Some(name)) => fail!("`%{name}` names an instruction that has no result"),
            (_, name) => self.names.define(name, Local::Value(result), place),
        }
    }

    /// Moves past a comma, unless what follows it is metadata.
    #[inline]
    pub fn more(&mut self) -> bool {
        let mut after = self.at;
        let more = after.eat(b',') && after.peek() != b'!';
        if more {
            self.at = after;
        }
        more
    }

    /// A value of this type.
    #[inline]
    pub fn operand(&mut self, ty: Ty) -> Result<Operand> {
        if self.at.peek() != b'%' {
            return self.constant(ty);
        }
        let (place, name) = (self.at.place(), self.at.name(b'%')?);
        let operand = self.names.operand(name, ty, place);
        self.host.pool.expect(operand.ty, ty).map_err(|error| locate(error, place))?;
        Ok(operand)
    }

    /// A type, and a value of it.
    pub fn typed(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.operand(ty)
    }

    /// A comma, a type, and a value of it.
    #[inline]
    pub fn next_typed(&mut self) -> Result<Operand> {
        self.at.expect(b',')?;
        self.typed()
    }

    #[inline]
    pub fn block_name(&mut self) -> Result<u32> {
        let (place, name) = (self.at.place(), self.at.name(b'%')?);
        Ok(self.names.id(name, place))
    }

    #[inline]
    pub fn label(&mut self) -> Result<u32> {
        self.at.expect_word("label")?;
        self.block_name()
    }

    /// A comma and a label.
    #[inline]
    pub fn next_label(&mut self) -> Result<u32> {
        self.at.expect(b',')?;
        self.label()
    }
}
