//! A test program as a kernel, in which each lane works on a buffer of its own.

use std::hash::BuildHasher;

use girih_runtime::Subtarget;
use girih_tables::Sharing;
use rustc_hash::FxBuildHasher;

use super::program::{Field, Program};

/// How many lanes a kernel runs in, which is enough for them to part at most branches.
const LANES: usize = 6;

/// How a program is made a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    convention: &'static str,
    /// The number of the space of global memory, and the width of a pointer.
    global: u32,
    address_bits: u32,
    /// What decides which inputs are the same in every lane, and whether the compiler can see where the buffers are.
    seed: u64,
}

impl Kernel {
    /// None, if the target has no convention for kernels.
    pub fn new(subtarget: &Subtarget, seed: u64) -> Option<Kernel> {
        let tables = subtarget.tables;
        let convention =
            tables.conventions.iter().find(|it| it.is_kernel && subtarget.holds(it.when))?.names.first()?;
        let global = tables.spaces.iter().skip(1).find(|space| space.sharing == Sharing::Device);
        let (global, address_bits) = (global.map_or(0, |space| space.number), subtarget.pointer(0).bits());
        Some(Kernel { convention, global, address_bits, seed })
    }

    /// Whether every lane takes a field from one place, so that the compiler knows them to agree on it.
    pub fn is_uniform(&self, field: &Field) -> bool {
        field.is_loaded
            && match self.seed % 4 {
                0 => true,
                1 => false,
                _ => FxBuildHasher.hash_one((&field.name, self.seed)).count_ones().is_multiple_of(2),
            }
    }

    /// How many lanes run a program. Where every input is uniform, one does.
    pub fn lanes(&self, program: &Program) -> usize {
        if program.has_variables || self.seed.is_multiple_of(4) { 1 } else { LANES }
    }

    /// The module. Its kernel takes the first buffer, a copy of that, and a counter from which each lane draws its
    /// place, as that needs none of the target's intrinsics.
    pub fn text(&self, program: &Program) -> String {
        let Kernel { convention, global, address_bits: bits, .. } = *self;
        let (global, stride) = (format!("ptr addrspace({global})"), program.stride());
        let buffer = match program.may_infer_spaces && self.seed & 4 != 0 {
            true => format!("addrspacecast {global} %kernel.buffer to ptr"),
            false => format!("inttoptr i{bits} %kernel.address to ptr"),
        };
        let head = format!(
            "define {convention} void @{}({global} %kernel.first, {global} noalias readonly %kernel.copy, {global} %kernel.counter) {{
begin:
  %kernel.place = atomicrmw add {global} %kernel.counter, i32 1 monotonic
  %kernel.offset = mul i32 %kernel.place, {stride}
  %kernel.buffer = getelementptr i8, {global} %kernel.first, i32 %kernel.offset
  %kernel.address = ptrtoint {global} %kernel.buffer to i{bits}
  %io = {buffer}
",
            Program::ENTRY
        );
        let mut text = program.text.replacen(&Program::head(), &head, 1);
        for Field { name, ty, offset, .. } in program.fields.iter().filter(|field| self.is_uniform(field)) {
            let common = format!("  %{name}.copy = getelementptr i8, {global} %kernel.copy, i32 {offset}\n");
            let load = format!("  %{name} = load {ty}, ");
            text =
                text.replacen(&format!("{load}ptr %{name}.at,"), &format!("{common}{load}{global} %{name}.copy,"), 1);
        }
        text
    }
}
