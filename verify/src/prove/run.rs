//! Runs nodes and steps on symbolic values.

use girih_dsl::Compiled;
use girih_tables::{
    AccessExpr, AddressSpace, Effect, Make, Op, Parameter, Sharing, Slot, Step, Steps, Type, TypeAction,
};

use super::frame::{Frame, Node};
use super::logic::Term;
use super::side::{Access, Event, State};
use super::world::World;
use crate::semantics::{self, Environment, Lane, Operation, Value};
use crate::word::{Rounding, Word};

/// Why a run has no claim to give.
#[derive(Debug)]
pub enum Stop {
    /// The rule does not apply in this world.
    Inapplicable,
    /// It uses something whose meaning is not known.
    Unknown(String),
}

impl Stop {
    /// The stop at a hook.
    pub fn hook() -> Stop {
        Stop::Unknown("it calls a hook".into())
    }
}

/// The result of a part of a run.
pub type Result<T> = std::result::Result<T, Stop>;

/// How deep `means` clauses may nest.
const DEEPEST: u32 = 64;

/// The slots of a node and its operands.
fn frame_of(node: &Node, operands: &[Value<Term>]) -> Frame {
    let mut frame = Frame::default();
    frame.fill(1, operands.iter().cloned());
    frame.types.insert(0, node.ty);
    frame.nodes.insert(0, node.clone());
    frame
}

/// One run of both sides of a rule.
pub struct Run<'a> {
    /// The description.
    pub compiled: &'a Compiled,
    /// The choices that it makes.
    pub world: &'a World<'a>,
    /// The state that ops run in.
    pub state: State,
    /// What is known to hold.
    pub assumed: Term,
    /// Where a loop runs longer than it was unrolled.
    pub unfinished: Term,
    /// The variables that stand for constants and immediates.
    pub constants: Vec<Term>,
    /// How many times a loop is unrolled.
    pub turns: u32,
    /// Whether the rule is a pattern.
    pub is_selecting: bool,
    /// Whether all the accesses of its root are in the default space.
    pub is_generic: bool,
    depth: u32,
}

