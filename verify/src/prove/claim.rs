//! What has to hold for a rule to be right in one instance.

use fastrand::Rng;
use girih_dsl::Compiled;
use girih_tables::{Check, Condition, Emit, Flag, Fusion, Op, Opcode, Source, Type};
use rustc_hash::FxHashSet;

use super::frame::Frame;
use super::fusion::Sides;
use super::instances::{Root, RuleId};
use super::logic::{Circuit, Model, Term, digest};
use super::machine::Registers;
use super::matching::Tree;
use super::memory::Region;
use super::run::{Result, Run, Stop};
use super::side::Side;
use super::world::FeatureSets;
use crate::semantics::{LIBRARY, Lane, Value};
use crate::word::Word;

/// The size of a formula beyond which it gets fewer tests.
const TEST_GATES: usize = 300;

/// Values to show in a counterexample, with their names.
type Shown = Vec<(String, Value<Term>)>;

/// One way to be wrong: when, what to call it, and the values that show it.
type Fault = (Term, String, Shown);

/// The claim that the right side of a rule refines the left.
pub struct Claim {
    /// The left side, with its types.
    pub instance: String,
    /// The features that are on.
    pub features: Vec<&'static str>,
    /// Where the rule applies and its left side is defined.
    pub applies: Term,
    /// Where a loop runs longer than it was unrolled.
    pub unfinished: Term,
    /// An op without meaning that only one side has, and that would explain any difference.
    pub unexplained: Option<&'static str>,
    /// The ops without meaning on the left side.
    pub opaque: Vec<&'static str>,
    /// The ops of the right side.
    pub made: Vec<&'static str>,
    /// Whether the root is a function of the C library that is not exactly specified, and whether it has `afn`.
    pub is_inexact: bool,
    pub is_afn: bool,
    /// Whether the left side gives a vector.
    pub has_lanes: bool,
    /// The variables that stand for constants and immediates.
    pub constants: Vec<Term>,
    /// If the left side stores a float that it may choose, the choices of both sides.
    stored_choices: Vec<Term>,
    inputs: Shown,
    faults: Vec<Fault>,
}

/// Whether `target` cannot stand for `source`.
fn differs(source: &Lane<Term>, target: &Lane<Term>) -> Term {
    if source == target {
        Term::truth(false)
    } else {
        source.poison.not().and(&target.poison.or(&source.bits.differs(&target.bits)))
    }
}

fn compared(source: Value<Term>, target: Value<Term>) -> Shown {
    vec![("the left side gives".into(), source), ("the right side gives".into(), target)]
}

impl Claim {
    /// The distinct claims of a rule on some roots, or why it has no meaning.
    pub fn all(
        compiled: &Compiled,
        features: &FeatureSets,
        rule: RuleId,
        roots: &[Root],
    ) -> std::result::Result<Vec<Claim>, String> {
        let (mut claims, mut seen, mut unknown) = (vec![], FxHashSet::default(), None);
        let mut add = |when: Condition, unless: &[Condition], claim: &dyn Fn(Run) -> Result<Claim>| {
            features.explore(when, unless, |world| match claim(Run::new(compiled, world)) {
                Ok(claim) if seen.insert(digest((&claim.instance, claim.violation(), &claim.applies))) => {
                    claims.push(claim)
                }
                Ok(_) | Err(Stop::Inapplicable) => {}
                Err(Stop::Unknown(why)) => unknown = Some(why),
            });
        };
        if let RuleId::Peephole(opcode, index) = rule {
            add(compiled.tables.frame.peepholes[opcode.index()][index].when, &[], &|run| {
                Claim::of_peephole(run, opcode, index)
            });
        }
        if let RuleId::Fusion(opcode, index) = rule {
            let fusion = &compiled.tables.frame.fusions[opcode.index()][index];
            add(fusion.rule.when, &[], &|run| Claim::of_fusion(run, opcode, fusion));
        }
        roots.iter().for_each(|root| add(root.when, &root.unless, &|run| Claim::of_node(run, rule, root)));
        unknown.map_or(Ok(claims), Err)
    }

