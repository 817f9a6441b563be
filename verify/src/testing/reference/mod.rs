//! Evaluates LLVM IR as the reader gives it, with no rule of any target in between.

mod machine;

use girih_reader::{Scratch, Source};
use girih_runtime::Subtarget;
use girih_runtime::ir::{self, Block, Body, Node, Reference, SymbolId, SymbolKind};
use girih_tables::{Flag, Op, Type};

use crate::semantics::{self, Environment, Freedom, Lane, Operation, Value, Values};
use crate::word::{Bits, Word, ieee};

/// The most nodes that one run evaluates, and the deepest that its calls nest.
const MAX_STEPS: u32 = 1 << 20;
const MAX_DEPTH: u32 = 64;
/// The most that one `alloca`, `memcpy` or `memset` may ask for.
const MAX_BYTES: u64 = 1 << 12;

/// The flags that make results poison or leave them open.
const FLAGS: [Flag; 6] = [Flag::Nuw, Flag::Nsw, Flag::Exact, Flag::NoNans, Flag::NoInfinities, Flag::NoSignedZeros];

/// The functions of a module.
pub struct Module<'a> {
    subtarget: &'a Subtarget,
    /// Each symbol's name, its size, and its body if it has one.
    symbols: Vec<(Vec<u8>, u64, Option<Body>)>,
}

/// Why a run does not return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It has undefined behaviour, or is too long.
    Undefined,
    /// It traps, as the code has to.
    Trap,
    /// It needs the meaning of an op of the target's own, or of a function that it does not define.
    NoMeaning,
}

/// What a run left, and which freedoms it met.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The buffer.
    pub bytes: Vec<Lane<Bits>>,
    /// Whether an op allowed more than one result.
    pub chose: bool,
    /// Whether an op allowed any bits, or the program has a poison constant.
    pub arbitrary: bool,
    /// How far off a float may be, relative to itself or to one, where a machine only approximates a library function.
    pub tolerance: f64,
}

impl<'a> Module<'a> {
    /// Reads a module's text.
    pub fn read(text: &str, subtarget: &'a Subtarget) -> girih_runtime::Result<Module<'a>> {
        let reader = Source::open(text.as_bytes())?.read(subtarget)?;
        let (mut symbols, mut scratch) = (vec![], Scratch::default());
        for (id, symbol) in &reader.module().symbols {
            let mut body = matches!(symbol.kind, SymbolKind::Function { defined: true, .. }).then(Body::default);
            if let Some(body) = &mut body {
                reader.read_body(id, &mut scratch, body)?;
            }
            let size = if let SymbolKind::Variable { size, .. } = symbol.kind { size } else { 1 };
            symbols.push((symbol.name.to_vec(), size, body));
        }
        Ok(Module { subtarget, symbols })
    }

    /// Calls a function on a buffer at an address. Where an op leaves a choice, a `contrary` run takes an unusual one.
    pub fn run(&self, name: &str, address: u64, buffer: &[u8], contrary: bool) -> Result<Outcome, Stop> {
        let bytes = buffer.iter().map(|&byte| Lane::new(Bits::new(8, byte.into()))).collect();
        let mut run = Run {
            module: self,
            objects: vec![(address, bytes)],
            addresses: vec![],
            arguments: vec![],
            rounding: 1,
            steps: 0,
            contrary,
            is_undefined: false,
            outcome: Outcome::default(),
        };
        // Variables start as poison, so a program proves something only about what it stores first.
        run.addresses = self.symbols.iter().map(|&(_, size, _)| run.allocate(size, 8)).collect();
        let body =
            self.symbols.iter().find(|(known, ..)| known == name.as_bytes()).and_then(|(.., body)| body.as_ref());
        let argument = Value::number(self.subtarget.pointer(0), address.into());
        run.call(body.ok_or(Stop::NoMeaning)?, &[argument], 0)?;
        Ok(Outcome { bytes: run.objects.swap_remove(0).1, ..run.outcome })
    }
}

struct Run<'a> {
    module: &'a Module<'a>,
    /// Each object's address and bytes: the buffer, and then the others in the order of their addresses.
    objects: Vec<(u64, Vec<Lane<Bits>>)>,
    /// The address of each symbol.
    addresses: Vec<u64>,
    /// The variadic arguments of every call so far, and the mode that `get_rounding` reads.
    arguments: Vec<Value<Bits>>,
    rounding: i128,
    steps: u32,
    contrary: bool,
    is_undefined: bool,
    outcome: Outcome,
}

/// One running call.
struct Frame<'a> {
    body: &'a Body,
    values: Vec<Option<Value<Bits>>>,
    slots: Vec<u64>,
    /// Where its variadic arguments begin among those of the run.
    variadic: usize,
}

