//! A target's variants and refusals, as Markdown for its users.

use girih_tables::{Condition, FeatureId, Features, IntrinsicMeaning, Preset};
use rustc_hash::FxHashSet;

use crate::catalog::{Catalog, Spelling};

/// The most inputs, or tests of features, that one row spells out.
const LONGEST_LIST: usize = 8;

impl Catalog {
    /// A section that lists the target's architectures, features, processors and ABIs, and what it refuses.
    pub fn markdown(&self) -> String {
        let features = &self.tables.features;
        let flagged = features.list.iter().filter(|feature| !feature.flag.is_empty());
        let flags = flagged.map(|feature| {
            [feature.name.to_owned(), code([feature.flag]), names(features, &nearest(features, feature.implies))]
        });
        let presets = |list: &[Preset], title| {
            let row =
                |preset: &Preset| [code([preset.name]), when(features, preset.when), names(features, preset.features)];
            table([title, "Available", "Switches on"], list.iter().map(row))
        };
        let rules = features.requirements.iter().map(|(_, message)| [(*message).to_owned()]);
        let parts = [
            format!("## {}\n", self.tables.name),
            presets(features.architectures, "Architecture"),
            table(["Feature", "In `-mattr`", "Implies"], flags),
            table(
                ["Accepted in `-mattr`, and ignored"],
                (!features.ignored.is_empty()).then(|| [code(features.ignored.iter().copied())]),
            ),
            presets(features.processors, "Processor"),
            presets(features.abis, "ABI"),
            table(["Combinations that are refused"], rules),
            table(["Refused input", "When", "Message"], self.refusals()),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// One row for each message and condition. An op of which only some cases are refused says so.
    fn refusals(&self) -> Vec<[String; 3]> {
        let mut groups: Vec<((Condition, &str), Vec<String>)> = vec![];
        let mut add = |refusal, input: String| match groups.iter_mut().find(|(known, _)| *known == refusal) {
            Some((_, inputs)) if inputs.contains(&input) => {}
            Some((_, inputs)) => inputs.push(input),
            None => groups.push((refusal, vec![input])),
        };
        for examples in self.examples.chunk_by(|x, y| x.op == y.op) {
            let name = match examples[0].spelling {
                Spelling::Intrinsic(name) => name,
                Spelling::Instruction(_) => self.tables.op(examples[0].op).name,
            };
            for refusal in examples.iter().flat_map(|example| &example.refusals) {
                let always = examples.iter().all(|example| example.refusals.contains(refusal));
                add(*refusal, format!("{}`{name}`", if always { "" } else { "some cases of " }));
            }
        }
        for intrinsic in self.tables.intrinsics {
            if let IntrinsicMeaning::Refused(message) = intrinsic.meaning {
                add((Condition::ALWAYS, message), code([intrinsic.name]));
            }
        }
        let row = |((condition, message), inputs): ((Condition, &str), Vec<String>)| {
            [summary(&inputs), when(&self.tables.features, condition), message.to_owned()]
        };
        groups.into_iter().map(row).collect()
    }
}

/// A list of inputs. Of a long one, the intrinsics are given by the first three words of their names.
fn summary(inputs: &[String]) -> String {
    let family = |input: &String| match input.match_indices('.').nth(2) {
        Some((end, _)) if inputs.len() > LONGEST_LIST => {
            format!("some of `{}.*`", &input[input.find('`').unwrap_or(0) + 1..end])
        }
        _ => input.clone(),
    };
    let mut entries: Vec<String> = inputs.iter().map(family).collect();
    let mut seen = FxHashSet::default();
    entries.retain(|entry| seen.insert(entry.clone()));
    entries.join(", ")
}

/// Those of some features that none of the others implies.
fn nearest(features: &Features, list: &[FeatureId]) -> Vec<FeatureId> {
    let is_implied = |id: &FeatureId| list.iter().any(|other| features.list[other.index()].implies.contains(id));
    list.iter().copied().filter(|id| !is_implied(id)).collect()
}

fn code<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

fn names(features: &Features, list: &[FeatureId]) -> String {
    list.iter().map(|feature| features.list[feature.index()].name).collect::<Vec<_>>().join(", ")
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
