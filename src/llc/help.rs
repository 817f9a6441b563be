//! What the command says about itself and its targets.

use girih_runtime::Target;

use crate::driver::processors_for;
use crate::{Error, Options};

/// The answer to `--version`, in the form in which scripts expect to find llc's version and targets.
pub fn version(targets: &[Target]) -> String {
    let architectures = targets.iter().flat_map(|target| {
        let tables = target.tables;
        tables
            .features
            .architectures
            .iter()
            .map(|architecture| format!("    {:<11} - {}\n", architecture.name, tables.name))
    });
    let (version, architectures) = (env!("CARGO_PKG_VERSION"), architectures.collect::<String>());
    format!("girih-llc {version}\n  Stands in for LLVM version 22.1.0\n\n  Registered Targets:\n{architectures}")
}

/// The answer to `-mcpu=help` and `-mattr=help`: for the architecture that the options name, or else for each.
pub fn choices(targets: &[Target], options: &Options) -> Result<String, Error> {
    let (triple, architecture) = (options.triple.clone(), options.architecture.clone());
    let all = targets.iter().flat_map(|target| target.tables.features.architectures).map(|it| Some(it.name.to_owned()));
    let is_named = triple.is_some() || architecture.is_some();
    let list = |architecture: Option<String>| {
        let name = architecture.clone().filter(|_| !is_named).unwrap_or("this target".into());
        let (target, processors) =
            processors_for(targets, &Options { triple: triple.clone(), architecture, ..Options::default() })?;
        let features = &target.tables.features;
        let flag =
            |feature: &girih_tables::FeatureId| Some(features.list[feature.index()].flag).filter(|it| !it.is_empty());
        let mut text = format!("Available CPUs for {name}:\n\n");
        for processor in features.processors.iter().filter(|processor| processors.contains(&processor.name)) {
            text += &row(processor.name, "Has", processor.features.iter().filter_map(flag));
        }
        text += &format!("\nAvailable features for {name}:\n\n");
        for feature in features.list.iter().filter(|feature| !feature.flag.is_empty()) {
            text += &row(feature.flag, "Implies", feature.implies.iter().filter_map(flag));
        }
        text.extend(features.reservations.iter().map(|(flag, _)| format!("  {flag}\n")));
        text.extend(features.ignored.iter().map(|flag| format!("  {flag:<24} - Accepted, and not used.\n")));
        Ok(text + "\n")
    };
    if is_named { list(architecture) } else { all.map(list).collect() }
}

fn row<'a>(name: &str, verb: &str, features: impl Iterator<Item = &'a str>) -> String {
    match features.collect::<Vec<_>>().join(", ") {
        list if list.is_empty() => format!("  {name}\n"),
        list => format!("  {name:<24} - {verb} {list}.\n"),
    }
}
