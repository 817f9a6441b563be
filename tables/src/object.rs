//! Assembly syntax, relocations and the object format.

use crate::{Condition, Declarations, Expr, FeatureId, InlineAssembly, Instruction, Opcode, Register};

table_ids! {
    /// A way for an operand to refer to a symbol.
    RelocationId(u8);
}

table_types! {
    /// How the target's output is written.
    pub struct ObjectFormat {
        /// Relocations by [`RelocationId`].
        pub relocations: &'static [Relocation],
        /// What assemblers and linkers call a set of features: the pieces whose conditions hold, joined.
        pub variant: &'static [(Condition, &'static str)],
        /// The least alignment in bytes of a function. The first entry that holds applies.
        pub code_alignment: &'static [(Condition, u32)],
        /// Whether the entries of a jump table are addresses, and not 32-bit distances from the table.
        pub absolute_jump_tables: bool,
        /// The DWARF column of the return address, if the target has unwind tables.
        pub return_column: Option<u16>,
        /// The registers in which a landing pad gets the exception and its selector, if the target has exceptions.
        pub exception_registers: Option<(Register, Register)>,
        /// The syntax of assembly text.
        pub assembly: Assembly,
        /// The constraints and modifiers of inline assembly.
        pub inline_asm: InlineAssembly,
        /// The facts of ELF objects, if the target has them.
        pub elf: Option<Elf>,
        /// How a module is written, if the instruction set is virtual.
        pub declarations: Option<&'static Declarations>,
    }

    /// A way for an operand to refer to a symbol.
    pub struct Relocation {
        /// Its name in the description.
        pub name: &'static str,
        /// Whether assembly text has a way to say it.
        pub has_text: bool,
        /// The text before the symbol.
        pub prefix: &'static str,
        /// The text after the symbol and its offset.
        pub suffix: &'static str,
        /// Its ELF types. The first that fits an operand applies.
        pub types: &'static [RelocationType],
        /// What it adds to its symbol's offset, which its text includes.
        pub addend: i32,
        /// Whether a linker that relaxes may shorten or drop its instruction.
        pub relaxable: bool,
        /// Where the operand depends only on the address, its value from that in slot 0.
        pub of_address: Option<Expr>,
    }

    /// The ELF type that fills an operand.
    pub struct RelocationType {
        /// Its name, as the `.reloc` directive takes it.
        pub name: &'static str,
        /// Its number.
        pub number: u32,
        /// The [`Instruction::position`] of the operands that it is for, unless it is for all.
        pub position: Option<u16>,
    }

    /// The syntax of assembly text, beyond instructions and the directives that all ELF assemblers share.
    pub struct Assembly {
        /// What begins a comment.
        pub comment: &'static str,
        /// What begins the names that stay out of the symbol table.
        pub private_prefix: &'static str,
        /// The lines that begin a file.
        pub preamble: &'static [&'static str],
        /// The lines before a function of another variant than the module's, whose name replaces `{variant}`.
        pub enter_variant: &'static [&'static str],
        /// The lines after such a function.
        pub leave_variant: &'static [&'static str],
        /// The target's own directives for numbers in data, and the size in bytes of each.
        pub data_directives: &'static [(&'static str, u8)],
        /// The instructions without operands that do nothing, which pad code. The longest comes first.
        pub padding: &'static [Opcode],
        /// Each feature that text can switch, and the lines that switch it on and off.
        pub switches: &'static [(FeatureId, &'static str, &'static str)],
        /// The lines that ask for what the assembler does anyway.
        pub ignored: &'static [&'static str],
    }

    /// The facts of a target's ELF objects. Their class follows from the width of a pointer.
    pub struct Elf {
        /// `e_machine`.
        pub machine: u16,
        /// `e_flags`: the union of the entries that hold.
        pub flags: &'static [(Condition, u32)],
        /// The relocations for addresses in data.
        pub data: &'static [DataRelocation],
        /// The build attributes, if the target has them.
        pub attributes: Option<BuildAttributes>,
        /// How code is marked for a linker that may shorten it, if the target has such linkers.
        pub relaxation: Option<Relaxation>,
    }

    /// How code is marked for a linker that may shorten it.
    pub struct Relaxation {
        /// The feature that asks for it.
        pub feature: FeatureId,
        /// The ELF type that follows each relocation whose instruction may change.
        pub marker: u32,
        /// The ELF type of padding that the linker trims to an alignment. Its addend is the padding's size.
        pub alignment: u32,
    }

    /// The ELF type that computes one form of address in data.
    pub struct DataRelocation {
        /// What it computes.
        pub form: DataForm,
        /// The size in bytes of what it fills.
        pub bytes: u8,
        /// The type.
        pub elf_type: u32,
    }

    /// What a relocation in data does with an address.
    pub enum DataForm {
        /// Stores it.
        Absolute,
        /// Stores its distance from the place.
        Relative,
        /// Adds it to what is there.
        Add,
        /// Subtracts it from what is there.
        Subtract,
    }

    /// A section that tells the linker what the code needs.
    pub struct BuildAttributes {
        /// The section's name.
        pub section: &'static str,
        /// The section's type.
        pub section_type: u32,
        /// The name of the subsection.
        pub vendor: &'static str,
        /// The directive that sets an attribute in assembly text.
        pub directive: &'static str,
        /// Each attribute's tag and value.
        pub list: &'static [(u32, AttributeValue)],
        /// The words that text may use for tags.
        pub names: &'static [(&'static str, u32)],
    }

    /// The value of a build attribute.
    pub enum AttributeValue {
        /// The first number whose condition holds. With none, the attribute is left out.
        Number(&'static [(Condition, u32)]),
        /// The name of the module's variant.
        Variant,
    }
}

impl ObjectFormat {
    /// What a description has until it declares more: no relocations and no objects.
    pub const PLAIN: ObjectFormat = ObjectFormat {
        relocations: &[],
        variant: &[],
        code_alignment: &[],
        absolute_jump_tables: false,
        return_column: None,
        exception_registers: None,
        assembly: Assembly {
            comment: "#",
            private_prefix: ".L",
            preamble: &[],
            enter_variant: &[],
            leave_variant: &[],
            data_directives: &[],
            padding: &[],
            switches: &[],
            ignored: &[],
        },
        inline_asm: InlineAssembly::NONE,
        elf: None,
        declarations: None,
    };
}

impl Relocation {
    /// Its ELF type for an operand of an instruction.
    pub fn elf_type(&self, instruction: &Instruction, operand: usize) -> Option<&'static RelocationType> {
        self.types.iter().find(|ty| ty.position.is_none() || ty.position == instruction.position(operand))
    }
}

impl Instruction {
    /// The bit of the instruction, counted through its bytes in memory, that holds an operand's lowest encoded bit.
    pub fn position(&self, operand: usize) -> Option<u16> {
        let fields = self.fields.iter().filter(|field| usize::from(field.operand) == operand);
        fields.min_by_key(|field| field.from).map(|field| 8 * u16::from(field.byte) + u16::from(field.shift))
    }
}
