//! Follows the plan from an op to the instructions that it ends in.

use std::fmt::Write;

use girih_dsl::context::type_named;
use girih_dsl::listing::{Route, Step};
use girih_dsl::{Sources, nearest};
use girih_tables::{Condition, IntrinsicMeaning, Op, Tables, Type};
use rustc_hash::FxHashSet;

/// The most cases whose chains one question gets.
const MAX_CASES: usize = 4;

/// The plan of one variant of a target.
pub struct Chains<'a> {
    /// The target.
    pub tables: &'a Tables,
    /// Its plan.
    pub routes: &'a [Route],
    /// Its description's files.
    pub sources: &'a Sources,
    /// Whether a condition holds of the variant.
    pub holds: &'a dyn Fn(Condition) -> bool,
}

impl Chains<'_> {
    /// The chain of rules for each case that some words name: an op or an intrinsic, and then its attributes and its
    /// last types, as in `setcc ule i1`.
    pub fn explain(&self, question: &str) -> Result<String, String> {
        let spaced = question.replace("vec(", "").replace(" x ", "x").replace(['<', '>', '[', ']'], " ");
        let spaced = join_vectors(&spaced);
        let mut words = spaced.split([' ', ',']).filter(|word| !word.is_empty());
        let op = self.op_named(words.next().unwrap_or_default())?;
        let (types, attributes): (Vec<_>, Vec<_>) = words.partition(|word| parse_type(word).is_some());
        let class = |ty: Type| self.tables.plan.classes.of(ty);
        let classes: Vec<_> = types.into_iter().filter_map(parse_type).map(class).collect();
        let is_named = |route: &Route| {
            let own: Vec<_> = route.name.rsplit_once('[').map_or("", |(_, rest)| rest).split([' ', ',', ']']).collect();
            route.op == op
                && route.types.iter().map(|&ty| class(ty)).collect::<Vec<_>>().ends_with(&classes)
                && attributes.iter().all(|word| own.contains(word))
                && self.step(route).is_some()
        };
        let mut named: Vec<_> = (0..self.routes.len()).filter(|&index| is_named(&self.routes[index])).collect();
        if named.iter().any(|&index| (self.holds)(self.routes[index].input)) {
            named.retain(|&index| (self.holds)(self.routes[index].input));
        }
        if named.is_empty() {
            return Err(format!("no case like `{}` can occur with these features", question.escape_debug()));
        }
        let mut text = String::new();
        for &index in named.iter().take(MAX_CASES) {
            self.write(&mut text, index, 0, &mut FxHashSet::default());
        }
        if let Some(next) = named.get(MAX_CASES) {
            let more = named.len() - MAX_CASES;
            _ = writeln!(text, "and {more} more, such as {}; name more types or attributes", self.routes[*next].name);
        }
        Ok(text)
    }

    fn op_named(&self, name: &str) -> Result<Op, String> {
        let Tables { ops, intrinsics, .. } = self.tables;
        let intrinsic = intrinsics.iter().find_map(|intrinsic| match intrinsic.meaning {
            IntrinsicMeaning::Op(op) if intrinsic.name == name => Some(op),
            _ => None,
        });
        intrinsic.or(ops.iter().position(|op| op.name == name).map(|index| Op(index as u16))).ok_or_else(|| {
            let hint = nearest(name, ops.iter().map(|op| op.name)).map(|near| format!("; did you mean `{near}`?"));
            format!("{} has no op `{}`{}", self.tables.name, name.escape_debug(), hint.unwrap_or_default())
        })
    }

    fn step<'r>(&self, route: &'r Route) -> Option<&'r Step> {
        route.steps.iter().find(|(when, _)| (self.holds)(*when)).map(|(_, step)| step)
    }

    /// Writes a case, and below it those that it makes. Each is followed once, which bounds the depth.
    fn write(&self, text: &mut String, index: usize, depth: usize, seen: &mut FxHashSet<usize>) {
        let route = &self.routes[index];
        let Some(step) = self.step(route).filter(|step| depth == 0 || !matches!(step, Step::Builtin)) else { return };
        if !seen.insert(index) {
            return;
        }
        _ = writeln!(
            text,
            "{:indent$}{}: {}",
            "",
            route.name,
            describe(self.tables, self.sources, route, step),
            indent = 2 * depth
        );
        if let Step::Rewrite(_, made) = step {
            made.iter()
                .filter(|(when, _)| (self.holds)(*when))
                .for_each(|&(_, next)| self.write(text, next, depth + 1, seen));
        }
    }
}

/// What a step does, and where the description says so.
pub(crate) fn describe(tables: &Tables, sources: &Sources, route: &Route, step: &Step) -> String {
    match step {
        Step::Builtin => "handled by the runtime".to_owned(),
        Step::Call => format!("a call to {}", tables.op(route.op).routine.unwrap_or(&route.name)),
        Step::Select(span, opcodes) => {
            let names: Vec<_> = opcodes.iter().map(|&opcode| tables.instruction(opcode).name).collect();
            let made = if names.is_empty() { "no instruction".to_owned() } else { names.join(", ") };
            format!("{made}, by the pattern at {}", sources.place(*span))
        }
        Step::Rewrite(span, _) => {
            format!("{}, by the rule at {}", crate::excerpt(sources, *span), sources.place(*span))
        }
        Step::Refuse(span, message) => format!("refused at {}: {message}", sources.place(*span)),
    }
}

/// Spells what is left of each `vec(4, i8)` as `4xi8`.
fn join_vectors(text: &str) -> String {
    let vector = |part: &str| match part.rsplit_once(',') {
        Some((lanes, lane)) => format!("{lanes}x{} ", lane.trim()),
        None => part.to_owned(),
    };
    text.split_inclusive(')').map(|part| part.strip_suffix(')').map_or(part.to_owned(), vector)).collect()
}

fn parse_type(word: &str) -> Option<Type> {
    let Some((lanes, lane)) = word.split_once('x') else { return type_named(word) };
    let (lanes, lane) = (lanes.parse::<u32>().ok()?, type_named(lane)?);
    (1..=Type::MAX_BITS / lane.width()).contains(&lanes).then(|| lane.with_lanes(lanes))
}
