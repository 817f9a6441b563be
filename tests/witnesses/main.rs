//! Tests of the proof of totality: what the checker accepts, the real reader and runtime have to compile.
//!
//! Each test takes a seeded slice. With `GIRIH_EXHAUSTIVE=1` it takes everything, which wants `--profile quick`.

#[cfg(feature = "riscv")]
mod shipped;

use std::sync::atomic::{AtomicUsize, Ordering};

use girih::{Hook, HookContext, Options, Target, Value};
use girih_dsl::Sources;
use girih_dsl::catalog::Catalog;
use girih_dsl::syntax::{self, Description, Input, Inputs};
use girih_verify::testing::{Bench, Failure, Slice, Verdict};

const TOY: &str = "tests/ui/toy.gtd";

fn is_exhaustive() -> bool {
    std::env::var_os("GIRIH_EXHAUSTIVE").is_some()
}

fn slice(seed: u64) -> Slice<'static> {
    if is_exhaustive() { Slice::ALL } else { Slice { seed, per_op: 4, bits: 400, op: None } }
}

fn load(layers: impl IntoIterator<Item = Input>) -> (Description, Sources) {
    let mut sources = Sources::default();
    let description = syntax::load(&Inputs([Input::Prelude].into_iter().chain(layers).collect()), &mut sources);
    (description.unwrap_or_else(|errors| panic!("{}", errors.render(&sources, false))), sources)
}

fn catalog(layers: impl IntoIterator<Item = Input>) -> Catalog {
    let (description, sources) = load(layers);
    Catalog::new(&description, &sources).unwrap_or_else(|errors| panic!("{}", errors.render(&sources, false)))
}

fn file(path: &str) -> Input {
    Input::File(path.into())
}

fn options(triple: &str, features: &str) -> Options {
    Options { triple: Some(triple.into()), features: features.into(), verify: true, ..Options::default() }
}

/// What came of the programs that did not go wrong.
#[derive(Debug, Default)]
struct Tally {
    compiled: usize,
    refused: usize,
    agreed: usize,
}

fn try_on(
    catalog: &Catalog,
    hooks: &'static [Hook],
    options: &Options,
    job: impl FnOnce(&Bench) -> Vec<Verdict>,
) -> (Tally, Vec<Failure>) {
    let targets = [Target { tables: catalog.tables, hooks }];
    let subtarget = &girih::subtarget_for(&targets, options).unwrap();
    let compiler = &|text: &str| girih::compile_for(&targets, text.as_bytes(), options).map_err(|error| error.message);
    let (mut tally, mut failures) = (Tally::default(), vec![]);
    for verdict in job(&Bench { catalog, subtarget, compiler }) {
        match verdict {
            Verdict::Compiled | Verdict::NotRun(_) => tally.compiled += 1,
            Verdict::Refused => tally.refused += 1,
            Verdict::Agreed { .. } => tally.agreed += 1,
            Verdict::Failed(failure) => failures.push(failure),
        }
    }
    (tally, failures)
}

fn passes(
    catalog: &Catalog,
    hooks: &'static [Hook],
    options: &Options,
    job: impl FnOnce(&Bench) -> Vec<Verdict>,
) -> Tally {
    let (tally, failures) = try_on(catalog, hooks, options, job);
    if let Some(first) = failures.first() {
        let all: String = failures.iter().map(|failure| format!("{}: {}\n", failure.name, failure.reason)).collect();
        panic!("{all}\n{} fail on {:?} {}. The first is {first}", failures.len(), options.triple, options.features);
    }
    tally
}

/// Counts the witnesses that compile and those that are refused.
fn compile_witnesses(catalog: &Catalog, hooks: &'static [Hook], options: &Options, slice: Slice) -> (usize, usize) {
    let tally = passes(catalog, hooks, options, |bench| bench.compile_witnesses(slice));
    (tally.compiled, tally.refused)
}

#[test]
fn a_16_bit_big_endian_toy_compiles_its_witnesses() {
    let (compiled, refused) = compile_witnesses(&catalog([file(TOY)]), &[], &options("toy", ""), slice(10));
    assert!(compiled > 800 && refused > 0, "{compiled} compile and {refused} are refused");
}

