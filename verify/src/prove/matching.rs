//! Builds the most general tree that the left side of a rule matches.

use girih_dsl::listing::Written;
use girih_tables::{Check, Expr, Flag, Op, Parameter, Query, Slot, Type, TypeAction, TypeExpr};

use super::frame::{Frame, Node};
use super::instances::{Root, is_of_kind, types_of};
use super::logic::Term;
use super::run::{Result, Run, Stop};
use super::side::Access;
use crate::semantics::Value;
use crate::word::Word;

/// The most times that a loop is unrolled: enough for one turn for each bit of an `i128`.
const MOST_TURNS: u32 = 129;

/// Whether a number is a multiple of `step` within bounds.
pub fn is_within(x: &Term, min: i64, max: i64, step: u32) -> Term {
    let x = x.sext(x.width().max(64));
    let outside = x.less(&x.like(min.into())).or(&x.like(max.into()).less(&x));
    let outside = if (min, max, x.width()) == (i64::MIN, i64::MAX, 64) { Term::truth(false) } else { outside };
    outside.not().and(&x.and(&x.like(i128::from(step) - 1)).is(0))
}

fn guards(checks: &[Check]) -> impl Iterator<Item = &Expr> {
    checks.iter().filter_map(|check| if let Check::Guard(guard) = check { Some(guard) } else { None })
}

fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(Stop::Inapplicable) }
}

/// A left side, on one root.
pub struct Tree<'a> {
    checks: &'a [Check],
    /// Its slots. All but the root's have values.
    pub frame: Frame,
}

impl<'a> Tree<'a> {
    /// Gives each slot a type and a value, and assumes what the runtime checks.
    ///
    /// The plan gives a legalization to some cases that cannot occur, which its written guards leave out.
    pub fn new(run: &mut Run, root: &Root, checks: &'a [Check], written: &Written) -> Result<Tree<'a>> {
        let mut tree = Tree { checks, frame: Frame::default() };
        tree.declare(run, 0, root.op, &root.types, root.attributes.clone(), &root.spaces)?;
        let Node { memory, accesses, .. } = &tree.frame.nodes[&0];
        if let (Some(aligned), Some(Access { alignment: Some(mask), .. })) = (root.aligned, accesses.first()) {
            run.assume(&mask.is_below(memory.bytes() - 1).is((!aligned).into()))?;
        }
        for check in checks {
            if let Check::Node { at, op, .. } = *check {
                tree.declare_inner(run, at, op)?;
            }
        }
        tree.leaves(run, 0)?;
        tree.relate_addresses(run);
        let holds =
            tree.passes(run, written.guards.iter().filter(|_| written.keyword == "legalize").chain(guards(checks)))?;
        run.assume(&holds)?;
        // An arm may count on those before it having failed.
        for earlier in root.earlier {
            let (index, is_shape) = (usize::from(earlier.rule), |check: &&Check| !matches!(check, Check::Guard(_)));
            let (other, is_sibling) = (
                run.world.tables.plan.rewrites[index].checks,
                run.compiled.listing.rewrites[index].left == written.left,
            );
            if is_sibling
                && other.iter().filter(is_shape).eq(checks.iter().filter(is_shape))
                && run.world.holds(earlier.when)
            {
                let fails = tree.passes(run, guards(other))?.not();
                run.assume(&fails)?;
            }
        }
        tree.operands(run, 0)?;
        if accesses_blocks(run, root.op) {
            return Ok(tree);
        }
        // An op that touches no memory may go over the lanes of a wave.
        let lanes = if root.spaces.is_empty() { run.compiled.semantics.wave_lanes } else { 0 };
        let widths = root.types.iter().map(|ty| ty.width()).chain([lanes, tree.frame.nodes[&0].ty.width()]);
        run.turns = widths.map(|width| width + 1).fold(run.turns, u32::max).min(MOST_TURNS);
        Ok(tree)
    }

    /// Counts a second address from the first, which then cancels out of most comparisons.
    fn relate_addresses(&mut self, run: &Run) {
        let parameters = run.world.tables.op(self.frame.nodes[&0].op).operands;
        let is_free = |slot: Slot| {
            !self.checks.iter().any(|check| matches!(*check, Check::Node { at, .. } | Check::Constant { at, .. } | Check::Same(at, _) | Check::Same(_, at) if at == slot))
        };
        if parameters.starts_with(&[Parameter::Address; 2])
            && is_free(1)
            && is_free(2)
            && self.frame.types[&1] == self.frame.types[&2]
        {
            let (first, second) = (&self.frame.values[&1], &self.frame.values[&2]);
            self.frame.fill(2, [Value::splat(second.ty, second.lane().map(|distance| first.bits().add(distance)))]);
        }
    }

    fn passes<'e>(&mut self, run: &mut Run, guards: impl Iterator<Item = &'e Expr>) -> Result<Term> {
        let mut all = Term::truth(true);
        for guard in guards {
            if !all.is_false() {
                all = all.and(&run.condition(&mut self.frame, guard)?);
            }
        }
        Ok(all)
    }

