//! Variables and their initializers.

use cranelift_entity::{EntitySet, SecondaryMap};
use girih_tables::{Phrase, Sharing};

use super::output::Output;
use crate::Result;
use crate::emit::text::spell::Spell;
use crate::emit::{section, symbol_error};
use crate::ir::{DataAddress, Initializer, Module, SymbolId, SymbolKind};

/// The most bytes of a variable that come before its last one that is not zero. Each has to be written out.
const LONGEST_INITIALIZER: u64 = 1 << 28;
const NUMBERS_PER_LINE: u64 = 32;

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Unseen,
    Waiting,
    Written,
}

fn initializer_of(module: &Module, id: SymbolId) -> Option<&Initializer> {
    if let SymbolKind::Variable { initializer, .. } = &module.symbols[id].kind { initializer.as_ref() } else { None }
}

/// The offset just after the last byte that may not be zero.
fn extent(initializer: &Initializer) -> u64 {
    let chunks = initializer.chunks.last().map(|(start, bytes)| start + bytes.len() as u64);
    let addresses = initializer.addresses.last().map(|address| address.offset + u64::from(address.size));
    chunks.max(addresses).unwrap_or(0)
}

impl Output<'_> {
    /// Writes the variables that are defined or named, each after those whose addresses it holds.
    pub fn variables(&mut self, named: &EntitySet<SymbolId>) -> Result<()> {
        let module = self.module;
        let mut managed = EntitySet::new();
        managed.extend(module.managed.iter().copied());
        let is_variable = |id: SymbolId| matches!(module.symbols[id].kind, SymbolKind::Variable { .. });
        let (mut progress, mut path) = (SecondaryMap::<SymbolId, Progress>::new(), Vec::new());
        for (first, symbol) in &module.symbols {
            if is_variable(first)
                && (symbol.is_defined() || named.contains(first))
                && progress[first] == Progress::Unseen
            {
                path.push((first, 0));
            }
            while let Some((id, next)) = path.pop() {
                progress[id] = Progress::Waiting;
                let Some(address) = initializer_of(module, id).and_then(|it| it.addresses.get(next)) else {
                    self.variable(id, managed.contains(id))
                        .map_err(|complaint| symbol_error(module, id, &complaint))?;
                    progress[id] = Progress::Written;
                    continue;
                };
                path.push((id, next + 1));
                let (held, _) = module.resolve(address.symbol);
                match progress[held] {
                    Progress::Unseen if is_variable(held) => path.push((held, 0)),
                    Progress::Waiting => {
                        let complaint =
                            "leads back to its own address, which has to be declared first; store it at run time";
                        return Err(symbol_error(module, held, complaint));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn variable(&mut self, id: SymbolId, is_managed: bool) -> std::result::Result<(), String> {
        let (symbol, tables) = (&self.module.symbols[id], self.subtarget.tables);
        let SymbolKind::Variable { size, ref initializer, .. } = symbol.kind else { return Ok(()) };
        let index = tables.variable_space(symbol.space);
        let (space, word) = (&tables.spaces[usize::from(index)], self.names.syntax.spaces[usize::from(index)]);
        if word.is_empty() || space.has_stack {
            return Err(format!("lies in the space `{}`, which can have no variables", space.name));
        }
        if is_managed && !self.has(Phrase::Managed) {
            return Err("is managed, which these features do not support".into());
        }
        let initializer = initializer.as_ref().filter(|it| !section::is_zero(it));
        if initializer.is_some() && space.sharing != Sharing::Device {
            return Err(format!("has an initializer, but nothing initializes the space `{}`", space.name));
        }
        let unit = initializer.map_or(Ok(1), |initializer| self.unit_of(initializer))?;
        self.phrase(Phrase::Variable, |out, hole| match hole {
            "linkage" => out.linkage(id),
            "space" => _ = out.put(word),
            "managed" if is_managed => _ = out.word(Phrase::Managed),
            "alignment" => _ = out.number(unit.max(1 << symbol.align_log2)),
            "bits" => _ = out.number(8 * unit),
            "name" => _ = out.name(id),
            "count" if size != 0 || symbol.is_defined() => _ = out.number(size.div_ceil(unit).max(1)),
            "initializer" if let Some(initializer) = initializer => {
                out.phrase(Phrase::Initializer, |out, _| out.numbers(initializer, unit));
            }
            _ => {}
        });
        self.end_line();
        Ok(())
    }

    /// The size of the numbers that an initializer is written as: pointers if it has addresses, and all are aligned.
    fn unit_of(&self, initializer: &Initializer) -> std::result::Result<u64, String> {
        let (pointer, tables) = (u64::from(self.subtarget.pointer(0).bytes()), self.subtarget.tables);
        if extent(initializer) > LONGEST_INITIALIZER {
            return Err(format!("has an initializer of more than {LONGEST_INITIALIZER} bytes"));
        }
        for address in &initializer.addresses {
            let space = &tables.spaces[usize::from(self.module.symbols[self.module.resolve(address.symbol).0].space)];
            if address.base.is_some() {
                return Err("holds the distance between two symbols, which this target cannot compute".into());
            } else if space.sharing != Sharing::Device {
                return Err(format!("holds an address in the space `{}`, which is known only at run time", space.name));
            }
        }
        let is_whole =
            |address: &DataAddress| u64::from(address.size) == pointer && address.offset.is_multiple_of(pointer);
        match &initializer.addresses[..] {
            [] => Ok(1),
            addresses if addresses.iter().all(is_whole) => Ok(pointer),
            _ if self.has(Phrase::AddressByte) => Ok(1),
            _ => Err("holds an address that is not a whole, aligned pointer, which these features do not allow".into()),
        }
    }

    fn numbers(&mut self, initializer: &Initializer, unit: u64) {
        let mut bytes = vec![0; extent(initializer).next_multiple_of(unit) as usize];
        for (start, chunk) in &initializer.chunks {
            bytes[*start as usize..][..chunk.len()].copy_from_slice(chunk);
        }
        let mut addresses = &initializer.addresses[..];
        for (index, number) in (0u64..).zip(bytes.chunks(unit as usize)) {
            self.put(match index {
                0 => "",
                _ if index.is_multiple_of(NUMBERS_PER_LINE) => ",\n\t",
                _ => ", ",
            });
            let offset = index * unit;
            let Some(address) = addresses.first().filter(|address| address.offset <= offset) else {
                let join = |sum: u64, &byte: &u8| sum << 8 | u64::from(byte);
                self.number(if self.subtarget.tables.big_endian {
                    number.iter().fold(0, join)
                } else {
                    number.iter().rfold(0, join)
                });
                continue;
            };
            if u64::from(address.size) == unit && unit != 1 {
                self.data_address(address);
            } else {
                self.address_byte(address, offset - address.offset);
            }
            if offset + unit == address.offset + u64::from(address.size) {
                addresses = &addresses[1..];
            }
        }
    }

    fn address_byte(&mut self, address: &DataAddress, position: u64) {
        let byte = if self.subtarget.tables.big_endian { u64::from(address.size) - 1 - position } else { position };
        self.phrase(Phrase::AddressByte, |out, hole| match hole {
            "mask" => _ = out.put("0xFF").put(&"00".repeat(byte as usize)),
            _ => out.data_address(address),
        });
    }

    fn data_address(&mut self, address: &DataAddress) {
        let (id, within) = self.module.resolve(address.symbol);
        let symbol = &self.module.symbols[id];
        if matches!(symbol.kind, SymbolKind::Variable { .. }) && (address.is_cast || symbol.space == 0) {
            self.phrase(Phrase::CastAddress, |out, _| _ = out.name(id));
        } else {
            self.name(id);
        }
        self.offset(address.addend.wrapping_add(within));
    }
}
