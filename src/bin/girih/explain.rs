//! `girih explain`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use girih::description::target_of;
use girih::files::{read_input, write_output};
use girih::runtime::Place;
use girih::runtime::trace::{Account, Trace};
use girih::{Options, Target};
use girih_author::chain::Chains;
use girih_author::excerpt;
use girih_dsl::{Code, Compiled, Sources, compile, compile_with_routes};
use rustc_hash::FxHashMap;

use crate::target::{Features, Layers};

#[derive(Args)]
pub struct Explain {
    /// An error's code, such as G0301; or a shipped target's name or a description's file.
    subject: String,
    /// An op with its attributes and types, as in 'setcc ule i1'; or a module, whose name ends in .ll or .bc.
    question: Option<String>,
    /// A file to use in place of the built-in prelude.
    #[arg(long, value_name = "FILE.gtd")]
    prelude: Option<PathBuf>,
    /// Explains only this function of the module. May be repeated.
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Writes each function's DAG before and after lowering, for Graphviz.
    #[arg(long)]
    dot: bool,
    #[command(flatten)]
    features: Features,
}

impl Explain {
    pub fn run(self) -> Result<(), String> {
        let layers = Layers { files: vec![self.subject.clone().into()], prelude: self.prelude.clone() };
        let text = match &self.question {
            None => Code::explain(&self.subject).ok_or_else(|| {
                format!(
                    "girih: error: no error has the code `{}`; to explain a target, add an op or a module",
                    self.subject.escape_debug()
                )
            })?,
            Some(path) if path.ends_with(".ll") || path.ends_with(".bc") => self.module(&layers, Path::new(path))?,
            Some(question) => self.op(&layers, question)?,
        };
        write_output(Path::new("-"), text.as_bytes())
    }

    fn op(&self, layers: &Layers, question: &str) -> Result<String, String> {
        let (compiled, sources) = layers.compile(compile_with_routes)?;
        let (tables, routes) = (compiled.tables, compiled.listing.routes.as_deref().unwrap_or_default());
        let mut answers = vec![];
        for subtarget in self.features.subtargets(&[Target { tables, hooks: &[] }])? {
            let chains = Chains { tables, routes, sources: &sources, holds: &|condition| subtarget.holds(condition) };
            let chain = chains.explain(question).map_err(|message| format!("girih: error: {message}"))?;
            let on = tables.features.list.iter().zip(&subtarget.features).filter(|(_, on)| **on);
            let names: Vec<_> = on.map(|(feature, _)| feature.name).collect();
            answers.push(format!(
                "With {}:\n{chain}",
                if names.is_empty() { "no features".into() } else { names.join(", ") }
            ));
        }
        answers.dedup();
        Ok(answers.join("\n"))
    }

    fn module(&self, layers: &Layers, path: &Path) -> Result<String, String> {
        let ((compiled, sources), (name, input)) = (layers.compile(compile)?, read_input(path)?);
        let target = target_of(compiled.tables, girih::TARGETS)?;
        let accounts = accounts(target, &self.features, &name, &input, self.function.clone())?;
        if let Some(name) = self.function.iter().find(|&name| accounts.iter().all(|account| account.name != *name)) {
            return Err(format!("girih: error: the module does not define a function `{}`", name.escape_debug()));
        }
        let text = path.extension().is_some_and(|extension| extension == "ll").then_some(&*input);
        let texts = accounts
            .iter()
            .map(|account| if self.dot { drawing(account) } else { listing(account, text, &compiled, &sources) });
        Ok(texts.collect::<Vec<_>>().join("\n"))
    }
}

/// Compiles a module, and tells what the rules did to these functions, or else to all.
pub fn accounts(
    target: Target,
    features: &Features,
    name: &str,
    input: &[u8],
    functions: Vec<String>,
) -> Result<Vec<Account>, String> {
    let mut trace = Trace::start(vec![], functions);
    trace.accounts = Some(vec![]);
    let options: Options = features.options();
    girih::compile_traced(&[target], input, &options, &mut trace)
        .map_err(|error| error.report(name).replace("-mtriple", "--triple"))?;
    Ok(trace.accounts.unwrap_or_default())
}

/// The selected instructions with their patterns, each under its line of the input and the rules that rewrote that.
fn listing(account: &Account, input: Option<&[u8]>, compiled: &Compiled, sources: &Sources) -> String {
    let (mut text, mut last) = (format!("{}:\n", account.name.escape_debug()), None);
    let mut rewrites: FxHashMap<u32, Vec<u16>> = FxHashMap::default();
    account.origins.rewrites.iter().for_each(|&(place, rule)| rewrites.entry(place.0).or_default().push(rule));
    let mut introduce = |text: &mut String, place: Place| {
        let line = input.and_then(|input| input.get(place.0 as usize..)?.split(|&byte| byte == b'\n').next());
        let line =
            line.map_or(format!("at offset {}", place.0), |line| String::from_utf8_lossy(line).trim_end().to_owned());
        _ = writeln!(text, "  ; {line}");
        for rule in rewrites.remove(&place.0).unwrap_or_default() {
            let rule = &compiled.listing.rewrites[usize::from(rule)];
            _ = writeln!(
                text,
                "  ;   {} {}, at {}",
                rule.keyword,
                excerpt(sources, rule.left),
                sources.place(rule.right)
            );
        }
    };
    // What was rewritten may have been folded into a later instruction, and have none of its own.
    let mut rewritten: Vec<_> = account.origins.rewrites.iter().map(|&(place, _)| place.0).collect();
    let selected: rustc_hash::FxHashSet<_> = account.instructions.iter().map(|(place, ..)| place.0).collect();
    rewritten.retain(|place| !selected.contains(place));
    rewritten.sort_unstable_by(|first, second| second.cmp(first));
    rewritten.dedup();
    for (place, instruction, pattern) in &account.instructions {
        while let Some(earlier) = rewritten.pop_if(|earlier| *earlier < place.0) {
            introduce(&mut text, Place(earlier));
        }
        if last.replace(*place) != Some(*place) {
            introduce(&mut text, *place);
        }
        let origin = pattern.map(|index| sources.place(compiled.listing.patterns[usize::from(index)].right));
        _ = writeln!(text, "  {instruction:<40} {}", origin.as_deref().unwrap_or("the runtime"));
    }
    text
}

fn drawing(account: &Account) -> String {
    let cluster =
        |(title, graph): (&str, &String)| format!("subgraph cluster_{title} {{\nlabel = \"{title}\";\n{graph}}}\n");
    let clusters: String = ["before", "after"].into_iter().zip(&account.graphs).map(cluster).collect();
    format!("digraph {:?} {{\nnode [shape = box, fontname = monospace];\n{clusters}}}\n", account.name)
}
