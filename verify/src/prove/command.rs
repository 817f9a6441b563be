//! `girih prove`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;

use girih_dsl::syntax::count;
use girih_dsl::{Compiled, Sources, Span};
use indicatif::{ProgressBar, ProgressStyle};

use super::report::Tally;
use super::{Cache, Options, Outcome, Rule, Verdict, prove, rules, summary};

/// The options of `girih prove`.
#[derive(Debug, clap::Args)]
pub struct Command {
    /// Proves only the rules in files whose names end like this, or only those on one line.
    #[arg(long, value_name = "FILE[:LINE]")]
    only: Vec<String>,
    /// How much work z3 may do on one formula, in millions of its steps.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=4000))]
    effort: u64,
    /// Fails unless this share of the rules is proved.
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    at_least: u8,
    /// Stops at the first wrong rule.
    #[arg(long)]
    fail_fast: bool,
    /// How many rules to prove at once [default: one for each core].
    #[arg(short, long)]
    jobs: Option<NonZeroUsize>,
    /// The file that results are kept in [default: girih/proofs in the user's cache directory].
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
    /// Neither reads nor writes the cache.
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// Also lists the rules that are proved, and those that the target does not use.
    #[arg(short, long)]
    verbose: bool,
    /// The solver.
    #[arg(long, value_name = "PROGRAM", default_value = "z3")]
    z3: PathBuf,
}

impl Command {
    /// Proves the rules of a description, and prints what came of them. An error is the last line of a run that fails.
    pub fn run(&self, compiled: &Compiled, sources: &Sources, colored: bool) -> Result<(), String> {
        let mut rules = rules(compiled);
        if let Some(place) = self.only.iter().find(|place| !rules.iter().any(|rule| is_at(rule, place, sources))) {
            return Err(format!("no rule that {} uses is at `{place}`", compiled.tables.name));
        }
        rules.retain(|rule| self.only.is_empty() || self.only.iter().any(|place| is_at(rule, place, sources)));
        let jobs = self.jobs.or(thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
        let (options, cache) =
            (Options { z3: self.z3.clone(), effort: self.effort, jobs, fail_fast: self.fail_fast }, self.open_cache()?);

        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new(rules.len() as u64).with_style(style);
        let outcomes = prove(compiled, &rules, &options, &cache, |outcome| {
            bar.set_message(sources.place(outcome.rule.left));
            bar.inc(1);
        });
        bar.finish_and_clear();
        let outcomes = outcomes.map_err(|error| error.to_string())?;

        // A reader that has gone away changes nothing about the verdict, so errors in writing are dropped.
        _ = self.print(&outcomes, compiled, sources, colored);
        let Tally { rules, proved, wrong, .. } = Tally::of(&outcomes);
        match wrong {
            0 if 100 * proved >= usize::from(self.at_least) * rules => Ok(()),
            0 => Err(format!("fewer than {}% of the rules are proved", self.at_least)),
            wrong => Err(count(wrong, "wrong rule")),
        }
    }

    fn open_cache(&self) -> Result<Cache, String> {
        let open = |path: &Path| {
            Cache::open(path).map_err(|error| format!("cannot use the cache {}: {error}", path.display()))
        };
        match (&self.cache, crate::cache_folder()) {
            (Some(path), _) => open(path),
            (None, Some(folder)) if !self.no_cache => open(&folder.join("proofs")).or_else(|problem| {
                _ = writeln!(io::stderr(), "warning: {problem}");
                Ok(Cache::default())
            }),
            _ => Ok(Cache::default()),
        }
    }

    fn print(&self, outcomes: &[Outcome], compiled: &Compiled, sources: &Sources, colored: bool) -> io::Result<()> {
        let mut out = io::stdout().lock();
        let mut last_wrong = None;
        for Outcome { rule, verdict, instance, instances } in outcomes {
            let place = sources.place(rule.right);
            match verdict {
                Verdict::Proved if self.verbose => {
                    writeln!(out, "proved {place}: {instance}, in {}", count(*instances, "instance"))?
                }
                Verdict::Vacuous(op) if self.verbose => writeln!(out, "vacuous {place}: `{op}` has no meaning")?,
                Verdict::Proved | Verdict::Vacuous(_) => {}
                Verdict::Unproved(doubt) => writeln!(out, "unproved {place}: {instance}: {doubt}")?,
                // One line stands for several rules, which tend to be wrong alike.
                Verdict::Wrong(_) if last_wrong.replace(rule.right) == Some(rule.right) && !self.verbose => {}
                Verdict::Wrong(example) => {
                    _ = writeln!(io::stderr(), "{}\n", example.diagnostic(rule, instance).render(sources, colored))
                }
            }
        }
        writeln!(out, "{}", summary(outcomes))?;
        if self.only.is_empty() {
            for written in compiled.listing.unused.iter().filter(|_| self.verbose) {
                writeln!(out, "unused {}", sources.place(written.right))?;
            }
            writeln!(
                out,
                "not counted: {} that {} never uses",
                count(compiled.listing.unused.len(), "rule"),
                compiled.tables.name
            )?;
        }
        Ok(())
    }
}

/// Whether a rule is in a file, or has a part on one of its lines.
fn is_at(rule: &Rule, place: &str, sources: &Sources) -> bool {
    let numbered = place.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse::<u32>().ok()?))));
    let (file, line) = numbered.unwrap_or((place, None));
    [rule.left, rule.right].into_iter().any(|span| {
        let lines = sources.origin(span).line..=sources.origin(Span { start: span.end, ..span }).line;
        sources.file(span.file).name.ends_with(file) && line.is_none_or(|line| lines.contains(&line))
    })
}
