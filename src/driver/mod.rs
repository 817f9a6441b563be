//! From the bytes of a module to the bytes of its assembly or object, for any set of targets.

mod error;
mod features;
mod objects;
mod options;
mod pool;
mod stages;
mod variants;

use std::num::NonZeroUsize;
use std::sync::Mutex;

use girih_reader::{Reader, Source};
use girih_runtime::emit::{self, Emitter, OutputOptions, Pieces};
use girih_runtime::ir::{Body, Module, ModuleFlags};
use girih_runtime::trace::{Pass, Trace};
use girih_runtime::{CodeModel, CodeOptions, Context, Pipeline, Subtarget, Target};

use self::error::Fault;
pub(crate) use self::error::suggestion;
pub use self::error::{Error, Stage};
pub use self::objects::subtarget_of_object;
pub(crate) use self::options::code_model;
pub use self::options::{FloatAbi, Options};
use self::variants::{Choice, Variants};

/// Compiles LLVM IR, as text or bitcode, for whichever of `targets` the options or the module name.
pub fn compile_for(targets: &[Target], input: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
    compile_traced(targets, input, options, &mut Trace::default()).map(Pieces::join)
}

/// Does the same, and records what the passes do, up to any error. A trace that is on keeps the work on this thread.
pub fn compile_traced(targets: &[Target], input: &[u8], options: &Options, trace: &mut Trace) -> Result<Pieces, Error> {
    compile(targets, input, options, trace).map_err(|fault| fault.locate(input))
}

/// The one of `targets` that the options name, and the processors that its architecture has.
pub(crate) fn processors_for(targets: &[Target], options: &Options) -> Result<(Target, Vec<&'static str>), Error> {
    let choice = Choice::new(targets, options, None).map_err(|fault| fault.locate(&[]))?;
    Ok((*choice.target, choice.processors().map(|processor| processor.name).collect()))
}

/// The variant of one of `targets` that the options alone name.
pub fn subtarget_for(targets: &[Target], options: &Options) -> Result<Subtarget, Error> {
    let variants = Choice::new(targets, options, None).and_then(|choice| choice.variants(&Module::default()));
    variants.map(Variants::into_module).map_err(|fault| fault.locate(&[]))
}

/// A function that a module defines, and the variant that [`compile_for`] compiles it for.
pub fn function_for(
    targets: &[Target],
    input: &[u8],
    options: &Options,
    name: &str,
) -> Result<(Subtarget, Body), Error> {
    let find = || {
        let (choice, reader) = open(targets, input, options)?;
        let (variants, mut body) = (choice.variants(reader.module())?, Body::default());
        let found = variants.functions().find(|&(id, _)| *reader.module().symbols[id].name == *name.as_bytes());
        let missing = || Fault::new(format!("the module does not define a function `{}`", name.escape_debug()));
        let (id, subtarget) = found.ok_or_else(missing)?;
        reader.read_body(id, &mut girih_reader::Scratch::default(), &mut body)?;
        Ok((subtarget.clone(), body))
    };
    find().map_err(|fault: Fault| fault.locate(input))
}

/// One thread's buffers.
#[derive(Default)]
struct Worker {
    reading: girih_reader::Scratch,
    body: Body,
    pipeline: Pipeline,
    writing: emit::Scratch,
}

/// Chooses the target, and reads everything but the bodies of functions.
fn open<'a>(targets: &'a [Target], input: &'a [u8], options: &'a Options) -> Result<(Choice<'a>, Reader<'a>), Fault> {
    let source = Source::open(input)?;
    let mut choice = Choice::new(targets, options, source.triple())?;
    let reader = source.read_with(&choice.provisional(), &options.overrides)?;
    choice.heed(&reader.module().flags);
    Ok((choice, reader))
}

fn compile(targets: &[Target], input: &[u8], options: &Options, trace: &mut Trace) -> Result<Pieces, Fault> {
    let (choice, reader) = open(targets, input, options)?;
    let module = reader.module();
    let variants = choice.variants(module)?;
    let mut code_options = code_options(options, &module.flags)?;
    // A launcher loads code at any address.
    code_options.pic |= choice.target.tables.launch.is_some();
    let &Options { file_type, function_sections, data_sections, stored_zeros, .. } = options;
    let output_options =
        OutputOptions { file_type, pic: code_options.pic, function_sections, data_sections, stored_zeros };
    let mut emitter = Emitter::new(module, variants.of_module(), output_options);

    let functions: Vec<_> = variants.functions().collect();
    let threads = if trace.is_on() { Some(NonZeroUsize::MIN) } else { options.threads };
    let links = stages::links(&reader, variants.of_module(), &functions, threads)?;
    trace.lap(Pass::Module);
    let lent = trace.is_on().then(|| Mutex::new(&mut *trace));
    let mut fragments = stages::run(&reader, &links, &functions, threads, |worker: &mut Worker, id, subtarget| {
        let context = Context { subtarget, hooks: choice.target.hooks, module, links: &links, options: &code_options };
        let exchange = |own: &mut Trace| {
            if let Some(Ok(mut trace)) = lent.as_ref().map(Mutex::lock) {
                std::mem::swap(own, &mut trace);
            }
        };
        reader.read_body(id, &mut worker.reading, &mut worker.body)?;
        exchange(&mut worker.pipeline.trace);
        let fragment = (worker.pipeline.compile(&context, id, &mut worker.body))
            .and_then(|function| emitter.function(id, function, subtarget, &mut worker.writing));
        worker.pipeline.trace.lap(Pass::Emit);
        exchange(&mut worker.pipeline.trace);
        fragment.map_err(Fault::compiling)
    })?;
    emitter.describe(&mut fragments, &mut reader.metadata())?;
    let output = emitter.append(choice.target.hooks, &links, &fragments).and_then(|()| emitter.finish(fragments));
    trace.lap(Pass::Emit);
    output.map_err(Fault::compiling)
}

/// What the options ask of the code, or else what the module's flags do.
fn code_options(options: &Options, flags: &ModuleFlags) -> Result<CodeOptions, Fault> {
    let pic = options.pic.unwrap_or(flags.pic || flags.pie);
    Ok(CodeOptions {
        optimize: options.optimize,
        pic,
        pie: pic && flags.pie,
        code_model: match (options.code_model, flags.code_model) {
            (Some(model), _) => model,
            (None, Some(name)) => code_model(name).map_err(Fault::new)?,
            (None, None) => CodeModel::Small,
        },
        frame_pointer: options.frame_pointer,
        verify: options.verify || cfg!(debug_assertions),
    })
}