    /// The claim of a rewrite or a pattern.
    fn of_node(mut run: Run, rule: RuleId, root: &Root) -> Result<Claim> {
        let (plan, listing) = (&run.world.tables.plan, &run.compiled.listing);

        let (checks, written): (&[Check], _) = match rule {
            RuleId::Pattern(index) => (plan.patterns[usize::from(index)].checks, &listing.patterns[usize::from(index)]),
            RuleId::Legalization(index) | RuleId::Combine(index) => {
                (plan.rewrites[usize::from(index)].checks, &listing.rewrites[usize::from(index)])
            }
            RuleId::Peephole(..) | RuleId::Fusion(..) => unreachable!("a peephole has no root"),
        };
        run.is_selecting = matches!(rule, RuleId::Pattern(_));
        run.is_generic = !root.spaces.is_empty() && root.spaces.iter().all(|&space| space == 0);

        let mut tree = Tree::new(&mut run, root, checks, written)?;
        if root.op == Op::FENCE {
            return Err(Stop::Unknown("a fence means nothing to one thread".into()));
        }
        // These mean only what their rules say, which may narrow an operand or go by way of another space.
        if matches!(root.op, Op::BR_TABLE | Op::DYNAMIC_ALLOCA) || (root.op == Op::ADDRSPACECAST && !run.is_selecting) {
            return Err(Stop::Unknown(format!("`{}` has no meaning", run.world.tables.op(root.op).name)));
        }
        let (readings, before) = (tree.readings(&mut run)?, run.state.side.clone());
        let mut inputs = vec![];
        let instance = tree.text(&run, 0, &mut inputs);

        let expected =
            if root.op == Op::CONST { tree.frame.gather(&[0]) } else { run.node(&readings[0].0, &readings[0].1)? };
        tree.frame.fill(0, expected.first().cloned());
        let demanded = tree.assume_facts(&mut run)?;
        let source = std::mem::take(&mut run.state.side);
        let found = match rule {
            RuleId::Pattern(index) => run.select(&mut tree.frame, &plan.patterns[usize::from(index)])?,
            RuleId::Legalization(index) | RuleId::Combine(index) => {
                run.steps(&mut tree.frame, &plan.rewrites[usize::from(index)].body)?
            }
            RuleId::Peephole(..) | RuleId::Fusion(..) => unreachable!("a peephole has no root"),
        };
        let target = std::mem::take(&mut run.state.side);

        let mut faults = vec![];
        for (position, (expected, found)) in expected.into_iter().zip(found).enumerate() {
            let mut wrong = Term::truth(expected.ty != found.ty);
            for (index, lane) in found.lanes.iter().enumerate().filter(|_| expected.ty == found.ty) {
                let mask = demanded
                    .as_ref()
                    .map_or(lane.bits.like(-1), |count| lane.bits.like(-1).shl(&count.zext(lane.bits.width())).not());
                let misses = |source: &Value<Term>| {
                    differs(&source.lanes[index].map(|bits| bits.and(&mask)), &lane.map(|bits| bits.and(&mask)))
                };
                let mut lane_wrong = misses(&expected);
                // The left side is run again, using its freedom to come as near to this lane as it can.
                for (node, operands) in readings.iter().filter(|_| source.is_free) {
                    (run.state.side, run.state.wish) = (before.clone(), Some(lane.bits.clone()));
                    if !lane_wrong.is_false() {
                        lane_wrong = lane_wrong.and(&misses(&run.node(node, operands)?[position]));
                    }
                }
                wrong = wrong.or(&lane_wrong);
            }
            faults.push((wrong, "the results differ".into(), compared(expected, found)));
        }
        inputs.extend(known_facts(&tree.frame));
        let (node, name) = (&tree.frame.nodes[&0], run.world.tables.op(root.op).name);
        Ok(Claim {
            is_inexact: name.strip_prefix('f').is_some_and(|name| LIBRARY.contains(&name)),
            is_afn: node.flags.contains(&(Flag::Approximate, true)),
            has_lanes: node.ty.lanes() > 1,
            ..Claim::new(run, instance, inputs, faults, [source, target])?
        })
    }

