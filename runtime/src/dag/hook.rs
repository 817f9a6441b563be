//! What a Rust hook may do.

use girih_tables::{HookId, Op, Type};

use super::Builder;
use crate::Hook;
use crate::ir::{Node, Value};

/// What a hook makes nodes with. Each is lowered as it is made, like those of any rule.
pub struct HookContext<'a, 'b> {
    builder: &'a mut Builder<'b>,
    name: &'static str,
    emits: &'static [Op],
    result_type: Type,
}

impl HookContext<'_, '_> {
    pub(super) fn run(
        builder: &mut Builder,
        hook: HookId,
        emits: &'static [Op],
        ty: Type,
        operands: &[Value],
    ) -> Value {
        let Hook::Rewrite(function) = builder.context.hooks[hook.index()] else {
            unreachable!("generated code gives each hook its declared kind");
        };
        let name = builder.tables.hooks[hook.index()];
        let result = function(&mut HookContext { builder, name, emits, result_type: ty }, operands);
        if builder.dag.ty(result) == ty {
            return result;
        }
        builder.refuse(format!("the hook `{name}` gave {}, where {ty} is needed", builder.dag.ty(result)));
        builder.constant(ty, 0)
    }

    /// The type of the value that the hook has to give.
    pub fn result_type(&self) -> Type {
        self.result_type
    }

    /// A value's type.
    pub fn type_of(&self, value: Value) -> Type {
        self.builder.dag.ty(value)
    }

    /// The value of a scalar constant, sign-extended.
    pub fn as_constant(&self, value: Value) -> Option<i64> {
        self.builder.dag.constant(value)
    }

    /// Makes a constant with these bits in every lane.
    pub fn constant(&mut self, ty: Type, bits: i128) -> Value {
        self.builder.constant(ty, bits)
    }

    /// Makes a node of an op that the hook's declaration lists, by its name. Any other op is an error.
    pub fn emit(&mut self, op: &str, ty: Type, operands: &[Value]) -> Value {
        self.emit_with(op, [0; 2], ty, operands)
    }

    /// The same, with the values of the op's attributes.
    pub fn emit_with(&mut self, op: &str, attributes: [u8; 2], ty: Type, operands: &[Value]) -> Value {
        let tables = self.builder.tables;
        let fits = |known: &&Op| tables.op(**known).name == op && tables.op(**known).operands.len() == operands.len();
        if let Some(&op) = self.emits.iter().find(fits) {
            return self.builder.make(Node { attributes, ..Node::new(op, ty) }, operands);
        }
        let count = operands.len();
        self.builder
            .refuse(format!("the hook `{}` made `{op}` with {count} operands, which it does not declare", self.name));
        self.builder.constant(ty, 0)
    }
}
