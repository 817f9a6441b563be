//! A target's variants and refusals, as Markdown for its users.

use girih_tables::{Condition, Features, IntrinsicMeaning, Preset};
use rustc_hash::FxHashSet;

use crate::catalog::{Catalog, Spelling};

/// The most inputs, or tests of features, that one row spells out.
const LONGEST_LIST: usize = 8;

/// The inputs that are refused for one cause: those that always are, and those of which only some cases are.
type Inputs<'a> = [Vec<&'a str>; 2];

impl Catalog {
    /// A section that lists the target's architectures, features, processors and ABIs, and what it refuses.
    pub fn markdown(&self) -> String {
        let features = &self.tables.features;
        let flags = features.list.iter().map(|feature| feature.flag).filter(|flag| !flag.is_empty());
        let causes: Vec<_> = features.requirements.iter().map(|(_, message)| cause(message)).collect();
        let lists = [
            ["Architectures".to_owned(), presets(features, features.architectures)],
            ["Processors".to_owned(), presets(features, features.processors)],
            ["ABIs".to_owned(), presets(features, features.abis)],
            ["Features".to_owned(), code(flags)],
            ["Accepted, and not used".to_owned(), code(features.ignored.iter().copied())],
            ["Refused combinations".to_owned(), causes.join("; ")],
        ];
        let lists = table(["", "Names"], lists.into_iter().filter(|[_, names]| !names.is_empty()));
        let refusals = table(["Cause of a refusal", "When", "Every case of", "Some cases of"], self.refusals());
        format!("## {}\n\n{lists}\n{refusals}", self.tables.name)
    }

    /// One row for each cause and condition.
    fn refusals(&self) -> Vec<[String; 4]> {
        let mut groups: Vec<((&str, String), Inputs)> = vec![];
        let mut add = |(condition, message), is_partial: bool, input| {
            let key = (cause(message), when(&self.tables.features, condition));
            let index = groups.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
                groups.push((key, Inputs::default()));
                groups.len() - 1
            });
            let inputs = &mut groups[index].1[usize::from(is_partial)];
            if !inputs.contains(&input) {
                inputs.push(input);
            }
        };
        for examples in self.examples.chunk_by(|x, y| x.op == y.op) {
            let name = match examples[0].spelling {
                Spelling::Intrinsic(name) => name,
                Spelling::Instruction(_) => self.tables.op(examples[0].op).name,
            };
            for refusal in examples.iter().flat_map(|example| &example.refusals) {
                add(*refusal, !examples.iter().all(|example| example.refusals.contains(refusal)), name);
            }
        }
        for intrinsic in self.tables.intrinsics {
            if let IntrinsicMeaning::Refused(message) = intrinsic.meaning {
                add((Condition::ALWAYS, message), false, intrinsic.name);
            }
        }
        let row = |((cause, when), [whole, part]): ((&str, String), Inputs)| {
            [cause.to_owned(), when, summary(&whole), summary(&part)]
        };
        groups.into_iter().map(row).collect()
    }
}

/// A message without its advice, and without the name of the routine that is missing.
fn cause(message: &str) -> &str {
    let cause = message.split("; ").next().unwrap_or(message);
    cause.split_once("`, and ").filter(|_| cause.starts_with("it needs `")).map_or(cause, |(_, rest)| rest)
}

/// The names of some presets, those with one condition together.
fn presets(features: &Features, list: &[Preset]) -> String {
    let group = |presets: &[Preset]| match (code(presets.iter().map(|preset| preset.name)), presets[0].when) {
        (names, Condition::ALWAYS) => names,
        (names, condition) => format!("{names} ({})", when(features, condition)),
    };
    list.chunk_by(|first, second| first.when == second.when).map(group).collect::<Vec<_>>().join("; ")
}

/// A list of inputs. In a long one, several that begin alike are given as that beginning and an ellipsis.
fn summary(inputs: &[&str]) -> String {
    let family = |input: &str| match input.match_indices('.').nth(2) {
        Some((end, _)) => input[..=end].to_owned(),
        None if input.starts_with("atomic_") => "atomic_".to_owned(),
        None => input.to_owned(),
    };
    let entry = |&input: &&str| {
        let kin = inputs.iter().filter(|other| family(other) == family(input));
        if inputs.len() > LONGEST_LIST && kin.count() > 1 { family(input) + "…" } else { input.to_owned() }
    };
    let (mut entries, mut seen): (Vec<String>, _) = (inputs.iter().map(entry).collect(), FxHashSet::default());
    entries.retain(|entry| seen.insert(entry.clone()));
    code(entries.iter().map(String::as_str))
}

fn code<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

/// A condition in words: each way through its decision diagram, if those are few.
pub fn when(features: &Features, condition: Condition) -> String {
    let (mut ways, mut pending) = (vec![], vec![(condition, vec![])]);
    while let Some((condition, tests)) = pending.pop() {
        match condition {
            Condition::NEVER => {}
            Condition::ALWAYS if tests.is_empty() => return "always".to_owned(),
            Condition::ALWAYS if ways.len() + tests.len() > LONGEST_LIST => return "on some variants".to_owned(),
            Condition::ALWAYS => ways.push(tests.join(", ")),
            _ => {
                let decision = features.decisions[condition.index()];
                for (next, word) in [(decision.off, "without"), (decision.on, "with")] {
                    let test = format!("{word} {}", features.list[decision.feature.index()].name);
                    pending.push((next, [&tests[..], &[test]].concat()));
                }
            }
        }
    }
    if ways.is_empty() { "never".to_owned() } else { ways.join("; or ") }
}

/// A table, or nothing if it has no rows.
fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "))
    };
    match rows.into_iter().map(line).collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("{}{}|\n{rows}", line(titles.map(str::to_owned)), "|---".repeat(N)),
    }
}
