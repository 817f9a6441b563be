//! Finds the edges whose moves are better made before the branch, where they need no block and no jump of their own.

use girih_tables::{Control, Opcode, Role};

use super::Scan;
use crate::mir::Operand;
use crate::regalloc::output::Step;
use crate::regalloc::units::Units;

impl<const W: usize> Scan<'_, W> {
    /// Proposes one successor of the block with this rank for hoisting, if the other can spare its registers.
    pub(super) fn propose_hoist(&mut self, rank: usize) {
        let timeline = &self.facts.timeline;
        let span = &timeline.spans[rank];
        let &[a, b] = self.function.successors(span.block) else { return };
        let (edge, other) = if timeline.span(a).frequency >= timeline.span(b).frequency { (a, b) } else { (b, a) };
        for (edge, other) in [(edge, other), (other, edge)].map(|(a, b)| (timeline.rank(a), timeline.rank(b))) {
            let Some((count, written)) = self.moves_of(edge) else { continue };
            let frequency = timeline.spans[edge].frequency;
            // Hoisted, the moves run on the other path too. In place, they are followed by a jump.
            // A wave takes both paths anyway.
            let diverges = self.function.insts_of(span.block).last().is_some_and(|last| last.opcode == Opcode::DIVERGE);
            let pays = diverges || count as f32 * (span.frequency - frequency) <= frequency;
            if pays
                && self.read_by_branch(rank).is_some_and(|read| !written.meets(read | self.buffers.inherited[other]))
            {
                return self.output.propose_hoist(rank, edge);
            }
        }
    }

    /// How many moves a block has and what they write, if it is only there to hold them.
    fn moves_of(&self, rank: usize) -> Option<(usize, Units<W>)> {
        let block = self.facts.timeline.spans[rank].block;
        let ([_], [_]) = (self.function.predecessors(block), self.function.successors(block)) else { return None };
        let (mut count, mut written) = (0, Units::NONE);
        for step in self.output.steps_of(rank) {
            match step {
                Step::Copy(to, _) | Step::Load(to, _) | Step::Remake(to, _) => {
                    count += 1;
                    written |= self.facts.machine.units_of([to]);
                }
                Step::Offer(..) => {}
                Step::Keep(_) | Step::Store(..) => return None,
            }
        }
        (count > 0).then_some((count, written))
    }

    /// What the last instruction of a block reads, if it is a branch that writes nothing.
    fn read_by_branch(&self, rank: usize) -> Option<Units<W>> {
        let machine = &self.facts.machine;
        let &branch = self.function.insts_of(self.facts.timeline.spans[rank].block).last()?;
        let info = machine.tables().instruction(branch.opcode);
        let mut read = machine.units_of(info.implicit_uses.iter().copied());
        for operand in self.function.operands_of(branch) {
            match *operand {
                Operand::Register(register, Role::Use) => read |= machine.units_of([register]),
                Operand::Register(..) | Operand::Clobbers(_) => return None,
                _ => {}
            }
        }
        (info.control == Control::Branches && info.implicit_defs.is_empty()).then_some(read)
    }
}
