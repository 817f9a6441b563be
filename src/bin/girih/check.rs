//! `girih check`.

use std::io::{self, Write};

use clap::Args;
use girih::description::{is_colored, layers, report_errors, sources};
use girih_dsl::syntax::count;
use girih_dsl::{Advice, Code, Diagnostics, Primitive, Sources};
use girih_tables::{Opcode, Tables};

use crate::target::Layers;

/// How many primitives come with a rule. Where more are missing, their list stands in for the errors.
const FEW: usize = 5;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    layers: Layers,
    /// On an unfinished target, shows every hole's error and every primitive's rule.
    #[arg(long)]
    all: bool,
}

impl Check {
    pub fn run(self) -> Result<(), String> {
        let (inputs, mut sources) = (layers(self.layers.prelude.clone(), &self.layers.files), sources());
        let compiled =
            girih_dsl::compile_with_advice(&inputs, &mut sources).map_err(|errors| self.report(&errors, &sources))?;
        // A reader that has gone away changes nothing about the verdict.
        _ = writeln!(io::stdout(), "{}", summary(compiled.tables));
        Ok(())
    }

    fn report(&self, errors: &Diagnostics, sources: &Sources) -> String {
        let Some(advice) = &errors.advice else {
            return report_errors(errors, sources);
        };
        if self.all || advice.primitives.len() <= FEW {
            return format!("{}\n\n{}", report_errors(errors, sources), primitives(advice, usize::MAX));
        }
        let others = errors.list().iter().filter(|error| ![Code::Hole, Code::Unselectable].contains(&error.code));
        let others: String = others.map(|error| error.render(sources, is_colored()) + "\n\n").collect();
        let missing = count(advice.primitives.len(), "primitive");
        format!("{others}error[{}]: the target lacks {missing}\n\n{}", Code::Hole, primitives(advice, FEW))
    }
}

/// The first of the primitives with their rules, and the names of the rest, as text that a description can hold.
fn primitives(advice: &Advice, shown: usize) -> String {
    let (first, rest) = advice.primitives.split_at(shown.min(advice.primitives.len()));
    let with_rule = |(place, Primitive { case, holes, rule }): (usize, &Primitive)| {
        format!("// {place}. {case} is needed by {holes} of {}.\n{rule}", count(advice.holes, "hole"))
    };
    let mut parts: Vec<String> = (1..).zip(first).map(with_rule).collect();
    if !rest.is_empty() {
        let lines = rest.chunks(FEW).map(|line| line.iter().map(|it| &*it.case).collect::<Vec<_>>().join(", "));
        parts.push(format!("// Then, with `--all` for their rules:\n// {}", lines.collect::<Vec<_>>().join(",\n// ")));
    }
    parts.join("\n\n")
}

fn summary(tables: &Tables) -> String {
    let counts = [
        count(tables.features.list.len(), "feature"),
        count(tables.instructions.len() - Opcode::PSEUDO.len(), "instruction"),
        count(tables.ops.len(), "op"),
        count(tables.plan.rewrites.len(), "rewrite"),
        count(tables.plan.patterns.len(), "pattern"),
    ];
    format!("{} is total: {}", tables.name, counts.join(", "))
}
