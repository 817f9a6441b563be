//! The arguments that choose a target and its variant.

use std::path::PathBuf;

use clap::Args;
use girih::description::{compile_layers, target_of};
use girih::runtime::Subtarget;
use girih::{Options, Target};
use girih_dsl::Compiled;

#[derive(Args)]
pub struct Variant {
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
    /// A description to use in place of the built-in targets. Each further one extends it.
    #[arg(long, value_name = "FILE.gtd")]
    description: Vec<PathBuf>,
}

impl Variant {
    /// The options that the arguments stand for.
    pub fn options(&self) -> Options {
        let (cpu, features, abi) = (self.cpu.clone(), self.features.clone(), self.abi.clone());
        Options { triple: self.triple.clone(), cpu, features, abi, ..Options::default() }
    }

    /// The built-in targets, or else the one that is described, with what its description compiled to.
    pub fn targets(&self) -> Result<(Vec<Target>, Option<Compiled>), String> {
        if self.description.is_empty() {
            return Ok((girih::TARGETS.to_vec(), None));
        }
        let compiled = compile_layers(None, &self.description)?;
        Ok((vec![target_of(compiled.tables, girih::TARGETS)?], Some(compiled)))
    }

    /// The subtarget that the arguments name, or else one for each architecture that they suit.
    pub fn subtargets(&self) -> Result<Vec<Subtarget>, String> {
        let (targets, _) = self.targets()?;
        let subtarget = |triple: Option<&str>| {
            let options = Options { triple: triple.map(str::to_owned), ..self.options() };
            girih::subtarget_for(&targets, &options)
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

    /// The one subtarget that the arguments allow.
    pub fn subtarget(&self) -> Result<Subtarget, String> {
        let only = <[Subtarget; 1]>::try_from(self.subtargets()?);
        only.map(|[subtarget]| subtarget)
            .map_err(|_| "girih: error: pass --triple to choose an architecture".to_owned())
    }
}
