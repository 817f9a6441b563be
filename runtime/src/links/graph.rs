//! Who calls whom.

use cranelift_entity::EntityRef;

use crate::ir::{Module, SymbolId, SymbolKind};

/// The calls of a module. An alias calls what it stands for.
pub(crate) struct CallGraph {
    /// By symbol, and last for [`CallGraph::unknown`].
    callees: Vec<Vec<SymbolId>>,
    /// For each symbol, the last walk that came to it.
    visits: Vec<u32>,
    walks: u32,
}

impl CallGraph {
    /// A graph with no calls yet.
    pub fn new(module: &Module) -> CallGraph {
        let of_symbols = module.symbols.values().map(|symbol| match symbol.kind {
            SymbolKind::Alias { target, .. } => vec![target],
            _ => vec![],
        });
        let callees: Vec<_> = of_symbols.chain([vec![]]).collect();
        CallGraph { visits: vec![0; callees.len()], callees, walks: 0 }
    }

    /// What a call through a pointer calls. It is no symbol of the module.
    pub fn unknown(&self) -> SymbolId {
        SymbolId::new(self.callees.len() - 1)
    }

    /// The number of symbols, with the unknown one.
    pub fn node_count(&self) -> usize {
        self.callees.len()
    }

    pub fn add(&mut self, caller: SymbolId, callees: impl IntoIterator<Item = SymbolId>) {
        self.callees[caller.index()].extend(callees);
    }

    /// A function, and all that may run while it does.
    pub fn reach(&mut self, root: SymbolId) -> Vec<SymbolId> {
        self.walks += 1;
        self.visits[root.index()] = self.walks;
        let (mut reached, mut next) = (vec![root], 0);
        while let Some(&caller) = reached.get(next) {
            let is_new =
                |callee: &&SymbolId| std::mem::replace(&mut self.visits[callee.index()], self.walks) != self.walks;
            reached.extend(self.callees[caller.index()].iter().filter(is_new));
            next += 1;
        }
        reached
    }

    /// For each symbol, the greatest sum of weights along a chain of calls from it, or nothing if it leads to a cycle.
    pub fn depths(&self, weight: impl Fn(SymbolId) -> u64) -> Vec<Option<u64>> {
        let mut callers = vec![vec![]; self.callees.len()];
        for (caller, callees) in self.callees.iter().enumerate() {
            callees.iter().for_each(|callee| callers[callee.index()].push(caller));
        }
        let mut waiting: Vec<_> = self.callees.iter().map(Vec::len).collect();
        let mut ready: Vec<_> = (0..waiting.len()).filter(|&index| waiting[index] == 0).collect();
        let mut depths = vec![None; waiting.len()];
        while let Some(index) = ready.pop() {
            let below = self.callees[index].iter().filter_map(|callee| depths[callee.index()]).max();
            depths[index] = Some(weight(SymbolId::new(index)).saturating_add(below.unwrap_or(0)));
            for &caller in &callers[index] {
                waiting[caller] -= 1;
                ready.extend((waiting[caller] == 0).then_some(caller));
            }
        }
        depths
    }
}
