//! Tests the proof against its subject: follows RISC-V's tables on concrete types, as the runtime would.
//!
//! Nothing here uses the planner's classes of sizes. Each node has to have a lowering and operands of the types that
//! its op declares, and none may lead back to itself.

use fastrand::Rng;
use girih_tables::{
    AccessExpr, Condition, Dimension, Expr, FeatureId, Holding, Lowering, MAX_SLOTS, Make, Op, OpInfo, Parameter, Plan,
    Query, Step, Steps, Type, TypeExpr, TypeKind,
};
use rustc_hash::FxHashMap;

use super::form::Rulebook;
use super::{Vocabulary, normal_form};
use crate::context::Context;
use crate::machine::{Machine, conventions};
use crate::syntax::{Input, Inputs, load};
use crate::{Sources, plan};

const FEATURE_SETS: usize = 12;
const ROOTS_PER_OP: usize = 6;

/// A node, as far as lowering can see it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Node {
    op: Op,
    variables: Vec<Type>,
    attributes: Vec<i128>,
    alignment: u32,
}

/// The tables under one set of features.
struct Walker<'a> {
    cx: &'a Context<'a>,
    book: &'a Rulebook,
    ops: &'static [OpInfo],
    plan: Plan,
    features: Vec<bool>,
    /// Whether each node that has been met is finished.
    finished: FxHashMap<Node, bool>,
}

