//! Starts a kernel of an HSA code object as a runtime and a command processor would: from its metadata and descriptor.

use girih_tables::Sharing;
use object::Endianness;
use object::read::elf::{ElfFile64, SectionHeader};
use rmpv::Value;

use super::fault::{Fault, FaultKind, Result};
use super::grid::{Grid, Kernel, fit_arguments};
use super::memory::{Memory, Permission};
use super::registers::{Place, Registers};
use super::tracked::{Cell, Tracked};
use super::wave::{Wave, first_lanes};
use super::{Machine, Simulator};
use crate::word::Word;

/// The type of the note that holds the metadata.
const METADATA_NOTE: u32 = 32;
/// Code may read whole lines of this many bytes from the arguments.
const ARGUMENT_LINE: u64 = 64;
/// The size of a dispatch packet, and of as much of a queue as code reads.
const PACKET_BYTES: usize = 64;
const QUEUE_BYTES: usize = 256;
/// The most stack that a lane gets for calls whose depth the compiler does not know.
const MAX_DYNAMIC_STACK: u64 = 1 << 16;

/// The metadata of each kernel of a code object. A linker keeps a note for each of its inputs.
pub fn kernels(object: &[u8]) -> Vec<Value> {
    let Ok(file) = ElfFile64::<Endianness>::parse(object) else { return vec![] };
    let endian = file.endian();
    let sections = file.elf_section_table().iter().filter_map(|section| section.notes(endian, object).ok()?);
    let notes = sections.flat_map(|notes| notes.map_while(|note| note.ok()));
    let kernels = notes
        .filter(|note| note.n_type(endian) == METADATA_NOTE)
        .filter_map(|note| rmpv::decode::read_value(&mut note.desc()).ok()?["amdhsa.kernels"].as_array().cloned());
    kernels.flatten().collect()
}

/// A kernel descriptor.
struct Descriptor([u8; 64]);

impl Descriptor {
    /// So many bits, from one in the word at a byte.
    fn field(&self, byte: usize, low: u32, width: u32) -> u64 {
        let word = self.0[byte..byte + 8].iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        word >> low & u64::MAX >> (64 - width)
    }

    fn shared_bytes(&self) -> u64 {
        self.field(0, 0, 32)
    }

    fn private_bytes(&self) -> u64 {
        self.field(4, 0, 32)
    }

    fn entry_offset(&self) -> u64 {
        self.field(16, 0, 64)
    }

    fn vector_registers(&self) -> usize {
        8 * (self.field(48, 0, 6) as usize + 1)
    }

    fn has_private_segment(&self) -> bool {
        self.field(52, 0, 1) != 0
    }

    fn user_registers(&self) -> usize {
        self.field(52, 1, 5) as usize
    }

    /// Whether it asks for the block's id along an axis; with 3, for its number of waves.
    fn wants_block_id(&self, axis: usize) -> bool {
        self.field(52, 7 + axis as u32, 1) != 0
    }

    fn thread_id_axes(&self) -> usize {
        (self.field(52, 11, 2) as usize + 1).min(3)
    }

    /// Whether it asks for the user value with this index.
    fn wants(&self, index: usize) -> bool {
        self.field(56, index as u32, 1) != 0
    }

    fn wave_lanes(&self) -> u32 {
        if self.field(56, 10, 1) != 0 { 32 } else { 64 }
    }

    fn has_dynamic_stack(&self) -> bool {
        self.field(56, 11, 1) != 0
    }
}

/// A kernel whose arguments and packet are in memory.
pub struct Dispatch {
    descriptor: Descriptor,
    entry: u64,
    /// The words that its first scalar registers get.
    user: Vec<u32>,
    private_bytes: u64,
}

fn malformed(what: &str) -> Fault {
    FaultKind::Input.because(format!("the code object is malformed: {what}"))
}

fn number(map: &Value, key: &str) -> Result<u64> {
    map[key].as_u64().ok_or_else(|| malformed(&format!("its metadata lacks `{key}`")))
}

