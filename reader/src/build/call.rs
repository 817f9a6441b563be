//! Parameters, calls and returns.

use girih_runtime::Result;
use girih_runtime::ir::{Call, Flags, InlineAsm, Node, Param, Part, Signature, Tail};
use girih_tables::{IntrinsicMeaning, Op, Type};

use super::{Builder, Values, run};
use crate::attributes::{CallAttributes, ParamAttributes};
use crate::constant::{Compound, Kind, Operand};
use crate::intrinsics::{Action, Intrinsic};
use crate::policy;
use crate::types::{FunctionType, Ty};

/// What a call calls.
#[derive(Clone, Copy)]
pub enum Callee<'c> {
    Value(Operand),
    /// An intrinsic that the module does not declare.
    Undeclared(&'c Intrinsic),
}

/// A call as the input has it.
pub struct CallSite<'c> {
    pub callee: Callee<'c>,
    pub ty: &'c FunctionType,
    pub arguments: &'c [Operand],
    pub attributes: &'c CallAttributes,
    pub convention: &'static str,
    pub tail: Tail,
    pub flags: Flags,
    /// The tag of one of its operand bundles.
    pub bundle: Option<&'c str>,
}

impl Builder<'_> {
    /// Adds the parts of a parameter or result to the body.
    #[inline]
    fn param(&mut self, ty: Ty, attributes: ParamAttributes) -> Result<Param> {
        let start = self.body.parts.len() as u32;
        if let Some(ty) = ty.machine() {
            self.body.parts.push(Part { ty, offset: 0 });
        } else if ty != Ty::Void {
            let leaves = self.leaves_of(ty)?;
            self.body.parts.extend(leaves.iter().map(|leaf| Part { ty: leaf.ty, offset: leaf.offset as u32 }));
        }
        let parts = start..self.body.parts.len() as u32;
        Ok(Param { parts, ..attributes.describe(ty, &self.pool)? })
    }

    /// Begins the entry block, and gives each parameter to `define`.
    pub fn parameters(&mut self, mut define: impl FnMut(Operand) -> Result<()>) -> Result<()> {
        let prototype = self.prototype;
        self.begin_block();
        for (index, &ty) in prototype.ty.params.iter().enumerate() {
            let (param, first) = (self.param(ty, prototype.attributes.param(index))?, self.next_value());
            for part in param.parts.clone() {
                self.push(Node::new(Op::PARAM, self.body.parts[part as usize].ty).with_payload(part));
            }
            define(self.assemble(ty, run(first, param.parts.len())))?;
            self.body.params.push(param);
        }
        let count = prototype.ty.params.len() as u32;
        self.body.signature = Signature {
            convention: prototype.convention,
            result: self.param(prototype.ty.result, prototype.attributes.result)?,
            params: 0..count,
            fixed: prototype.ty.variadic.then_some(count),
        };
        Ok(())
    }

    pub fn call(&mut self, site: &CallSite) -> Result<Operand> {
        let (fixed, given) = (site.ty.params.len(), site.arguments.len());
        if given < fixed || given > fixed && !site.ty.variadic {
            fail!("the call has {given} arguments, but its type has {fixed} parameters");
        }
        for (argument, &ty) in site.arguments.iter().zip(&site.ty.params) {
            self.pool.expect(argument.ty, ty)?;
        }
        let globals = self.globals;
        let intrinsic = match site.callee {
            Callee::Value(Operand { kind: Kind::Intrinsic(index), .. }) => &globals.intrinsics[index as usize],
            Callee::Undeclared(intrinsic) => intrinsic,
            Callee::Value(callee) => {
                site.bundle.map_or(Ok(()), policy::bundle)?;
                return self.call_value(callee, site);
            }
        };
        if !matches!(intrinsic.action, Action::Table(IntrinsicMeaning::Ignored)) {
            site.bundle.map_or(Ok(()), policy::bundle)?;
            if intrinsic.declared.as_ref().is_some_and(|declared| declared != site.ty) {
                fail!("the call does not have the type that `{}` is declared with", intrinsic.name);
            }
        }
        self.call_intrinsic(intrinsic, site)
    }

    /// A call that the input only implies, with C's convention and no attributes.
    pub(super) fn call_plainly(&mut self, callee: Operand, arguments: &[Operand], result: Ty) -> Result<Operand> {
        self.call(&CallSite {
            callee: Callee::Value(callee),
            ty: &FunctionType {
                result,
                params: arguments.iter().map(|argument| argument.ty).collect(),
                variadic: false,
            },
            arguments,
            attributes: &CallAttributes::default(),
            convention: "ccc",
            tail: Tail::No,
            flags: Flags::default(),
            bundle: None,
        })
    }

    fn call_value(&mut self, callee: Operand, site: &CallSite) -> Result<Operand> {
        let globals = self.globals;
        let prototype = if let Kind::Symbol(symbol) = callee.kind { globals.prototype(symbol) } else { None };
        let declared = prototype.filter(|prototype| prototype.ty == *site.ty).map(|prototype| &prototype.attributes);
        let mut operands = Values::new();
        let asm = match self.pool.parts(callee) {
            Some(Compound::Asm(asm)) => Some(self.add_asm(asm.clone())?),
            _ => {
                operands.push(self.code_address(callee)?);
                None
            }
        };
        let start = self.body.params.len() as u32;
        for (index, &argument) in site.arguments.iter().enumerate() {
            let given = site.attributes.param(index);
            let param = self.param(argument.ty, declared.map_or(given, |declared| given.or(declared.param(index))))?;
            self.body.params.push(param);
            self.append(argument, &mut operands)?;
        }
        let given = site.attributes.result;
        let signature = Signature {
            convention: site.convention,
            result: self.param(site.ty.result, declared.map_or(given, |declared| given.or(declared.result)))?,
            params: start..self.body.params.len() as u32,
            fixed: site.ty.variadic.then_some(site.ty.params.len() as u32),
        };
        let returns_twice = site.attributes.returns_twice || prototype.is_some_and(|it| it.attributes.returns_twice);
        let call = self.body.calls.push(Call { signature, tail: site.tail, returns_twice, asm, ..Call::default() });
        let results = self.leaves_of(site.ty.result)?;
        let op = if asm.is_some() { Op::INLINE_ASM } else { Op::CALL };
        let node = Node::new(op, results.first().map_or(Type::NONE, |leaf| leaf.ty)).with_payload(call.as_u32());
        let node = self.body.graph.with_list(node, operands);
        Ok(self.emit_results(node, site.ty.result, &results))
    }

    fn add_asm(&mut self, asm: InlineAsm) -> Result<u32> {
        self.spend((asm.text.len() + asm.constraints.len()) / 32)?;
        self.body.asms.push(asm);
        Ok(self.body.asms.len() as u32 - 1)
    }

    pub fn ret(&mut self, value: Operand) -> Result<Operand> {
        self.pool.expect(value.ty, self.prototype.ty.result)?;
        let values = self.values(value)?;
        self.terminate(Op::RET, &values, [])
    }
}
