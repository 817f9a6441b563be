//! Shows that finished code touches no register before its wait, and leaves no hazard.
//!
//! It shares no reasoning with the pass that it checks. That pass carries sets along the graph of blocks; this one
//! follows each late result and each hazard by itself, along the jumps of the code as it is emitted.

use std::hash::Hash;

use cranelift_entity::EntityRef;
use girih_tables::{Control, Counter, Hazard, Role};
use rustc_hash::FxHashSet;

use super::{Touched, touched};
use crate::mir::{Function, Inst, Operand};
use crate::{Error, Result, Subtarget};

/// Checks a function whose layout is final.
pub(crate) fn check(subtarget: &Subtarget, function: &Function) -> Result<()> {
    let timing = &subtarget.tables.timing;
    let mut code = Code { subtarget, function, insts: Vec::new(), starts: vec![0; function.blocks.len()] };
    for &block in &function.order {
        code.starts[block.index()] = code.insts.len();
        code.insts.extend_from_slice(function.insts_of(block));
    }
    for (at, &inst) in code.insts.iter().enumerate() {
        if subtarget.tables.instruction(inst.opcode).control == Control::Stops {
            continue;
        }
        let groups = timing.groups_of(inst.opcode);
        // What an expansion only clobbers is not something to wait for.
        let has_results = subtarget.tables.instruction(inst.opcode).operands.iter().any(|it| it.role != Role::Use);
        let written =
            || touched(subtarget, function, inst).into_iter().filter(|&(_, role)| role != Role::Use).collect();
        for (index, counter) in (0..).zip(timing.counters) {
            if has_results && (counter.in_order.meets(groups) || counter.any_order.meets(groups)) {
                code.follow_result(at, &written(), index, counter)?;
            }
        }
        for hazard in timing.hazards.iter().filter(|hazard| hazard.after.meets(groups) && subtarget.holds(hazard.when))
        {
            code.follow_hazard(at, &written(), hazard)?;
        }
    }
    Ok(())
}

/// What an instruction does to something that is being followed.
enum Outcome<S> {
    Continues(S),
    Ends,
    Fails,
}

struct Code<'a> {
    subtarget: &'a Subtarget,
    function: &'a Function,
    insts: Vec<Inst>,
    /// Where each block starts in `insts`.
    starts: Vec<usize>,
}

impl Code<'_> {
    fn follow_result(&self, from: usize, written: &Touched, index: u8, counter: &Counter) -> Result<()> {
        let timing = &self.subtarget.tables.timing;
        let is_ordered = counter.in_order.meets(timing.groups_of(self.insts[from].opcode));
        if written.is_empty() {
            return Ok(());
        }
        self.follow(from, counter.name, 0u8, |inst, followers| {
            let is_behind = is_ordered && counter.in_order.meets(timing.groups_of(inst.opcode));
            let counters = timing.wait(inst.opcode).map_or(&[][..], |wait| wait.counters);
            let waits = counters.iter().zip(self.function.operands_of(inst)).any(|(&counter, operand)| {
                counter == Some(index) && matches!(*operand, Operand::Immediate(most) if most <= followers.into())
            });
            match self.subtarget.tables.instruction(inst.opcode).control {
                _ if self.meets(inst, written, |role| role == Role::Use || !is_behind) => Outcome::Fails,
                Control::Leaves if !counter.outlives_calls => Outcome::Fails,
                Control::Calls | Control::Leaves => Outcome::Ends,
                _ if waits => Outcome::Ends,
                _ => Outcome::Continues(counter.most.min(followers + u8::from(is_behind))),
            }
        })
    }

    fn follow_hazard(&self, from: usize, written: &Touched, hazard: &Hazard) -> Result<()> {
        let timing = &self.subtarget.tables.timing;
        self.follow(from, hazard.name, [0u8; Hazard::MOST_LIMITS], |inst, mut seen| {
            let groups = timing.groups_of(inst.opcode);
            if hazard.fix.emits.last().is_some_and(|fix| self.is_made_by(inst, fix)) {
                return Outcome::Ends;
            }
            if hazard.before.meets(groups) && (!hazard.reading || self.meets(inst, written, |role| role == Role::Use)) {
                return Outcome::Fails;
            }
            for (count, &(counted, enough)) in seen.iter_mut().zip(hazard.until) {
                *count += u8::from(counted.meets(groups));
                if *count >= enough {
                    return Outcome::Ends;
                }
            }
            Outcome::Continues(seen)
        })
    }

    /// Whether an instruction is this one of a recipe, going by its opcode and its fixed numbers.
    fn is_made_by(&self, inst: Inst, emit: &girih_tables::Emit) -> bool {
        use girih_tables::{Expr, Source};
        inst.opcode == emit.opcode
            && emit.operands.iter().zip(self.function.operands_of(inst)).all(|(source, operand)| match *source {
                Source::Immediate(Expr::Literal(number)) => *operand == Operand::Immediate(number as i64),
                _ => true,
            })
    }

    /// Whether an instruction has one of some registers in a role that counts.
    fn meets(&self, inst: Inst, registers: &Touched, counts: impl Fn(Role) -> bool) -> bool {
        let mut own = touched(self.subtarget, self.function, inst).into_iter();
        own.any(|(units, role)| counts(role) && registers.iter().any(|&(other, _)| other.overlaps(units)))
    }

    /// Takes a state along every path from an instruction, until `step` ends it.
    fn follow<S: Copy + Eq + Hash>(
        &self,
        from: usize,
        name: &str,
        first: S,
        step: impl Fn(Inst, S) -> Outcome<S>,
    ) -> Result<()> {
        let tables = self.subtarget.tables;
        let (mut open, mut seen) = (vec![(from + 1, first)], FxHashSet::default());
        while let Some((start, mut state)) = open.pop() {
            for &inst in &self.insts[start..] {
                state = match step(inst, state) {
                    Outcome::Continues(next) => next,
                    Outcome::Ends => break,
                    Outcome::Fails => {
                        let [early, late] = [inst, self.insts[from]].map(|it| tables.instruction(it.opcode).name);
                        let message = format!("internal error: {early} comes too soon after {late} ({name})");
                        return Err(Error::at(inst.place, message));
                    }
                };
                let control = tables.instruction(inst.opcode).control;
                let named = self.function.operands_of(inst).iter().filter_map(|operand| match operand {
                    Operand::Block(block) => Some(block),
                    _ => None,
                });
                let tabled = self.function.jump_tables.iter().flatten().filter(|_| control == Control::Dispatches);
                let targets = named.chain(tabled).map(|block| (self.starts[block.index()], state));
                open.extend(targets.filter(|&target| seen.insert(target)));
                if !matches!(control, Control::Continues | Control::Calls | Control::Branches) {
                    break;
                }
            }
        }
        Ok(())
    }
}
