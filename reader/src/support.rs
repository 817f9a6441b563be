//! The symbols of the run-time libraries that code needs although the input does not name them.

use girih_runtime::Place;
use girih_runtime::ir::{Linkage, Module, Symbol, SymbolId, SymbolKind, Visibility};

/// The module's symbol with a name. If it has none, it gets a declaration.
pub fn symbol(module: &mut Module, name: &[u8]) -> SymbolId {
    let known = module.symbols.iter().find(|(_, symbol)| *symbol.name == *name && symbol.linkage != Linkage::Private);
    known.map(|(id, _)| id).unwrap_or_else(|| {
        module.symbols.push(Symbol {
            name: name.into(),
            place: Place::default(),
            kind: SymbolKind::Variable { size: 0, constant: false, initializer: None },
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            unnamed_addr: false,
            thread_local: None,
            section: None,
            comdat: None,
            align_log2: 0,
            space: 0,
        })
    })
}
