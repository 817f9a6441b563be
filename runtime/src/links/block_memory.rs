//! Gives the variables that a block's threads share their addresses, which start at zero for each kernel.
//!
//! A variable that a function uses has one address in all the kernels that reach it, and comes first. One that only
//! kernels use is placed anew for each. Those of no size that other modules define stand for what the launch adds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use girih_tables::Tables;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CallGraph, Mentions, is_kernel};
use crate::ir::{Module, Symbol, SymbolId, SymbolKind};
use crate::{Error, Result, Subtarget};

/// Whether the compiler gives a symbol its address, and not the linker.
pub(crate) fn lies_in_block_memory(tables: &Tables, symbol: &Symbol) -> bool {
    tables.launch.as_ref().is_some_and(|launch| launch.block_memory.0 == symbol.space)
        && matches!(symbol.kind, SymbolKind::Variable { .. } | SymbolKind::Alias { .. })
}

/// Where a function finds a variable.
pub(crate) enum BlockAddress {
    At(u64),
    /// No kernel of the module calls the function, so none has the variable.
    Unallocated,
}

#[derive(Debug, Default)]
pub(crate) struct BlockMemory {
    /// By variable.
    everywhere: FxHashMap<SymbolId, u64>,
    /// By kernel and variable.
    in_kernel: FxHashMap<(SymbolId, SymbolId), u64>,
    /// By kernel.
    sizes: FxHashMap<SymbolId, u64>,
}

/// A variable. They are placed in this order, which leaves the least padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Variable {
    is_dynamic: bool,
    alignment: Reverse<u64>,
    size: u64,
    id: SymbolId,
}

impl Variable {
    fn of(tables: &Tables, module: &Module, id: SymbolId) -> Option<Variable> {
        let (id, _) = module.resolve(id);
        let symbol = &module.symbols[id];
        let SymbolKind::Variable { size, .. } = symbol.kind else { return None };
        let (is_dynamic, alignment) = (size == 0 && !symbol.is_defined(), Reverse(1 << symbol.align_log2));
        lies_in_block_memory(tables, symbol).then_some(Variable { is_dynamic, alignment, size, id })
    }

    /// Its address if it follows `end`, which moves past it.
    fn place(self, end: &mut u64) -> u64 {
        let start = end.checked_next_multiple_of(self.alignment.0).unwrap_or(u64::MAX);
        *end = start.saturating_add(self.size);
        start
    }
}

impl BlockMemory {
    pub(super) fn lay_out(subtarget: &Subtarget, module: &Module, functions: &[(SymbolId, Mentions)]) -> Result<Self> {
        let (tables, mut memory) = (subtarget.tables, BlockMemory::default());
        check_data(tables, module)?;
        let variables = |mentions: &Mentions| -> Vec<_> {
            mentions.taken.iter().filter_map(|&id| Variable::of(tables, module, id)).collect()
        };
        let used: FxHashMap<_, _> = functions.iter().map(|(id, mentions)| (*id, variables(mentions))).collect();
        if used.values().all(Vec::is_empty) {
            return Ok(memory);
        }
        let kernels: Vec<_> =
            functions.iter().map(|&(id, _)| id).filter(|&id| is_kernel(subtarget, module, id)).collect();
        let mut graph = possible_calls(subtarget, module, functions);

        // Each variable that a function uses, with the kernels that have it.
        let mut common = BTreeMap::<Variable, Vec<usize>>::new();
        for (index, &kernel) in kernels.iter().enumerate() {
            let reached = graph.reach(kernel);
            reached[1..]
                .iter()
                .filter_map(|id| used.get(id))
                .flatten()
                .for_each(|&it| common.entry(it).or_default().push(index));
        }
        for (index, kernel) in kernels.iter().enumerate() {
            used[kernel].iter().for_each(|it| common.get_mut(it).into_iter().for_each(|users| users.push(index)));
        }

        let mut ends = vec![0; kernels.len()];
        for (variable, users) in common.iter().filter(|(variable, _)| !variable.is_dynamic) {
            let mut end = users.iter().map(|&user| ends[user]).max().unwrap_or(0);
            memory.everywhere.insert(variable.id, variable.place(&mut end));
            users.iter().for_each(|&user| ends[user] = end);
        }
        for (kernel, end) in kernels.iter().zip(&mut ends) {
            let mut own: Vec<_> = used[kernel].iter().filter(|it| !common.contains_key(it)).collect();
            own.sort_unstable();
            own.dedup();
            own.iter().for_each(|it| _ = memory.in_kernel.insert((*kernel, it.id), it.place(end)));
        }

        // All the dynamic variables of a kernel are one, and so are all that functions use.
        let dynamic = || common.iter().filter(|(variable, _)| variable.is_dynamic);
        let users: FxHashSet<usize> = dynamic().flat_map(|(_, users)| users.iter().copied()).collect();
        let own_dynamic = |user: usize| used[&kernels[user]].iter().filter(|variable| variable.is_dynamic);
        let mut start = users.iter().map(|&user| ends[user]).max().unwrap_or(0);
        let all = dynamic().map(|(variable, _)| variable).chain(users.iter().flat_map(|&user| own_dynamic(user)));
        all.min().into_iter().for_each(|most_aligned| _ = most_aligned.place(&mut start));
        dynamic().for_each(|(variable, _)| _ = memory.everywhere.insert(variable.id, start));
        for (index, (&kernel, mut end)) in kernels.iter().zip(ends).enumerate() {
            end = if users.contains(&index) { start } else { end };
            own_dynamic(index).for_each(|variable| _ = memory.in_kernel.insert((kernel, variable.id), end));
            check_size(tables, &module.symbols[kernel], end)?;
            memory.sizes.insert(kernel, end);
        }
        Ok(memory)
    }

