//! Features, the presets that name sets of them, and which combinations are valid.

use std::collections::BTreeSet;

use girih_tables::{Feature, FeatureId, Features, Preset};

use super::Context;
use crate::bdd::Bdd;
use crate::syntax::{Decl, Expr, Name, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all};

impl Context<'_> {
    /// The feature with a name.
    pub fn feature(&self, name: &str) -> Option<FeatureId> {
        self.features.list.iter().position(|feature| feature.name == name).map(|index| FeatureId(index as u16))
    }

    pub(super) fn read_features(&mut self) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::default();
        let decls: Vec<&Decl> = self.description.all("feature").collect();
        let mut declared: Vec<(Name, &str)> = Vec::new();
        for decl in &decls {
            declared.extend(errors.report(declare(decl, &declared)));
        }
        errors.checkpoint()?;
        self.features.list =
            leak_all(declared.iter().map(|&(name, flag)| Feature { name: name.text, flag, implies: &[] }));

        let direct =
            decls.iter().map(|decl| self.feature_list(decl.split_at("implies").1)).collect::<Result<Vec<_>>>()?;
        let with_implied =
            |(feature, start): (&Feature, &Vec<_>)| Feature { implies: closure(start, &direct), ..*feature };
        self.features.list = leak_all(self.features.list.iter().zip(&direct).map(with_implied));

        // Nothing is known to be invalid yet, so these conditions are exact for whatever features a user asks for.
        self.features.architectures = self.presets("architecture")?;
        self.features.platforms = self.presets("platform")?;
        self.features.processors = self.presets("processor")?;
        self.features.abis = self.presets("abi")?;
        self.features.defaults = self.defaults()?;
        if let Some(decl) = self.description.latest("features")? {
            if !decl.takes(&[])?.single()?.is("per_module") {
                return Err(decl.malformed("features per_module;").into());
            }
            self.features.per_module = true;
        }
        self.features.float_abis = self.presets("float_abi")?;
        self.features.attributes = self.presets("attribute")?;
        let mut requirements = Vec::new();
        for decl in self.description.all("require") {
            requirements.extend(errors.report(self.requirement(decl)));
        }
        requirements.push((self.reachable(), "no architecture and ABI fit these features"));
        self.features.requirements = self.export_all(requirements.clone());
        self.features.ignored = leak_all(errors.report(self.ignored()).into_iter().flatten());

        let implications =
            (0..).map(FeatureId).zip(&direct).flat_map(|(from, all)| all.iter().map(move |&to| (from, to)));
        let broken = implications.map(|(from, to)| self.bdds.cube(&[(from, true), (to, false)]));
        let unmet = requirements.iter().map(|&(required, _)| self.bdds.not(required));
        self.valid = self.bdds.not(self.any(broken.chain(unmet)));
        for (index, (name, _)) in declared.iter().enumerate() {
            // A feature may be declared only so that a requirement can refuse it by name.
            let id = FeatureId(index as u16);
            let on = self.bdds.feature(id);
            let has_name = !self.features.list[index].flag.is_empty()
                || self.features.platforms.iter().any(|platform| platform.features.contains(&id));
            let is_refused = has_name && requirements.iter().any(|it| it.0 == self.bdds.not(on));
            if !self.is_possible(on) && !is_refused {
                let error = Diagnostic::new(Code::Features, name.span, format!("`{name}` can never be on"));
                errors.push(error.note("a requirement excludes it, or it has no flag and no preset sets it"));
            }
        }
        if errors.is_empty() && !self.valid.is_possible() {
            errors.push(Diagnostic::new(Code::Features, self.description.span(), "the requirements can never hold"));
        }
        errors.finish(())
    }

    fn feature_list(&self, names: &[Expr]) -> Result<Vec<FeatureId>> {
        let mut features = Vec::new();
        for expr in self.description.splice(names)? {
            let name = expr.name()?;
            let known = self.features.list.iter().map(|feature| feature.name);
            features.push(
                self.feature(name.text).ok_or_else(|| Diagnostic::unknown("feature", name.text, name.span, known))?,
            );
        }
        Ok(features)
    }

    fn presets(&self, keyword: &str) -> Result<&'static [Preset]> {
        let mut presets = Vec::new();
        for decl in self.description.all(keyword) {
            let when = self.export(self.when(decl.takes(&[Part::Condition, Part::Values])?)?);
            let features = leak_all(self.feature_list(&decl.values)?);
            for name in decl.some()? {
                presets.push(Preset { name: self.string(name)?, when, features });
            }
        }
        Ok(leak_all(presets))
    }

    fn defaults(&self) -> Result<&'static [Preset]> {
        let preset = |decl: &Decl| {
            let when = self.export(self.when(decl.takes(&[Part::Condition])?)?);
            Ok(Preset { name: "", when, features: leak_all(self.feature_list(decl.some()?)?) })
        };
        self.description.all("default").map(preset).collect::<Result<Vec<_>>>().map(leak_all)
    }

    fn requirement(&self, decl: &Decl) -> Result<(Bdd, &'static str)> {
        let required = self.condition(decl.takes(&[Part::Condition, Part::Message])?.single()?)?;
        let message = decl.message.ok_or_else(|| decl.malformed(r#"require !(A && B): "A excludes B";"#))?;
        Ok((self.bdds.choose(self.when(decl)?, required, Bdd::TRUE), message))
    }

    /// Where the features that only an architecture or an ABI can set are those of some pair that fits.
    fn reachable(&self) -> Bdd {
        let Features { list, architectures, platforms, processors, abis, .. } = self.features;
        let sets = |preset: &Preset, wanted: FeatureId| {
            preset.features.iter().any(|&set| set == wanted || list[set.index()].implies.contains(&wanted))
        };
        let is_free = |id: FeatureId| {
            !list[id.index()].flag.is_empty()
                || list.iter().any(|other| !other.flag.is_empty() && other.implies.contains(&id))
                || platforms.iter().chain(processors).chain(self.features.attributes).any(|preset| sets(preset, id))
        };
        let bound: Vec<FeatureId> = (0..list.len() as u16).map(FeatureId).filter(|&id| !is_free(id)).collect();
        let or_plain = |presets: &'static [Preset]| match presets {
            [] => &[Preset { name: "", when: girih_tables::Condition::ALWAYS, features: &[] }],
            _ => presets,
        };
        let pairs = or_plain(architectures).iter().flat_map(|first| or_plain(abis).iter().map(move |abi| (first, abi)));
        self.any(pairs.map(|(architecture, abi)| {
            let settings: Vec<_> = bound.iter().map(|&id| (id, sets(architecture, id) || sets(abi, id))).collect();
            let fits = self.bdds.and(self.import(architecture.when), self.import(abi.when));
            self.bdds.and(fits, self.bdds.cube(&settings))
        }))
    }

    fn ignored(&self) -> Result<Vec<&'static str>> {
        let mut names = Vec::new();
        for decl in self.description.all("ignore") {
            match decl.head.split_first() {
                Some((what, flags)) if what.is("features") => {
                    decl.takes(&[])?;
                    for flag in self.description.splice(flags)? {
                        names.push(self.string(&flag)?);
                    }
                }
                Some((what, _)) if what.is("intrinsics") => {}
                _ => return Err(decl.malformed(r#"ignore features "name";"#)),
            }
        }
        Ok(names)
    }
}

/// The name and the flag of a feature.
fn declare(decl: &Decl, earlier: &[(Name, &str)]) -> Result<(Name, &'static str)> {
    let (name, flag) = match decl.takes(&[])?.split_at("implies").0 {
        [name] => (name.name()?, ""),
        [name, flag] => (name.name()?, flag.string()?),
        _ => return Err(decl.malformed(r#"feature D "d" implies F;"#)),
    };
    match earlier.iter().find(|(old, old_flag)| old.text == name.text || (!flag.is_empty() && *old_flag == flag)) {
        Some((old, _)) if old.text == name.text => {
            Err(Diagnostic::duplicate("feature", name.text, name.span, old.span))
        }
        Some((old, _)) => Err(Diagnostic::duplicate("the flag", flag, decl.span, old.span)),
        None => Ok((name, flag)),
    }
}

/// These features and all that they imply.
fn closure(start: &[FeatureId], direct: &[Vec<FeatureId>]) -> &'static [FeatureId] {
    let (mut found, mut pending) = (BTreeSet::new(), start.to_vec());
    while let Some(feature) = pending.pop() {
        if found.insert(feature) {
            pending.extend(&direct[feature.index()]);
        }
    }
    leak_all(found)
}