impl Walker<'_> {
    fn holds(&self, condition: Condition) -> bool {
        self.cx.bdds.evaluate(self.cx.import(condition), |feature| self.features[feature.index()])
    }

    fn first<T: Copy>(&self, choices: &[(Condition, T)]) -> Option<T> {
        choices.iter().find(|(when, _)| self.holds(*when)).map(|&(_, choice)| choice)
    }

    fn holding(&self, ty: Type) -> Holding {
        self.first(self.plan.classes.actions[self.plan.classes.of(ty)]).expect("every type has an action")
    }

    fn ty(&self, root: &Node, ty: &TypeExpr) -> Type {
        match *ty {
            TypeExpr::Fixed(ty) => ty,
            TypeExpr::Alias(index) => self
                .first(self.cx.export_all(self.book.aliases[usize::from(index)].clone()))
                .expect("an alias has a value"),
            TypeExpr::Apply(function, ty) => function.apply(self.ty(root, ty), |ty| self.holding(ty).inner_of(ty)),
            TypeExpr::Like(lane, like) => self.ty(root, lane).with_lanes(self.ty(root, like).lanes()),
            TypeExpr::Of(_) | TypeExpr::MemoryOf(_) => {
                let shown = self.ops[root.op.index()].variables.iter().position(|(shown, _)| shown == ty);
                root.variables[shown.expect("a `legalize` mentions only its root's types")]
            }
        }
    }

    fn number(&self, root: &Node, expr: &Expr) -> i128 {
        expr.evaluate(&|leaf| match leaf {
            Expr::Measure(measure, ty) => measure.of(self.ty(root, ty)).into(),
            Expr::Holds(condition) => self.holds(*condition).into(),
            Expr::HasAction(ty, action) => (self.holding(self.ty(root, ty)).action == *action).into(),
            Expr::SameType(x, y) => (self.ty(root, x) == self.ty(root, y)).into(),
            Expr::Query(Query::Attribute(index), 0) => root.attributes[usize::from(*index)],
            Expr::Query(Query::Space(_), 0) => 0,
            _ => panic!("{leaf:?} decides a case"),
        })
    }

    fn lower(&mut self, mut node: Node) {
        match (node.op, &node.variables[..]) {
            (Op::ZEXT | Op::SEXT | Op::ANYEXT | Op::TRUNC | Op::BITCAST | Op::FPEXT | Op::FPTRUNC, [to, from])
                if to == from =>
            {
                return;
            }
            (Op::ZEXT | Op::SEXT | Op::ANYEXT, [to, from]) if to.width() < from.width() => node.op = Op::TRUNC,
            (Op::TRUNC, [to, from]) if to.width() > from.width() => node.op = Op::ANYEXT,
            _ => {}
        }
        let info = &self.ops[node.op.index()];
        if let Some(finished) = self.finished.get(&node) {
            return assert!(finished, "`{}` leads back to itself: {node:?}", info.name);
        }
        assert_ne!(
            self.number(&node, &self.book.ops[node.op.index()].constraint),
            0,
            "`{}` excludes {node:?}",
            info.name
        );
        let position = |dimension: &Dimension| match *dimension {
            Dimension::Type(index) => self.plan.classes.of(node.variables[usize::from(index)]),
            Dimension::Attribute(index) => node.attributes[usize::from(index)] as usize,
            Dimension::Aligned => usize::from(node.alignment >= self.ty(&node, &info.memory).bytes()),
            Dimension::Space(_) => 0,
        };
        let case = info.dimensions.iter().fold(info.root, |at, next| self.plan.trie[at as usize + position(next)]);
        let lowering = self.first(self.plan.cases[case as usize].lowering);
        self.finished.insert(node.clone(), false);
        if let Lowering::Rewrite(index) = lowering.unwrap_or_else(|| panic!("nothing lowers `{}`: {node:?}", info.name))
        {
            let mut slots = [Type::NONE; MAX_SLOTS];
            for (slot, operand) in slots[1..].iter_mut().zip(info.operands) {
                *slot = self.operand_type(&node, operand).unwrap_or_default();
            }
            let results = self.run(&node, self.plan.rewrites[usize::from(index)].body, &mut slots);
            assert_eq!(results, self.results(&node), "the results of `{}`: {node:?}", info.name);
        }
        self.finished.insert(node, true);
    }

    fn operand_type(&self, node: &Node, operand: &Parameter) -> Option<Type> {
        match operand {
            Parameter::Value(ty) => Some(self.ty(node, ty)),
            Parameter::Address => Some(self.ty(node, &self.book.spaces[0].pointer)),
            Parameter::Immediate | Parameter::Symbol => None,
        }
    }

    fn results(&self, node: &Node) -> Vec<Type> {
        self.ops[node.op.index()].results.iter().map(|ty| self.ty(node, ty)).collect()
    }

    /// Lowers all that some steps make, and gives the types of their results.
    fn run(&mut self, root: &Node, body: Steps, slots: &mut [Type; MAX_SLOTS]) -> Vec<Type> {
        let types_in =
            |list: &[u8], slots: &[Type]| list.iter().map(|&slot| slots[usize::from(slot)]).collect::<Vec<_>>();
        let set = |slots: &mut [Type], into: u8, types: &[Type]| {
            slots[usize::from(into)..][..types.len()].copy_from_slice(types)
        };
        for step in body.steps {
            let (into, types) = match *step {
                Step::Make { node, into } => (into, self.make(root, node, &types_in(node.operands, slots))),
                Step::Constant { ty, into, .. } | Step::Hook { ty, into, .. } => (into, vec![self.ty(root, &ty)]),
                Step::Stack { into, .. } | Step::Offset { into, .. } => {
                    (into, vec![self.ty(root, &self.book.spaces[0].pointer)])
                }
                Step::If { test, then, otherwise, into } => {
                    assert_eq!(slots[usize::from(test)], Type::I1);
                    let types = self.run(root, then, slots);
                    assert_eq!(self.run(root, otherwise, slots), types);
                    (into, types)
                }
                Step::Loop { initial, body, into } => {
                    let types = types_in(initial, slots);
                    set(slots, into, &types);
                    assert_eq!(self.run(root, body, slots), [&[Type::I1][..], &types].concat());
                    (into, types)
                }
            };
            set(slots, into, &types);
        }
        types_in(body.results, slots)
    }

    fn make(&mut self, root: &Node, make: &Make, operands: &[Type]) -> Vec<Type> {
        let info = &self.ops[make.op.index()];
        let variables = info.variables.iter().map(|(shown, _)| match *shown {
            TypeExpr::Of(0) => self.ty(root, &make.ty),
            TypeExpr::Of(slot) => operands[usize::from(slot) - 1],
            _ => self.ty(root, &make.memory),
        });
        let alignment = match make.accesses.first() {
            Some(AccessExpr::Moved(_, by)) => {
                1 << (self.number(root, by) | i128::from(root.alignment)).trailing_zeros()
            }
            _ => Type::MAX_BITS,
        };
        let attributes = make.attributes.iter().map(|value| self.number(root, value)).collect();
        let node = Node { op: make.op, variables: variables.collect(), attributes, alignment };
        for (operand, &found) in info.operands.iter().zip(operands) {
            assert!(
                self.operand_type(&node, operand).is_none_or(|ty| ty == found),
                "an operand of `{}`: {node:?}",
                info.name
            );
        }
        let results = self.results(&node);
        self.lower(node);
        results
    }

    /// A node that input could contain, if the draw gives one.
    fn draw(&self, op: Op, rng: &mut Rng) -> Option<Node> {
        let (decl, lanes) = (&self.book.ops[op.index()], draw_size(rng, 40));
        let variables = decl.info.variables.iter().map(|&(_, kind)| draw_type(rng, kind, lanes)).collect();
        let attributes = decl.info.attributes.iter().map(|values| rng.i128(0..values.len() as i128)).collect();
        let node = Node { op, variables, attributes, alignment: 1 << rng.u32(0..8) };
        let holds = |condition| self.number(&node, condition) != 0;
        (holds(&decl.constraint) && decl.inputs.iter().any(|input| holds(&input.condition))).then_some(node)
    }
}