    /// The slots of the operands of the node in a slot.
    fn operand_slots(&self, run: &Run, slot: Slot) -> std::ops::Range<Slot> {
        let first = self.checks.iter().find_map(|check| match *check {
            Check::Node { at, first, .. } if at == slot => Some(first),
            _ => None,
        });
        let count = self.frame.nodes.get(&slot).map_or(0, |node| run.world.tables.op(node.op).operands.len());
        first.unwrap_or(1)..first.unwrap_or(1) + count as Slot
    }

    fn declare_inner(&mut self, run: &mut Run, slot: Slot, op: Op) -> Result<()> {
        let (info, ty) = (run.world.tables.op(op), self.frame.types[&slot]);
        let mut types = vec![];
        for &(shown, kind) in info.variables {
            let options = if shown == TypeExpr::Of(0) { vec![ty] } else { types_of(run.world.tables, kind, false) };
            types.push(options[run.world.choose(options.len())]);
            require(is_of_kind(types[types.len() - 1], kind))?;
        }
        let attributes = info.attributes.iter().map(|values| run.world.choose(values.len()) as u8).collect();
        self.declare(run, slot, op, &types, attributes, &vec![0; info.accesses.into()])?;
        require(self.frame.types[&slot] == ty)
    }

    /// Puts a node in a slot, and gives its operands their types.
    fn declare(
        &mut self,
        run: &mut Run,
        slot: Slot,
        op: Op,
        types: &[Type],
        attributes: Vec<u8>,
        spaces: &[u8],
    ) -> Result<()> {
        let (info, mut own) = (run.world.tables.op(op), Frame::default());
        let mut node = Node { attributes, ..Node::new(op, Type::NONE) };
        for (&(shown, _), &ty) in info.variables.iter().zip(types) {
            if let TypeExpr::Of(slot) = shown { _ = own.types.insert(slot, ty) } else { node.memory = ty }
        }
        own.nodes.insert(0, node.clone());
        let allowed = run.condition(&mut own, &run.compiled.listing.constraints[op.index()])?;
        run.assume(&allowed)?;

        node.ty = info.results.first().map_or(Type::NONE, |ty| run.ty(&own, ty));
        own.types.insert(0, node.ty);
        node.memory = run.ty(&own, &info.memory);
        for &space in spaces {
            let alignment = Term::number(32, -1).shl(&run.state.fresh(4).zext(32)).not();
            node.accesses.push(Access { space, alignment: Some(alignment) });
        }
        self.frame.types.insert(slot, node.ty);
        self.frame.nodes.insert(slot, node);

        let mut spaces = spaces.iter();
        for (parameter, operand) in info.operands.iter().zip(self.operand_slots(run, slot)) {
            let ty = match parameter {
                Parameter::Value(ty) => run.ty(&own, ty),
                Parameter::Address => run.world.pointer(spaces.next().copied().unwrap_or(0)),
                Parameter::Symbol => run.world.pointer(0),
                Parameter::Immediate => Type::I64,
            };
            self.frame.types.insert(operand, ty);
            match parameter {
                Parameter::Immediate | Parameter::Symbol => {
                    self.frame.fill(operand, [Value::of(ty, run.constant(ty.width()))]);
                }
                _ if run.is_selecting => require(run.world.holding(ty).action == TypeAction::Legal)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The slot that stands for one that has to hold the same node.
    fn original(&self, slot: Slot) -> Option<Slot> {
        self.checks.iter().find_map(|check| match *check {
            Check::Same(first, second) if second == slot && !self.frame.nodes.contains_key(&second) => Some(first),
            Check::Same(first, second)
                if first == slot
                    && !self.frame.nodes.contains_key(&first)
                    && self.frame.nodes.contains_key(&second) =>
            {
                Some(second)
            }
            _ => None,
        })
    }

    /// Gives a variable to each leaf at or below a slot.
    fn leaves(&mut self, run: &mut Run, slot: Slot) -> Result<()> {
        let (ty, op) = (self.frame.types[&slot], self.frame.nodes.get(&slot).map(|node| node.op));
        let ranges = self.checks.iter().filter_map(|check| match *check {
            Check::Constant { at, min, max, step } if at == slot => Some((min, max, step)),
            _ => None,
        });
        if op == Some(Op::CONST) || ranges.clone().next().is_some() {
            require(!ty.is_vector())?;
            // A `const` node holds 64 bits, and extends their sign.
            let (width, only) = (ty.width().min(64), ranges.clone().find(|(min, max, _)| min == max));
            let number = only.map_or_else(|| run.constant(width), |(only, ..)| Term::number(width, only.into()));
            run.assume(&Term::all(ranges.map(|(min, max, step)| is_within(&number, min, max, step))))?;
            self.frame.fill(slot, [Value::of(ty, number.sext(ty.width()))]);
        } else if op.is_none() && !self.frame.values.contains_key(&slot) {
            self.frame.fill(slot, [Value::new(ty, (0..ty.lanes().max(1)).map(|_| run.state.any_lane(ty.width())))]);
        }
        if let Some(original) = self.original(slot).filter(|original| self.frame.values.contains_key(original)) {
            self.frame.fill(slot, self.frame.gather(&[original]));
        }
        self.operand_slots(run, slot).try_for_each(|operand| self.leaves(run, operand))
    }

    /// The operands of the node in a slot, each of which is computed if it has not been.
    pub fn operands(&mut self, run: &mut Run, slot: Slot) -> Result<Vec<Value<Term>>> {
        self.operand_slots(run, slot).map(|operand| self.value(run, operand)).collect()
    }

    fn value(&mut self, run: &mut Run, slot: Slot) -> Result<Value<Term>> {
        if let Some(original) = self.original(slot) {
            require(self.frame.types[&original] == self.frame.types[&slot])?;
            let value = self.value(run, original)?;
            self.frame.fill(slot, [value]);
        } else if !self.frame.values.contains_key(&slot) {
            let operands = self.operands(run, slot)?;
            self.frame.fill(slot, run.node(&self.frame.nodes[&slot], &operands)?.into_iter().take(1));
        }
        Ok(self.frame.values[&slot].clone())
    }

    /// The nodes that may stand for the root, with their operands: itself, and a fused form if its flags allow one.
    pub fn readings(&mut self, run: &mut Run) -> Result<Vec<(Node, Vec<Value<Term>>)>> {
        let (tables, root, operands) = (run.world.tables, self.frame.nodes[&0].clone(), self.operands(run, 0)?);
        let contracts =
            |node: &Node, name| tables.op(node.op).name == name && node.flags.contains(&(Flag::Contract, true));
        let mut readings = vec![];
        for (product, other) in [(1, 2), (2, 1)] {
            let fuses = (contracts(&root, "fadd") || contracts(&root, "fsub"))
                && self.frame.nodes.get(&product).is_some_and(|node| contracts(node, "fmul"));
            if let Some(fma) = tables.ops.iter().position(|op| fuses && op.name == "fma") {
                let mut operands = [self.operands(run, product)?, self.frame.gather(&[other])].concat();
                if root.op == Op::FSUB {
                    let subtracted = if product == 2 { 0 } else { 2 };
                    operands[subtracted] =
                        run.node(&Node::new(Op::FNEG, root.ty), &operands[subtracted..=subtracted])?.remove(0);
                }
                readings.push((Node::new(Op(fma as u16), root.ty), operands));
            }
        }
        readings.insert(0, (root, operands));
        Ok(readings)
    }

    /// Assumes that what the runtime knows of values is true, and gives how many of the root's bits are demanded.
    pub fn assume_facts(&self, run: &mut Run) -> Result<Option<Term>> {
        let mut demanded = None;
        for (query, slot, fact) in &self.frame.facts {
            let holds = |bits: &Term| match query {
                Query::KnownZeros => bits.zext(64).and(fact).is(0),
                Query::SignBits => {
                    let spare = fact.sub(&fact.like(1)).zext(bits.width());
                    fact.is(0)
                        .not()
                        .and(&fact.is_below(bits.width() + 1))
                        .and(&bits.shl(&spare).ashr(&spare).equals(bits))
                }
                _ => Term::truth(true),
            };
            let lanes = self.frame.values.get(slot).into_iter().flat_map(|value| &value.lanes);
            run.assume(&Term::all(lanes.map(|lane| lane.poison.or(&holds(&lane.bits)))))?;
            if *query == Query::Demanded {
                run.assume(&fact.is_below(self.frame.types[slot].bits() + 1))?;
                demanded = Some(fact.clone());
            }
        }
        Ok(demanded)
    }

    /// The node in a slot as a rule would write it, with `%n` for the leaf in slot `n`, which is added to `leaves`.
    pub fn text(&self, run: &Run, slot: Slot, leaves: &mut Vec<(String, Value<Term>)>) -> String {
        let Some(node) = self.frame.nodes.get(&slot).filter(|node| node.op != Op::CONST) else {
            if let Some(original) = self.original(slot) {
                return self.text(run, original, &mut vec![]);
            }
            leaves.push((format!("%{slot}"), self.frame.values[&slot].clone()));
            return format!("%{slot}");
        };
        let info = run.world.tables.op(node.op);
        let attributes = info
            .attributes
            .iter()
            .zip(&node.attributes)
            .map(|(names, &value)| format!("[{}]", names[usize::from(value)]));
        let ty = if node.ty == Type::NONE { String::new() } else { format!("<{}>", node.ty) };
        let operands: Vec<_> =
            self.operand_slots(run, slot).map(|operand| format!(" {}", self.text(run, operand, leaves))).collect();
        format!("({}{ty}{}{})", info.name, attributes.collect::<String>(), operands.join(","))
    }
}

/// Whether an op's accesses have no type, and so no size that its types bound.
fn accesses_blocks(run: &Run, op: Op) -> bool {
    let info = run.world.tables.op(op);
    info.accesses > 0 && info.memory == TypeExpr::Fixed(Type::NONE)
}
