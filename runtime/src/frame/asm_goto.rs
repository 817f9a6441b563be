//! Makes inline assembly that may jump the last thing in its block.

use girih_tables::Opcode;

use crate::mir::{AsmPiece, Function, Inst, Operand};

/// Moves what follows each such statement, as the stores of its outputs do, to the start of every block that it may go
/// to. Nothing else enters those.
pub(super) fn share_tails(function: &mut Function) {
    if function.asms.is_empty() {
        return;
    }
    for block in function.blocks.keys() {
        let Some(position) = function.insts_of(block).iter().position(|&inst| may_jump(function, inst)) else {
            continue;
        };
        let insts = &mut function.blocks[block].insts;
        let end = insts.start + position as u32 + 1;
        let tail = end..std::mem::replace(&mut insts.end, end);
        for way in function.blocks[block].successors.clone().filter(|_| !tail.is_empty()) {
            let (next, start) = (function.neighbours[way as usize], function.insts.len() as u32);
            for index in tail.clone().chain(function.blocks[next].insts.clone()) {
                let copy = function.duplicate(function.insts[index as usize]);
                function.insts.push(copy);
            }
            function.blocks[next].insts = start..function.insts.len() as u32;
        }
    }
}

fn may_jump(function: &Function, inst: Inst) -> bool {
    let (Opcode::INLINE_ASM, &[Operand::Immediate(index), ..]) = (inst.opcode, function.operands_of(inst)) else {
        return false;
    };
    function.asms[index as usize].iter().any(|piece| matches!(piece, AsmPiece::Block(_)))
}
