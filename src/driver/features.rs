//! Sets of features, and the names that change them.

use girih_runtime::Subtarget;
use girih_tables::{Condition, FeatureId, Preset, Register, Tables, Type, TypeExpr};

use super::error::{Fault, suggestion};

/// The features that are on, closed under implication, and the registers that were reserved along with them.
#[derive(Clone, Debug)]
pub(super) struct FeatureSet {
    tables: &'static Tables,
    on: Vec<bool>,
    /// In order, and without repeats.
    reserved: Vec<Register>,
}

impl PartialEq for FeatureSet {
    fn eq(&self, other: &FeatureSet) -> bool {
        self.on == other.on && self.reserved == other.reserved
    }
}

/// The names of some presets, for a message.
pub(super) fn names<'a>(presets: impl IntoIterator<Item = &'a Preset>) -> String {
    presets.into_iter().map(|preset| preset.name).collect::<Vec<_>>().join(", ")
}

impl FeatureSet {
    /// The features that an architecture always has.
    pub fn new(tables: &'static Tables, architecture: &Preset) -> FeatureSet {
        let mut set = FeatureSet { tables, on: vec![false; tables.features.list.len()], reserved: vec![] };
        set.add(architecture);
        set
    }

    pub fn add(&mut self, preset: &Preset) {
        preset.features.iter().for_each(|&feature| self.enable(feature));
    }

    /// Adds the defaults for what is on now.
    pub fn add_defaults(&mut self) {
        let fitting: Vec<_> = self.tables.features.defaults.iter().filter(|preset| self.holds(preset.when)).collect();
        fitting.into_iter().for_each(|preset| self.add(preset));
    }

    fn enable(&mut self, feature: FeatureId) {
        for implied in [feature].iter().chain(self.tables.features.list[feature.index()].implies) {
            self.on[implied.index()] = true;
        }
    }

    fn disable(&mut self, feature: FeatureId) {
        self.on[feature.index()] = false;
        for (on, other) in self.on.iter_mut().zip(self.tables.features.list) {
            *on &= !other.implies.contains(&feature);
        }
    }