impl Run<'_> {
    fn allocate(&mut self, size: u64, align_log2: u8) -> u64 {
        // Any object but the buffer may be in a space whose addresses have only 32 bits.
        let last = self.objects.last().map(|(start, bytes)| start + bytes.len() as u64);
        let end = last.filter(|&end| end <= u32::MAX.into()).unwrap_or(MAX_BYTES);
        let start = (end + 1).next_multiple_of(1 << align_log2);
        self.is_undefined |= size > MAX_BYTES;
        self.objects.push((start, vec![Value::poison(Type::I8).lane().clone(); size.min(MAX_BYTES) as usize]));
        start
    }

    fn bytes(&mut self, address: &Bits, count: usize) -> Option<&mut [Lane<Bits>]> {
        let address = address.to_u64();
        let (start, bytes) = self
            .objects
            .iter_mut()
            .rfind(|(start, bytes)| (*start..=*start + bytes.len() as u64).contains(&address))?;
        bytes.get_mut(usize::try_from(address - *start).ok()?..)?.get_mut(..count)
    }

    fn call(&mut self, body: &Body, arguments: &[Value<Bits>], depth: u32) -> Result<Values<Bits>, Stop> {
        let (graph, objects) = (&body.graph, self.objects.len());
        let slots = body.slots.values().map(|slot| self.allocate(slot.size, slot.align_log2)).collect();
        let fixed: usize = body.params_of(&body.signature).iter().map(|param| param.parts.len()).sum();
        let mut frame = Frame { body, values: vec![None; graph.nodes.len()], slots, variadic: self.arguments.len() };
        self.arguments.extend(arguments.iter().skip(fixed).cloned());
        let mut block = Block::from_u32(0);
        loop {
            let mut next = None;
            for value in graph.values(block).filter(|&value| !graph[value].floats()) {
                let node = &graph[value];
                self.steps += 1;
                if self.steps > MAX_STEPS || depth > MAX_DEPTH || self.is_undefined {
                    return Err(Stop::Undefined);
                }
                if matches!(node.op, Op::PHI | Op::RESULT) {
                    continue;
                }
                let operands = self.operands(&frame, node)?;
                let results = match node.op {
                    Op::PARAM => arguments[node.payload() as usize..][..1].into(),
                    Op::RET => {
                        self.objects.truncate(objects);
                        return Ok(operands.into());
                    }
                    Op::BR | Op::BRCOND | Op::SWITCH | Op::INDIRECT_BR | Op::UNREACHABLE => {
                        next = Some(self.successor(body, block, node.op, &operands)?);
                        break;
                    }
                    Op::CALL => {
                        let symbol = self.addresses.iter().position(|&address| address == operands[0].bits().to_u64());
                        let callee = symbol.and_then(|symbol| self.module.symbols[symbol].2.as_ref());
                        self.call(callee.ok_or(Stop::NoMeaning)?, &operands[1..], depth + 1)?
                    }
                    _ => self.evaluate(&frame, node, &operands)?,
                };
                for (place, result) in frame.values[value.as_u32() as usize..].iter_mut().zip(results) {
                    *place = Some(result);
                }
            }
            let next = next.ok_or(Stop::Undefined)?;
            self.enter(&mut frame, block, next)?;
            block = next;
        }
    }

    fn successor(&self, body: &Body, block: Block, op: Op, operands: &[Value<Bits>]) -> Result<Block, Stop> {
        let edges = body.graph.edges(block);
        match (op, operands) {
            (Op::BR, _) => Ok(edges[0].to),
            (_, [test, ..]) if test.lane().poison.is_set() => Err(Stop::Undefined),
            (Op::BRCOND, [test]) => Ok(edges[usize::from(!test.bits().is_set())].to),
            (Op::SWITCH, [x, cases @ ..]) => {
                Ok(edges[cases.iter().position(|case| case == x).map_or(0, |at| at + 1)].to)
            }
            (Op::INDIRECT_BR, [target]) => {
                let is_target = |symbol: SymbolId| self.addresses[symbol.as_u32() as usize] == target.bits().to_u64();
                body.labels.iter().find(|label| is_target(label.0)).map(|label| label.1).ok_or(Stop::Undefined)
            }
            _ => Err(Stop::Undefined),
        }
    }

    /// Gives all of a block's phis their values at once.
    fn enter(&mut self, frame: &mut Frame, from: Block, to: Block) -> Result<(), Stop> {
        let (graph, mut taken) = (&frame.body.graph, vec![]);
        for phi in graph.values(to).filter(|&value| graph[value].op == Op::PHI) {
            let (value, _) = graph.incoming(&graph[phi]).find(|&(_, block)| block == from).ok_or(Stop::Undefined)?;
            taken.push((phi, self.value(frame, value)?));
        }
        for (phi, value) in taken {
            frame.values[phi.as_u32() as usize] = Some(value);
        }
        Ok(())
    }

    fn operands(&mut self, frame: &Frame, node: &Node) -> Result<Vec<Value<Bits>>, Stop> {
        frame.body.graph.operands(node).iter().map(|&operand| self.value(frame, operand)).collect()
    }

    fn value(&mut self, frame: &Frame, value: ir::Value) -> Result<Value<Bits>, Stop> {
        if let Some(known) = &frame.values[value.as_u32() as usize] {
            return Ok(known.clone());
        }
        let node = &frame.body.graph[value];
        let number = |number: i128| Ok(Value::number(node.ty, number));
        match node.op {
            Op::CONST => number(node.number().into()),
            Op::WIDE_CONST => {
                let words = &frame.body.words[node.payload() as usize..][..node.ty.width().div_ceil(64) as usize];
                let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                Ok(Value::of(node.ty, Bits::from_bytes(node.ty.width(), &bytes)))
            }
            Op::POISON => {
                self.outcome.arbitrary = true;
                Ok(Value::poison(node.ty))
            }
            Op::SLOT => number(frame.slots[node.payload() as usize].into()),
            Op::SYMBOL => match node.reference() {
                Reference::Global(id) => {
                    number(i128::from(self.addresses[id.as_u32() as usize]) + i128::from(node.number()))
                }
                _ => Err(Stop::NoMeaning),
            },
            // A constant expression, which lies in no block.
            _ => {
                let operands = self.operands(frame, node)?;
                self.evaluate(frame, node, &operands)?.pop().ok_or(Stop::Undefined)
            }
        }
    }

    fn evaluate(&mut self, frame: &Frame, node: &Node, operands: &[Value<Bits>]) -> Result<Values<Bits>, Stop> {
        let value = match (node.op, operands) {
            (Op::VECTOR, _) => Value::new(node.ty, operands.iter().map(|lane| lane.lane().clone())),
            (Op::SHUFFLE, [x, y, indices @ ..]) => {
                let lane = |index: &Value<Bits>| {
                    let taken = x.lanes.iter().chain(&y.lanes).nth(index.bits().to_u64() as usize).unwrap_or(x.lane());
                    taken.clone().poisoned(&index.lane().poison)
                };
                Value::new(node.ty, indices.iter().map(lane))
            }
            // Every space is the same memory here.
            (Op::ADDRSPACECAST, [x]) => Value::new(node.ty, x.lanes.iter().map(|x| x.map(|x| x.zext(node.ty.width())))),
            (Op::DYNAMIC_ALLOCA, [size, alignment]) => {
                let align_log2 = alignment.bits().to_u64().trailing_zeros() as u8;
                Value::number(node.ty, self.allocate(size.bits().to_u64(), align_log2).into())
            }
            _ => {
                let op = self.module.subtarget.tables.op(node.op);
                if op.name.starts_with("mem")
                    && operands.get(2).is_some_and(|size| !size.bits().is_below(MAX_BYTES as u32).is_set())
                {
                    return Err(Stop::Undefined);
                }
                self.outcome.tolerance = self.outcome.tolerance.max(tolerance(op.name, operands));
                let flags: Vec<Flag> = FLAGS.into_iter().filter(|&flag| node.flags.has(flag)).collect();
                let operation =
                    Operation { op, ty: node.ty, memory: node.memory, attributes: &node.attributes, flags: &flags };
                let results = semantics::evaluate(self, &operation, operands);
                return results.map_or_else(|| self.machine_op(op.name, node.ty, operands, frame.variadic), Ok);
            }
        };
        Ok([value].into())
    }
}

