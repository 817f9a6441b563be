//! Writes a target's tables as Rust, which is all data.

use std::path::Path;

use askama::Template;
use databake::{Bake, CrateEnv};
use girih_tables::{Plan, Tables};

use crate::compile::Compiled;
use crate::syntax::{self, Decl, ExprKind, Input, Inputs};
use crate::{Sources, compile};

/// How many elements of a long table share one constant. rustc's time grows faster than a constant's size.
const ELEMENTS_PER_CONSTANT: usize = 16;

#[derive(Template)]
#[template(path = "target.rs.jinja", escape = "none")]
struct TargetTemplate {
    name: &'static str,
    /// The tables without the long ones.
    rest: String,
    long: Vec<LongTable>,
    trie: &'static [u32],
    hooks: Vec<HookSignature>,
}

struct LongTable {
    name: &'static str,
    element: &'static str,
    /// The Rust for its elements, a few at a time.
    chunks: Vec<Vec<String>>,
    length: usize,
}

struct HookSignature {
    name: &'static str,
    /// Its variant of `Hook`.
    kind: &'static str,
    parameters: usize,
}

impl Compiled {
    /// A Rust expression for the `girih::Target`. It looks for each hook by name, in the scope where it stands.
    pub fn to_rust(&self) -> String {
        let tables = self.tables;
        let plan = Plan { trie: &[], cases: &[], rewrites: &[], patterns: &[], ..tables.plan };
        let long = vec![
            LongTable::new("OPS", "OpInfo", tables.ops),
            LongTable::new("INSTRUCTIONS", "Instruction", tables.instructions),
            LongTable::new("SHAPES", "Shape", tables.shapes),
            LongTable::new("REGISTERS", "RegisterInfo", tables.registers),
            LongTable::new("CASES", "Case", tables.plan.cases),
            LongTable::new("REWRITES", "Rewrite", tables.plan.rewrites),
            LongTable::new("PATTERNS", "Pattern", tables.plan.patterns),
        ];
        let signature = |&name| self.description.all("hook").filter_map(|decl| HookSignature::new(decl, name)).last();
        let template = TargetTemplate {
            name: tables.name,
            rest: bake(&Tables { ops: &[], instructions: &[], shapes: &[], registers: &[], plan, ..*tables }),
            long,
            trie: tables.plan.trie,
            hooks: tables.hooks.iter().filter_map(signature).collect(),
        };
        template.render().expect("writing to a string cannot fail")
    }
}

impl LongTable {
    fn new(name: &'static str, element: &'static str, values: &[impl Bake]) -> LongTable {
        let chunks = values.chunks(ELEMENTS_PER_CONSTANT).map(|chunk| chunk.iter().map(bake).collect()).collect();
        LongTable { name, element, chunks, length: values.len() }
    }
}

impl HookSignature {
    fn new(decl: &Decl, name: &'static str) -> Option<HookSignature> {
        let ExprKind::Call(head, parameters) = &decl.head.first()?.kind else { return None };
        let has = |keyword| decl.head.iter().any(|word| word.is(keyword));
        let kind = [("emits", "Rewrite"), ("appends", "Appendix")].into_iter().find(|&(word, _)| has(word));
        let kind = kind.map_or("Number", |(_, kind)| kind);
        (head.name.text == name).then_some(HookSignature { name, kind, parameters: parameters.len() })
    }
}

fn bake(value: &impl Bake) -> String {
    value.bake(&CrateEnv::default()).to_string()
}

/// For a build script: compiles a description to [Rust](Compiled::to_rust), and tells cargo which files it read.
///
/// The error is the description's errors, ready to print.
pub fn build(description: &Path) -> Result<String, String> {
    let mut sources = Sources::for_cargo();
    let compiled = compile(&Inputs::target(Input::File(description.to_owned())), &mut sources);
    for path in sources.files().iter().filter_map(|source| source.path.as_ref()) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    compiled.map(|compiled| compiled.to_rust()).map_err(|errors| errors.render(&sources, false))
}

/// For a build script: a Rust expression for the files of a description, which [`Input::Embedded`] takes.
pub fn embed(description: &Path) -> Result<String, String> {
    let mut sources = Sources::default();
    let loaded = syntax::load(&Inputs::target(Input::File(description.to_owned())), &mut sources);
    loaded.map_err(|errors| errors.render(&sources, false))?;
    let files = sources.files().iter().filter(|source| source.path.is_some());
    Ok(format!("&{:?}", files.map(|source| (&source.name, &source.text)).collect::<Vec<_>>()))
}
