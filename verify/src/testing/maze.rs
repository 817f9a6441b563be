//! Random control-flow graphs of any shape, for testing how a wave follows them.
//!
//! A block may use any value whose definition dominates it, so values cross joins and leave loops without phis. Values
//! mostly come from one input each, so those of an input on which the lanes agree stay uniform for a while.

use std::fmt::Write;

use fastrand::Rng;
use girih_tables::Type;

use super::program::Program;

const MOST_BLOCKS: usize = 20;
const INPUTS: usize = 4;
const TYPES: [Type; 3] = [Type::I1, Type::I32, Type::I64];

#[derive(Clone)]
struct Value {
    name: String,
    ty: Type,
    /// The input that it mostly comes from.
    family: usize,
}

struct Maze {
    rng: Rng,
    /// The successors of each block. Only the first can be an earlier one, and it is taken only while fuel lasts.
    successors: Vec<Vec<usize>>,
    /// The values that each block defines, phis first.
    values: Vec<Vec<Value>>,
    /// A bit for each block that dominates it, itself among them.
    dominators: Vec<u32>,
}

/// The program with a seed.
pub(super) fn program(seed: u64) -> Program {
    let (mut maze, mut program) = (Maze::new(seed), Program { may_infer_spaces: true, ..Program::default() });
    let mut text = Program::head() + &program.add_field("trace", Type::I32, 0);
    for family in 0..INPUTS {
        text += &program.add_input(&format!("in{family}"), Type::I32);
        maze.values[0].push(Value { name: format!("%in{family}"), ty: Type::I32, family });
    }
    let fuel = maze.fuel();
    let phis: Vec<_> = (0..maze.successors.len()).map(|block| maze.name_phis(block)).collect();
    // A dominator comes before all that it dominates, as every block can be reached from an earlier one.
    let bodies: Vec<_> = fuel.iter().enumerate().map(|(block, fuel)| maze.body(block, fuel)).collect();
    for (block, body) in bodies.iter().enumerate() {
        if block != 0 {
            text += &maze.head(block, &phis[block], &fuel);
        }
        text += body;
    }
    Program { text: text + "}\n", ..program }
}

fn label(block: usize) -> String {
    if block == 0 { "%begin".to_owned() } else { format!("%b{block}") }
}

impl Maze {
    fn new(seed: u64) -> Maze {
        let mut rng = Rng::with_seed(seed);
        let (count, reach) = (rng.usize(3..=MOST_BLOCKS), rng.usize(2..8));
        let mut successors = vec![Vec::new(); count];
        for block in 1..count {
            let open: Vec<_> = (0..block).rev().filter(|&from| successors[from].len() < 2).take(reach).collect();
            successors[open[rng.usize(..open.len())]].push(block);
        }
        for (block, own) in successors.iter_mut().enumerate().take(count - 1) {
            let later = rng.usize(block + 1..count.min(block + 1 + 2 * reach));
            if own.len() < 2 && !own.contains(&later) && rng.u32(..8) < if own.is_empty() { 7 } else { 3 } {
                own.push(later);
            }
            rng.shuffle(own);
            if own.len() == 1 && block != 0 && rng.bool() {
                own.insert(0, rng.usize(block.saturating_sub(reach).max(1)..=block));
            }
        }
        let mut maze = Maze { rng, successors, values: vec![Vec::new(); count], dominators: vec![u32::MAX; count] };
        for block in (0..count).cycle().take(count * count) {
            let above = maze.predecessors(block).map(|from| maze.dominators[from]).reduce(|all, next| all & next);
            maze.dominators[block] = above.unwrap_or(0) | 1 << block;
        }
        maze
    }

    fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        (0..self.successors.len()).filter(move |&from| self.successors[from].contains(&block))
    }

    fn repeats(&self, block: usize) -> bool {
        self.successors[block].first().is_some_and(|&to| to <= block)
    }

    fn fuel_after(&self, block: usize, fuel: &[String]) -> String {
        if self.repeats(block) { format!("%spent{block}") } else { fuel[block].clone() }
    }

    /// The fuel that has been spent at the start of each block, which is a phi only where it has to be.
    fn fuel(&self) -> Vec<String> {
        let mut fuel = vec![String::new(); self.successors.len()];
        fuel[0] = "0".to_owned();
        for block in (1..fuel.len()).cycle().take(fuel.len() * fuel.len()) {
            let (phi, inputs) =
                (format!("%fuel{block}"), self.predecessors(block).map(|from| self.fuel_after(from, &fuel)));
            let known: Vec<_> = inputs.filter(|input| !input.is_empty()).collect();
            fuel[block] =
                if fuel[block] != phi && known.iter().all(|it| *it == known[0]) { known[0].clone() } else { phi };
        }
        fuel
    }

    fn define(&mut self, block: usize, ty: Type, family: usize) -> Value {
        let value = Value { name: format!("%v{block}.{}", self.values[block].len()), ty, family };
        self.values[block].push(value.clone());
        value
    }

    fn name_phis(&mut self, block: usize) -> Vec<Value> {
        let count = if block == 0 { 0 } else { self.rng.usize(..6).saturating_sub(2) };
        let kinds: Vec<_> = (0..count).map(|_| (TYPES[self.rng.usize(..3)], self.rng.usize(..INPUTS))).collect();
        kinds.into_iter().map(|(ty, family)| self.define(block, ty, family)).collect()
    }

    /// A value that a block can use, most likely a recent one of this family; or a constant.
    fn operand(&mut self, block: usize, ty: Type, family: usize) -> String {
        let is_strict = self.rng.u32(..8) != 0;
        let above = (0..=block).rev().filter(|&other| self.dominators[block] >> other & 1 != 0);
        let usable = above.flat_map(|other| self.values[other].iter().rev());
        let usable: Vec<_> = usable.filter(|value| value.ty == ty && (value.family == family || !is_strict)).collect();
        let index = self.rng.usize(..=usable.len()).min(self.rng.usize(..=usable.len()));
        usable
            .get(index)
            .map_or_else(|| self.rng.u32(..if ty == Type::I1 { 2 } else { 99 }).to_string(), |it| it.name.clone())
    }

    fn head(&mut self, block: usize, phis: &[Value], fuel: &[String]) -> String {
        let (mut text, predecessors) = (format!("b{block}:\n"), self.predecessors(block).collect::<Vec<_>>());
        let mut write = |name: &str, ty: Type, input: &mut dyn FnMut(usize) -> String| {
            let inputs: Vec<_> =
                predecessors.iter().map(|&from| format!("[{}, {}]", input(from), label(from))).collect();
            _ = writeln!(text, "  {name} = phi {ty} {}", inputs.join(", "));
        };
        if fuel[block] == format!("%fuel{block}") {
            write(&fuel[block], Type::I32, &mut |from| self.fuel_after(from, fuel));
        }
        for phi in phis {
            write(&phi.name, phi.ty, &mut |from| self.operand(from, phi.ty, phi.family));
        }
        text
    }

    /// Adds an instruction, and gives its name.
    fn compute(&mut self, text: &mut String, block: usize, ty: Type) -> String {
        let (family, variant) = (self.rng.usize(..INPUTS), self.rng.u32(..4));
        let mut operand = |ty| self.operand(block, ty, family);
        let [x, y] = [operand(ty), operand(ty)];
        let instruction = match (ty, variant) {
            (Type::I1, 0) => format!("xor i1 {x}, {y}"),
            (Type::I1, 1) => format!("trunc i32 {} to i1", operand(Type::I32)),
            (Type::I1, _) => format!("icmp ult i32 {}, {}", operand(Type::I32), operand(Type::I32)),
            (_, 0) => format!("select i1 {}, {ty} {x}, {ty} {y}", operand(Type::I1)),
            (Type::I64, 1) => format!("sext i32 {} to i64", operand(Type::I32)),
            (_, 1) => format!("trunc i64 {} to i32", operand(Type::I64)),
            (_, 2) => format!("add {ty} {x}, {y}"),
            _ => format!("mul {ty} {x}, 1103515245"),
        };
        let name = self.define(block, ty, family).name;
        _ = writeln!(text, "  {name} = {instruction}");
        name
    }

    fn body(&mut self, block: usize, fuel: &str) -> String {
        let mut text = String::new();
        if self.rng.u32(..4) != 0 {
            for _ in 0..self.rng.u32(..4) {
                let ty = TYPES[self.rng.usize(..3)];
                self.compute(&mut text, block, ty);
            }
            let seen = self.compute(&mut text, block, Type::I32);
            if self.rng.u32(..4) != 0 {
                _ = write!(
                    text,
                    "  %old{block} = load i32, ptr %trace.at\n  %mixed{block} = mul i32 %old{block}, {}\n  \
                     %new{block} = add i32 %mixed{block}, {seen}\n  store i32 %new{block}, ptr %trace.at\n",
                    2 * block + 3
                );
            }
        }
        match self.successors[block][..] {
            [] => text += "  ret void\n",
            [to] => _ = writeln!(text, "  br label {}", label(to)),
            [yes, no, ..] => {
                let mut test = self.compute(&mut text, block, Type::I1);
                if self.repeats(block) {
                    _ = write!(
                        text,
                        "  %spent{block} = add i32 {fuel}, 1\n  %lasts{block} = icmp ult i32 {fuel}, {}\n  \
                         %again{block} = and i1 %lasts{block}, {test}\n",
                        self.rng.u32(1..12)
                    );
                    test = format!("%{}{block}", if self.rng.u32(..3) == 0 { "lasts" } else { "again" });
                }
                _ = writeln!(text, "  br i1 {test}, label {}, label {}", label(yes), label(no));
            }
        }
        text
    }
}
