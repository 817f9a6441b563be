//! Builds allocated functions, by hand and at random.

use fastrand::Rng;
use girih_runtime::ir::{Block, FramePointer, FunctionAttributes, SlotData, StackSlot};
use girih_runtime::mir::{AsmPiece, BlockData, Function, Inst, Operand, Slot};
use girih_runtime::{Place, Subtarget, frame};
use girih_tables::{Opcode, Register, Role};

pub fn register(subtarget: &Subtarget, name: &str) -> Register {
    Register(subtarget.tables.registers.iter().position(|register| register.name == name).unwrap() as u16)
}

pub fn block(index: usize) -> Block {
    Block::from_u32(index as u32)
}

pub struct Builder<'a> {
    subtarget: &'a Subtarget,
    pub function: Function,
    bodies: Vec<Vec<Inst>>,
}

impl<'a> Builder<'a> {
    /// Takes the frequency and the successors of each block, in reverse postorder.
    pub fn new(subtarget: &'a Subtarget, graph: &[(f32, &[usize])]) -> Self {
        let mut function = Function::default();
        function.needs.convention =
            subtarget.tables.conventions.iter().position(|it| subtarget.holds(it.when)).unwrap() as u8;
        let reaches = |goal: usize, avoided: usize| {
            postorder(&|at| if at == avoided { &[] } else { graph[at].1 }).contains(&goal)
        };
        for (index, &(frequency, successors)) in graph.iter().enumerate() {
            let mut list = |blocks: Vec<usize>| {
                let start = function.neighbours.len() as u32;
                function.neighbours.extend(blocks.into_iter().map(block));
                start..function.neighbours.len() as u32
            };
            let successors = list(successors.to_vec());
            let predecessors = list((0..graph.len()).filter(|&from| graph[from].1.contains(&index)).collect());
            let dominator = (0..index).rfind(|&above| !reaches(index, above)).map(block);
            function.blocks.push(BlockData { successors, predecessors, frequency, dominator, ..BlockData::default() });
        }
        let mut builder = Builder { subtarget, function, bodies: vec![Vec::new(); graph.len()] };
        // Every register but one holds a parameter.
        let spare = register(subtarget, "t0");
        let parameters = (0..subtarget.tables.registers.len() as u16).map(Register).filter(|&it| it != spare);
        builder.push(0, Opcode::ENTRY, &parameters.map(|it| Operand::Register(it, Role::Def)).collect::<Vec<_>>());
        builder
    }

    pub fn named(&self, name: &str) -> Operand {
        Operand::Register(register(self.subtarget, name), Role::Use)
    }

    pub fn opcode(&self, name: &str) -> Opcode {
        Opcode(self.subtarget.tables.instructions.iter().position(|it| it.name == name).unwrap() as u16)
    }

    /// Adds an instruction, giving each register the role that its place has.
    pub fn push(&mut self, at: usize, opcode: Opcode, operands: &[Operand]) {
        let declared = self.subtarget.tables.instruction(opcode).operands;
        let operands = operands.iter().enumerate().map(|(index, &operand)| match (operand, opcode, index) {
            (Operand::Register(it, _), Opcode::COPY | Opcode::RELOAD, 0) => Operand::Register(it, Role::Def),
            (Operand::Register(it, role), ..) => Operand::Register(it, declared.get(index).map_or(role, |it| it.role)),
            _ => operand,
        });
        self.bodies[at].push(self.function.make(opcode, operands, Place::default()));
    }

    /// The same from text, in which `block` is the first successor.
    pub fn add(&mut self, at: usize, name: &str, operands: &[&str]) {
        let read = |&text: &&str| match text {
            "block" => Operand::Block(self.function.successors(block(at))[0]),
            _ => text.parse().map_or_else(|_| self.named(text), Operand::Immediate),
        };
        self.push(at, self.opcode(name), &operands.iter().map(read).collect::<Vec<_>>());
    }

    pub fn call(&mut self, at: usize) {
        self.function.needs.calls = true;
        let clobbers = Operand::Clobbers(self.function.needs.convention);
        self.push(at, self.opcode("CALLR"), &[self.named("a0"), self.named("a0"), self.named("a1"), clobbers]);
    }

    pub fn finish(mut self) -> Function {
        for (data, body) in self.function.blocks.values_mut().zip(self.bodies) {
            let start = self.function.insts.len() as u32;
            self.function.insts.extend(body);
            data.insts = start..self.function.insts.len() as u32;
        }
        self.function
    }
}

fn postorder<'a>(successors: &dyn Fn(usize) -> &'a [usize]) -> Vec<usize> {
    let (mut order, mut seen, mut path) = (Vec::new(), vec![0], vec![0]);
    while let Some(&at) = path.last() {
        match successors(at).iter().find(|next| !seen.contains(next)) {
            Some(&next) => [&mut seen, &mut path].into_iter().for_each(|list| list.push(next)),
            None => order.extend(path.pop()),
        }
    }
    order
}

