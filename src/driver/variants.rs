//! Chooses the target, and its variant for the module and for each function.

use girih_runtime::ir::{FunctionAttributes, Module, ModuleFlags, SymbolId, SymbolKind};
use girih_runtime::{Subtarget, Target};
use girih_tables::{AttributePattern, Preset, Tables};
use rustc_hash::FxHashMap;

use super::error::{Fault, suggestion};
use super::features::{FeatureSet, names};
use super::options::{FloatAbi, Options};

/// Parts of a triple that ask for an object format other than ELF.
const FOREIGN_FORMATS: [&str; 7] = ["apple", "darwin", "macho", "windows", "win32", "coff", "uefi"];

/// A target, and what the options say of its variant.
pub(super) struct Choice<'a> {
    pub target: &'a Target,
    options: &'a Options,
    architecture: FeatureSet,
    /// The processor of a function that names none.
    cpu: String,
    /// The features of a function that names none.
    usual: FeatureSet,
    /// Whether the module's flags gave those.
    is_from_module: bool,
}

/// The variants of the target that one module needs.
pub(super) struct Variants {
    subtargets: Vec<Subtarget>,
    /// The index of the one with the features that all functions share.
    module: usize,
    /// Each function to compile, in the module's order, and the index of its subtarget.
    functions: Vec<(SymbolId, usize)>,
}

