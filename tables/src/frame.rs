//! What the passes after allocation need: stack frames, copies, spills, branches and peepholes.

use crate::{ClassId, Condition, Emit, Expr, ImmediateId, Op, Opcode, Origin, Register, Slot, Source};

table_types! {
    /// The target's stack frames, and the code that passes after allocation may write.
    ///
    /// Each recipe is a list of rules, of which the first that matches applies. Its `scratch` is a register that it
    /// may overwrite.
    pub struct Frame {
        /// The stack pointer.
        pub stack_pointer: Register,
        /// The frame pointer.
        pub frame_pointer: Register,
        /// The register that points at the slots of a frame that is both realigned and dynamic.
        pub base_pointer: Register,
        /// The register that a call leaves the return address in, if it is not pushed.
        pub return_address: Option<Register>,
        /// The class that scratch registers come from.
        pub scratch: ClassId,
        /// The most bytes that one statement of inline assembly, other than a directive, can stand for.
        pub statement_bytes: u8,
        /// How each class is stored and loaded.
        pub spills: &'static [Spill],
        /// `to, from`: copies a register.
        pub copy: &'static [MachineRule],
        /// `to, from, offset, scratch`: adds any number. `scratch` is never `from`, but may be `to`.
        pub add: &'static [MachineRule],
        /// `register, bytes, scratch`: rounds down to a multiple of a power of two.
        pub align: &'static [MachineRule],
        /// `target`: jumps as far as its instruction reaches.
        pub jump: &'static [MachineRule],
        /// `target, scratch`: jumps any distance. Empty if `jump` does.
        pub far_jump: &'static [MachineRule],
        /// Each branch, and the one that is taken exactly when it is not, given the same operands.
        pub inverses: &'static [(Opcode, Opcode)],
        /// `limit`: moves the stack pointer down to or past it, and writes to the stack on the way. It may be empty.
        pub probe: &'static [MachineRule],
        /// The most bytes between those writes.
        pub probe_step: u32,
        /// Each kind of interrupt, and the instruction that returns from its handler.
        pub interrupts: &'static [(&'static str, Opcode)],
        /// The library's prologues and epilogues, if it has any.
        pub shared_saves: Option<SharedSaves>,
        /// What takes the place of `spills` where the lanes of a wave share the stack pointer.
        pub wave: Option<WaveFrame>,
        /// By class, where none is allocated: the instruction that copies one of its registers.
        pub moves: &'static [Opcode],
        /// The instruction that ends a block with no way out, if such a block needs one.
        pub stop: Option<Opcode>,
        /// The peepholes by [`Opcode`], the best first. Their slots are the instruction's operands.
        pub peepholes: &'static [&'static [MachineRule]],
        /// Those that span several instructions, by the [`Opcode`] of the last. The list may end early.
        pub fusions: &'static [&'static [Fusion]],
    }

    /// Library routines that save and restore registers, which makes code smaller.
    ///
    /// The pair with index `n` handles the first `n + 1` registers. They lie downwards from the stack pointer at entry,
    /// which moves by their size, rounded up to its alignment.
    pub struct SharedSaves {
        /// When they are used.
        pub when: Condition,
        /// The registers.
        pub registers: &'static [Register],
        /// Each routine that saves, and the one that restores and returns.
        pub routines: &'static [(Op, Op)],
        /// The instruction that calls the first kind.
        pub call: Opcode,
        /// The instruction that jumps to the second.
        pub leave: Opcode,
    }

    /// A stack that grows upwards, on which each lane of a wave has memory of its own under one stack pointer.
    ///
    /// The registers that lanes share are spilled to the lanes of other registers, their holders.
    pub struct WaveFrame {
        /// What the stack pointer advances by for each byte of a lane's memory.
        pub scale: &'static [(Condition, u32)],
        /// The class of the registers that each lane has for itself.
        pub holders: ClassId,
        /// How many lanes a wave has.
        pub lanes: u32,
        /// How many holders a function may use, from the most threads that its block may have, in slot 0.
        pub budget: Expr,
        /// The string attribute that ends in that number of threads, and the number without it.
        pub threads: (&'static str, u32),
        /// The greatest offset that `store` and `load` take.
        pub near: i64,
        /// The register that `reach` writes.
        pub far: Register,
        /// `base, offset`: adds them, and changes nothing else that the allocator hands out.
        pub reach: &'static [MachineRule],
        /// `value, base, offset`: stores a holder's active lanes.
        pub store: &'static [MachineRule],
        /// `value, base, offset`: loads them.
        pub load: &'static [MachineRule],
        /// `holder, value, lane`: writes one lane, active or not.
        pub put_lane: &'static [MachineRule],
        /// `value, holder, lane`: reads one.
        pub get_lane: &'static [MachineRule],
        /// Makes every lane active.
        pub all_lanes: &'static [MachineRule],
        /// Undoes that.
        pub own_lanes: &'static [MachineRule],
        /// `to, number`: sets a register that lanes share.
        pub set: &'static [MachineRule],
    }

    /// The instructions that move a register to and from the stack. Each has a register and an `address`.
    pub struct Spill {
        /// When they apply.
        pub when: Condition,
        /// The class, which gives their size.
        pub class: ClassId,
        /// Its members.
        pub registers: RegisterSet,
        /// The store.
        pub store: Opcode,
        /// The load.
        pub load: Opcode,
    }

    /// A rule over allocated operands: a peephole, or an arm of a recipe.
    pub struct MachineRule {
        /// Where it was written.
        pub origin: Origin,
        /// When it exists.
        pub when: Condition,
        /// What has to hold of the operands.
        pub tests: &'static [OperandTest],
        /// What it writes.
        pub emits: &'static [Emit],
    }

    /// A peephole that applies before allocation, and makes one instruction.
    pub struct Fusion {
        /// Each slot whose definition it matches, with the opcode of that. Its operands go to the next slots.
        pub inner: &'static [(Slot, Opcode)],
        /// The tests and the result. The first slots are the operands of the last instruction.
        pub rule: MachineRule,
    }

    /// One test in a [`MachineRule`].
    pub enum OperandTest {
        /// The two slots hold the same register or number.
        Same(Slot, Slot),
        /// The slot holds one of these registers.
        Among(Slot, RegisterSet),
        /// The slot holds one of these registers, or an immediate of this kind.
        Either(Slot, RegisterSet, ImmediateId),
        /// The slot holds a number that is a multiple of `step` (a power of two) within the bounds.
        #[allow(missing_docs)]
        Number { at: Slot, min: i64, max: i64, step: u32 },
        /// The number is not zero.
        Guard(Expr),
    }

    /// A set of registers, as a bit for each.
    pub struct RegisterSet(pub &'static [u64]);
}

impl Frame {
    /// How many bytes a call pushes: its return address, unless that goes to a register.
    pub fn pushed_bytes(&self, pointer_bytes: u32) -> u32 {
        if self.return_address.is_none() { pointer_bytes } else { 0 }
    }

    /// The frame of a target that allocates no registers.
    pub const NONE: Frame = Frame {
        stack_pointer: Register(0),
        frame_pointer: Register(0),
        base_pointer: Register(0),
        return_address: None,
        scratch: ClassId(0),
        statement_bytes: 0,
        spills: &[],
        copy: &[],
        add: &[],
        align: &[],
        jump: &[],
        far_jump: &[],
        inverses: &[],
        probe: &[],
        probe_step: 0,
        interrupts: &[],
        shared_saves: None,
        wave: None,
        moves: &[],
        stop: None,
        peepholes: &[],
        fusions: &[],
    };
}

impl Emit {
    /// Whether it can be made after allocation: it has no temporary, label or relocation.
    pub fn is_plain(&self) -> bool {
        self.operands.iter().all(|it| matches!(it, Source::Slot(_) | Source::Register(_) | Source::Immediate(_)))
    }
}

impl MachineRule {
    /// Whether what it writes has this slot as an operand.
    pub fn uses(&self, slot: Slot) -> bool {
        self.emits.iter().any(|emit| emit.operands.contains(&Source::Slot(slot)))
    }
}

impl RegisterSet {
    /// Whether a register is in the set.
    #[inline]
    pub fn contains(self, register: Register) -> bool {
        self.0.get(register.index() / 64).is_some_and(|word| word >> (register.index() % 64) & 1 != 0)
    }
}
