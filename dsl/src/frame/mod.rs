//! Stack frames, the recipes for code that is written after allocation, and peepholes.

mod compare;
mod extras;
mod fusions;
mod peepholes;
mod recipes;
mod rule;
#[cfg(test)]
mod tests;
mod transfers;
mod unallocated;
mod wave;

use std::cmp::Reverse;

use girih_tables::{ClassId, Convention, Frame, OpInfo, Register, RegisterClass, RegisterSet, Type, TypeExpr};

use self::recipes::Recipes;
pub use self::recipes::{NUMBER, register, unconditional};
use crate::context::Context;
use crate::machine::Machine;
use crate::syntax::{Decl, Expr, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, Span, leak_all};

/// The top-level keywords that this phase reads.
pub const KEYWORDS: &[&str] = &["frame", "peephole"];

const SETTINGS: &[&str] = &[
    "stack_pointer",
    "frame_pointer",
    "base_pointer",
    "return_address",
    "pushes_return_address",
    "scratch",
    "statement_bytes",
];
const RECIPES: &[&str] = &["spill", "copy", "add", "align", "jump", "far_jump", "inverse"];

/// Reads the `frame` and `peephole` items, and checks that the passes after allocation can never be stuck.
///
/// The instructions have to know already what follows from their meanings.
pub fn lower(
    cx: &Context,
    machine: &Machine,
    ops: &[OpInfo],
    conventions: &[Convention],
) -> Result<Frame, Diagnostics> {
    let mut errors = Diagnostics::default();
    let (peepholes, fusions) = (peepholes::lower(cx, machine, &mut errors), fusions::lower(cx, machine, &mut errors));
    let Some(items) = Items::read(cx, machine)? else {
        return errors.finish(Frame { peepholes, fusions, ..Frame::NONE });
    };
    if cx.description.all("declarations").next().is_some() {
        let frame = unallocated::lower(&items)?;
        return errors.finish(Frame { peepholes, fusions, ..frame });
    }
    let register = |keyword| machine.registers.register(items.setting(keyword)?.name()?);
    let scratch = machine.registers.class(items.setting("scratch")?.name()?)?;
    let recipes = Recipes { items: &items, scratch };
    let jump = errors.report(recipes.jump()).unwrap_or_default();
    let wave = items.all("lanes").next().map(|decl| wave::lower(&recipes, decl)).transpose()?;
    let (probe, probe_step) = errors.report(extras::probe(&recipes)).unwrap_or_default();
    let frame = Frame {
        stack_pointer: register("stack_pointer")?,
        frame_pointer: register("frame_pointer")?,
        base_pointer: register("base_pointer")?,
        return_address: if items.pushes_return_address(conventions)? {
            None
        } else {
            Some(register("return_address")?)
        },
        scratch,
        statement_bytes: cx.integer(items.setting("statement_bytes")?)?,
        spills: if wave.is_some() { &[] } else { errors.report(transfers::spills(&items)).unwrap_or_default() },
        copy: errors.report(recipes.copy()).unwrap_or_default(),
        add: errors.report(recipes.add()).unwrap_or_default(),
        align: errors.report(recipes.align()).unwrap_or_default(),
        jump,
        far_jump: errors.report(recipes.far_jump(jump)).unwrap_or_default(),
        inverses: errors.report(transfers::inverses(&items)).unwrap_or_default(),
        probe,
        probe_step,
        interrupts: errors.report(extras::interrupts(&items)).unwrap_or_default(),
        shared_saves: errors.report(extras::shared_saves(&items, ops)).flatten(),
        wave,
        peepholes,
        fusions,
        ..Frame::NONE
    };
    errors.finish(frame)
}

/// The `frame` items, the latest layer first. Together they make one description of the frame.
struct Items<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    decls: Vec<&'a Decl>,
}

