//! What a hook adds to a module once its functions are compiled: whatever tells a launcher about its kernels.

use cranelift_entity::EntityRef;
use girih_tables::{Input, Register};

use super::section::{Kind, Section};
use super::{Emitter, Fragment, text};
use crate::frame::transit_unit;
use crate::ir::{FunctionAttributes, Module, Symbol, SymbolId};
use crate::links::{CallGraph, Links};
use crate::mir::{Function, UnitSet, Usage};
use crate::{Hook, Result, Subtarget};

/// What a hook is told of a compiled module.
#[derive(Debug)]
pub struct Report<'a> {
    /// The module.
    pub module: &'a Module,
    /// The variant that its header describes.
    pub subtarget: &'a Subtarget,
    /// Its kernels, in order.
    pub kernels: Vec<Kernel<'a>>,
}

/// A kernel, and what it needs together with all that it calls.
#[derive(Debug)]
pub struct Kernel<'a> {
    /// Which it is.
    pub id: SymbolId,
    /// Its symbol.
    pub symbol: &'a Symbol,
    /// Its name as assembly text has it.
    pub spelling: String,
    /// Its attributes.
    pub attributes: &'a FunctionAttributes,
    /// What it uses by itself.
    pub own: &'a Usage,
    /// The bytes of stack that each thread needs, as far as that is known.
    pub stack_bytes: u64,
    /// Whether it may need more: it recurses, allocates as it runs, or calls what the module cannot see.
    pub dynamic_stack: bool,
    /// The size of its variables in the memory that a block shares.
    pub block_bytes: u64,
    touched: UnitSet,
    features: &'a [bool],
    subtarget: &'a Subtarget,
}

/// What a hook adds to the output. Each part is given both as text and as what an assembler would make of that.
#[derive(Debug, Default)]
pub struct Appendix {
    /// Lines for the start of assembly text.
    pub header: String,
    /// The OS ABI and its version in an object's header.
    pub abi: Option<(u8, u8)>,
    /// What follows the module's own contents.
    pub pieces: Vec<Piece>,
}

/// Something at the end of a section.
#[derive(Debug, Default)]
pub struct Piece {
    /// The section's name, from which its kind follows.
    pub section: &'static str,
    /// The logarithm of its alignment.
    pub align_log2: u8,
    /// Its lines of assembly text.
    pub text: String,
    /// Its bytes.
    pub bytes: Vec<u8>,
    /// The function that it describes, if it does.
    pub descriptor: Option<Descriptor>,
}

/// A [`Piece`] with a symbol that is bound like a function's, and that holds the distance to its code.
#[derive(Debug)]
pub struct Descriptor {
    /// The function, which no other module can then replace.
    pub function: SymbolId,
    /// The name of the symbol.
    pub name: Vec<u8>,
    /// Where the distance from the piece lies in it, and its size in bytes.
    pub distance: (u8, u8),
}

/// What a [`Fragment`] keeps for the report.
#[derive(Debug)]
pub(super) struct Record {
    usage: Usage,
    /// For a kernel, the features that it was compiled with.
    features: Option<Vec<bool>>,
}

impl Record {
    pub fn of(function: &Function, subtarget: &Subtarget) -> Box<Record> {
        let features = function.needs.is_kernel.then(|| subtarget.features.clone());
        Box::new(Record { usage: function.usage.clone(), features })
    }
}

impl Piece {
    pub(super) fn home(&self) -> Section<'static> {
        let name = self.section.as_bytes();
        let unloaded = Section::unloaded(self.section, object::elf::SHT_PROGBITS);
        Section { kind: Kind::expected_of(name).unwrap_or(unloaded.kind), ..unloaded }
    }
}

