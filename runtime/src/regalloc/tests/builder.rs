//! Builds functions by hand.

use cranelift_entity::EntityRef;
use girih_tables::{ClassId, Opcode, Register, Role};

use super::target::{CALL, PURE, WORD, WORK, argument};
use crate::Place;
use crate::ir::Block;
use crate::mir::{BlockData, Constraint, Function, Operand, Phi, VReg};

/// A function whose blocks are filled in order.
pub struct Builder {
    pub function: Function,
    current: Block,
}

impl Builder {
    /// Starts a function from the frequency and the successors of each block, which are in reverse postorder.
    pub fn new(graph: &[(f32, impl AsRef<[usize]>)]) -> Builder {
        let mut predecessors = vec![Vec::new(); graph.len()];
        for (from, (_, successors)) in graph.iter().enumerate() {
            successors.as_ref().iter().for_each(|&to| predecessors[to].push(from));
        }
        let mut function = Function::default();
        for ((frequency, successors), predecessors) in graph.iter().zip(&predecessors) {
            let [successors, predecessors] = [successors.as_ref(), predecessors].map(|list| {
                let start = function.neighbours.len() as u32;
                function.neighbours.extend(list.iter().map(|&index| Block::new(index)));
                start..function.neighbours.len() as u32
            });
            function.blocks.push(BlockData { successors, predecessors, frequency: *frequency, ..BlockData::default() });
        }
        find_dominators(&mut function);
        find_loops(&mut function);
        Builder { function, current: Block::new(0) }
    }

    /// Moves on to the block with this index.
    pub fn enter(&mut self, index: usize) {
        self.current = Block::new(index);
        let (insts, phis) = (self.function.insts.len() as u32, self.function.phis.len() as u32);
        let data = &mut self.function.blocks[self.current];
        (data.insts, data.phis) = (insts..insts, phis..phis);
    }

    pub fn value(&mut self, class: ClassId) -> VReg {
        self.function.vregs.push(class)
    }

    /// Adds an instruction, whose place is its index.
    pub fn emit(&mut self, opcode: Opcode, operands: impl IntoIterator<Item = Operand>) {
        let inst = self.function.make(opcode, operands, Place(self.function.insts.len() as u32));
        self.function.insts.push(inst);
        self.function.blocks[self.current].insts.end += 1;
        self.function.needs.calls |= opcode == CALL;
    }

    /// Adds a phi whose inputs are undefined so far.
    pub fn phi(&mut self, class: ClassId) -> Phi {
        let phi = Phi { result: self.value(class), inputs: self.function.phi_inputs.len() as u32 };
        self.function.phi_inputs.extend(vec![None; self.function.predecessors(self.current).len()]);
        self.function.phis.push(phi);
        self.function.blocks[self.current].phis.end += 1;
        phi
    }

    pub fn feed(&mut self, phi: Phi, inputs: &[VReg]) {
        for (slot, &input) in self.function.phi_inputs[phi.inputs as usize..].iter_mut().zip(inputs) {
            *slot = Some(input);
        }
    }

    /// An operand that may be in any register of its value's class.
    pub fn any(&self, vreg: VReg, role: Role) -> Operand {
        Operand::Virtual { vreg, role, constraint: Constraint::Class(self.function.vregs[vreg]) }
    }

    /// Defines words in the argument registers.
    pub fn parameters<const N: usize>(&mut self) -> [VReg; N] {
        let values = [(); N].map(|()| self.value(WORD));
        self.emit(Opcode::ENTRY, (0..).zip(values).map(|(index, vreg)| fixed(vreg, Role::Def, argument(index))));
        values
    }

    /// Adds an instruction that only reads.
    pub fn read(&mut self, opcode: Opcode, inputs: &[VReg]) {
        self.emit(opcode, inputs.iter().map(|&input| self.any(input, Role::Use)).collect::<Vec<_>>());
    }

    /// Adds an instruction that computes a word.
    pub fn compute(&mut self, inputs: &[VReg]) -> VReg {
        let result = self.value(WORD);
        let inputs = inputs.iter().map(|&input| self.any(input, Role::Use));
        self.emit(WORK, [self.any(result, Role::Def)].into_iter().chain(inputs).collect::<Vec<_>>());
        result
    }

    pub fn constant(&mut self, class: ClassId, number: i64) -> VReg {
        let result = self.value(class);
        self.emit(PURE, [self.any(result, Role::Def), Operand::Immediate(number)]);
        result
    }

    /// Adds a call or a return, with words in the argument registers.
    pub fn pass(&mut self, opcode: Opcode, inputs: &[VReg]) {
        let inputs = (0..).zip(inputs).map(|(index, &vreg)| fixed(vreg, Role::Use, argument(index)));
        self.emit(opcode, inputs.chain((opcode == CALL).then_some(Operand::Clobbers(0))));
    }
}

pub fn fixed(vreg: VReg, role: Role, register: Register) -> Operand {
    Operand::Virtual { vreg, role, constraint: Constraint::Fixed(register) }
}

fn common_dominator(function: &Function, mut a: Block, mut b: Block) -> Block {
    while a != b {
        (a, b) = (a.min(b), function.blocks[a.max(b)].dominator.unwrap());
    }
    a
}

fn find_dominators(function: &mut Function) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in function.blocks.keys().skip(1) {
            let reached = |from: &Block| from.index() == 0 || function.blocks[*from].dominator.is_some();
            let known = function.predecessors(block).iter().copied().filter(reached);
            let dominator = known.reduce(|a, b| common_dominator(function, a, b));
            changed |= std::mem::replace(&mut function.blocks[block].dominator, dominator) != dominator;
        }
    }
}

fn find_loops(function: &mut Function) {
    for header in function.blocks.keys() {
        let is_latch = |&from: &Block| from >= header && common_dominator(function, from, header) == header;
        let mut pending: Vec<Block> = function.predecessors(header).iter().copied().filter(is_latch).collect();
        while let Some(block) = pending.pop() {
            let data = &mut function.blocks[block];
            if data.loop_header.replace(header) != Some(header) {
                data.loop_depth += 1;
                pending.extend(function.predecessors(block).iter().filter(|_| block != header));
            }
        }
    }
}