impl<'a> Choice<'a> {
    /// Finds the target that the options name, or else the one that the module's triple does.
    pub fn new(targets: &'a [Target], options: &'a Options, module_triple: Option<&str>) -> Result<Choice<'a>, Fault> {
        let mut parts = options.triple.as_deref().or(module_triple).unwrap_or_default().split('-');
        let name = options.architecture.as_deref().or(parts.next()).unwrap_or_default();
        let all =
            targets.iter().flat_map(|target| target.tables.features.architectures.iter().map(move |a| (target, a)));
        // A processor's name may follow the architecture's, as in `amdgpu11.00`.
        let named = all.clone().filter_map(|(target, architecture)| {
            let rest = name.strip_prefix(architecture.name)?;
            let is_processor = target.tables.features.processors.iter().any(|processor| processor.name == rest);
            (rest.is_empty() || is_processor).then_some((target, architecture, rest))
        });
        let Some((target, architecture, processor)) = named.min_by_key(|&(.., rest)| rest.len()) else {
            let cause = match name {
                "" => "the module names no target".to_owned(),
                _ => format!("there is no target for `{}`", name.escape_debug()),
            };
            let known = names(all.map(|(_, architecture)| architecture));
            return Err(Fault::new(format!("{cause}; pass -mtriple with one of: {known}")));
        };
        if let Some(part) = parts.clone().find(|part| FOREIGN_FORMATS.contains(part)) {
            return Err(Fault::new(format!("the triple names `{part}`, but only ELF platforms are supported")));
        }
        let mut architecture = FeatureSet::new(target.tables, architecture);
        for platform in target.tables.features.platforms {
            if architecture.holds(platform.when) && parts.clone().any(|part| part == platform.name) {
                architecture.add(platform);
            }
        }
        let cpu = options.cpu.as_deref().filter(|cpu| !cpu.is_empty()).unwrap_or(processor).to_owned();
        let mut choice =
            Choice { target, options, cpu, is_from_module: false, usual: architecture.clone(), architecture };
        choice.usual = choice.features(&[FunctionAttributes::default()])?;
        Ok(choice)
    }

    /// The variant to read the module for, before its own features and ABI are known.
    pub fn provisional(&self) -> Subtarget {
        let mut set = self.usual.clone();
        // Conditions in the tables are right only for features that include an ABI.
        if let Some(abi) = self.usual.abis().next() {
            set.add(abi);
        }
        set.into_subtarget()
    }

    /// Takes the features that the module's flags name, and those that its ABI needs, if the options name none.
    pub fn heed(&mut self, flags: &ModuleFlags) {
        if !self.cpu.is_empty() || !self.options.features.is_empty() {
            return;
        }
        let variant = |name: &String| {
            let mut set = self.usual.clone();
            set.add_variant(name);
            set
        };
        let shared = flags.variants.iter().map(variant).reduce(|mut shared, other| {
            shared.intersect(&other);
            shared
        });
        if let Some(shared) = shared {
            (self.usual, self.is_from_module) = (shared, true);
        }
        // rustc gives some functions of its own, such as `__rust_try`, no features.
        let mut abis = self.target.tables.features.abis.iter();
        if let Some(abi) = abis.find(|abi| self.options.abi.is_none() && flags.abi.as_deref() == Some(abi.name)) {
            self.is_from_module |= self.usual.satisfy(abi.when);
        }
    }

    /// The processors that the architecture has.
    pub fn processors(&self) -> impl Iterator<Item = &'static Preset> {
        self.architecture.processors()
    }

    /// The features of a function. Where a module has one set, that is `-mcpu`'s, or else all that its functions name.
    fn features_in(&self, module: &Module, function: &FunctionAttributes) -> Result<FeatureSet, Fault> {
        match self.target.tables.features.per_module {
            false => self.features(std::slice::from_ref(function)),
            true if !self.cpu.is_empty() => Ok(self.usual.clone()),
            true => self.features(&module.attributes),
        }
    }

    /// All the features that some functions and the options name.
    fn features(&self, functions: &[FunctionAttributes]) -> Result<FeatureSet, Fault> {
        let follows_module = self.is_from_module && functions.iter().all(|function| function.features.is_none());
        let mut set = if follows_module { &self.usual } else { &self.architecture }.clone();
        functions.iter().try_for_each(|function| self.add_features(&mut set, function))?;
        set.apply(&self.options.features)?;
        set.add_defaults();
        Ok(set)
    }

    fn add_features(&self, set: &mut FeatureSet, function: &FunctionAttributes) -> Result<(), Fault> {
        let cpu = function.cpu.as_deref().unwrap_or(&self.cpu);
        match self.architecture.processors().find(|processor| processor.name == cpu) {
            Some(processor) => set.add(processor),
            // A front end that lists a function's features names its processor only for tuning.
            None if matches!(cpu, "" | "generic") || function.cpu.is_some() && function.features.is_some() => {}
            None => {
                let hint = suggestion("", cpu, self.architecture.processors().map(|processor| processor.name));
                let (cpu, hint) = (cpu.escape_debug(), hint.unwrap_or("; -mcpu=help lists those that it has".into()));
                return Err(Fault::new(format!("this architecture has no processor `{cpu}`{hint}")));
            }
        }
        set.apply(function.features.as_ref().map_or("", |text| &text.0))
    }

    /// Makes one subtarget for each distinct set of features in a module.
    pub fn variants(&self, module: &Module) -> Result<Variants, Fault> {
        // Each set, and the first function that has it.
        let mut sets: Vec<(FeatureSet, SymbolId)> = vec![];
        let mut by_attributes = vec![None; module.attributes.len()];
        let mut by_text = FxHashMap::default();
        let mut functions = vec![];
        for (id, symbol) in &module.symbols {
            let SymbolKind::Function { defined: true, attributes } = symbol.kind else { continue };
            let (known, attributes) =
                (&mut by_attributes[attributes as usize], &module.attributes[attributes as usize]);
            let is_asked = |preset: &&Preset| attributes.strings.matching(AttributePattern::new(preset.name)).is_some();
            let asked: Vec<_> = self.target.tables.features.attributes.iter().filter(is_asked).collect();
            let text = (&attributes.cpu, attributes.features.as_ref().map(|text| &*text.0), asked);
            let index = match known.or_else(|| by_text.get(&text).copied()) {
                Some(index) => index,
                None => {
                    let mut set = self.features_in(module, attributes).map_err(|fault| fault.within(symbol))?;
                    set.fit_pointers(&module.pointers)?;
                    for preset in &text.2 {
                        if set.holds(preset.when) {
                            set.add(preset);
                        }
                    }
                    let index = sets.iter().position(|(other, _)| *other == set).unwrap_or(sets.len());
                    if index == sets.len() {
                        sets.push((set, id));
                    }
                    *by_text.entry(text).or_insert(index)
                }
            };
            *known = Some(index);
            functions.push((id, index));
        }

        let mut shared = sets.first().map_or(&self.usual, |(set, _)| set).clone();
        sets.iter().for_each(|(set, _)| shared.intersect(set));
        shared.fit_pointers(&module.pointers)?;
        let abi = abi(self.target.tables, self.options.abi.as_ref().or(module.flags.abi.as_ref()), &shared)?;
        let abi = self.with_float_abi(abi, self.options.abi.is_some() || module.flags.abi.is_some(), &shared)?;
        if let (Some(abi), None, []) = (abi, &self.options.abi, &sets[..]) {
            // Front ends put features on functions, so a module of data shows only its ABI.
            shared.satisfy(abi.when);
        }
        let shared_index = sets.iter().position(|(set, _)| *set == shared).unwrap_or(sets.len());
        let complete = |(set, first): (FeatureSet, SymbolId)| match set == self.usual {
            true => set.complete(abi),
            false => set.complete(abi).map_err(|fault| fault.within(&module.symbols[first])),
        };
        let mut subtargets = sets.into_iter().map(complete).collect::<Result<Vec<_>, _>>()?;
        if shared_index == subtargets.len() {
            subtargets.push(shared.complete(abi)?);
        }
        Ok(Variants { subtargets, module: shared_index, functions })
    }

    /// An ABI that passes floats as the options ask: this one, or if nobody named it, another that the features allow.
    fn with_float_abi(
        &self,
        abi: Option<&'static Preset>,
        is_named: bool,
        features: &FeatureSet,
    ) -> Result<Option<&'static Preset>, Fault> {
        let kinds = self.target.tables.features.float_abis;
        let kind = kinds.iter().find(|kind| Some(kind.name) == self.options.float_abi.map(FloatAbi::name));
        let (Some(kind), Some(abi)) = (kind, abi) else { return Ok(abi) };
        let mut candidates = [abi].into_iter().chain(features.abis().filter(|_| !is_named));
        match candidates.find(|abi| features.holds_under(abi, kind.when)) {
            None if is_named => Err(Fault::new(format!("-float-abi={} contradicts the ABI `{}`", kind.name, abi.name))),
            None => Err(Fault::new(format!("the features allow no ABI for -float-abi={}", kind.name))),
            found => Ok(found),
        }
    }
}

/// The ABI with a name, or else the first that the features allow.
fn abi(tables: &Tables, name: Option<&String>, features: &FeatureSet) -> Result<Option<&'static Preset>, Fault> {
    let abis = tables.features.abis;
    let Some(name) = name.filter(|name| !name.is_empty()) else {
        return Ok(features.abis().next());
    };
    match abis.iter().find(|abi| abi.name == name) {
        None => {
            Err(Fault::new(format!("{} has no ABI `{}`; it has: {}", tables.name, name.escape_debug(), names(abis))))
        }
        abi => Ok(abi),
    }
}

impl Variants {
    /// The subtarget that the output's header describes.
    pub fn of_module(&self) -> &Subtarget {
        &self.subtargets[self.module]
    }

    pub fn into_module(mut self) -> Subtarget {
        self.subtargets.swap_remove(self.module)
    }

    /// Each function to compile, in the module's order, and its subtarget.
    pub fn functions(&self) -> impl Iterator<Item = (SymbolId, &Subtarget)> {
        self.functions.iter().map(|&(id, index)| (id, &self.subtargets[index]))
    }
}
