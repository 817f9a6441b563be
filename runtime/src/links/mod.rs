//! What the functions of a module with kernels have to know of each other before they are compiled.
//!
//! One light pass over the bodies finds what each mentions. From that follow the layout of the memory that a block
//! shares, and an order in which callees come first, so that a call clobbers only what its callee changes.

mod block_memory;
mod graph;

use std::sync::OnceLock;

use cranelift_entity::EntityRef;
use girih_tables::{Op, Register, Tables};

use self::block_memory::BlockMemory;
pub(crate) use self::block_memory::{BlockAddress, lies_in_block_memory};
pub(crate) use self::graph::CallGraph;
use crate::ir::{Body, Linkage, Module, Reference, SymbolId, SymbolKind};
use crate::{Result, Subtarget, mir};

/// The symbols that one function's body names.
#[derive(Debug, Default)]
pub struct Mentions {
    called: Vec<SymbolId>,
    /// Those whose addresses it uses in any other way.
    taken: Vec<SymbolId>,
    calls_indirectly: bool,
}

impl Mentions {
    /// Looks through a body.
    pub fn of(body: &Body) -> Mentions {
        let (graph, mut mentions) = (&body.graph, Mentions::default());
        for node in graph.nodes.values() {
            for (position, &operand) in graph.operands(node).iter().enumerate() {
                let is_callee = node.op == Op::CALL && position == 0;
                match (graph[operand].op == Op::SYMBOL).then(|| graph[operand].reference()) {
                    Some(Reference::Global(symbol)) if is_callee => mentions.called.push(symbol),
                    Some(Reference::Global(symbol)) => mentions.taken.push(symbol),
                    _ => mentions.calls_indirectly |= is_callee,
                }
            }
        }
        for symbols in [&mut mentions.called, &mut mentions.taken] {
            symbols.sort_unstable();
            symbols.dedup();
        }
        mentions
    }
}

/// What is known of a module as a whole. By default nothing is.
#[derive(Debug, Default)]
pub struct Links {
    pub(crate) block_memory: BlockMemory,
    /// By symbol.
    stages: Vec<u64>,
    /// By symbol: the registers that a call to it may change, once it is compiled.
    changes: Vec<OnceLock<Vec<Register>>>,
}

impl Links {
    /// Whether a module's functions may have anything to learn from each other.
    pub fn are_wanted(subtarget: &Subtarget, module: &Module) -> bool {
        let tables = subtarget.tables;
        let defines = |kernel: bool| {
            let mut defined = module.symbols.keys().filter(|&id| module.symbols[id].is_defined());
            defined.any(|id| module.attributes_of(id).is_some() && is_kernel(subtarget, module, id) == kernel)
        };
        tables.launch.is_some()
            && (module.symbols.values().any(|symbol| lies_in_block_memory(tables, symbol))
                || defines(true) && defines(false))
    }

    /// Draws the conclusions from what each function mentions.
    pub fn new(subtarget: &Subtarget, module: &Module, functions: &[(SymbolId, Mentions)]) -> Result<Links> {
        let mut graph = CallGraph::new(module);
        for (id, mentions) in functions {
            graph.add(*id, mentions.called.iter().copied().filter(|&callee| is_exact(module, callee)));
        }
        let depths = graph.depths(|_| 1);
        Ok(Links {
            block_memory: BlockMemory::lay_out(subtarget, module, functions)?,
            stages: depths.into_iter().map(|depth| depth.unwrap_or(u64::MAX)).collect(),
            changes: module.symbols.keys().map(|_| OnceLock::new()).collect(),
        })
    }

    /// A function has to be compiled after those of lower stages.
    pub fn stage(&self, function: SymbolId) -> u64 {
        self.stages.get(function.index()).copied().unwrap_or(0)
    }

    /// Keeps what the callers of a compiled function may rely on.
    pub(crate) fn record(&self, subtarget: &Subtarget, module: &Module, id: SymbolId, function: &mir::Function) {
        let (Some(slot), Some(units)) = (self.changes.get(id.index()), &function.usage.changed) else { return };
        if is_exact(module, id) && !function.needs.is_kernel {
            slot.get_or_init(|| {
                one_unit_registers(subtarget.tables, units).filter(|&it| !subtarget.is_reserved(it)).collect()
            });
        }
    }

    /// The registers that a call may change, if they are known. That never depends on the order within a stage.
    pub(crate) fn changes(&self, caller: SymbolId, callee: SymbolId) -> Option<&[Register]> {
        let is_earlier = self.stage(callee) < self.stage(caller);
        self.changes.get(callee.index()).filter(|_| is_earlier)?.get().map(Vec::as_slice)
    }
}

fn one_unit_registers(tables: &Tables, units: &mir::UnitSet) -> impl Iterator<Item = Register> {
    let registers = (0..).map(Register).zip(tables.registers);
    registers.filter(|(_, info)| info.unit_count == 1 && units.contains(info.first_unit.into())).map(|(it, _)| it)
}

/// Whether a call to a symbol runs the very code that this module has for it.
fn is_exact(module: &Module, id: SymbolId) -> bool {
    let symbol = &module.symbols[id];
    matches!(symbol.kind, SymbolKind::Function { defined: true, .. })
        && symbol.dso_local
        && symbol.linkage != Linkage::Weak
}

/// Whether a symbol is a function that the host launches.
pub(crate) fn is_kernel(subtarget: &Subtarget, module: &Module, id: SymbolId) -> bool {
    let convention = module.attributes_of(id).and_then(|attributes| subtarget.convention_named(attributes.convention));
    convention.is_some_and(|index| subtarget.tables.conventions[usize::from(index)].is_kernel)
}
