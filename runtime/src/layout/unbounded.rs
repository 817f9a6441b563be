//! Writes the final code of a function whose branches reach anywhere.

use girih_tables::Control;

use super::exits::Exit;
use super::{Layout, Placer};
use crate::mir::{Function, Inst, Operand};
use crate::peephole::{Polish, Writer};
use crate::{Result, Subtarget};

impl Layout {
    /// Keeps the blocks in reverse postorder. None is copied or merged, so threads meet where the input has them meet.
    pub fn write_unbounded(
        &mut self,
        subtarget: &Subtarget,
        function: &mut Function,
        code: &mut Vec<Inst>,
    ) -> Result<()> {
        self.exits.read(subtarget, function, false);
        let order = self.chains.order(function, &self.exits, false);
        let placer = Placer { subtarget, function, exits: &self.exits, optimize: false };
        self.placed.clear();
        self.placed
            .extend(order.iter().enumerate().map(|(index, &block)| placer.place(block, order.get(index + 1).copied())));

        let frame = &subtarget.tables.frame;
        let mut writer = Writer::new(subtarget, function, code, Polish::Improve);
        for placed in &self.placed {
            let (block, start) = (placed.block, writer.position());
            for index in writer.function.blocks[block].insts.clone() {
                writer.push(writer.function.insts[index as usize]);
            }
            if let Some(branch) = placed.branch {
                branch.write(&mut writer)?;
            }
            if let Some(target) = placed.jump {
                writer.follow(frame.jump, &[Operand::Block(target)], |_| None)?;
            }
            let last =
                writer.out[start as usize..].last().map(|inst| subtarget.tables.instruction(inst.opcode).control);
            if let Some(stop) =
                frame.stop.filter(|_| matches!(self.exits[block], Exit::Stops) && last != Some(Control::Stops))
            {
                let inst = writer.function.make(stop, [], writer.place);
                writer.push(inst);
            }
            writer.function.blocks[block].insts = start..writer.position();
            writer.function.order.push(block);
        }
        std::mem::swap(&mut function.insts, code);
        Ok(())
    }
}
