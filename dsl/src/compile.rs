//! The description compiler, from files to tables.

use girih_tables::Tables;

use crate::catalog::Example;
use crate::context::{self, Context};
use crate::listing::Listing;
use crate::machine::{self, Machine};
use crate::rules::{self, Rules};
use crate::semantics::Semantics;
use crate::syntax::{self, Description, Inputs};
use crate::{Code, Diagnostic, Diagnostics, Result, Sources, frame, launch, leak, leak_all, object, timing, wave};

/// Every keyword that may begin an item, by the phase that reads it.
const KEYWORDS: &[&[&str]] = &[
    &["target"],
    context::KEYWORDS,
    machine::KEYWORDS,
    frame::KEYWORDS,
    object::KEYWORDS,
    wave::KEYWORDS,
    timing::KEYWORDS,
    launch::KEYWORDS,
    rules::KEYWORDS,
];

/// A description that has passed every check.
#[derive(Debug)]
pub struct Compiled {
    /// What the runtime executes.
    pub tables: &'static Tables,
    /// What its ops, instructions and relocations mean.
    pub semantics: Semantics,
    /// How its rules were written.
    pub listing: Listing,
    /// What the tables were made from.
    pub description: Description,
}

/// Checks a description and compiles it. The files that it reads are added to `sources`, whatever the outcome.
pub fn compile(inputs: &Inputs, sources: &mut Sources) -> Result<Compiled, Diagnostics> {
    compile_listing(inputs, sources, Listing::default())
}

/// Does the same, and lists the [routes](Listing::routes) too.
pub fn compile_with_routes(inputs: &Inputs, sources: &mut Sources) -> Result<Compiled, Diagnostics> {
    compile_listing(inputs, sources, Listing { routes: Some(vec![]), ..Listing::default() })
}

/// Does the same, and gives [advice](Diagnostics::advice) if there are holes.
pub fn compile_with_advice(inputs: &Inputs, sources: &mut Sources) -> Result<Compiled, Diagnostics> {
    compile_listing(inputs, sources, Listing { advises: true, ..Listing::default() })
}

/// Every keyword that may begin an item.
pub fn keywords() -> impl Iterator<Item = &'static str> {
    KEYWORDS.iter().chain([&syntax::KEYWORDS]).flat_map(|list| list.iter().copied())
}

fn compile_listing(inputs: &Inputs, sources: &mut Sources, listing: Listing) -> Result<Compiled, Diagnostics> {
    with_deep_stack(|| {
        let description = syntax::load(inputs, sources)?;
        let (tables, semantics, listing) = tables(&description, sources, listing, None)?;
        Ok(Compiled { tables: leak(tables), semantics, listing, description })
    })
}

/// Checks and compiles a description that is loaded, and on request lists what input can contain.
pub(crate) fn tables(
    description: &Description,
    sources: &Sources,
    listing: Listing,
    examples: Option<&mut Vec<Example>>,
) -> Result<(Tables, Semantics, Listing), Diagnostics> {
    check_keywords(description)?;
    let name = target_name(description)?;
    let cx = Context::new(description, sources)?;
    if cx.features.architectures.is_empty() {
        let error = Diagnostic::new(Code::Missing, description.span(), "no triple names this target");
        return Err(error.help(format!("add `architecture \"{name}\";`")).into());
    }
    cx.listing.replace(listing);
    let mut machine = Machine::new(&cx)?;
    let conventions = machine::conventions(&cx, &machine.registers)?;
    let Rules { ops, intrinsics, plan, hooks, semantics } = rules::lower(&cx, &mut machine, conventions, examples)?;
    let frame = frame::lower(&cx, &machine, ops, conventions)?;
    let wave = wave::lower(&cx, &machine)?;
    let (timing, launch) = (timing::lower(&cx, &machine)?, launch::lower(&cx, &machine, ops)?);
    let object = object::lower(&cx, &machine)?;

    let Machine { registers, immediates, defs, shapes, .. } = machine;
    let (big_endian, spaces) = (cx.big_endian, leak_all(cx.spaces.iter().copied()));
    let layouts = cx.layouts()?;
    let listing = cx.listing.take();
    let (mut features, aliases) = cx.finish();
    features.reservations = leak_all(registers.reservations);
    let tables = Tables {
        name,
        features,
        big_endian,
        spaces,
        layouts,
        aliases,
        ops,
        intrinsics,
        plan,
        hooks,
        registers: leak_all(registers.list),
        classes: leak_all(registers.classes),
        immediates: leak_all(immediates.list),
        instructions: leak_all(defs.iter().map(|def| def.info)),
        shapes: leak_all(shapes),
        conventions,
        frame,
        wave,
        timing,
        launch,
        object,
    };
    Ok((tables, semantics, listing))
}

fn check_keywords(description: &Description) -> Result<(), Diagnostics> {
    let (known, mut errors) = (KEYWORDS.concat(), Diagnostics::default());
    for keyword in description.declarations.iter().map(|decl| decl.keyword) {
        if !known.contains(&keyword.text) {
            errors.push(match syntax::KEYWORDS.contains(&keyword.text) {
                true if keyword.text == "import" => Diagnostic::new(
                    Code::Malformed,
                    keyword.span,
                    "a layer has one `import` at most, outside any block",
                ),
                true => Diagnostic::new(Code::Malformed, keyword.span, format!("malformed `{keyword}`")),
                false => Diagnostic::unknown("keyword", keyword.text, keyword.span, keywords()),
            });
        }
    }
    errors.finish(())
}

fn target_name(description: &Description) -> Result<&'static str> {
    let missing =
        || Diagnostic::new(Code::Missing, description.span(), "the target has no name").help("add `target name;`");
    Ok(description.latest("target")?.ok_or_else(missing)?.takes(&[])?.single()?.name()?.text)
}

/// Runs a job with enough stack for the deepest expressions that the limits allow, whatever thread asks.
pub(crate) fn with_deep_stack<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(512 << 20).spawn_scoped(scope, job);
        thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