/// Successors by block, in reverse postorder and with no critical edge. Loops may be irreducible.
fn random_graph(rng: &mut Rng) -> Vec<Vec<usize>> {
    let size = rng.usize(1..9);
    let mut graph = vec![Vec::new(); size];
    for from in 0..size - 1 {
        let mut target = || if rng.u8(..5) == 0 { rng.usize(1..size) } else { rng.usize(from + 1..size) };
        let targets = [target(), target()];
        graph[from] = match rng.u8(..8) {
            0 => vec![],
            1 | 2 => vec![targets[0]],
            _ => vec![graph.len(), graph.len() + 1],
        };
        graph.extend(targets.map(|to| vec![to]));
    }
    let order: Vec<usize> = postorder(&|at| &graph[at]).into_iter().rev().collect();
    let number = |old: &usize| order.iter().position(|it| it == old).unwrap();
    order.iter().map(|&old| graph[old].iter().map(number).collect()).collect()
}

struct Generator<'a> {
    rng: Rng,
    builder: Builder<'a>,
    /// The integer registers that it may use.
    registers: Vec<Operand>,
    floats: Vec<Operand>,
    bytes: u64,
    /// Each slot that holds words, with its size and alignment.
    slots: Vec<(StackSlot, SlotData)>,
    float_slot: StackSlot,
}

pub fn random(subtarget: &Subtarget, seed: u64) -> (Function, FunctionAttributes) {
    let mut rng = Rng::with_seed(seed);
    let graph = random_graph(&mut rng);
    let frequency = |at| if at == 0 { 1.0 } else { [0.0, 0.1, 0.5, 0.9, 8.0][(seed as usize * 31 + at * at) % 5] };
    let weighed: Vec<_> = graph.iter().enumerate().map(|(at, next)| (frequency(at), &next[..])).collect();
    let mut builder = Builder::new(subtarget, &weighed);
    builder.add(0, "COPY", &["t0", "zero"]);
    let frame_pointer = if rng.u8(..5) == 0 { FramePointer::All } else { FramePointer::None };
    let attributes = FunctionAttributes { frame_pointer, unwind_table: rng.bool(), ..FunctionAttributes::default() };

    let (function, bytes) = (&mut builder.function, u64::from(subtarget.pointer(0).bytes()));
    function.needs.dynamic_stack = rng.u8(..8) == 0;
    function.needs.outgoing_bytes = rng.choice([0, 0, 0, 0, 0, 16, 16, 4096]).unwrap();
    function.needs.variadic_bytes = rng.choice([0, 0, 0, 24]).unwrap();
    let mut slots = Vec::new();
    for _ in 0..rng.usize(..5) {
        let size = rng.choice([8, 8, 8, 8, 24, 400, 2000, 3000, 70_000, 1 << (4 * bytes + 2)]).unwrap();
        let data = SlotData { size, align_log2: rng.choice([3, 3, 3, 3, 3, 3, 4, 4, 6, 13]).unwrap() };
        slots.push((function.slots.push(Slot::Local(data)), data));
    }
    let word = SlotData { size: bytes, align_log2: 2 };
    let fixed = [Slot::Spill(word), Slot::Incoming(8)].into_iter();
    let fixed = fixed.chain((function.needs.variadic_bytes > 0).then_some(Slot::Incoming(-24)));
    slots.extend(
        fixed
            .chain((function.needs.outgoing_bytes > 0).then_some(Slot::Outgoing(8)))
            .map(|it| (function.slots.push(it), word)),
    );
    let float_slot = function.slots.push(Slot::Spill(SlotData { size: bytes, align_log2: 2 }));

    let reserved = frame::reserved(subtarget, function, &attributes);
    let usable = |name: &str| -> Vec<Operand> {
        let class = subtarget.tables.classes.iter().find(|class| class.name == name).unwrap();
        let is_usable = |it: &&Register| {
            let is_zero = subtarget.tables.register(**it).zero;
            subtarget.holds(class.when) && !is_zero && !subtarget.is_reserved(**it) && !reserved.contains(it)
        };
        class.members.iter().filter(is_usable).map(|&it| Operand::Register(it, Role::Use)).collect()
    };
    let mut generator =
        Generator { rng, builder, registers: usable("GPR"), floats: usable("FPR32"), bytes, slots, float_slot };
    for (at, successors) in graph.iter().enumerate() {
        // Most blocks are light, so that some functions need their frame on only a few paths.
        let kinds = generator.rng.choice([3, 3, 3, 12]).unwrap();
        for _ in 0..generator.rng.choice([0, 0, 1, 3, 8]).unwrap() {
            generator.instruction(at, kinds);
        }
        generator.terminator(at, successors);
    }
    (generator.builder.finish(), attributes)
}