impl Kernel<'_> {
    fn input(&self, name: &str) -> Option<u8> {
        let is_named = |input: &Input| input.name == name && self.subtarget.holds(input.when);
        self.subtarget.tables.launch.as_ref()?.inputs.iter().position(is_named).map(|index| index as u8)
    }

    /// The register in which it is given the input with a name, if it is.
    pub fn given(&self, input: &str) -> Option<Register> {
        self.own.register_of(self.input(input)?)
    }

    /// Whether it reads the input with a name, or passes it on.
    pub fn reads(&self, input: &str) -> bool {
        self.input(input).is_some_and(|index| self.own.inputs_read >> index & 1 != 0)
    }

    /// Whether it is compiled with the feature of this name.
    pub fn has(&self, feature: &str) -> bool {
        self.subtarget.tables.features.list.iter().zip(self.features).any(|(known, &on)| on && known.name == feature)
    }

    /// How many registers it needs of those that are called `prefix` and a number: one more than the highest.
    pub fn count(&self, prefix: &str) -> u32 {
        let registers = self.subtarget.tables.registers.iter();
        let used = registers.filter(|it| it.unit_count == 1 && self.touched.contains(it.first_unit.into()));
        used.filter_map(|it| it.name.strip_prefix(prefix)?.parse::<u32>().ok()).max().map_or(0, |highest| highest + 1)
    }
}

impl<'a> Emitter<'a> {
    /// Runs the hook that adds to the output, if the target has one. It comes before [`Emitter::finish`].
    pub fn append(&mut self, hooks: &[Hook], links: &Links, fragments: &[Box<Fragment>]) -> Result<()> {
        for hook in hooks {
            if let Hook::Appendix(hook) = hook {
                let kernels = self.kernels(links, fragments);
                self.appendix = hook(&Report { module: self.module, subtarget: self.subtarget, kernels })?;
            }
        }
        Ok(())
    }

    fn kernels<'r>(&'r self, links: &Links, fragments: &'r [Box<Fragment>]) -> Vec<Kernel<'r>> {
        let (module, subtarget) = (self.module, self.subtarget);
        let records =
            || fragments.iter().filter_map(|fragment| Some((fragment.function, &**fragment.record.as_ref()?)));
        let mut graph = CallGraph::new(module);
        let unknown = graph.unknown();
        let mut usages = vec![None; graph.node_count()];
        for (id, Record { usage, features }) in records() {
            usages[id.index()] = Some(usage);
            graph.add(id, usage.callees.iter().copied().chain(usage.calls_indirectly.then_some(unknown)));
            graph.add(unknown, features.is_none().then_some(id));
        }
        let is_foreign = |id: SymbolId| module.symbols.get(id).is_some_and(|it| !it.is_defined());
        graph.add(unknown, module.symbols.keys().filter(|&id| is_foreign(id) && module.attributes_of(id).is_some()));
        let frame = |id: SymbolId| usages[id.index()].map_or(0, |usage| usage.stack_bytes);
        let depths = graph.depths(frame);

        let kernel = |(id, record): (SymbolId, &'r Record)| {
            let (features, attributes) = (record.features.as_deref()?, module.attributes_of(id)?);
            let (reached, mut touched) = (graph.reach(id), UnitSet::default());
            let known = || reached.iter().filter_map(|id| usages[id.index()]);
            known().for_each(|usage| touched.join(&usage.touched));
            let calls_out = reached.iter().copied().any(is_foreign);
            if let Some(wave) = subtarget.tables.frame.wave.as_ref().filter(|_| calls_out) {
                let shared = subtarget.tables.class(subtarget.tables.frame.scratch).members.iter();
                shared.for_each(|&register| touched.insert(subtarget.tables.register(register).units()));
                let last = usize::from(transit_unit(subtarget, wave, attributes));
                touched.insert(last..last + 1);
            }
            // With a cycle, this is only the least that any run needs.
            let below = reached[1..].iter().map(|&callee| depths[callee.index()].unwrap_or_else(|| frame(callee)));
            let outgoing = known().map(|usage| u64::from(usage.outgoing_bytes)).max().filter(|_| calls_out);
            Some(Kernel {
                id,
                symbol: &module.symbols[id],
                spelling: text::spelling(self, id),
                attributes,
                own: &record.usage,
                stack_bytes: frame(id) + below.max().unwrap_or(0) + outgoing.unwrap_or(0),
                dynamic_stack: calls_out
                    || depths[id.index()].is_none()
                    || known().any(|usage| usage.dynamic_stack || usage.calls_indirectly),
                block_bytes: links.block_memory.size(id),
                touched,
                features,
                subtarget,
            })
        };
        records().filter_map(kernel).collect()
    }
}