/// An angle is reduced in its own precision, so the error of its sine grows with it.
fn tolerance(op: &str, operands: &[Value<Bits>]) -> f64 {
    const ROUGHLY: f64 = 1.0 / 128.0;
    let size =
        |x: &Value<Bits>| x.lanes.iter().map(|lane| ieee::to_f64(x.ty.scalar(), &lane.bits).abs()).fold(0.0, f64::max);
    match op.strip_prefix('f') {
        Some("sin" | "cos" | "sincos") => ROUGHLY * (size(&operands[0]) / 256.0).max(1.0),
        Some(name) if name == "powi" || semantics::LIBRARY.contains(&name) => ROUGHLY,
        _ => 0.0,
    }
}

impl Environment<Bits> for Run<'_> {
    fn big_endian(&self) -> bool {
        self.module.subtarget.tables.big_endian
    }

    fn undefined(&mut self, _: &Bits, _: &'static str) {
        self.is_undefined = true;
    }

    fn load(&mut self, when: &Bits, _: u8, address: &Bits, count: u32) -> Vec<Lane<Bits>> {
        let found = self.bytes(address, count as usize).map(|bytes| bytes.to_vec());
        self.is_undefined |= when.is_set() && found.is_none();
        found.unwrap_or_else(|| vec![Lane::new(Bits::new(8, 0)); count as usize])
    }

    fn store(&mut self, when: &Bits, _: u8, address: &Bits, bytes: &[Lane<Bits>]) {
        if when.is_set() {
            self.is_undefined |= self.bytes(address, bytes.len()).map(|place| place.clone_from_slice(bytes)).is_none();
        }
    }

    fn pick(&mut self, _: &Bits, freedom: Freedom<Bits>, usual: Bits) -> Bits {
        self.outcome.chose = true;
        self.outcome.arbitrary |= matches!(freedom, Freedom::Any);
        match freedom {
            _ if !self.contrary => usual,
            Freedom::Any => usual.not(),
            Freedom::Nan(_) => usual.xor(&Bits::sign_bit(usual.width()).or(&usual.like(1))).or(&usual.like(2)),
            Freedom::Or(other) => other,
        }
    }
}
