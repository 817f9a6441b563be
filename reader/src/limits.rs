//! Bounds on the input, which keep time, memory and the depth of the stack in proportion to its size.

/// The size of the largest input.
pub const INPUT_BYTES: usize = i32::MAX as usize;

/// How deeply types, constants and aliases may nest.
pub const NESTING: u32 = 128;

/// The most scalars and vectors in an aggregate that is used as a value. A larger one can only be loaded, stored,
/// cleared and read from.
pub const LEAVES: u32 = 1 << 16;

/// How many values the aggregates and constants of a function may expand to, given the size of its body in bytes.
pub const fn expansion(body_bytes: usize) -> u64 {
    (1 << 22) + 16 * body_bytes as u64
}

/// How many elements and bytes other than zeros the initializers of a module may expand to, given its size.
pub const fn data(input_bytes: usize) -> u64 {
    (1 << 26) + 64 * input_bytes as u64
}