    /// The claim of a peephole.
    fn of_peephole(mut run: Run, opcode: Opcode, index: usize) -> Result<Claim> {
        let (info, rule) =
            (run.world.tables.instruction(opcode), &run.world.tables.frame.peepholes[opcode.index()][index]);
        run.is_selecting = true;
        run.assume(&Term::truth(run.world.holds(info.when)))?;
        let mut frame = run.peephole_operands(opcode, rule)?;
        let slots: Vec<_> = (0..info.operands.len() as u8).collect();
        let original = Emit { opcode, operands: girih_dsl::leak_all(slots.iter().map(|&slot| Source::Slot(slot))) };
        let expected = run.allocated(&mut frame, &[original], false)?;
        let source = std::mem::take(&mut run.state.side);
        let found = run.allocated(&mut frame, rule.emits, true)?;
        let target = std::mem::take(&mut run.state.side);

        let register = Registers::any(&mut run);
        let [before, expected, found] = [Registers::default(), expected, found]
            .map(|it| Value::splat(Type::int(Registers::WIDTH), it.read(&mut run, &register)));
        let wrong = differs(expected.lane(), found.lane());
        let register = [
            ("register number".into(), Value::of(Type::int(register.width()), register)),
            ("which held".into(), before),
        ];
        let fault = (wrong, "the registers differ".into(), [register.to_vec(), compared(expected, found)].concat());
        let names: Vec<String> = info.operands.iter().map(|operand| operand.name.into()).collect();
        let instance = format!("({} {})", info.name, names.join(", "));
        Claim::new(run, instance, names.into_iter().zip(frame.gather(&slots)).collect(), vec![fault], [source, target])
    }

    /// The claim of a peephole that spans several instructions.
    fn of_fusion(mut run: Run, opcode: Opcode, fusion: &Fusion) -> Result<Claim> {
        run.is_selecting = true;
        let Sides { mut frame, inputs, patterns: [matched, made] } = run.fusion_sides(opcode, fusion)?;
        let expected = run.select(&mut frame, &matched)?.remove(0);
        let source = std::mem::take(&mut run.state.side);
        let found = run.select(&mut frame, &made)?.remove(0);
        let target = std::mem::take(&mut run.state.side);
        let fault = (differs(expected.lane(), found.lane()), "the results differ".into(), compared(expected, found));
        let names: Vec<_> =
            matched.emits.iter().rev().map(|emit| run.world.tables.instruction(emit.opcode).name).collect();
        let inputs = inputs.into_iter().map(|(name, slot)| (name, frame.values[&slot].clone())).collect();
        Claim::new(run, format!("({})", names.join(" of ")), inputs, vec![fault], [source, target])
    }

    /// Adds the faults in effects to those in results.
    fn new(
        mut run: Run,
        instance: String,
        inputs: Shown,
        mut faults: Vec<Fault>,
        [source, target]: [Side; 2],
    ) -> Result<Claim> {
        let only_in = |one: &Side, other: &Side| one.opaque.iter().copied().find(|op| !other.opaque.contains(op));
        let unexplained = only_in(&source, &target).or(only_in(&target, &source)).map(|(name, _)| name);
        let undefined =
            target.undefined.iter().filter(|(when, _)| source.undefined.iter().all(|(same, _)| same != when));
        faults.splice(..0, undefined.map(|(when, why)| (when.clone(), format!("the right side has {why}"), vec![])));

        let mut differ = Term::truth(
            !source.events.iter().map(|event| &event.name).eq(target.events.iter().map(|event| &event.name)),
        );
        for (first, second) in
            source.events.iter().zip(&target.events).filter(|(first, second)| first.name == second.name)
        {
            let operands = first.operands.iter().zip(&second.operands).map(|(x, y)| match x.ty == y.ty {
                true => Term::any(x.lanes.iter().zip(&y.lanes).map(|(x, y)| differs(x, y))),
                false => Term::truth(true),
            });
            differ = differ.or(&first.when.differs(&second.when)).or(&first.when.and(&Term::any(operands)));
        }
        faults.push((differ, "control or the machine's state differs".into(), vec![]));
        (0..run.state.regions.len()).for_each(|index| faults.extend(memory_faults(&mut run, index, &source, &target)));

        run.assume(&Term::any(source.undefined.into_iter().map(|(when, _)| when)).not())?;
        let stores_choice = source.is_free && !source.memory.writes.is_empty();
        let (applies, unfinished) = (run.assumed, run.unfinished);
        Ok(Claim {
            instance,
            features: run.world.features(),
            applies,
            unfinished,
            unexplained,
            opaque: source.opaque.iter().map(|&(name, _)| name).collect(),
            made: target.ops,
            is_inexact: false,
            is_afn: false,
            has_lanes: false,
            constants: run.constants,
            stored_choices: if stores_choice { [source.choices, target.choices].concat() } else { vec![] },
            inputs,
            faults,
        })
    }