impl<'a> Items<'a> {
    /// There need be none if no function can be called, or if no register is allocated.
    fn read(cx: &'a Context<'a>, machine: &'a Machine) -> Result<Option<Self>> {
        let mut decls: Vec<&Decl> = cx.description.all("frame").collect();
        decls.sort_by_key(|decl| Reverse(decl.layer));
        let is_virtual = cx.description.all("declarations").next().is_some();
        let clauses = if is_virtual {
            unallocated::CLAUSES.to_vec()
        } else {
            [SETTINGS, RECIPES, extras::CLAUSES, wave::CLAUSES].concat()
        };
        for decl in &decls {
            decl.takes(&[Part::Clauses])?.only(&clauses)?.exactly::<0>()?;
        }
        let items = Items { cx, machine, decls };
        if !items.decls.is_empty() {
            return Ok(Some(items));
        }
        if is_virtual {
            return Err(Diagnostic::new(Code::Missing, cx.description.span(), "the target has no `frame`")
                .help("add `frame { … }`, which says how to copy and jump"));
        }
        if cx.description.all("convention").next().is_none() || items.stored_classes().next().is_none() {
            return Ok(None);
        }
        Err(Diagnostic::new(Code::Missing, cx.description.span(), "the target allocates registers but has no `frame`")
            .help("add `frame { … }`, which says how to copy, spill and jump"))
    }

    /// Where to report that something is absent.
    fn span(&self) -> Span {
        self.decls[0].span
    }

    fn all(&self, keyword: &'a str) -> impl Iterator<Item = &'a Decl> {
        self.decls.iter().flat_map(move |decl| decl.all(keyword))
    }

    fn setting(&self, keyword: &str) -> Result<&'a Expr> {
        let decl = self.decls.iter().find(|decl| decl.all(keyword).next().is_some()).unwrap_or(&self.decls[0]);
        decl.required(keyword)?.takes(&[])?.single()
    }

    /// Whether a call leaves its return address on the stack, and not in a register.
    fn pushes_return_address(&self, conventions: &[Convention]) -> Result<bool> {
        let Some(clause) = self.all("pushes_return_address").next() else { return Ok(false) };
        clause.takes(&[])?.exactly::<0>()?;
        let error = |message| Diagnostic::new(Code::Malformed, clause.span, message);
        if let Some(other) = ["return_address", "shared_saves", "lanes"].into_iter().find_map(|it| self.all(it).next())
        {
            return Err(error(format!("a return address that is pushed does not go with `{}`", other.keyword))
                .related(other.span, "this is for one in a register"));
        }
        let saves_registers =
            |it: &Convention| !(it.variadic_on_stack || it.variadic_buffer.is_some() || it.arguments.words.is_empty());
        if conventions.iter().any(saves_registers) {
            return Err(error("the return address would lie among the variadic arguments".to_owned())
                .note("those that arrive in registers are saved just below those on the stack")
                .help("give each convention `variadic_on_stack;`"));
        }
        Ok(true)
    }

    /// The classes whose values the allocator may copy and spill. On a wave it takes tuples apart, and an `i1` lies in
    /// the registers of some other class.
    fn stored_classes(&self) -> impl Iterator<Item = (ClassId, &'a RegisterClass)> {
        let classes = (0..=u8::MAX).map(ClassId).zip(&self.machine.registers.classes);
        let has_wave = self.cx.description.all("wave").next().is_some();
        classes.filter(move |&(id, class)| {
            let is_covered = self.machine.registers.width(id) > 1 || class.types == [TypeExpr::Fixed(Type::I1)];
            class.root == id
                && class.copyable
                && !class.types.is_empty()
                && class.virtual_prefix.is_none()
                && !(has_wave && is_covered)
        })
    }

    fn hole(&self, message: String, help: &str) -> Diagnostic {
        Diagnostic::new(Code::Hole, self.span(), message).help(help)
    }
}

/// The set of some registers.
pub(crate) fn register_set(registers: &[Register]) -> RegisterSet {
    let mut words = vec![0; registers.iter().map(|register| register.index() / 64 + 1).max().unwrap_or(0)];
    for register in registers {
        words[register.index() / 64] |= 1 << (register.index() % 64);
    }
    RegisterSet(leak_all(words))
}
