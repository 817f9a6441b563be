//! One way to settle all that a rule leaves open, features included. A rule is run again until no way is left.

use std::cell::{Cell, RefCell};

use girih_dsl::bdd::{Bdd, Bdds};
use girih_dsl::{Compiled, Replay};
use girih_tables::{Case, Condition, Dimension, FeatureId, Holding, Lowering, Op, Tables, Type, TypeAction, TypeExpr};

/// The sets of features of a target.
pub struct FeatureSets {
    tables: &'static Tables,
    bdds: Bdds,
    conditions: Vec<Bdd>,
    valid: Bdd,
}

impl FeatureSets {
    /// The valid sets of a description, in the default floating-point environment.
    pub fn new(compiled: &Compiled) -> FeatureSets {
        let tables = compiled.tables;
        let (bdds, mut conditions) = (Bdds::default(), vec![Bdd::FALSE, Bdd::TRUE]);
        for test in tables.features.decisions.iter().skip(2) {
            conditions.push(bdds.choose(
                bdds.feature(test.feature),
                conditions[test.on.index()],
                conditions[test.off.index()],
            ));
        }
        let required = tables.features.requirements.iter().map(|(condition, _)| conditions[condition.index()]);
        let implied = (0..)
            .map(FeatureId)
            .zip(tables.features.list)
            .flat_map(|(id, feature)| feature.implies.iter().map(move |&implied| [(id, true), (implied, false)]));
        let implied = implied.map(|broken| bdds.not(bdds.cube(&broken)));
        let valid = required.chain(implied).fold(Bdd::TRUE, |all, next| bdds.and(all, next));
        let valid = bdds.without(valid, conditions[compiled.semantics.flushes_denormals.index()]);
        FeatureSets { tables, bdds, conditions, valid }
    }

    /// Runs a job in each world in which `when` holds and none of `unless` does, as far as it can tell them apart.
    pub fn explore(&self, when: Condition, unless: &[Condition], mut job: impl FnMut(&World)) {
        let start = self.bdds.and(self.valid, self.conditions[when.index()]);
        let start = unless.iter().fold(start, |left, other| self.bdds.without(left, self.conditions[other.index()]));
        let mut world = World {
            tables: self.tables,
            sets: self,
            features: start.into(),
            asked: 0.into(),
            replay: RefCell::default(),
        };
        while start.is_possible() {
            job(&world);
            if !world.replay.get_mut().advance() {
                break;
            }
            (world.features, world.asked) = (start.into(), 0.into());
        }
    }
}

/// The choices of one run.
pub struct World<'a> {
    /// The target.
    pub tables: &'static Tables,
    sets: &'a FeatureSets,
    /// The sets of features that agree with the answers so far.
    features: Cell<Bdd>,
    asked: Cell<usize>,
    replay: RefCell<Replay<usize>>,
}

impl World<'_> {
    /// A number below `options`. Each is given in some run.
    pub fn choose(&self, options: usize) -> usize {
        self.replay.borrow_mut().choose(self.asked.replace(self.asked.get() + 1), options)
    }

    /// Whether a condition on features holds.
    pub fn holds(&self, condition: Condition) -> bool {
        let (bdds, condition) = (&self.sets.bdds, self.sets.conditions[condition.index()]);
        let (yes, no) = (bdds.and(self.features.get(), condition), bdds.without(self.features.get(), condition));
        let holds = yes.is_possible() && (!no.is_possible() || self.choose(2) == 0);
        self.features.set(if holds { yes } else { no });
        holds
    }

    /// The names of the features that are on, in one set that fits.
    pub fn features(&self) -> Vec<&'static str> {
        let settings = self.sets.bdds.example(self.features.get()).unwrap_or_default();
        settings.iter().filter(|(_, on)| *on).map(|(id, _)| self.tables.features.list[id.index()].name).collect()
    }

    /// The first choice whose condition holds.
    pub fn first<T: Copy>(&self, choices: &[(Condition, T)]) -> Option<T> {
        choices.iter().find(|(condition, _)| self.holds(*condition)).map(|&(_, choice)| choice)
    }

    /// How values of a type are held.
    pub fn holding(&self, ty: Type) -> Holding {
        let classes = &self.tables.plan.classes;
        self.first(classes.actions[classes.of(ty)]).unwrap_or(Holding { action: TypeAction::Legal, inner: Type::NONE })
    }

    /// The value of a type expression, with `of_node` answering for the nodes that it mentions.
    pub fn ty(&self, expr: &TypeExpr, of_node: &impl Fn(&TypeExpr) -> Type) -> Type {
        match *expr {
            TypeExpr::Fixed(ty) => ty,
            TypeExpr::Alias(alias) => self.first(self.tables.aliases[usize::from(alias)]).unwrap_or_default(),
            TypeExpr::Of(_) | TypeExpr::MemoryOf(_) => of_node(expr),
            TypeExpr::Apply(function, ty) => function.apply(self.ty(ty, of_node), |ty| self.holding(ty).inner_of(ty)),
            TypeExpr::Like(lane, shape) => self.ty(lane, of_node).with_lanes(self.ty(shape, of_node).lanes()),
        }
    }

    /// The type of addresses in a space.
    pub fn pointer(&self, space: u8) -> Type {
        self.ty(&self.tables.spaces[usize::from(space)].pointer, &|_| Type::NONE)
    }

    /// Whether a pattern covers an op on aligned memory.
    pub fn is_native(&self, op: Op, types: &[Type], attributes: &[u8]) -> bool {
        self.first(case_of(self.tables, op, types, attributes, true, &[]).lowering) == Some(Lowering::Native)
    }
}

/// What the plan does with a node.
pub fn case_of(
    tables: &Tables,
    op: Op,
    types: &[Type],
    attributes: &[u8],
    aligned: bool,
    spaces: &[u8],
) -> &'static Case {
    let entry = |list: &[u8], index: u8| list.get(usize::from(index)).map_or(0, |&value| value.into());
    let position = |dimension| match dimension {
        Dimension::Type(index) => tables.plan.classes.of(types[usize::from(index)]),
        Dimension::Attribute(index) => entry(attributes, index),
        Dimension::Aligned => aligned.into(),
        Dimension::Space(index) => entry(spaces, index),
    };
    let info = tables.op(op);
    let case =
        info.dimensions.iter().fold(info.root, |at, &dimension| tables.plan.trie[at as usize + position(dimension)]);
    &tables.plan.cases[case as usize]
}