impl Dispatch {
    pub fn new(machine: &mut Machine, name: &str, grid: &Grid, arguments: &[Vec<u8>]) -> Result<Dispatch> {
        let kernel = machine.kernels.iter().find(|kernel| kernel[".name"].as_str() == Some(name)).cloned();
        let kernel = kernel.ok_or_else(|| FaultKind::no_kernel(name))?;
        let address = machine.symbol(kernel[".symbol"].as_str().unwrap_or_default())?.start;
        let bytes = machine.read(address, size_of::<Descriptor>())?;
        let descriptor = Descriptor(std::array::from_fn(|at| bytes[at].unwrap_or(0)));
        if descriptor.wave_lanes() != machine.simulator.semantics.wave_lanes {
            return Err(FaultKind::Input.because(format!("the kernel is for waves of {}", descriptor.wave_lanes())));
        }
        let limit = number(&kernel, ".max_flat_workgroup_size")?;
        if grid.block_threads() > limit {
            return Err(FaultKind::Input.because(format!("the kernel is for blocks of at most {limit} threads")));
        }
        let sizes = [".group_segment_fixed_size", ".private_segment_fixed_size"].map(|key| number(&kernel, key));
        if sizes != [descriptor.shared_bytes(), descriptor.private_bytes()].map(Ok) {
            return Err(malformed("its metadata and its descriptor disagree on the sizes of memory"));
        }

        let stack = if descriptor.has_dynamic_stack() { machine.stack_bytes.min(MAX_DYNAMIC_STACK) } else { 0 };
        let private_bytes = if descriptor.has_private_segment() { descriptor.private_bytes() + stack } else { 0 };
        let arguments = write_arguments(machine, &kernel, name, grid, arguments)?;
        let packet = packet(grid, private_bytes, descriptor.shared_bytes(), address, arguments);
        let (packet, queue) = (machine.allocate(&packet, 64)?, machine.allocate(&[0; QUEUE_BYTES], 64)?);

        // The resource for private memory, the three pointers, the dispatch's id, the flat scratch base and the size.
        let values = [(0, 4), (packet, 2), (queue, 2), (arguments, 2), (0, 2), (0, 2), (private_bytes, 1)];
        let wanted = values.into_iter().enumerate().filter(|&(index, _)| descriptor.wants(index));
        let words =
            |(_, (value, count)): (_, (u64, u32))| (0..count).map(move |at| value.unbounded_shr(32 * at) as u32);
        let user: Vec<_> = wanted.flat_map(words).collect();
        if user.len() > descriptor.user_registers() {
            return Err(malformed("its descriptor asks for more values than it has user registers"));
        }
        Ok(Dispatch { entry: address.wrapping_add(descriptor.entry_offset()), descriptor, user, private_bytes })
    }
}

impl Kernel for Dispatch {
    fn shared_memory(&self, grid: &Grid) -> Result<Memory> {
        Memory::blank(self.descriptor.shared_bytes() + u64::from(grid.shared_bytes))
    }

    fn wave(&self, machine: &Machine, index: u32) -> Result<Wave> {
        let (simulator, block, descriptor) = (machine.simulator, &machine.block, &self.descriptor);
        let lanes = simulator.semantics.wave_lanes as usize;
        let mut wave =
            Wave::new(index, self.entry, Registers::new(&simulator.layout, lanes, descriptor.vector_registers()));
        let present = first_lanes(block.lanes_in(&wave));
        let mask =
            simulator.layout.mask.ok_or_else(|| FaultKind::NoMeaning.because("no register is the `execution_mask`"))?;
        wave.registers.set_cell(0, mask, 0, Cell::known(present));

        let waves = block.grid.block_threads().div_ceil(lanes as u64) as u32;
        let ids = block.id.into_iter().chain([u32::from(index == 0) << 31 | index << 20 | waves]).enumerate();
        let ids = ids.filter(|&(axis, _)| descriptor.wants_block_id(axis)).map(|(_, id)| id);
        // A machine that is given its scratch base in user registers gets the wave's offset from it too.
        let offset = (descriptor.has_private_segment() && (descriptor.wants(0) || descriptor.wants(5))).then_some(0);
        let system = (descriptor.user_registers()..).zip(ids.chain(offset));
        for (at, word) in self.user.iter().copied().enumerate().chain(system) {
            wave.registers.set_cell(0, simulator.required(&format!("s{at}"))?, 0, Cell::known(word.into()));
        }
        for (name, sharing) in [("src_shared_base", Sharing::Block), ("src_private_base", Sharing::Thread)] {
            if let (Ok(place), Some(base)) = (simulator.required(name), simulator.window_of(sharing)) {
                wave.registers.set(0, place, &Tracked::number(64, base.into()));
            }
        }

        let places = (0..3).map(|axis| simulator.required(&format!("v{axis}"))).collect::<Result<Vec<_>>>()?;
        let is_packed = simulator.subtarget.holds(simulator.semantics.packed_thread_ids);
        for lane in 0..lanes {
            wave.threads[lane].private = Memory::blank(self.private_bytes)?;
            let ids = &block.thread_id(&wave, lane)[..descriptor.thread_id_axes()];
            let packed = [ids.iter().rev().fold(0, |high, id| high << 10 | id)];
            for (&place, &id) in
                places.iter().zip(if is_packed { &packed } else { ids }).filter(|_| present >> lane & 1 != 0)
            {
                wave.registers.set_cell(lane, place, 0, Cell::known(id.into()));
            }
        }
        Ok(wave)
    }
}

