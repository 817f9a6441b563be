//! Descriptions that are read and checked when a command runs, and not when it is built.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use girih_dsl::syntax::{Input, Inputs, count};
use girih_dsl::{Compiled, Diagnostics, Sources, compile, leak_all};
use girih_runtime::Target;
use girih_tables::Tables;

/// Compiles a description and its extensions, or gives the report of its errors. A shipped target's name
/// stands for its description.
pub fn compile_layers(prelude: Option<PathBuf>, files: &[PathBuf]) -> Result<Compiled, String> {
    let sources = &mut sources();
    compile(&layers(prelude, files), sources).map_err(|errors| report_errors(&errors, sources))
}

/// Where a command starts to read descriptions: with the shipped ones ready for `import`.
pub fn sources() -> Sources {
    let mut sources = Sources::default();
    sources.library =
        crate::DESCRIPTIONS.iter().map(|&(name, files)| (name.to_owned(), Input::Embedded(files))).collect();
    sources
}

/// The prelude, a description, which may be a shipped one's name, and its extensions.
pub fn layers(prelude: Option<PathBuf>, files: &[PathBuf]) -> Inputs {
    let input = |file: &PathBuf| match crate::DESCRIPTIONS.iter().find(|(name, _)| file.as_os_str() == *name) {
        Some(&(_, files)) => Input::Embedded(files),
        None => Input::File(file.clone()),
    };
    Inputs([prelude.map_or(Input::Prelude, Input::File)].into_iter().chain(files.iter().map(input)).collect())
}

/// The errors in a description, as they are printed.
pub fn report_errors(errors: &Diagnostics, sources: &Sources) -> String {
    format!("{}\n\n{}", errors.render(sources, is_colored()), count(errors.list().len(), "error"))
}

/// Whether errors are shown in colour.
pub fn is_colored() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

/// The target that a description stands for. Hooks are Rust, so they come from the built-in or shipped target of its name.
pub fn target_of(tables: &'static Tables, built_in: &[Target]) -> Result<Target, String> {
    let namesake = built_in.iter().find(|target| target.tables.name == tables.name);
    let hook = |name: &&str| {
        let found =
            namesake.and_then(|target| Some(target.hooks[target.tables.hooks.iter().position(|own| own == name)?]));
        let shipped =
            crate::shipped::HOOKS.iter().filter(|(target, _)| *target == tables.name).flat_map(|(_, all)| *all);
        let found = found.or_else(|| shipped.filter(|(own, _)| own == name).map(|&(_, hook)| hook).next());
        found.ok_or_else(|| {
            format!("error: {} names the hook `{name}`, which is not built into this program", tables.name)
        })
    };
    let hooks: Vec<_> = tables.hooks.iter().map(hook).collect::<Result<_, _>>()?;
    Ok(Target { tables, hooks: leak_all(hooks) })
}
