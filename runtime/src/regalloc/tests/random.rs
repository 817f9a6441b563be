//! Random functions with every kind of constraint and of control flow.

use cranelift_entity::EntityRef;
use fastrand::Rng;
use girih_tables::{ClassId, Opcode, Register, Role};

use super::builder::{Builder, fixed};
use super::target::*;
use crate::Subtarget;
use crate::ir::Block;
use crate::mir::{Constraint, Function, Operand, VReg};

const CLASSES: [ClassId; 9] = [WORD, WORD, WORD, WORD, SINGLE, DOUBLE, LANE, PAIR, QUAD];

struct Generator<'a> {
    rng: Rng,
    subtarget: &'a Subtarget,
    builder: Builder,
    classes: &'a [ClassId],
    /// The values whose definitions dominate the current instruction.
    available: Vec<VReg>,
}

/// The function for a seed.
pub fn function(subtarget: &Subtarget, seed: u64) -> Function {
    let mut rng = Rng::with_seed(seed);
    let (graph, indirect) = graph(&mut rng);
    let classes = &CLASSES[..rng.usize(1..=CLASSES.len())];
    let mut generator = Generator { rng, subtarget, builder: Builder::new(&graph), classes, available: Vec::new() };
    let mut at_exit: Vec<Vec<VReg>> = Vec::new();
    for (index, &indirect) in indirect.iter().enumerate() {
        let dominator = generator.builder.function.blocks[Block::new(index)].dominator;
        generator.available = dominator.map_or(Vec::new(), |dominator| at_exit[dominator.index()].clone());
        generator.block(index, indirect);
        at_exit.push(generator.available.clone());
    }
    let Generator { mut rng, builder: Builder { mut function, .. }, .. } = generator;
    for block in function.blocks.keys() {
        for phi in function.phis_of(block).to_vec() {
            for (edge, from) in function.predecessors(block).to_vec().into_iter().enumerate() {
                let mut fitting = at_exit[from.index()].clone();
                fitting.retain(|&input| function.vregs[input] == function.vregs[phi.result]);
                function.phi_inputs[phi.inputs as usize + edge] =
                    pick(&mut rng, &fitting).filter(|_| rng.u8(..12) != 0);
            }
        }
    }
    function.needs.returns_twice = rng.u8(..10) == 0;
    function
}

/// One of some values, more often a late one.
fn pick(rng: &mut Rng, values: &[VReg]) -> Option<VReg> {
    let recent = if rng.bool() { values.len().saturating_sub(4) } else { 0 };
    rng.choice(&values[recent..]).copied()
}

/// A graph in reverse postorder, and whether each block ends in an indirect branch, whose edges may be critical.
fn graph(rng: &mut Rng) -> (Vec<(f32, Vec<usize>)>, Vec<bool>) {
    let count = rng.usize(1..24);
    let mut successors: Vec<Vec<usize>> = Vec::new();
    for from in 0..count {
        let others = (0..rng.usize(..3)).filter(|_| count > 1).map(|_| rng.usize(1..count));
        let mut list: Vec<usize> = others.chain((from + 1 < count).then_some(from + 1)).collect();
        list.sort_unstable();
        list.dedup();
        rng.shuffle(&mut list);
        successors.push(if from > 2 && rng.u8(..10) == 0 { Vec::new() } else { list });
    }
    let has_indirect = rng.u8(..4) == 0;
    let indirect: Vec<bool> = (0..count).map(|_| has_indirect && rng.u8(..4) == 0).collect();
    for from in (0..count).filter(|&from| !indirect[from]) {
        for edge in 0..successors[from].len() {
            let to = successors[from][edge];
            if successors[from].len() > 1 && successors.iter().filter(|list| list.contains(&to)).count() > 1 {
                successors[from][edge] = successors.len();
                successors.push(vec![to]);
            }
        }
    }
    fn visit(block: usize, successors: &[Vec<usize>], seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[block], true) {
            successors[block].iter().for_each(|&next| visit(next, successors, seen, order));
            order.insert(0, block);
        }
    }
    let mut order = Vec::new();
    visit(0, &successors, &mut vec![false; successors.len()], &mut order);
    let renumber = |old: &usize| order.iter().position(|other| other == old).unwrap();
    let blocks = order.iter().map(|&old| {
        let frequency = [0.0, 0.01, 0.5, 1.0, 8.0, 100.0][rng.usize(..6)];
        ((frequency, successors[old].iter().map(renumber).collect()), indirect.get(old) == Some(&true))
    });
    blocks.unzip()
}

