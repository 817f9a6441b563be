//! The 64 bytes from which the hardware starts a kernel.

use std::fmt::Write;

use girih::runtime::emit::{Descriptor, Piece, Report};

use super::{Entry, Version};

// Where its words lie, in bits.
const GROUP_SIZE: usize = 0;
const PRIVATE_SIZE: usize = 32;
const ARGUMENT_SIZE: usize = 64;
const RESOURCES_1: usize = 48 * 8;
const RESOURCES_2: usize = 52 * 8;
const PROPERTIES: usize = 56 * 8;
/// The byte at which the distance to the code lies.
const ENTRY_OFFSET: u8 = 16;

/// Vector registers are asked for in eights.
const GRANULE: u64 = 8;

/// A descriptor as directives and as bytes, which are written together.
struct Fields {
    text: String,
    bytes: [u8; 64],
}

impl Fields {
    /// Writes a directive that an assembler turns into other bits, or into none.
    fn mention(&mut self, name: &str, value: u64) {
        writeln!(self.text, "\t\t.amdhsa_{name} {value}").expect("writing to a string cannot fail");
    }

    fn put(&mut self, bit: usize, value: u64) {
        let bytes = (value << (bit % 8)).to_le_bytes();
        self.bytes[bit / 8..].iter_mut().zip(bytes).for_each(|(byte, more)| *byte |= more);
    }

    fn set(&mut self, name: &str, bit: usize, value: impl Into<u64>) {
        let value = value.into();
        self.mention(name, value);
        self.put(bit, value);
    }
}

pub(super) fn piece(entry: &Entry, report: &Report) -> Piece {
    let kernel = entry.kernel;
    let is_given = |input| kernel.given(input).is_some();
    let mut fields = Fields { text: format!("\t.amdhsa_kernel {}\n", kernel.spelling), bytes: [0; 64] };
    fields.set("group_segment_fixed_size", GROUP_SIZE, kernel.block_bytes);
    fields.set("private_segment_fixed_size", PRIVATE_SIZE, entry.stack_bytes);
    fields.set("kernarg_size", ARGUMENT_SIZE, entry.argument_bytes);

    // The registers before the first id are the user's.
    let first_id = kernel.given("group_x").map_or(0, |it| report.subtarget.tables.register(it).encoding);
    fields.set("user_sgpr_count", RESOURCES_2 + 1, first_id);
    let pointers = [
        ("dispatch_ptr", "dispatch_pointer"),
        ("queue_ptr", "queue_pointer"),
        ("kernarg_segment_ptr", "argument_pointer"),
        ("dispatch_id", "dispatch_number"),
    ];
    for (bit, (name, input)) in (PROPERTIES + 1..).zip(pointers) {
        fields.set(&format!("user_sgpr_{name}"), bit, is_given(input));
    }
    if kernel.has("Gfx11") {
        fields.set("enable_private_segment", RESOURCES_2, entry.stack_bytes > 0 || kernel.dynamic_stack);
    } else {
        fields.set("user_sgpr_private_segment_buffer", PROPERTIES, is_given("scratch_resource"));
        fields.set("user_sgpr_flat_scratch_init", PROPERTIES + 5, is_given("flat_scratch_low"));
        fields.set("system_sgpr_private_segment_wavefront_offset", RESOURCES_2, is_given("wave_offset"));
    }
    for (bit, (axis, input)) in (RESOURCES_2 + 7..).zip([("x", "group_x"), ("y", "group_y"), ("z", "group_z")]) {
        fields.set(&format!("system_sgpr_workgroup_id_{axis}"), bit, is_given(input));
    }
    let last_axis = ["thread_x", "thread_y", "thread_z"].into_iter().rposition(is_given).unwrap_or(0) as u64;
    fields.set("system_vgpr_workitem_id", RESOURCES_2 + 11, last_axis);
    fields.set("wavefront_size32", PROPERTIES + 10, true);
    if entry.version >= Version::V5 {
        fields.set("uses_dynamic_stack", PROPERTIES + 11, kernel.dynamic_stack);
    }

    let vector_registers = u64::from(kernel.count("v")).max(1);
    fields.mention("next_free_vgpr", vector_registers);
    fields.put(RESOURCES_1, vector_registers.div_ceil(GRANULE) - 1);
    fields.mention("next_free_sgpr", kernel.count("s").into());

    let wide = entry.attribute("denormal-fp-math");
    fields.set(
        "float_denorm_mode_32",
        RESOURCES_1 + 16,
        denormal_mode(entry.attribute("denormal-fp-math-f32").or(wide)),
    );
    fields.set("float_denorm_mode_16_64", RESOURCES_1 + 18, denormal_mode(wide));
    fields.set("dx10_clamp", RESOURCES_1 + 21, entry.attribute("amdgpu-dx10-clamp") != Some("false"));
    fields.set("ieee_mode", RESOURCES_1 + 23, entry.attribute("amdgpu-ieee") != Some("false"));
    fields.set("workgroup_processor_mode", RESOURCES_1 + 29, !kernel.has("CuMode"));
    fields.set("memory_ordered", RESOURCES_1 + 30, true);
    fields.set("forward_progress", RESOURCES_1 + 31, true);

    let name = [&*kernel.symbol.name, b".kd"].concat();
    Piece {
        section: ".rodata",
        align_log2: 6,
        text: fields.text + "\t.end_amdhsa_kernel\n",
        bytes: fields.bytes.to_vec(),
        descriptor: Some(Descriptor { function: kernel.id, name, distance: (ENTRY_OFFSET, 8) }),
    }
}

/// The mode for an attribute such as `preserve-sign,ieee`: a bit that keeps denormal inputs, and one for outputs.
fn denormal_mode(attribute: Option<&str>) -> u8 {
    let attribute = attribute.unwrap_or_default();
    let (output, input) = attribute.split_once(',').unwrap_or((attribute, attribute));
    u8::from(input != "preserve-sign") | u8::from(output != "preserve-sign") << 1
}
