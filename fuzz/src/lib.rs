//! What the fuzz targets do with an input. Any input may be refused, but none may cause a panic.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use girih::runtime::ir::Body;
use girih::runtime::{Result, Subtarget};
use girih::{FileType, Options};
use girih_dsl::Sources;
use girih_dsl::syntax::{Input, Inputs, load};
use girih_reader::{Scratch, Source};

/// The most work that a module may ask for and still be compiled. A few bytes can name a product of two `i65536`.
const MOST_WORK: u64 = 20_000;

/// The flags and the variant for each architecture, the first of which takes the modules that name none of them.
static VARIANTS: LazyLock<Vec<(Options, Subtarget)>> = LazyLock::new(|| {
    let variant = |flags: &str| {
        let options = Options { threads: Some(NonZeroUsize::MIN), ..girih::llc::options(flags.split(' ')).ok()? };
        Some((options.clone(), girih::subtarget_for(girih::TARGETS, &options).ok()?))
    };
    let flags = [
        "-march=riscv64 -mattr=+m,+a,+d,+c",
        "-march=riscv32",
        "-march=nvptx64 -mcpu=sm_80",
        "-march=amdgcn -mcpu=gfx1100",
    ];
    flags.into_iter().filter_map(variant).collect()
});

/// Reads a module, and compiles it unless it is valid but huge.
pub fn module(bytes: &[u8]) {
    // It could name any file of this machine.
    if bytes.windows(6).any(|word| word == b"incbin") {
        return;
    }
    let Ok(source) = Source::open(bytes) else { return };
    let named = source.triple().and_then(|triple| triple.split('-').next());
    let variant = VARIANTS.iter().find(|(options, _)| options.architecture.as_deref() == named);
    let (options, subtarget) = variant.unwrap_or(&VARIANTS[0]);
    match work(source, subtarget) {
        Ok(..=MOST_WORK) => {
            let file_type = if bytes.len().is_multiple_of(2) { FileType::Assembly } else { FileType::Object };
            _ = girih::compile(
                bytes,
                &Options { file_type, optimize: !bytes.len().is_multiple_of(5), ..options.clone() },
            );
        }
        Ok(_) => {}
        Err(error) => assert!(error.place().is_none_or(|place| place.0 as usize <= bytes.len()), "{error}"),
    }
}

/// Reads the whole of a module, and estimates how many instructions and pages of output it takes.
fn work(source: Source, subtarget: &Subtarget) -> Result<u64> {
    use girih::runtime::ir::SymbolKind::{Function, Variable};
    let (reader, mut scratch, mut body) = (source.read(subtarget)?, Scratch::default(), Body::default());
    let mut work = 0u64;
    for (id, symbol) in &reader.module().symbols {
        let size = match symbol.kind {
            Function { defined: true, .. } => {
                reader.read_body(id, &mut scratch, &mut body)?;
                let types = body.graph.nodes.values().map(|node| node.ty);
                types.map(|ty| u64::from(ty.lanes().max(1)) * u64::from(ty.width() / 32 + 1).pow(2)).sum()
            }
            Variable { size, .. } => size >> 10,
            _ => 0,
        };
        work = work.saturating_add(size + (1 << symbol.align_log2 >> 10));
    }
    Ok(work)
}

/// Parses and expands a description, and renders its errors.
pub fn description(text: &str) {
    // It could name any file of this machine.
    if text.contains("include") {
        return;
    }
    let (input, mut sources) = (Input::Text { path: "fuzz.gtd".into(), text: text.into() }, Sources::default());
    if let Err(errors) = load(&Inputs(vec![input]), &mut sources) {
        assert!(!errors.render(&sources, false).is_empty());
    }
}
