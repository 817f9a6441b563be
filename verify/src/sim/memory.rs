//! One address space: regions of bytes, with gaps between them so that a stray access is caught.

use std::ops::Range;

use super::fault::{FaultKind, Result};
use super::tracked::Tracked;
use crate::word::{Bits, Word};

/// The least distance between two regions.
const GAP: u64 = 16;
/// The most bytes in one address space.
const MAX_BYTES: u64 = 1 << 30;

/// What a program may do with a region, besides reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Read,
    Write,
    Execute,
}

#[derive(Debug)]
struct Region {
    base: u64,
    permission: Permission,
    bytes: Vec<u8>,
    /// The bits of each byte that have been written.
    written: Vec<u8>,
}

#[derive(Debug)]
pub struct Memory {
    /// In the order of their addresses.
    regions: Vec<Region>,
    next: u64,
    end: u64,
}

impl Memory {
    /// An empty space whose addresses have this many bits.
    pub fn new(bits: u32) -> Memory {
        let end = 1u64.checked_shl(bits).map_or(MAX_BYTES, |size| size.min(MAX_BYTES));
        Memory { regions: vec![], next: (end >> 8).min(0x10000), end }
    }

    /// How many addresses it has.
    pub fn size(&self) -> u64 {
        self.end
    }

    /// Adds a region of bytes that have not been written, and gives its address.
    pub fn reserve(&mut self, size: u64, alignment: u64, permission: Permission) -> Result<u64> {
        let base =
            self.next.checked_next_multiple_of(alignment.max(1)).filter(|base| base.saturating_add(size) < self.end);
        let base = base.ok_or_else(|| FaultKind::Limit.because(format!("there is no room for {size} more bytes")))?;
        self.next = base + size + GAP;
        self.regions.push(Region { base, permission, bytes: vec![0; size as usize], written: vec![0; size as usize] });
        Ok(base)
    }

    /// Adds a region that holds these bytes.
    pub fn add(&mut self, bytes: &[u8], alignment: u64, permission: Permission) -> Result<u64> {
        let base = self.reserve(bytes.len() as u64, alignment, permission)?;
        self.patch(base, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(base)
    }

    /// The index of the region that has all these bytes, and where they are in it.
    pub fn find(&self, address: u64, count: u64, what: &str) -> Result<(usize, Range<usize>)> {
        let index = self.regions.partition_point(|region| region.base <= address).checked_sub(1);
        let found = index.and_then(|index| {
            let (region, start) = (&self.regions[index], address - self.regions[index].base);
            let end = start.checked_add(count).filter(|&end| end <= region.bytes.len() as u64)?;
            Some((index, start as usize..end as usize))
        });
        found.ok_or_else(|| FaultKind::Access.because(format!("{what} at {address:#x} is outside every object")))
    }

    pub fn load(&self, address: u64, count: u64) -> Result<impl Iterator<Item = Tracked>> {
        let (index, range) = self.find(address, count, "a load")?;
        let Region { bytes, written, .. } = &self.regions[index];
        let byte = |byte: u8| Bits::new(8, byte.into());
        Ok(range.map(move |at| Tracked { bits: byte(bytes[at]), unwritten: byte(!written[at]) }))
    }

    pub fn store(&mut self, address: u64, bytes: impl ExactSizeIterator<Item = Tracked>) -> Result<()> {
        let (index, range) = self.find(address, bytes.len() as u64, "a store")?;
        let region = &mut self.regions[index];
        if region.permission != Permission::Write {
            return Err(FaultKind::Access.because(format!("a store at {address:#x} is to memory that is read-only")));
        }
        for (at, byte) in range.zip(bytes) {
            (region.bytes[at], region.written[at]) = (byte.bits.to_u64() as u8, !byte.unwritten.to_u64() as u8);
        }
        Ok(())
    }

    /// Stores an integer of whole bytes.
    pub fn store_word(&mut self, address: u64, word: &Tracked, big_endian: bool) -> Result<()> {
        let count = word.width() / 8;
        self.store(address, (0..count).map(|at| word.extract(8 * if big_endian { count - 1 - at } else { at }, 8)))
    }

    /// Loads an integer of whole bytes.
    pub fn load_word(&self, address: u64, count: u32, big_endian: bool) -> Result<Tracked> {
        let word = Tracked::join(&self.load(address, count.into())?.collect::<Vec<_>>());
        Ok(if big_endian { word.reverse(8) } else { word })
    }

    /// Bytes for the loader to change, whatever their permission. They count as written.
    pub fn patch(&mut self, address: u64, count: u64) -> Result<&mut [u8]> {
        let (index, range) = self.find(address, count, "a relocation")?;
        self.regions[index].written[range.clone()].fill(u8::MAX);
        Ok(&mut self.regions[index].bytes[range])
    }

    /// The code from an address to the end of its region.
    pub fn code(&self, address: u64) -> Result<&[u8]> {
        let (index, range) = self.find(address, 1, "the instruction")?;
        match &self.regions[index] {
            Region { permission: Permission::Execute, bytes, .. } => Ok(&bytes[range.start..]),
            _ => Err(FaultKind::Access.because(format!("the memory at {address:#x} is not code"))),
        }
    }

    /// Makes bytes count as never written, if one region has them all.
    pub fn forget(&mut self, addresses: Range<u64>) {
        if let Ok((index, range)) = self.find(addresses.start, addresses.end - addresses.start, "") {
            self.regions[index].written[range].fill(0);
        }
    }
}
