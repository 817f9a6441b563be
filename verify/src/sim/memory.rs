//! One address space: regions of bytes, with gaps between them so that a stray access is caught.

use std::ops::Range;

use super::fault::{FaultKind, Result};
use super::tracked::{Cell, Tracked};
use crate::word::Word;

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

#[derive(Clone, Debug)]
struct Region {
    base: u64,
    permission: Permission,
    bytes: Vec<u8>,
    /// The bits of each byte that have been written.
    written: Vec<u8>,
}

impl Region {
    #[inline]
    fn byte(&self, at: usize) -> Cell {
        Cell { bits: self.bytes[at].into(), unwritten: (!self.written[at]).into() }
    }
}

#[derive(Clone, Debug)]
pub struct Memory {
    /// In the order of their addresses.
    regions: Vec<Region>,
    next: u64,
    end: u64,
}

/// An empty space in which nothing is at zero.
impl Default for Memory {
    fn default() -> Memory {
        Memory { regions: vec![], next: GAP, end: MAX_BYTES }
    }
}

impl Memory {
    /// An empty space whose addresses have this many bits, and begin a little above `base`.
    pub fn new(bits: u32, base: u64) -> Memory {
        let size = 1u64.checked_shl(bits).map_or(MAX_BYTES, |size| size.min(MAX_BYTES));
        Memory { regions: vec![], next: base + (size >> 8).min(0x10000), end: base + size }
    }

    /// A space that has so many bytes from zero on, which have not been written.
    pub fn blank(size: u64) -> Result<Memory> {
        let mut memory = Memory { next: 0, ..Memory::default() };
        memory.reserve(size, 1, Permission::Write).map(|_| memory)
    }

    /// The address at which it ends.
    pub fn size(&self) -> u64 {
        self.end
    }

    /// An address that is above every region, and below those to come.
    pub fn top(&self) -> u64 {
        self.next
    }

    /// Gives up the regions from an address on.
    pub fn release(&mut self, address: u64) {
        self.regions.truncate(self.regions.partition_point(|region| region.base < address));
        self.next = self.regions.last().map_or(GAP, |last| last.base + last.bytes.len() as u64 + GAP);
    }

    /// Makes the next region begin at an address, which has to be beyond every other.
    pub fn skip_to(&mut self, address: u64) -> Result<()> {
        if self.regions.last().is_some_and(|last| last.base + last.bytes.len() as u64 > address) {
            return Err(FaultKind::Limit.because(format!("other objects reach beyond {address:#x}")));
        }
        self.next = address;
        Ok(())
    }

    /// Adds a region of zeros.
    pub fn zeros(&mut self, size: u64, alignment: u64, permission: Permission) -> Result<u64> {
        let base = self.reserve(size, alignment, permission)?;
        self.patch(base, size).map(|_| base)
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
    fn find(&self, address: u64, count: u64, what: &str) -> Result<(usize, Range<usize>)> {
        let index = self.regions.partition_point(|region| region.base <= address).checked_sub(1);
        let found = index.and_then(|index| {
            let (region, start) = (&self.regions[index], address - self.regions[index].base);
            let end = start.checked_add(count).filter(|&end| end <= region.bytes.len() as u64)?;
            Some((index, start as usize..end as usize))
        });
        found.ok_or_else(|| FaultKind::Access.because(format!("{what} at {address:#x} is outside every object")))
    }

    pub fn load(&self, address: u64, count: u64) -> Result<impl Iterator<Item = Tracked> + use<'_>> {
        let (index, range) = self.find(address, count, "a load")?;
        Ok(range.map(move |at| self.regions[index].byte(at).tracked(8)))
    }

    /// Loads up to eight bytes, the first lowest.
    pub fn load_cell(&self, address: u64, count: u32) -> Result<Cell> {
        let (index, range) = self.find(address, count.into(), "a load")?;
        Ok(range.rev().map(|at| self.regions[index].byte(at)).fold(Cell::known(0), |high, byte| Cell {
            bits: high.bits << 8 | byte.bits,
            unwritten: high.unwritten << 8 | byte.unwritten,
        }))
    }

    pub fn store(&mut self, address: u64, bytes: impl ExactSizeIterator<Item = Tracked>) -> Result<()> {
        self.store_bytes(address, bytes.map(|byte| Cell::of(&byte)))
    }

    pub fn store_cell(&mut self, address: u64, count: u32, Cell { bits, unwritten }: Cell) -> Result<()> {
        self.store_bytes(
            address,
            (0..count).map(|at| Cell { bits: bits >> (8 * at), unwritten: unwritten >> (8 * at) }),
        )
    }

    fn store_bytes(&mut self, address: u64, bytes: impl ExactSizeIterator<Item = Cell>) -> Result<()> {
        let (index, range) = self.find(address, bytes.len() as u64, "a store")?;
        let region = &mut self.regions[index];
        if region.permission != Permission::Write {
            return Err(FaultKind::Access.because(format!("a store at {address:#x} is to memory that is read-only")));
        }
        for (at, byte) in range.zip(bytes) {
            (region.bytes[at], region.written[at]) = (byte.bits as u8, !byte.unwritten as u8);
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