    /// Where the claim says anything, and where the two sides differ.
    pub fn premises_and_fault(&self) -> (Term, Term) {
        (self.applies.and(&self.unfinished.not()), Term::any(self.faults.iter().map(|(when, ..)| when.clone())))
    }

    /// Where the claim is false.
    pub fn violation(&self) -> Term {
        let (premises, fault) = self.premises_and_fault();
        premises.and(&fault)
    }

    /// Tries edge and random values. Gives how many the rule applied to, or some on which it is wrong.
    pub fn test(&self, most: usize) -> std::result::Result<u64, Model> {
        let circuit = Circuit::new(&self.violation().concat(&self.premises_and_fault().0));
        let (mut random, mut count) = (Rng::with_seed(0), 0);
        for _ in 0..most.min(most * TEST_GATES / circuit.size()).max(1) {
            let model = circuit.sample(&mut random);
            match circuit.evaluate(&model).to_u64() {
                applies @ (0 | 1) => count += applies,
                _ => return Err(model),
            }
        }
        Ok(count)
    }

    /// Whether a violation comes only from the two sides storing different choices, such as two NaNs. The left side
    /// imitates the right in its results, but not in memory.
    pub fn is_down_to_choice(&self, model: &Model) -> bool {
        let mut alike = model.clone();
        self.stored_choices.iter().for_each(|choice| _ = alike.remove(&choice.digest()));
        !Circuit::new(&self.violation()).evaluate(&alike).is_set()
    }

    /// What goes wrong on some values, and then a line for each value that matters.
    pub fn explain(&self, model: &Model) -> (String, Vec<String>) {
        let evaluate = |term: &Term| Circuit::new(term).evaluate(model);
        let (_, what, shown) =
            self.faults.iter().find(|(when, ..)| evaluate(when).is_set()).expect("the values are a violation");
        let line = |(name, value): &(String, Value<Term>), sign| {
            let lanes =
                value.lanes.iter().map(|lane| Lane { bits: evaluate(&lane.bits), poison: evaluate(&lane.poison) });
            format!("{name}{sign} {}", Value::new(value.ty, lanes))
        };
        (
            what.clone(),
            self.inputs.iter().map(|input| line(input, " =")).chain(shown.iter().map(|it| line(it, ""))).collect(),
        )
    }
}

fn known_facts(frame: &Frame) -> Shown {
    let mut facts: Shown = frame
        .facts
        .iter()
        .map(|(query, slot, fact)| (format!("{query:?}(%{slot})"), Value::of(Type::int(fact.width()), fact.clone())))
        .collect();
    facts.sort_by(|x, y| x.0.cmp(&y.0));
    facts.dedup();
    facts
}

/// The faults at one address, which may be any.
fn memory_faults(run: &mut Run, index: usize, source: &Side, target: &Side) -> Vec<Fault> {
    if [source, target].iter().all(|side| side.memory.writes.is_empty() && side.touched[0].is_empty()) {
        return vec![];
    }
    let (region, pointer) = (Region::Space(index), Type::int(run.state.regions[index].1));
    // It is counted from an address that the rule uses, which then cancels out of most comparisons.
    let distance = run.state.fresh(pointer.width());
    let near = source.touched.iter().rev().flatten().find(|extent| extent.region == region);
    let address = near.map_or(distance.clone(), |extent| extent.start.add(&distance));
    let at = vec![("at the address".to_owned(), Value::of(pointer, address.clone()))];
    let touches = |side: &Side, writes: bool| {
        Term::any(side.touched[usize::from(writes)].iter().map(|it| it.contains(&region, &address)))
    };
    let [expected, found] = [source, target].map(|side| side.memory.read(&mut run.state.functions, &region, &address));
    let wrong = differs(&expected, &found);
    let stray_read = touches(target, false).and(&touches(source, false).not()).and(&touches(source, true).not());
    let stray_write = touches(target, true).and(&touches(source, true).not());
    vec![
        (
            wrong,
            "memory differs".into(),
            [at.clone(), compared(Value::splat(Type::I8, expected), Value::splat(Type::I8, found))].concat(),
        ),
        (stray_read, "only the right side reads a byte".into(), at.clone()),
        (stray_write, "only the right side writes a byte".into(), at),
    ]
}