    /// The processors that this architecture has.
    pub fn processors(&self) -> impl Iterator<Item = &'static Preset> {
        self.tables.features.processors.iter().filter(|processor| self.holds(processor.when))
    }

    /// The ABIs that these features allow, the default first.
    pub fn abis(&self) -> impl Iterator<Item = &'static Preset> {
        self.tables.features.abis.iter().filter(|abi| self.holds(abi.when))
    }

    /// Applies a list such as `+m,-c,+reserve-x18`, from left to right.
    pub fn apply(&mut self, list: &str) -> Result<(), Fault> {
        let features = &self.tables.features;
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (on, name) = (!entry.starts_with('-'), entry.strip_prefix(['+', '-']).unwrap_or(entry));
            let known = features.list.iter().position(|feature| !name.is_empty() && feature.flag == name);
            let matches = |pattern: &&str| pattern.strip_suffix('*').map_or(*pattern == name, |s| name.starts_with(s));
            let reservation = features.reservations.iter().find(|(flag, _)| *flag == name);
            match (known.map(|index| FeatureId(index as u16)), reservation) {
                (Some(feature), _) if self.on[feature.index()] != on && !self.is_optional(feature) => {
                    return Err(Fault::new(format!("the feature `{entry}` contradicts the triple's architecture")));
                }
                (Some(feature), _) if on => self.enable(feature),
                (Some(feature), _) => self.disable(feature),
                (None, Some(&(_, register))) => match self.reserved.binary_search(&register) {
                    Err(at) if on => self.reserved.insert(at, register),
                    Ok(at) if !on => _ = self.reserved.remove(at),
                    _ => {}
                },
                (None, None) if !on || features.ignored.iter().any(matches) => {}
                (None, None) => {
                    let hint = suggestion("+", name, features.list.iter().map(|feature| feature.flag));
                    let (name, target, hint) = (name.escape_debug(), self.tables.name, hint.unwrap_or_default());
                    return Err(Fault::new(format!("the feature `+{name}` is not supported on {target}{hint}")));
                }
            }
        }
        Ok(())
    }

    /// Whether a flag may change a feature, which it may not if that tells architectures apart.
    fn is_optional(&self, feature: FeatureId) -> bool {
        let features = &self.tables.features;
        !features.list[feature.index()].flag.is_empty()
            && !features.architectures.iter().any(|architecture| architecture.features.contains(&feature))
    }

    /// Switches on the features that a variant's name spells, as assemblers write it.
    pub fn add_variant(&mut self, name: &str) {
        for &(condition, piece) in self.tables.object.variant {
            if name.contains(piece) {
                self.satisfy(condition);
            }
        }
    }

    /// Whether a condition would hold under an ABI.
    pub fn holds_under(&self, abi: &Preset, condition: Condition) -> bool {
        let mut set = self.clone();
        set.add(abi);
        set.holds(condition)
    }

    /// Keeps only what another set has too.
    pub fn intersect(&mut self, other: &FeatureSet) {
        self.on.iter_mut().zip(&other.on).for_each(|(on, other)| *on &= other);
        self.reserved.retain(|register| other.reserved.contains(register));
    }

    pub fn holds(&self, mut condition: Condition) -> bool {
        while !matches!(condition, Condition::NEVER | Condition::ALWAYS) {
            let decision = self.tables.features.decisions[condition.index()];
            condition = if self.on[decision.feature.index()] { decision.on } else { decision.off };
        }
        condition == Condition::ALWAYS
    }

    /// Makes a condition hold by switching on features that `-mattr` could, and says whether that was possible.
    pub fn satisfy(&mut self, condition: Condition) -> bool {
        if matches!(condition, Condition::NEVER | Condition::ALWAYS) {
            return condition == Condition::ALWAYS;
        }
        let decision = self.tables.features.decisions[condition.index()];
        if self.on[decision.feature.index()] {
            return self.satisfy(decision.on);
        }
        if self.satisfy(decision.off) {
            return true;
        }
        let is_possible = self.is_optional(decision.feature) && self.satisfy(decision.on);
        if is_possible {
            self.enable(decision.feature);
        }
        is_possible
    }

    /// Switches on the features that give the spaces with these indices these types of pointer.
    pub fn fit_pointers(&mut self, pointers: &[(u8, Type)]) -> Result<(), Fault> {
        for &(index, ty) in pointers {
            let space = &self.tables.spaces[usize::from(index)];
            let TypeExpr::Alias(alias) = space.pointer else { continue };
            let mut choices = self.tables.aliases[usize::from(alias)].iter();
            let is_default = space.pointer == self.tables.spaces[0].pointer;
            if !is_default && !choices.any(|&(condition, choice)| choice == ty && self.satisfy(condition)) {
                let (bits, name) = (ty.bits(), space.name);
                return Err(Fault::new(format!(
                    "the data layout has pointers of {bits} bits into `{name}`, which the features do not"
                )));
            }
        }
        Ok(())
    }

    /// Adds an ABI, and checks that the result is a variant that the target has.
    pub fn complete(mut self, abi: Option<&Preset>) -> Result<Subtarget, Fault> {
        if let Some(abi) = abi {
            if !self.holds(abi.when) {
                let possible = names(self.abis());
                let name = abi.name;
                return Err(Fault::new(format!("the features do not allow the ABI `{name}`; they allow: {possible}")));
            }
            self.add(abi);
        }
        match self.tables.features.requirements.iter().find(|(requirement, _)| !self.holds(*requirement)) {
            Some(&(_, message)) => Err(Fault::new(message)),
            None => Ok(self.into_subtarget()),
        }
    }

    /// The subtarget with these features, valid or not.
    pub fn into_subtarget(self) -> Subtarget {
        Subtarget::new(self.tables, self.on, &self.reserved)
    }
}
