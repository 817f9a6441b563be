//! Sets of feature combinations, as reduced ordered binary decision diagrams.

use std::cell::RefCell;

use girih_tables::{Condition, Decision, FeatureId};
use rustc_hash::FxHashMap;

/// A boolean function of the features. Equal functions of one [`Bdds`] are equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bdd(u32);

impl Bdd {
    /// Holds under no features.
    pub const FALSE: Bdd = Bdd(0);
    /// Holds under all features.
    pub const TRUE: Bdd = Bdd(1);

    /// Whether some features satisfy it.
    pub fn is_possible(self) -> bool {
        self != Bdd::FALSE
    }
}

impl From<bool> for Bdd {
    fn from(holds: bool) -> Bdd {
        Bdd(holds.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Node {
    feature: u16,
    off: Bdd,
    on: Bdd,
}

/// The feature of the two leaves, which sorts after every real one.
const LEAF: u16 = u16::MAX;

/// The store of all diagrams, and of the decisions that the tables need. Features are tested in the order of their ids.
#[derive(Debug)]
pub struct Bdds(RefCell<Store>);

#[derive(Debug)]
struct Store {
    nodes: Vec<Node>,
    unique: FxHashMap<Node, Bdd>,
    choices: FxHashMap<[Bdd; 3], Bdd>,
    restrictions: FxHashMap<[Bdd; 2], Bdd>,
    exported: FxHashMap<Bdd, Condition>,
    decisions: Vec<Decision>,
}

impl Default for Bdds {
    fn default() -> Bdds {
        let leaf = |value| Node { feature: LEAF, off: value, on: value };
        let placeholder = |value| Decision { feature: FeatureId(0), off: value, on: value };
        Bdds(RefCell::new(Store {
            nodes: vec![leaf(Bdd::FALSE), leaf(Bdd::TRUE)],
            unique: FxHashMap::default(),
            choices: FxHashMap::default(),
            restrictions: FxHashMap::default(),
            exported: [(Bdd::FALSE, Condition::NEVER), (Bdd::TRUE, Condition::ALWAYS)].into_iter().collect(),
            decisions: vec![placeholder(Condition::NEVER), placeholder(Condition::ALWAYS)],
        }))
    }
}

impl Bdds {
    /// Holds where the feature is on.
    pub fn feature(&self, feature: FeatureId) -> Bdd {
        self.0.borrow_mut().node(feature.0, Bdd::FALSE, Bdd::TRUE)
    }

    /// `yes` where `test` holds, and `no` elsewhere.
    #[inline]
    pub fn choose(&self, test: Bdd, yes: Bdd, no: Bdd) -> Bdd {
        trivial_choice(test, yes, no).unwrap_or_else(|| self.0.borrow_mut().choose(test, yes, no))
    }

    /// Holds where `x` does not.
    #[inline]
    pub fn not(&self, x: Bdd) -> Bdd {
        self.choose(x, Bdd::FALSE, Bdd::TRUE)
    }

    /// Holds where both do.
    #[inline]
    pub fn and(&self, x: Bdd, y: Bdd) -> Bdd {
        if x == y { x } else { self.choose(x.min(y), x.max(y), Bdd::FALSE) }
    }

    /// Holds where either does.
    #[inline]
    pub fn or(&self, x: Bdd, y: Bdd) -> Bdd {
        if x == y { x } else { self.choose(x.min(y), Bdd::TRUE, x.max(y)) }
    }

    /// Holds where `x` does and `y` does not.
    #[inline]
    pub fn without(&self, x: Bdd, y: Bdd) -> Bdd {
        if x == y { Bdd::FALSE } else { self.choose(y, Bdd::FALSE, x) }
    }

    /// Whether `y` holds wherever `x` does.
    #[inline]
    pub fn implies(&self, x: Bdd, y: Bdd) -> bool {
        !self.without(x, y).is_possible()
    }

    /// Whether both hold somewhere.
    #[inline]
    pub fn overlap(&self, x: Bdd, y: Bdd) -> bool {
        self.and(x, y).is_possible()
    }

    /// A function, usually simpler than `x`, that agrees with it wherever `care` holds.
    pub fn simplify(&self, x: Bdd, care: Bdd) -> Bdd {
        self.0.borrow_mut().restrict(x, care)
    }

    /// Whether `x` holds for the features for which `is_on` does.
    pub fn evaluate(&self, mut x: Bdd, is_on: impl Fn(FeatureId) -> bool) -> bool {
        let store = self.0.borrow();
        while x > Bdd::TRUE {
            let node = store.nodes[x.0 as usize];
            x = if is_on(FeatureId(node.feature)) { node.on } else { node.off };
        }
        x == Bdd::TRUE
    }

    /// Settings of features that make `x` hold whatever the others are, with features off where there is a choice.
    pub fn example(&self, mut x: Bdd) -> Option<Vec<(FeatureId, bool)>> {
        let store = self.0.borrow();
        let mut settings = vec![];
        while x > Bdd::TRUE {
            let node = store.nodes[x.0 as usize];
            let on = !node.off.is_possible();
            settings.push((FeatureId(node.feature), on));
            x = if on { node.on } else { node.off };
        }
        x.is_possible().then_some(settings)
    }

    /// Holds where each feature has its setting.
    pub fn cube(&self, settings: &[(FeatureId, bool)]) -> Bdd {
        settings.iter().fold(Bdd::TRUE, |cube, &(feature, on)| {
            if on { self.and(cube, self.feature(feature)) } else { self.without(cube, self.feature(feature)) }
        })
    }

    /// The name of `x` in the tables.
    pub fn export(&self, x: Bdd) -> Condition {
        self.0.borrow_mut().export(x)
    }

    /// The diagram for `Features::decisions`. It covers the conditions exported so far, so ask for it last.
    pub fn decisions(&self) -> Vec<Decision> {
        self.0.borrow().decisions.clone()
    }
}

#[inline]
fn trivial_choice(test: Bdd, yes: Bdd, no: Bdd) -> Option<Bdd> {
    match (test, yes, no) {
        (Bdd::TRUE, ..) => Some(yes),
        (Bdd::FALSE, ..) => Some(no),
        (_, Bdd::TRUE, Bdd::FALSE) => Some(test),
        _ => (yes == no).then_some(yes),
    }
}

impl Store {
    fn node(&mut self, feature: u16, off: Bdd, on: Bdd) -> Bdd {
        if off == on {
            return off;
        }
        let node = Node { feature, off, on };
        *self.unique.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Bdd(self.nodes.len() as u32 - 1)
        })
    }

    fn top(&self, x: Bdd) -> u16 {
        self.nodes[x.0 as usize].feature
    }

    /// `x` with a feature off, and with it on. No feature of `x` comes before that one.
    fn halves(&self, x: Bdd, feature: u16) -> (Bdd, Bdd) {
        let node = self.nodes[x.0 as usize];
        if node.feature == feature { (node.off, node.on) } else { (x, x) }
    }

    fn choose(&mut self, test: Bdd, yes: Bdd, no: Bdd) -> Bdd {
        if let Some(known) = trivial_choice(test, yes, no).or_else(|| self.choices.get(&[test, yes, no]).copied()) {
            return known;
        }
        let feature = self.top(test).min(self.top(yes)).min(self.top(no));
        let (t, y, n) = (self.halves(test, feature), self.halves(yes, feature), self.halves(no, feature));
        let (off, on) = (self.choose(t.0, y.0, n.0), self.choose(t.1, y.1, n.1));
        let result = self.node(feature, off, on);
        self.choices.insert([test, yes, no], result);
        result
    }

    /// Coudert and Madre's `restrict`.
    fn restrict(&mut self, x: Bdd, care: Bdd) -> Bdd {
        if x <= Bdd::TRUE || care <= Bdd::TRUE {
            return x;
        }
        if let Some(&known) = self.restrictions.get(&[x, care]) {
            return known;
        }
        let feature = self.top(x).min(self.top(care));
        let ((off, on), (care_off, care_on)) = (self.halves(x, feature), self.halves(care, feature));
        let result = if !care_off.is_possible() {
            self.restrict(on, care_on)
        } else if !care_on.is_possible() {
            self.restrict(off, care_off)
        } else if off == on {
            let either = self.choose(care_off, Bdd::TRUE, care_on);
            self.restrict(x, either)
        } else {
            let (off, on) = (self.restrict(off, care_off), self.restrict(on, care_on));
            self.node(feature, off, on)
        };
        self.restrictions.insert([x, care], result);
        result
    }

    fn export(&mut self, x: Bdd) -> Condition {
        if let Some(&known) = self.exported.get(&x) {
            return known;
        }
        let node = self.nodes[x.0 as usize];
        let decision =
            Decision { feature: FeatureId(node.feature), off: self.export(node.off), on: self.export(node.on) };
        let condition = Condition(self.decisions.len().try_into().expect("conditions fit in 65,536 decisions"));
        self.decisions.push(decision);
        self.exported.insert(x, condition);
        condition
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FEATURES: u16 = 6;

    fn is_on(world: u32) -> impl Fn(FeatureId) -> bool {
        move |feature| world >> feature.0 & 1 == 1
    }

    fn truth_table(bdds: &Bdds, x: Bdd) -> u64 {
        (0..64).map(|world| u64::from(bdds.evaluate(x, is_on(world))) << world).sum()
    }

    #[test]
    fn random_formulas_agree_with_truth_tables() {
        let (bdds, mut rng) = (Bdds::default(), fastrand::Rng::with_seed(1));
        let mut pool: Vec<Bdd> = (0..FEATURES).map(|feature| bdds.feature(FeatureId(feature))).collect();
        let mut canonical = FxHashMap::default();
        for _ in 0..2000 {
            let (x, y) = (pool[rng.usize(..pool.len())], pool[rng.usize(..pool.len())]);
            let (a, b) = (truth_table(&bdds, x), truth_table(&bdds, y));
            let (made, table) =
                [(bdds.and(x, y), a & b), (bdds.or(x, y), a | b), (bdds.without(x, y), a & !b), (bdds.not(x), !a)]
                    [rng.usize(..4)];
            assert_eq!(truth_table(&bdds, made), table);
            assert_eq!(*canonical.entry(table).or_insert(made), made);
            assert_eq!(truth_table(&bdds, bdds.simplify(x, y)) & b, a & b);
            assert_eq!(
                bdds.example(made).map(|found| bdds.implies(bdds.cube(&found), made)),
                (table != 0).then_some(true)
            );

            let (mut at, world) = (bdds.export(made), rng.u32(..64));
            let decisions = bdds.decisions();
            while at > Condition::ALWAYS {
                let decision = decisions[at.index()];
                at = if is_on(world)(decision.feature) { decision.on } else { decision.off };
            }
            assert_eq!(at == Condition::ALWAYS, table >> world & 1 == 1);
            pool.push(made);
        }
    }
}
