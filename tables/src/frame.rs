//! What the passes after selection need: stack frames, copies, spills, branches and peepholes.

use crate::Register;

table_types! {
    /// The target's stack frames.
    pub struct Frame {
        /// The stack pointer.
        pub stack_pointer: Register,
        /// The frame pointer.
        pub frame_pointer: Register,
        /// The register that a call leaves the return address in, if it is not pushed.
        pub return_address: Option<Register>,
    }
}