    /// Where a function finds a variable, or an alias of one.
    pub fn address(&self, module: &Module, function: SymbolId, variable: SymbolId) -> BlockAddress {
        let (variable, offset) = module.resolve(variable);
        let found = self.in_kernel.get(&(function, variable)).or_else(|| self.everywhere.get(&variable));
        found.map_or(BlockAddress::Unallocated, |start| BlockAddress::At(start.wrapping_add_signed(offset)))
    }

    /// The size of a kernel's variables.
    pub fn size(&self, kernel: SymbolId) -> u64 {
        self.sizes.get(&kernel).copied().unwrap_or(0)
    }
}

/// A call through a pointer, or to another module, may come to any function whose address is taken.
fn possible_calls(subtarget: &Subtarget, module: &Module, functions: &[(SymbolId, Mentions)]) -> CallGraph {
    let mut graph = CallGraph::new(module);
    let unknown = graph.unknown();
    let is_callable = |&id: &SymbolId| !is_kernel(subtarget, module, module.resolve(id).0);
    for (id, mentions) in functions {
        let leaves = mentions.calls_indirectly || mentions.called.iter().any(|&it| !module.symbols[it].is_defined());
        graph.add(*id, mentions.called.iter().copied().chain(leaves.then_some(unknown)));
        graph.add(unknown, mentions.taken.iter().copied().filter(is_callable));
    }
    for symbol in module.symbols.values() {
        if let SymbolKind::Variable { initializer: Some(initializer), .. } = &symbol.kind {
            graph.add(unknown, initializer.addresses.iter().map(|address| address.symbol).filter(is_callable));
        }
    }
    graph
}

/// Refuses data that would have to be in the block's memory before a kernel starts, or to know an address in it.
fn check_data(tables: &Tables, module: &Module) -> Result<()> {
    for symbol in module.symbols.values() {
        let SymbolKind::Variable { initializer: Some(initializer), .. } = &symbol.kind else { continue };
        let mut named = initializer.addresses.iter().flat_map(|address| [Some(address.symbol), address.base]).flatten();
        let fault = if lies_in_block_memory(tables, symbol) && !initializer.is_undefined {
            "lies in the memory that a block shares, which cannot be initialized; make it `poison`"
        } else if named.any(|id| lies_in_block_memory(tables, &module.symbols[id])) {
            "is initialized with an address in the memory that a block shares, which differs between kernels"
        } else {
            continue;
        };
        return Err(Error::at(
            symbol.place,
            format!("`{}` {fault}", String::from_utf8_lossy(&symbol.name).escape_debug()),
        ));
    }
    Ok(())
}

fn check_size(tables: &Tables, kernel: &Symbol, size: u64) -> Result<()> {
    let Some((space, most)) = tables.launch.as_ref().map(|launch| launch.block_memory) else { return Ok(()) };
    if size <= most.into() {
        return Ok(());
    }
    let (name, space) = (String::from_utf8_lossy(&kernel.name), tables.spaces[usize::from(space)].name);
    let message = format!("`{}` needs {size} bytes of {space} memory, and a block has {most}", name.escape_debug());
    Err(Error::at(kernel.place, message))
}