impl Generator<'_> {
    fn register(&mut self) -> Operand {
        let favourite =
            self.rng.choice(["a0", "a1", "a2", "a3", "a0", "a1", "s1"]).map(|name| self.builder.named(name));
        let favourite = favourite.filter(|it| self.registers.contains(it) && self.rng.u8(..8) > 0);
        favourite.unwrap_or_else(|| *self.rng.choice(&self.registers).unwrap())
    }

    fn push(&mut self, at: usize, name: &str, operands: &[Operand]) {
        self.builder.push(at, self.builder.opcode(name), operands);
    }

    fn instruction(&mut self, at: usize, kinds: u8) {
        let [x, y, z] = [(); 3].map(|()| self.register());
        let (slot, data) = *self.rng.choice(&self.slots).unwrap();
        let offset = Operand::Immediate(if self.rng.bool() { (data.size - self.bytes).min(2040) as i64 } else { 0 });
        let [store, load] = if self.bytes == 8 { ["SD", "LD"] } else { ["SW", "LW"] };
        let (slot, stack, zero) = (Operand::Slot(slot), self.builder.named("sp"), Operand::Immediate(0));
        match self.rng.u8(..kinds) {
            0 => self.push(at, "COPY", &[x, y]),
            1 => {
                let number = Operand::Immediate(self.rng.i64(-40..40));
                self.push(at, "ADDI", &[x, y, number]);
            }
            2 => {
                let name = self.rng.choice(["ADD", "SUB", "XOR"]).unwrap();
                self.push(at, name, &[x, y, z]);
            }
            3 => self.builder.call(at),
            4 => self.push(at, "SPILL", &[x, slot]),
            5 => self.push(at, "RELOAD", &[x, slot]),
            6 => {
                self.push(at, "ADDI", &[x, slot, offset]);
                self.push(at, load, &[x, x, zero]);
                self.push(at, "ADDI", &[y, slot, zero]);
                self.push(at, "ANDI", &[y, y, Operand::Immediate(((1 << data.align_log2) - 1) & 0x7ff)]);
            }
            7 => {
                // Every register is live across these stores.
                self.push(at, store, &[stack, slot, offset]);
                self.push(at, load, &[x, slot, offset]);
                self.push(at, "SUB", &[x, x, stack]);
                self.push(at, store, &[y, slot, offset]);
                for other in self.registers.clone() {
                    self.push(at, "ADD", &[z, z, other]);
                }
            }
            8 => {
                let bytes = self.rng.choice([2, 240, 2000, 4000, 1_048_000, 1_100_000]).unwrap();
                let index = Operand::Immediate(self.builder.function.asms.len() as i64);
                self.builder.function.asms.push(vec![AsmPiece::Text(format!(".space {bytes}").into())]);
                self.push(at, "INLINE_ASM", &[index]);
            }
            9 if !self.floats.is_empty() => {
                let [f, g] = [(); 2].map(|()| *self.rng.choice(&self.floats).unwrap());
                let slot = Operand::Slot(self.float_slot);
                self.push(at, "SPILL", &[f, slot]);
                self.push(at, "COPY", &[f, g]);
                self.push(at, "RELOAD", &[g, slot]);
            }
            10 if self.builder.function.needs.dynamic_stack && self.builder.function.needs.outgoing_bytes == 0 => {
                self.push(at, "ADDI", &[x, stack, Operand::Immediate(-32)]);
                self.push(at, "COPY", &[stack, x]);
                self.push(at, "COPY", &[x, self.builder.named("zero")]);
            }
            _ => self.push(at, store, &[x, slot, offset]),
        }
    }

    fn terminator(&mut self, at: usize, successors: &[usize]) {
        let [x, y] = [(); 2].map(|()| self.register());
        match *successors {
            [] => {
                let floats = self.floats.first().map(|_| self.builder.named("fa0"));
                let results: Vec<_> =
                    [self.builder.named("a0"), self.builder.named("a1")].into_iter().chain(floats).collect();
                self.push(at, "RET", &results);
            }
            [first, second] if self.rng.u8(..8) == 0 => {
                // The machine takes the register for an index into all the jump tables.
                let (index, tables) = (self.builder.named("t1"), &mut self.builder.function.jump_tables);
                let start = Operand::Immediate(2 * tables.len() as i64);
                tables.push(vec![block(first), block(second)]);
                self.push(at, "ANDI", &[index, x, Operand::Immediate(1)]);
                self.push(at, "ADDI", &[index, index, start]);
                self.push(at, "JR", &[index]);
            }
            [taken, _] => {
                let name = self.rng.choice(["BEQ", "BNE", "BLT", "BGEU"]).unwrap();
                let y = if self.rng.u8(..3) == 0 { self.builder.named("zero") } else { y };
                self.push(at, name, &[x, y, Operand::Block(block(taken))]);
            }
            _ => {}
        }
    }
}
