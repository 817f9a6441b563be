//! Gives each symbol a name that the assembler accepts.

use std::borrow::Cow;

use cranelift_entity::PrimaryMap;
use girih_tables::{Declarations, Tables};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Module, SymbolId};

/// The name of each symbol in the text.
#[derive(Debug)]
pub(in crate::emit) struct Names<'a> {
    pub(super) syntax: &'static Declarations,
    pub(super) symbols: PrimaryMap<SymbolId, Cow<'a, [u8]>>,
}

impl<'a> Names<'a> {
    /// Nothing if the target declares nothing. A name that is legal stays as it is.
    pub fn new(module: &'a Module, tables: &Tables) -> Option<Names<'a>> {
        let (syntax, private) = (tables.object.declarations?, tables.object.assembly.private_prefix);
        let allowed: [bool; 256] = std::array::from_fn(|byte| {
            (byte as u8).is_ascii_alphanumeric() || syntax.name_characters.as_bytes().contains(&(byte as u8))
        });
        let starts_well = |name: &[u8]| match name {
            [] | [b'0'..=b'9', ..] => false,
            [only] => only.is_ascii_alphabetic(),
            _ => !name.starts_with(private.as_bytes()) && !syntax.reserved.iter().any(|word| word.as_bytes() == name),
        };
        let is_legal = |name: &[u8]| name.iter().all(|&byte| allowed[usize::from(byte)]) && starts_well(name);
        let mut symbols: PrimaryMap<SymbolId, Cow<[u8]>> =
            module.symbols.values().map(|it| Cow::from(&*it.name)).collect();
        let illegal: Vec<SymbolId> = symbols.keys().filter(|&id| !is_legal(&symbols[id])).collect();
        if illegal.is_empty() {
            return Some(Names { syntax, symbols });
        }
        let mut taken: FxHashSet<Cow<[u8]>> = symbols.values().cloned().collect();
        // For each name that escapes gave, how many symbols have asked for it.
        let mut namesakes = FxHashMap::<Vec<u8>, u32>::default();
        for id in illegal {
            let escape = |byte: &'a u8| {
                if allowed[usize::from(*byte)] { std::slice::from_ref(byte) } else { syntax.escape.as_bytes() }
            };
            let mut stem: Vec<u8> = module.symbols[id].name.iter().flat_map(escape).copied().collect();
            if !starts_well(&stem) {
                stem.splice(..0, syntax.escape.bytes());
            }
            let (count, mut name) = (namesakes.entry(stem.clone()).or_default(), stem.clone());
            while !taken.insert(name.clone().into()) {
                *count += 1;
                name = [&stem[..], count.to_string().as_bytes()].concat();
            }
            symbols[id] = name.into();
        }
        Some(Names { syntax, symbols })
    }
}
