//! One check: finds the description that a file is part of, and reports its names and then its errors.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use girih_dsl::syntax::{Input, Inputs, TokenKind, check_syntax, load, tokens};
use girih_dsl::{Diagnostic, Sources, Span, compile};
use serde::{Deserialize, Serialize};

use super::symbols::{self, Symbol};
use super::text::{Lines, Location};

/// How many folders above a file its description may begin.
const MAX_ASCENT: usize = 3;

/// What to check.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub file: PathBuf,
    pub texts: BTreeMap<PathBuf, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Finding {
    Names { symbols: Vec<Symbol>, files: Vec<PathBuf> },
    Problems { problems: Vec<Problem>, about: PathBuf },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Problem {
    pub at: Location,
    pub code: String,
    pub message: String,
    pub related: Vec<(Location, String)>,
}

/// Does the check that the standard input asks for. Files that are built in are copied to `cache`, for editors to show.
pub fn check(fresh: impl Fn() -> Sources, cache: &Path) -> Result<(), Box<dyn Error>> {
    let job: Job = serde_json::from_reader(io::stdin().lock())?;
    let sources = || {
        let mut sources = fresh();
        sources.unsaved = job.texts.clone().into_iter().collect();
        sources
    };
    let report = |finding: Finding| writeln!(io::stdout(), "{}", serde_json::to_string(&finding)?);
    let has_file =
        |read: &Sources| read.files().iter().any(|it| it.path.as_ref().is_some_and(|own| is_same(own, &job.file)));
    for inputs in candidates(&job, &sources()) {
        let mut read = sources();
        let loaded = load(&inputs, &mut read);
        if !has_file(&read) {
            continue;
        }
        let places = Places::new(&read, cache);
        if let Ok(description) = loaded {
            report(Finding::Names { symbols: symbols::of(&description, &places), files: places.paths.clone() })?;
        }
        let errors = compile(&inputs, &mut sources()).err().unwrap_or_default();
        let problems = errors.list().iter().map(|error| places.problem(error)).collect();
        return Ok(report(Finding::Problems { problems, about: job.file.clone() })?);
    }
    // It is part of no description yet.
    let (mut read, text) = (Sources::default(), text_of(&job, &job.file));
    let file = read.add(job.file.display().to_string(), "", Some(job.file.clone()), text);
    let problems =
        check_syntax(&read, file).err().iter().map(|error| Places::new(&read, cache).problem(error)).collect();
    Ok(report(Finding::Problems { problems, about: job.file })?)
}

fn is_same(path: &Path, canonical: &Path) -> bool {
    path.canonicalize().is_ok_and(|own| own == canonical)
}

fn text_of(job: &Job, path: &Path) -> String {
    job.texts.get(path).cloned().or_else(|| fs::read_to_string(path).ok()).unwrap_or_default()
}

/// The descriptions that the file may be part of: its own, and then those that begin near it.
fn candidates<'a>(job: &'a Job, sources: &Sources) -> impl Iterator<Item = Inputs> + use<'a> {
    let shipped = sources.library.first().map(|(_, input)| input.clone());
    let within = |folder: &Path| {
        let mut paths: Vec<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "gtd"));
        paths.sort();
        paths
    };
    let paths = [job.file.clone()].into_iter().chain(job.file.ancestors().skip(1).take(MAX_ASCENT).flat_map(within));
    paths.filter_map(move |path| match path.file_name()? == "prelude.gtd" {
        true => Some(Inputs(vec![Input::File(path), shipped.clone()?])),
        false => begins_a_layer(&text_of(job, &path)).then(|| Inputs::target(Input::File(path))),
    })
}

/// Whether a text has a `target` or an `import` item.
fn begins_a_layer(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| line.starts_with("target") || line.starts_with("import"));
    lines.any(|line| matches!(tokens(line)[..], [first, second, ..] if first.text.len() == 6 && second.kind != TokenKind::Mark))
}

/// Turns spans into what a client can show.
pub(super) struct Places<'a> {
    pub sources: &'a Sources,
    paths: Vec<PathBuf>,
    lines: Vec<Lines<'a>>,
}

impl<'a> Places<'a> {
    fn new(sources: &'a Sources, cache: &Path) -> Places<'a> {
        let path = |source: &girih_dsl::source::Source| match &source.path {
            Some(path) => path.canonicalize().unwrap_or_else(|_| path.clone()),
            None => {
                let copy = cache.join(&source.name);
                // If this fails, only going to a definition there does.
                if fs::read_to_string(&copy).ok().as_ref() != Some(&source.text) {
                    _ = fs::create_dir_all(copy.parent().unwrap_or(cache))
                        .and_then(|()| fs::write(&copy, &source.text));
                }
                copy
            }
        };
        let lines = sources.files().iter().map(|source| Lines::new(&source.text)).collect();
        Places { sources, paths: sources.files().iter().map(path).collect(), lines }
    }

    pub fn location(&self, span: Span) -> Location {
        let file = span.file.0 as usize;
        Location { path: self.paths[file].clone(), range: self.lines[file].range(span.range()) }
    }

    fn problem(&self, error: &Diagnostic) -> Problem {
        let lines = [&error.message].into_iter().chain(&error.label).chain(&error.notes).chain(&error.help);
        Problem {
            at: self.location(error.span),
            code: error.code.to_string(),
            message: lines.map(String::as_str).collect::<Vec<_>>().join("\n"),
            related: error.related.iter().map(|(span, text)| (self.location(*span), text.clone())).collect(),
        }
    }
}