#[test]
fn a_target_without_libraries_refuses_what_needs_them() {
    let without = |settings: &[&str]| {
        let text = settings.iter().map(|name| format!("override let {name} = false;")).collect();
        catalog([file(TOY), Input::Text { path: "settings.gtd".into(), text }])
    };
    let message = |catalog: &Catalog, body: &str| {
        let (targets, text) =
            ([Target { tables: catalog.tables, hooks: &[] }], format!("define void @f(ptr %p) {{ {body}\nret void }}"));
        girih::compile_for(&targets, text.as_bytes(), &options("toy", "")).unwrap_err().message
    };
    let update = |ty, op| format!("%x = load {ty}, ptr %p\n%y = {op} {ty} %x, %x\nstore {ty} %y, ptr %p");
    let sine = |ty| format!("%x = load {ty}, ptr %p\n%y = call {ty} @llvm.sin({ty} %x)\nstore {ty} %y, ptr %p");

    let bare = without(&["has_libc", "has_libgcc", "has_libatomic"]);
    let (compiled, refused) = compile_witnesses(&bare, &[], &options("toy", ""), slice(11));
    assert!(compiled > 300 && refused > 300, "{compiled} compile and {refused} are refused");
    assert!(message(&bare, &update("double", "fadd")).contains("needs `__adddf3`, and this target has no libgcc; use"));
    assert!(message(&bare, &sine("float")).contains("needs `sinf`, and this target has no C library; call"));
    assert!(message(&bare, "store atomic i8 0, ptr %p seq_cst, align 1").contains("needs `__atomic_store`"));
    assert!(message(&without(&["long_double_is_quad"]), &sine("fp128")).contains("needs `sinl`"));
}

static HOOK_RUNS: AtomicUsize = AtomicUsize::new(0);

fn count_ones(context: &mut HookContext, operands: &[Value]) -> Value {
    HOOK_RUNS.fetch_add(1, Ordering::Relaxed);
    let ty = context.result_type();
    [(1, 0x5555), (2, 0x3333), (4, 0x0f0f), (8, 0x00ff)].into_iter().fold(operands[0], |sums, (shift, mask)| {
        let (shift, mask) = (context.constant(ty, shift), context.constant(ty, mask));
        let shifted = context.emit("lshr", ty, &[sums, shift]);
        let halves = [sums, shifted].map(|half| context.emit("and", ty, &[half, mask]));
        context.emit("add", ty, &halves)
    })
}

#[test]
fn a_toy_with_vectors_and_a_hook_compiles_its_witnesses() {
    let mut catalog = catalog([file(TOY), file("tests/witnesses/vector.gtd")]);
    let hooks = &[Hook::Rewrite(count_ones)];
    compile_witnesses(&catalog, hooks, &options("toy", ""), Slice { op: Some("ctpop"), ..Slice::ALL });
    assert!(HOOK_RUNS.load(Ordering::Relaxed) > 0);

    // The plain toy covers the other types.
    catalog.examples.retain(|example| example.types.iter().any(|ty| ty.lanes() > 1 && ty.width() == 16));
    let (compiled, _) = compile_witnesses(&catalog, hooks, &options("toy", ""), slice(12));
    assert!(compiled > 500, "only {compiled} witnesses");
}

#[test]
fn deleting_a_rule_fails_the_check_or_leaves_every_witness_compiling() {
    let (mut description, sources) = load([file(TOY)]);
    let is_rule =
        |&at: &usize| ["legalize", "pattern", "refuse", "def"].contains(&description.declarations[at].keyword.text);
    let mut rules: Vec<usize> = (0..description.declarations.len()).filter(is_rule).collect();
    if !is_exhaustive() {
        fastrand::Rng::with_seed(1).shuffle(&mut rules);
        rules.truncate(6);
    }
    let (mut caught, mut harmless) = (0, 0);
    for at in rules {
        let rule = description.declarations.remove(at);
        match Catalog::new(&description, &sources) {
            Err(_) => caught += 1,
            Ok(catalog) => {
                eprintln!("without `{}` at {:?}", sources.text(rule.span), sources.origin(rule.span));
                let everywhere = Slice { seed: at as u64, per_op: 1, bits: 128, op: None };
                compile_witnesses(&catalog, &[], &options("toy", ""), everywhere);
                if let Some(syntax::ExprKind::Node(head, _)) = rule.head.first().map(|left| &left.kind) {
                    let its_op = Slice { per_op: 100, op: Some(head.name.text), ..everywhere };
                    compile_witnesses(&catalog, &[], &options("toy", ""), its_op);
                }
                harmless += 1;
            }
        }
        description.declarations.insert(at, rule);
    }
    assert!(caught > 0 && harmless > 0, "{caught} deletions fail the check and {harmless} pass it");
}