impl<'a> Run<'a> {
    /// A run in which nothing has happened.
    pub fn new(compiled: &'a Compiled, world: &'a World<'a>) -> Run<'a> {
        let (state, assumed, unfinished) = (State::new(world.tables.big_endian), Term::truth(true), Term::truth(false));
        Run {
            compiled,
            world,
            state,
            assumed,
            unfinished,
            constants: vec![],
            turns: 4,
            is_selecting: false,
            is_generic: false,
            depth: 0,
        }
    }

    /// A new variable for a constant or an immediate.
    pub fn constant(&mut self, width: u32) -> Term {
        let variable = self.state.fresh(width);
        self.constants.push(variable.clone());
        variable
    }

    /// Goes on only where a condition holds.
    pub fn assume(&mut self, condition: &Term) -> Result<()> {
        self.assumed = self.assumed.and(condition);
        if self.assumed.is_false() { Err(Stop::Inapplicable) } else { Ok(()) }
    }

    /// Whether a condition holds. If that is open, each answer gets a run.
    pub fn decide(&mut self, condition: &Term) -> Result<bool> {
        let holds = if condition.known().is_some() { condition.is_true() } else { self.world.choose(2) == 0 };
        self.assume(&condition.is(holds.into())).map(|()| holds)
    }

    /// The results of a node.
    pub fn node(&mut self, node: &Node, operands: &[Value<Term>]) -> Result<Vec<Value<Term>>> {
        let info = self.world.tables.op(node.op);
        self.check_alignment(node, operands);
        self.state.side.ops.push(info.name);
        let programs = self.compiled.semantics.means[node.op.index()];
        if !programs.is_empty() {
            let mut frame = frame_of(node, operands);
            for program in programs {
                let applies = self.condition(&mut frame, &program.condition)?;
                if self.decide(&applies)? {
                    return self.nested(&mut frame, &program.body);
                }
            }
        }
        let flags: Vec<_> = node.flags.iter().filter(|(_, has)| *has).map(|&(flag, _)| flag).collect();
        let operation =
            Operation { op: info, ty: node.ty, memory: node.memory, attributes: &node.attributes, flags: &flags };
        self.state.accesses.clone_from(&node.accesses);
        let window = |access: &Access| (self.world.pointer(access.space).width(), self.way_into(access.space));
        self.state.windows = node.accesses.iter().map(window).collect();
        match semantics::evaluate(&mut self.state, &operation, operands) {
            Some(values) => Ok(values.into_vec()),
            None => self.opaque(node, operands),
        }
    }

    /// The address in the default space at which another begins. It is a multiple of the other's size.
    fn window(&self, space: u8) -> Term {
        let (info, whole) = (&self.world.tables.spaces[usize::from(space)], self.world.pointer(0).width());
        let base = Term::variable(format!("window {}", info.name), whole);
        match (info.sharing, self.world.pointer(space).width()) {
            (Sharing::Device, _) => base.like(0),
            (_, own) if own < whole => base.extract(own, whole - own).concat(&Term::number(own, 0)),
            _ => base,
        }
    }

    /// The window of a space, if it is the default one's memory, or if the left side may reach it through that.
    fn way_into(&self, space: u8) -> Option<Term> {
        let info = &self.world.tables.spaces[usize::from(space)];
        // Short addresses wrap around, so only a pattern, which makes one access of them, is held to the long ones.
        let is_same = self.is_selecting || self.world.pointer(space) == self.world.pointer(0);
        (info.sharing == Sharing::Device && is_same || info.within_default && self.is_generic)
            .then(|| self.window(space))
    }

    /// The results of a `means` or a `does`.
    pub fn nested(&mut self, frame: &mut Frame, steps: &Steps) -> Result<Vec<Value<Term>>> {
        if self.depth == DEEPEST {
            return Err(Stop::Unknown("the meaning of one of its ops depends on itself".into()));
        }
        self.depth += 1;
        let results = self.steps(frame, steps);
        self.depth -= 1;
        if self.depth == 0 {
            self.state.rounding = Rounding::NearestEven;
        }
        results
    }

    fn check_alignment(&mut self, node: &Node, operands: &[Value<Term>]) {
        let info = self.world.tables.op(node.op);
        let addresses = info.operands.iter().zip(operands).filter(|(kind, _)| **kind == Parameter::Address);
        let mut addresses: Vec<_> =
            addresses.map(|(_, address)| (address.bits(), Term::truth(true))).zip(&node.accesses).collect();
        if let ("gather", [vector, mask, _]) | ("scatter", [_, vector, mask]) = (info.name, operands) {
            addresses.extend(
                vector
                    .lanes
                    .iter()
                    .zip(&mask.lanes)
                    .map(|(address, set)| ((&address.bits, set.bits.clone()), &node.accesses[0])),
            );
        }
        for ((address, when), access) in addresses {
            if let Some(mask) = &access.alignment {
                let misaligned = address.and(&mask.zext(address.width())).is(0).not();
                self.state.undefined(&when.and(&misaligned), "an access that is less aligned than it says");
            }
        }
    }

    /// An op that the semantics leaves to the machine: a function of its operands and the events so far.
    fn opaque(&mut self, node: &Node, operands: &[Value<Term>]) -> Result<Vec<Value<Term>>> {
        let info = self.world.tables.op(node.op);
        let mut operands = operands.to_vec();
        match (info.name, &mut operands[..]) {
            // A symbol stands for its address, however that is reached.
            ("address", _) => return Ok(operands),
            ("idle", _) => return Ok(vec![]),
            ("round_as", [mode]) => {
                let mode = mode.bits().known().and_then(|mode| Rounding::NUMBERED.get(mode.to_u64() as usize));
                self.state.rounding = *mode.ok_or_else(|| Stop::Unknown("its rounding is not a constant".into()))?;
                return Ok(vec![]);
            }
            ("window_base", [number]) => {
                let spaces = self.world.tables.spaces;
                let space = AddressSpace::first(spaces, |space| number.bits().is(space.number.into()).is_true());
                return Ok(vec![Value::of(node.ty, self.window(space))]);
            }
            ("brcond", [test]) => {
                self.state.undefined(&test.lane().poison, "a branch on poison");
                *test = Value::of(Type::I1, test.bits().is(0).not());
            }
            ("set_rounding", [mode]) => {
                self.state
                    .undefined(&mode.bits().is_below(5).not().or(&mode.lane().poison), "an unknown rounding mode");
            }
            _ => {}
        }
        self.state.side.opaque.push((info.name, node.ty));
        let spaces: Vec<_> = node.accesses.iter().map(|access| access.space).collect();
        let name = format!("{} {:?} {} {spaces:?}", info.name, node.attributes, node.memory);
        let time = if info.effect >= Effect::Reads { self.state.side.events.len() } else { 0 };
        let lanes = || operands.iter().flat_map(|operand| &operand.lanes);
        let argument = lanes().fold(Term::number(16, time as i128), |all, lane| all.concat(&lane.bits));
        let poison = Term::any(lanes().map(|lane| lane.poison.clone()));
        let frame = frame_of(node, &operands);
        if info.effect >= Effect::Writes {
            self.state.side.events.push(Event { name: name.clone(), when: self.state.path.clone(), operands });
        }
        let mut results = vec![];
        for (index, ty) in info.results.iter().enumerate() {
            let ty = if index == 0 { node.ty } else { self.ty(&frame, ty) };
            let bits = self.state.functions.call(&format!("{name}{}", "'".repeat(index)), &argument, ty.bits());
            if info.name == "get_rounding" {
                self.assume(&bits.is_below(5))?;
            }
            let whole = Value::splat(Type::int(bits.width()), Lane { bits, poison: poison.clone() });
            results.push(whole.bitcast(ty, false));
        }
        Ok(results)
    }

    /// The results of steps.
    pub fn steps(&mut self, frame: &mut Frame, steps: &Steps) -> Result<Vec<Value<Term>>> {
        for step in steps.steps {
            let (into, values) = match *step {
                Step::Make { node, into } => (into, self.make(frame, node)?),
                Step::Constant { ref ty, ref value, into } => {
                    let ty = self.ty(frame, ty);
                    (into, vec![Value::of(ty, self.number(frame, value)?.sext(ty.width()))])
                }
                Step::Stack { into, .. } => {
                    let pointer = self.ty(frame, &self.world.tables.op(Op::SLOT).results[0]);
                    (into, vec![Value::of(pointer, self.state.allocate(pointer))])
                }
                Step::If { test, ref then, ref otherwise, into } => {
                    let test = frame.values[&test].lane().clone();
                    let mut arm = |test: Lane<Term>, steps| self.under(&test, |run| run.steps(frame, steps));
                    let (yes, no) = (arm(test.clone(), then)?, arm(test.map(Term::not), otherwise)?);
                    (into, yes.iter().zip(&no).map(|(yes, no)| merge(&test, yes, no)).collect())
                }
                Step::Loop { initial, ref body, into } => {
                    self.repeat(frame, initial, body, into)?;
                    continue;
                }
                Step::Offset { .. } => return Err(Stop::Unknown("it moves a symbol".into())),
                Step::Hook { .. } => return Err(Stop::hook()),
            };
            frame.fill(into, values);
        }
        Ok(frame.gather(steps.results))
    }

    /// Runs a job where a test holds. A test that is poison may decide values, but no effect.
    fn under<T>(&mut self, test: &Lane<Term>, job: impl FnOnce(&mut Self) -> T) -> T {
        let effects = |run: &Self| {
            (run.state.side.memory.writes.len(), run.state.side.events.len(), run.state.side.touched[0].len())
        };
        let (outer, before) = (self.state.path.clone(), effects(self));
        self.state.path = outer.and(&test.bits);
        let result = job(self);
        self.state.path = outer;
        if effects(self) != before {
            self.state.undefined(&test.poison, "an effect that depends on poison");
        }
        result
    }

    /// Unrolls a loop. Its slots end as they were in the last turn that ran.
    fn repeat(&mut self, frame: &mut Frame, initial: &[Slot], body: &Steps, into: Slot) -> Result<()> {
        let (mut next, mut running) = (frame.gather(initial), Lane::new(Term::truth(true)));
        for _ in 0..self.turns {
            let before = frame.values.clone();
            frame.fill(into, next);
            next = self.under(&running, |run| run.steps(frame, body))?;
            for (slot, value) in &mut frame.values {
                if let Some(old) = before.get(slot).filter(|&old| old != value && !running.bits.is_true()) {
                    *value = merge(&running, value, old);
                }
            }
            let again = next.remove(0).lane().clone();
            running = Lane {
                poison: running.poison.or(&running.bits.and(&again.poison)),
                bits: running.bits.and(&again.bits),
            };
            if running.bits.is_false() {
                break;
            }
        }
        self.unfinished = self.unfinished.or(&self.state.path.and(&running.bits));
        Ok(())
    }

    fn make(&mut self, frame: &mut Frame, make: &Make) -> Result<Vec<Value<Term>>> {
        let (ty, memory, operands) =
            (self.ty(frame, &make.ty), self.ty(frame, &make.memory), frame.gather(make.operands));
        let op = match (make.op, &operands[..]) {
            (Op::INNER, [x]) => {
                let inner = frame.inners.entry(make.operands[0]).or_insert_with(|| self.inner(x, ty));
                return Ok(vec![inner.clone()]);
            }
            (Op::OUTER, [x]) => {
                let lanes = x.lanes.iter().take(ty.lanes().max(1) as usize);
                return Ok(vec![Value::new(ty, lanes.map(|lane| lane.map(|bits| bits.zext(ty.width()))))]);
            }
            (Op::FPEXT | Op::FPTRUNC, [x]) if x.ty == ty => return Ok(operands),
            (Op::TRUNC, [x]) if x.ty.width() < ty.width() => Op::ANYEXT,
            (op, _) => op,
        };
        let attributes = self.attributes(frame, make.attributes)?;
        let mut accesses = vec![];
        for access in make.accesses {
            let (index, offset) = match access {
                AccessExpr::Moved(index, offset) => (index, offset),
                &AccessExpr::Around(index) => {
                    accesses.push(Access { space: frame.nodes[&0].accesses[usize::from(index)].space, ..Access::OWN });
                    continue;
                }
                &AccessExpr::Own(space) => {
                    accesses.push(Access { space, ..Access::OWN });
                    continue;
                }
            };
            let Access { space, alignment } = frame.nodes[&0].accesses[usize::from(*index)].clone();
            let offset = self.number(frame, offset)?.zext(32);
            // An instruction's access asks for no more than the size of what it moves.
            let size = if self.is_selecting && memory != Type::NONE { memory.bytes().into() } else { 0 };
            let kept = offset.not().and(&offset.sub(&offset.like(1))).and(&offset.like(size - 1));
            accesses.push(Access { space, alignment: alignment.map(|mask| mask.and(&kept)) });
        }
        self.node(&Node { op, ty, memory, attributes, accesses, flags: vec![] }, &operands)
    }

    /// What holds a value: its bits, and others that are arbitrary but fixed.
    fn inner(&mut self, x: &Value<Term>, ty: Type) -> Value<Term> {
        let mut lanes = x.lanes.clone();
        match self.world.holding(x.ty).action {
            TypeAction::Promote => lanes[0].bits = self.state.fresh(ty.width() - x.ty.width()).concat(x.bits()),
            TypeAction::Widen => lanes.resize_with(ty.lanes() as usize, || self.state.any_lane(ty.width())),
            _ => {}
        }
        Value::new(ty, lanes)
    }
}

/// The value after a branch, which is poison if the test is.
fn merge(test: &Lane<Term>, yes: &Value<Term>, no: &Value<Term>) -> Value<Term> {
    Value::new(yes.ty, Value::choose(&test.bits, yes, no).lanes.into_iter().map(|lane| lane.poisoned(&test.poison)))
}