impl Simulator<'_> {
    /// A register that the ABI names.
    fn required(&self, name: &str) -> Result<Place> {
        let found = self.tables.registers.iter().position(|register| register.names().any(|known| known == name));
        let missing = || FaultKind::NoMeaning.because(format!("the description has no register `{name}`"));
        Ok(self.layout.place(girih_tables::Register(found.ok_or_else(missing)? as u16)))
    }
}

/// Lays out the arguments, the hidden ones too, and gives their address.
fn write_arguments(machine: &mut Machine, kernel: &Value, name: &str, grid: &Grid, given: &[Vec<u8>]) -> Result<u64> {
    let declared = kernel[".args"].as_array().map_or(&[][..], Vec::as_slice);
    let hidden = |argument: &'_ Value| argument[".value_kind"].as_str()?.strip_prefix("hidden_").map(str::to_owned);
    let sizes = declared.iter().filter(|it| hidden(it).is_none()).map(|it| number(it, ".size"));
    let mut given = fit_arguments(name, given, &sizes.collect::<Result<Vec<_>>>()?)?.into_iter();
    let size = number(kernel, ".kernarg_segment_size")?;
    let alignment = number(kernel, ".kernarg_segment_align")?.max(ARGUMENT_LINE);
    let base = machine.memory.reserve(size.saturating_add(ARGUMENT_LINE), alignment, Permission::Read)?;
    for argument in declared {
        let (offset, count) = (number(argument, ".offset")?, number(argument, ".size")?);
        if offset.saturating_add(count) > size {
            return Err(malformed("an argument lies beyond the size that its metadata gives"));
        }
        let value = hidden(argument).map(|kind| hidden_value(machine.simulator, &kind, grid).to_le_bytes());
        let bytes = value.as_ref().map_or_else(|| given.next().unwrap_or_default(), |bytes| &bytes[..]);
        machine.memory.patch(base + offset, count)?.iter_mut().zip(bytes).for_each(|(to, &from)| *to = from);
    }
    Ok(base)
}

fn dimensions(grid: &Grid) -> u64 {
    (1..3).rfind(|&axis| grid.blocks[axis] > 1 || grid.threads[axis] > 1).map_or(1, |axis| axis as u64 + 1)
}

/// Blocks are whole, the grid begins at zero, and there is no buffer for printing or for calls to the host.
fn hidden_value(simulator: &Simulator, kind: &str, grid: &Grid) -> u64 {
    let aperture = |sharing| simulator.window_of(sharing).unwrap_or(0) >> 32;
    let axis = ["_x", "_y", "_z"].iter().position(|suffix| kind.ends_with(suffix));
    match (kind, axis) {
        (_, Some(axis)) if kind.starts_with("block_count") => grid.blocks[axis].into(),
        (_, Some(axis)) if kind.starts_with("group_size") => grid.threads[axis].into(),
        ("grid_dims", _) => dimensions(grid),
        ("dynamic_lds_size", _) => grid.shared_bytes.into(),
        ("shared_base", _) => aperture(Sharing::Block),
        ("private_base", _) => aperture(Sharing::Thread),
        _ => 0,
    }
}

/// The dispatch packet.
fn packet(grid: &Grid, private_bytes: u64, shared_bytes: u64, descriptor: u64, arguments: u64) -> Vec<u8> {
    const KERNEL_DISPATCH: u64 = 2;
    let threads = grid.threads.map(|size| (size.into(), 2));
    let whole = [0, 1, 2].map(|axis| (u64::from(grid.threads[axis]) * u64::from(grid.blocks[axis]), 4));
    let memory =
        [(private_bytes, 4), (shared_bytes + u64::from(grid.shared_bytes), 4), (descriptor, 8), (arguments, 8)];
    let fields = [&[(KERNEL_DISPATCH, 2), (dimensions(grid), 2)][..], &threads, &[(0, 2)], &whole, &memory].concat();
    let bytes = fields.into_iter().flat_map(|(value, size)| value.to_le_bytes().into_iter().take(size));
    bytes.chain(std::iter::repeat(0)).take(PACKET_BYTES).collect()
}
