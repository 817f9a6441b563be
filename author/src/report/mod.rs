//! One HTML page about a target: what becomes of each op on each type, its instructions, and its unused rules.

mod grid;

use askama::Template;
use girih_dsl::listing::Written;
use girih_dsl::{Compiled, Sources, Span};
use rustc_hash::FxHashSet;

use crate::records::{self, InstructionRecord};

/// Which rules ran while some modules were compiled.
#[derive(Default)]
pub struct Coverage {
    /// The names of the modules.
    pub inputs: Vec<String>,
    /// The indices of the rewrites.
    pub rewrites: FxHashSet<u16>,
    /// The indices of the patterns.
    pub patterns: FxHashSet<u16>,
}

struct Rule {
    keyword: &'static str,
    place: String,
    left: String,
    right: String,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    name: &'a str,
    /// JSON that cannot end its element.
    plan: String,
    instructions: Vec<InstructionRecord>,
    inputs: &'a [String],
    unused: Vec<Rule>,
    rule_count: usize,
}

/// The page for a description that was compiled with its routes. It opens with these features switched on.
pub fn page(compiled: &Compiled, sources: &Sources, features: &[bool], coverage: &Coverage) -> String {
    let listing = &compiled.listing;
    let all = [(&listing.rewrites, &coverage.rewrites), (&listing.patterns, &coverage.patterns)];
    let all =
        all.into_iter().flat_map(|(rules, ran)| (0..).zip(rules).map(|(index, rule)| (rule, ran.contains(&index))));
    // The tables have several entries for one arm: one for each turn of a `foreach` and each order of operands.
    let mut arms: Vec<(&Written, bool)> = all.collect();
    arms.sort_by_key(|(rule, _)| rule.right);
    let arms: Vec<_> = arms.chunk_by(|first, second| first.0.right == second.0.right).collect();
    let excerpt = |span: Span| crate::excerpt(sources, span);
    let rule = |&(Written { keyword, left, right, .. }, _): &(&Written, bool)| Rule {
        keyword,
        place: sources.place(*right),
        left: excerpt(*left),
        right: if left == right { String::new() } else { excerpt(*right) },
    };
    // The author's own files matter most.
    let mut unused: Vec<_> = arms.iter().filter(|arm| arm.iter().all(|&(_, ran)| !ran)).map(|arm| &arm[0]).collect();
    unused.sort_by_key(|(rule, _)| sources.file(rule.right.file).name.starts_with("prelude/"));
    let page = Page {
        name: compiled.tables.name,
        plan: grid::plan(compiled, sources, features).to_string().replace('<', "\\u003c"),
        instructions: records::instructions(compiled, sources),
        inputs: &coverage.inputs,
        unused: unused.into_iter().map(rule).collect(),
        rule_count: arms.len(),
    };
    page.render().expect("writing to a string cannot fail")
}