fn draw_size(rng: &mut Rng, most: u32) -> u32 {
    if rng.bool() { 1 << rng.u32(0..=most.ilog2()) } else { rng.u32(1..=most) >> rng.u32(0..4) }.max(1)
}

fn draw_type(rng: &mut Rng, kind: TypeKind, lanes: u32) -> Type {
    let is_float = kind.float && (!kind.int || rng.bool());
    let lane = if is_float { Type::FLOATS[rng.usize(..Type::FLOATS.len())] } else { Type::int(draw_size(rng, 1100)) };
    let lanes = if rng.u8(..4) == 0 { draw_size(rng, 40) } else { lanes };
    lane.with_lanes(if kind.vector && (!kind.scalar || rng.bool()) { lanes } else { 0 })
}

#[test]
fn the_plan_for_riscv_is_total_well_typed_and_finite_on_concrete_types() {
    let mut sources = Sources::default();
    let target = concat!(env!("CARGO_MANIFEST_DIR"), "/../targets/riscv/riscv.gtd");
    let description = load(&Inputs::target(Input::File(target.into())), &mut sources).unwrap();
    let cx = Context::new(&description, &sources).unwrap();
    let mut machine = Machine::new(&cx).unwrap();
    let conventions = conventions(&cx, &machine.registers).unwrap();
    let book = normal_form(&cx, Vocabulary::read(&cx).unwrap(), &mut machine, conventions).unwrap();
    let (ops, plan) = plan::plan(&cx, &book, None).unwrap();

    let mut rng = Rng::with_seed(7);
    for _ in 0..FEATURE_SETS {
        let mut left = cx.valid;
        let features = (0..cx.features.list.len() as u16).map(|feature| {
            let settings = if rng.bool() { [true, false] } else { [false, true] };
            let narrowed = settings.map(|on| (on, cx.bdds.and(left, cx.bdds.cube(&[(FeatureId(feature), on)]))));
            let (on, rest) = narrowed[usize::from(!narrowed[0].1.is_possible())];
            left = rest;
            on
        });
        let mut walker =
            Walker { cx: &cx, book: &book, ops, plan, features: features.collect(), finished: FxHashMap::default() };
        for op in (0..ops.len() as u16).map(Op).filter(|op| !book.ops[op.index()].inputs.is_empty()) {
            let roots: Vec<Node> = (0..400).filter_map(|_| walker.draw(op, &mut rng)).take(ROOTS_PER_OP).collect();
            roots.into_iter().for_each(|root| walker.lower(root));
        }
        assert!(walker.finished.len() > 10 * ops.len(), "the walk goes well beyond its roots");
    }
}
