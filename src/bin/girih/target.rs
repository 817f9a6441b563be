//! The arguments that choose a target and its variant.

use std::path::PathBuf;

use clap::Args;
use girih::description::{compile_layers, layers, report_errors, sources, target_of};
use girih::runtime::Subtarget;
use girih::{Options, Target};
use girih_dsl::syntax::Inputs;
use girih_dsl::{Compiled, Diagnostics, Sources};

/// The files of a description.
#[derive(Args)]
pub struct Layers {
    /// The name of a shipped target or the file of a description, and then any extensions of it.
    #[arg(required = true, value_name = "TARGET")]
    pub files: Vec<PathBuf>,
    /// A file to use in place of the built-in prelude.
    #[arg(long, value_name = "FILE.gtd")]
    pub prelude: Option<PathBuf>,
}

impl Layers {
    /// What a compiler makes of them, and the files that it read; or else the report of their errors.
    pub fn compile<T>(
        &self,
        compile: impl FnOnce(&Inputs, &mut Sources) -> Result<T, Diagnostics>,
    ) -> Result<(T, Sources), String> {
        let mut sources = sources();
        match compile(&layers(self.prelude.clone(), &self.files), &mut sources) {
            Ok(compiled) => Ok((compiled, sources)),
            Err(errors) => Err(report_errors(&errors, &sources)),
        }
    }
}

/// A variant of a target.
#[derive(Args)]
pub struct Features {
    /// The target triple, or only its architecture.
    #[arg(long)]
    triple: Option<String>,
    /// The processor.
    #[arg(long)]
    cpu: Option<String>,
    /// Features to switch on or off, as in `+m,-c`.
    #[arg(long, default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    features: String,
    /// The ABI's name.
    #[arg(long)]
    abi: Option<String>,
}

impl Features {
    /// The options that the arguments stand for.
    pub fn options(&self) -> Options {
        let (cpu, features, abi) = (self.cpu.clone(), self.features.clone(), self.abi.clone());
        Options { triple: self.triple.clone(), cpu, features, abi, ..Options::default() }
    }

    /// The subtarget that the arguments name, or else one for each architecture that they suit.
    pub fn subtargets(&self, targets: &[Target]) -> Result<Vec<Subtarget>, String> {
        let subtarget = |triple: Option<&str>| {
            let options = Options { triple: triple.map(str::to_owned), ..self.options() };
            girih::subtarget_for(targets, &options)
                .map_err(|error| error.report("girih").replace("-mtriple", "--triple"))
        };
        let architectures = targets.iter().flat_map(|target| target.tables.features.architectures);
        let outcomes: Vec<_> = match &self.triple {
            Some(triple) => vec![subtarget(Some(triple))],
            None => architectures.map(|architecture| subtarget(Some(architecture.name))).collect(),
        };
        let suited: Vec<_> = outcomes.iter().flatten().cloned().collect();
        match outcomes.into_iter().find_map(Result::err) {
            Some(report) if suited.is_empty() => Err(report),
            _ => Ok(suited),
        }
    }
}

/// A variant of a target that is built in or described.
#[derive(Args)]
pub struct Variant {
    #[command(flatten)]
    pub chosen: Features,
    /// A description to use in place of the built-in targets. Each further one extends it.
    #[arg(long, value_name = "FILE.gtd")]
    description: Vec<PathBuf>,
}

impl Variant {
    /// The built-in targets, or else the one that is described, with what its description compiled to.
    pub fn targets(&self) -> Result<(Vec<Target>, Option<Compiled>), String> {
        if self.description.is_empty() {
            return Ok((girih::TARGETS.to_vec(), None));
        }
        let compiled = compile_layers(None, &self.description)?;
        Ok((vec![target_of(compiled.tables, girih::TARGETS)?], Some(compiled)))
    }

    /// The one subtarget that the arguments allow.
    pub fn subtarget(&self) -> Result<Subtarget, String> {
        let only = <[Subtarget; 1]>::try_from(self.chosen.subtargets(&self.targets()?.0)?);
        only.map(|[subtarget]| subtarget)
            .map_err(|_| "girih: error: pass --triple to choose an architecture".to_owned())
    }
}