impl Generator<'_> {
    fn block(&mut self, index: usize, indirect: bool) {
        self.builder.enter(index);
        if index == 0 {
            let parameters = self.builder.parameters::<3>();
            self.available.extend(parameters);
        } else {
            let most = if self.rng.u8(..8) == 0 { 16 } else { 4 };
            for _ in 0..self.rng.usize(..most) {
                let class = self.class();
                let phi = self.builder.phi(class);
                self.available.push(phi.result);
            }
        }
        let most = if self.rng.u8(..6) == 0 { 40 } else { 6 };
        (0..self.rng.usize(..most)).for_each(|_| self.instruction());
        let (opcode, operands) = match self.builder.function.successors(Block::new(index)).len() {
            0 => (RETURN, self.fixed_operands(Role::Use)),
            1 if !indirect => return,
            2 if !indirect => (BRANCH, self.inputs(2)),
            _ => (DISPATCH, self.inputs(1)),
        };
        self.builder.emit(opcode, operands);
    }

    fn instruction(&mut self) {
        let (class, first_new) = (self.class(), self.builder.function.vregs.len());
        let (opcode, operands) = match self.rng.u8(..20) {
            0 | 1 => (PURE, vec![self.output(class, Role::Def), Operand::Immediate(self.rng.i64(..))]),
            2 => (Opcode::UNDEFINED, vec![self.output(class, Role::Def)]),
            3 => {
                let source = Operand::Register(if self.rng.bool() { ZERO } else { STACK }, Role::Use);
                (Opcode::COPY, vec![self.output(WORD, Role::Def), source])
            }
            4 => {
                let source = self.input();
                let class = if self.rng.u8(..4) == 0 { class } else { self.builder.function.vregs[source] };
                (Opcode::COPY, vec![self.output(class, Role::Def), self.operand(source, Role::Use)])
            }
            5 | 6 => {
                let (results, arguments) = (self.fixed_operands(Role::Def), self.fixed_operands(Role::Use));
                (CALL, [results, arguments, vec![Operand::Clobbers(self.rng.u8(..2))]].concat())
            }
            7 => (SMASH, [vec![self.output(class, Role::Def)], self.inputs(1)].concat()),
            8 | 9 => {
                let (tied, others) = (self.input(), self.inputs(1));
                let output = self.output(self.builder.function.vregs[tied], Role::TiedDef(1));
                (WORK, [vec![output, self.operand(tied, Role::Use)], others].concat())
            }
            10 => (WORK, vec![self.output(WORD, Role::TiedDef(1)), Operand::Register(ZERO, Role::Use)]),
            11 => {
                let outputs = vec![self.output(class, Role::EarlyDef), self.output(WORD, Role::Def)];
                let clobber = Operand::Register(argument(self.rng.u16(3..5)), Role::Def);
                (Opcode::INLINE_ASM, [outputs, self.inputs(2), vec![clobber]].concat())
            }
            12 => (WORK, [self.fixed_operands(Role::Def), self.inputs(1)].concat()),
            13 => (Opcode::INLINE_ASM, vec![fixed(self.builder.value(WORD), Role::Def, STACK)]),
            14 => (WORK, self.inputs(3)),
            15 | 16 => (PURE, [vec![self.output(class, Role::Def)], self.inputs(2)].concat()),
            _ => (WORK, [vec![self.output(class, Role::Def)], self.inputs(2)].concat()),
        };
        self.builder.emit(opcode, operands);
        self.available.extend((first_new..self.builder.function.vregs.len()).map(VReg::new));
    }

    fn class(&mut self) -> ClassId {
        self.classes[self.rng.usize(..self.classes.len())]
    }

    fn input(&mut self) -> VReg {
        pick(&mut self.rng, &self.available).unwrap()
    }

    fn operand(&mut self, vreg: VReg, role: Role) -> Operand {
        match self.builder.function.vregs[vreg] {
            WORD if self.rng.u8(..8) == 0 => Operand::Virtual { vreg, role, constraint: Constraint::Class(LOW) },
            _ => self.builder.any(vreg, role),
        }
    }

    fn inputs(&mut self, count: usize) -> Vec<Operand> {
        let values: Vec<VReg> = (0..count).map(|_| self.input()).collect();
        values.into_iter().map(|vreg| self.operand(vreg, Role::Use)).collect()
    }

    fn output(&mut self, class: ClassId, role: Role) -> Operand {
        let vreg = self.builder.value(class);
        self.operand(vreg, role)
    }

    /// A few operands in distinct registers, among the first of their classes.
    fn fixed_operands(&mut self, role: Role) -> Vec<Operand> {
        let tables = self.subtarget.tables;
        let (mut operands, mut used) = (Vec::new(), Vec::<Register>::new());
        for _ in 0..self.rng.usize(..6) {
            let input = self.input();
            let class = self.builder.function.vregs[input];
            let members = tables.class(class).members;
            let register = members[self.rng.usize(..members.len().min(4))];
            let units = tables.register(register).units();
            if !used.iter().any(|&other| tables.register(other).units().any(|unit| units.contains(&unit))) {
                used.push(register);
                operands.push(fixed(if role == Role::Use { input } else { self.builder.value(class) }, role, register));
            }
        }
        operands
    }
}
