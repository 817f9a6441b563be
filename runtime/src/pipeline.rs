//! The passes that one function goes through.

use crate::dag::{self, Dag};
use crate::debug::{Moves, SourceMap};
use crate::frame::{self, Finisher};
use crate::ir::{Body, FunctionAttributes, SymbolId, SymbolKind};
use crate::memory::MemoryPasses;
use crate::peephole::Folder;
use crate::regalloc::Allocator;
use crate::select::Selector;
use crate::thrift::Thrift;
use crate::timing::{self, Scheduler};
use crate::trace::{Code, Pass, Trace};
use crate::unallocated::Unallocated;
use crate::wave::WavePasses;
use crate::{CodeOptions, Context, Error, Result, mir, reflection, reservations};

/// Compiles functions one after another, and keeps its buffers between them.
#[derive(Default)]
pub struct Pipeline {
    /// What is recorded about the passes.
    pub trace: Trace,
    memory: MemoryPasses,
    dag: Dag,
    scratch: dag::Scratch,
    selector: Selector,
    folder: Folder,
    scheduler: Scheduler,
    waves: WavePasses,
    allocator: Allocator,
    finisher: Finisher,
    unallocated: Unallocated,
    function: mir::Function,
}

impl Pipeline {
    /// Turns a function's body into machine code that is ready to emit.
    pub fn compile(&mut self, context: &Context, symbol: SymbolId, body: &mut Body) -> Result<&mir::Function> {
        let (function, mut attributes) = (&mut self.function, attributes_of(context, symbol)?);
        let options =
            &CodeOptions { optimize: context.options.optimize && !attributes.unoptimized, ..*context.options };
        let (context, subtarget) = (&Context { options, ..*context }, context.subtarget);
        // A debugger finds frames as an unwinder does.
        attributes.unwind_table |= !body.debug.locations.is_empty() && subtarget.tables.object.return_column.is_some();
        function.clear();
        (function.symbol, function.is_small) = (Some(symbol), attributes.small);
        function.prefix = body.prefix;
        function.origins = self.trace.accounts.as_ref().map(|_| Box::default());

        self.trace.after(Pass::Read, context, symbol, Code::Input(&body.graph));
        reflection::answer(context, body)?;
        self.memory.run(context, body);
        let wave = subtarget.tables.wave.as_ref();
        if wave.is_some() {
            self.waves.prepare(body);
        }
        self.dag.build(&mut self.scratch, context, &attributes, body, function)?;
        let thrift = Thrift::for_size(self.dag.graph.nodes.len());
        thrift.release(&mut self.scratch);
        self.trace.after(Pass::Dag, context, symbol, Code::Scheduled(&self.dag.graph, &self.dag.schedule));
        if wave.is_some() {
            self.waves.analyse(context, &mut self.dag);
        }
        self.selector.select(context, &mut self.dag, function);
        thrift.release(&mut self.selector);
        thrift.release(&mut self.dag.graph);
        thrift.release(&mut self.dag.notes);
        if Folder::serves(subtarget.tables) {
            self.folder.run(subtarget, function);
            thrift.release(&mut self.folder);
        }
        if subtarget.tables.object.declarations.is_some() {
            self.trace.after(Pass::Select, context, symbol, Code::Machine(function));
            self.unallocated.finish(subtarget, function)?;
            function.source_map = SourceMap::of_lines(body, function);
            self.trace.after(Pass::Finish, context, symbol, Code::Machine(function));
            return Ok(function);
        }
        if options.optimize && !subtarget.tables.timing.clauses.is_empty() {
            self.scheduler.run(subtarget, function);
        }
        self.trace.after(Pass::Select, context, symbol, Code::Machine(function));
        let reserved = frame::reserved(subtarget, function, &attributes);
        reservations::check(subtarget, function, &reserved)?;
        match wave {
            Some(wave) => {
                self.waves.allocate(context, wave, &self.dag.course, &mut self.allocator, function, &reserved)?
            }
            None => self.allocator.allocate(subtarget, function, &reserved, options.verify)?,
        }
        thrift.release(&mut self.waves);
        thrift.release(&mut self.dag);
        self.trace.after(Pass::Allocate, context, symbol, Code::Machine(function));
        let moves = Moves::tag(function);
        self.finisher
            .finish(subtarget, function, &attributes, options.optimize)
            .map_err(|error| moves.restore(error))?;
        SourceMap::add(subtarget, body, function, self.finisher.plan(), &moves);
        if options.verify && !subtarget.tables.timing.groups.is_empty() {
            timing::check(subtarget, function)?;
        }
        context.links.record(subtarget, context.module, symbol, function);
        self.trace.after(Pass::Finish, context, symbol, Code::Machine(function));
        Ok(function)
    }
}

/// A function's attributes, with what the options add to them. Its features are already in the context.
fn attributes_of(context: &Context, symbol: SymbolId) -> Result<FunctionAttributes> {
    let symbol = &context.module.symbols[symbol];
    let SymbolKind::Function { attributes, .. } = symbol.kind else {
        return Err(Error::at(symbol.place, "only a function can be compiled"));
    };
    let own = &context.module.attributes[attributes as usize];
    frame::check_extras(context.subtarget, own).map_err(|message| Error::at(symbol.place, message))?;
    let frame_pointer = own.frame_pointer.max(context.options.frame_pointer.unwrap_or_default());
    Ok(FunctionAttributes { cpu: None, features: None, frame_pointer, strings: own.strings.clone(), ..*own })
}
