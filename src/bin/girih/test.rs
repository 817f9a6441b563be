//! `girih test`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use clap::Args;
use girih::description::target_of;
use girih::{FileType, Options, Target};
use girih_dsl::catalog::Catalog;
use girih_dsl::syntax::{count, load};
use girih_runtime::Subtarget;
use girih_verify::sim::Simulator;
use girih_verify::testing::{Bench, Failure, Slice, Verdict};

use crate::target::Layers;

/// The most failures of one kind whose programs are shown.
const MAX_SHOWN: usize = 3;

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    layers: Layers,
    /// The one architecture to test.
    #[arg(long)]
    triple: Option<String>,
    /// The processor.
    #[arg(long)]
    cpu: Option<String>,
    /// The features to test, as in `+m,-c`. By default none, and then as many as go together.
    #[arg(long, allow_hyphen_values = true)]
    features: Option<String>,
    /// The ABI's name.
    #[arg(long)]
    abi: Option<String>,
    /// What every random choice follows from, and the seed of the first random program.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Tries only the witnesses of this op, and no random programs.
    #[arg(long)]
    op: Option<String>,
    /// The most examples of each op. By default, all.
    #[arg(long, value_name = "N")]
    per_op: Option<usize>,
    /// The most bits in a witness's types. By default, no limit.
    #[arg(long, value_name = "N")]
    bits: Option<u32>,
    /// The number of random programs, and of random control-flow graphs.
    #[arg(long, value_name = "N", default_value_t = 200)]
    programs: u64,
    /// The number of inputs on which each program has to agree. With 0, witnesses are only compiled.
    #[arg(long, value_name = "N", default_value_t = 8)]
    runs: usize,
}

impl Test {
    pub fn run(self) -> Result<(), String> {
        let (catalog, _) = self.layers.compile(|inputs, sources| Catalog::new(&load(inputs, sources)?, sources))?;
        let targets = [target_of(catalog.tables, girih::TARGETS)?];
        let is_named =
            |name: &String| catalog.examples.iter().any(|example| catalog.tables.op(example.op).name == name);
        if let Some(name) = self.op.as_ref().filter(|name| !is_named(name)) {
            return Err(format!("girih: error: input can contain no op `{}`", name.escape_debug()));
        }
        let (per_op, bits) = (self.per_op.unwrap_or(usize::MAX), self.bits.unwrap_or(u32::MAX));
        let slice = Slice { seed: self.seed, per_op, bits, op: self.op.as_deref() };
        let mut failures = 0;
        for (options, subtarget) in &self.variants(&targets, &catalog)? {
            let compiler =
                &|text: &str| girih::compile_for(&targets, text.as_bytes(), options).map_err(|error| error.message);
            // What stops even an empty module, such as the lack of an object format, is said once.
            compiler("")
                .map_err(|message| format!("girih: error: {}", message.replace("-filetype=asm", "--runs 0")))?;
            let bench = Bench { catalog: &catalog, subtarget, compiler };
            say(format!("{} {}", options.triple.as_deref().unwrap_or_default(), options.features).trim_end());
            let witnesses =
                if self.runs == 0 { bench.compile_witnesses(slice) } else { bench.run_witnesses(slice, self.runs) };
            failures += summarize("witnesses", witnesses);
            if self.runs != 0 && self.op.is_none() && self.programs != 0 {
                let seeds = (0..self.programs).map(|index| self.seed.wrapping_add(index));
                failures += summarize("random programs", bench.run_random_programs(seeds.clone(), self.runs));
                failures += summarize("random graphs", bench.run_random_graphs(seeds, self.runs));
            }
        }
        if failures == 0 { Ok(()) } else { Err(format!("girih: error: {}", count(failures, "failure"))) }
    }

    /// Each variant to test. No feature is added that flushes denormals, which the reference keeps, or that leaves
    /// prologues to a library, which the simulator lacks.
    fn variants(&self, targets: &[Target; 1], catalog: &Catalog) -> Result<Vec<(Options, Subtarget)>, String> {
        let features = &targets[0].tables.features;
        let all = features.architectures.iter().map(|architecture| architecture.name.to_owned());
        let mut variants = vec![];
        for triple in self.triple.clone().map_or_else(|| all.collect(), |triple| vec![triple]) {
            // Only running needs an object, and a description need not have an object format.
            let file_type = if self.runs == 0 { FileType::Assembly } else { Simulator::file_type(targets[0].tables) };
            let plain = Options {
                triple: Some(triple),
                cpu: self.cpu.clone(),
                abi: self.abi.clone(),
                file_type,
                verify: true,
                ..Options::default()
            };
            variants.push(Options { features: self.features.clone().unwrap_or_default(), ..plain.clone() });
            let library_saves = catalog.tables.frame.shared_saves.as_ref().map(|saves| saves.when);
            let beyond_simulation = [Some(catalog.semantics.flushes_denormals), library_saves];
            // Later features tend to imply earlier ones, and so go first.
            let flags =
                features.list.iter().rev().filter(|feature| !feature.flag.is_empty() && self.features.is_none());
            let richest = flags.fold(plain, |options, feature| {
                let more = Options {
                    features: format!("+{},{}", feature.flag, options.features).trim_end_matches(',').into(),
                    ..options.clone()
                };
                let subtarget = girih::subtarget_for(targets, &more);
                let can_run = subtarget.is_ok_and(|it| !beyond_simulation.iter().flatten().any(|&when| it.holds(when)));
                if can_run { more } else { options }
            });
            variants.extend((!richest.features.is_empty()).then_some(richest));
        }
        let (mut usable, mut first_error) = (Vec::<(Options, Subtarget)>::new(), None);
        for options in variants {
            match girih::subtarget_for(targets, &options) {
                // An architecture may have several names.
                Ok(subtarget) if usable.iter().any(|(_, other)| other.features == subtarget.features) => {}
                Ok(subtarget) => usable.push((options, subtarget)),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        first_error.filter(|_| usable.is_empty()).map_or(Ok(usable), |error| Err(report(error)))
    }
}

fn report(error: girih::Error) -> String {
    error.report("girih").replace("-mtriple", "--triple")
}

/// A reader that has gone away changes nothing about the verdict.
fn say(line: &str) {
    _ = writeln!(io::stdout(), "{line}");
}

/// Prints what came of some programs, and gives the number that failed.
fn summarize(kind: &str, verdicts: Vec<Verdict>) -> usize {
    let (total, mut runs, mut failures) = (verdicts.len(), 0, Vec::<Failure>::new());
    let mut outcomes: BTreeMap<String, usize> = BTreeMap::new();
    for verdict in verdicts {
        let outcome = match verdict {
            Verdict::Compiled => "compile".to_owned(),
            Verdict::Refused => "are refused, as the plan says".to_owned(),
            Verdict::NotRun(reason) => format!("only compile: {reason}"),
            Verdict::Agreed { runs: more } => {
                runs += more;
                "agree with the reference".to_owned()
            }
            Verdict::Failed(failure) => {
                failures.push(failure);
                "went wrong".to_owned()
            }
        };
        *outcomes.entry(outcome).or_default() += 1;
    }
    say(&format!("  {kind}: {total}, with {} compared", count(runs, "run")));
    outcomes.iter().for_each(|(outcome, number)| say(&format!("  {number:8} {outcome}")));
    for (index, failure) in failures.iter().enumerate() {
        say(&if index < MAX_SHOWN { format!("\n{failure}") } else { format!("{}: {}", failure.name, failure.reason) });
    }
    failures.len()
}
