//! Test programs, which all have one way in: a function that takes the address of a buffer.

use std::fmt::Write;
use std::ops::Range;

use girih_tables::Type;

use crate::semantics::Value;
use crate::word::{Bits, Word};

/// A module of LLVM IR that defines `void @entry(ptr %io)`, and works on the values in that buffer.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The module.
    pub text: String,
    /// The values in the buffer. The bytes between them have to stay as they are.
    pub fields: Vec<Field>,
    /// The size of the buffer in bytes.
    pub size: u32,
    /// The alignment that the buffer needs.
    pub alignment: u32,
    /// Whether it has variables, which lanes would have to share.
    pub has_variables: bool,
    /// Whether it tests the same thing if the compiler finds out which address space its buffer is in.
    pub may_infer_spaces: bool,
}

/// A value in a program's buffer.
#[derive(Clone, Debug)]
pub struct Field {
    /// What the program calls it.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Where it begins.
    pub offset: u32,
    /// Whether the program begins by loading it, and does nothing else with its address.
    pub is_loaded: bool,
}

impl Program {
    /// The name of the function to call.
    pub const ENTRY: &str = "entry";

    /// The lines that begin that function.
    pub(super) fn head() -> String {
        format!("define void @{}(ptr %io) {{\nbegin:\n", Program::ENTRY)
    }

    /// The distance from one buffer to the next, where there are several.
    pub(super) fn stride(&self) -> u32 {
        self.size.next_multiple_of(self.alignment.max(1))
    }

    /// Adds a field that lies `skew` bytes past its natural alignment, with a gap after it. Gives the line that names
    /// its address `%NAME.at`.
    pub(super) fn add_field(&mut self, name: &str, ty: Type, skew: u32) -> String {
        let offset = self.size.next_multiple_of(alignment(ty)) + skew;
        self.fields.push(Field { name: name.to_owned(), ty, offset, is_loaded: false });
        (self.size, self.alignment) = (offset + ty.bytes() + 1, self.alignment.max(alignment(ty)));
        format!("  %{name}.at = getelementptr i8, ptr %io, i32 {offset}\n")
    }

    /// Adds a field, and gives the lines that load it as `%NAME`.
    pub(super) fn add_input(&mut self, name: &str, ty: Type) -> String {
        let address = self.add_field(name, ty, 0);
        self.fields.last_mut().into_iter().for_each(|field| field.is_loaded = true);
        address + &format!("  %{name} = load {ty}, ptr %{name}.at, align {}\n", alignment(ty))
    }

    /// Adds a field, and gives the lines that store a value in it.
    pub(super) fn add_output(&mut self, name: &str, ty: Type, value: &str) -> String {
        self.add_field(name, ty, 0) + &format!("  store {ty} {value}, ptr %{name}.at, align {}\n", alignment(ty))
    }
}

impl Field {
    /// Its place in the buffer.
    pub fn bytes(&self) -> Range<usize> {
        self.offset as usize..(self.offset + self.ty.bytes()) as usize
    }
}

/// The type in which a function gives these results.
pub(super) fn aggregate(types: &[Type]) -> String {
    match types {
        [] => "void".to_owned(),
        [only] => only.to_string(),
        _ => format!("{{ {} }}", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")),
    }
}

/// The natural alignment of a type.
pub(super) fn alignment(ty: Type) -> u32 {
    ty.bytes().next_power_of_two()
}

/// A constant as LLVM IR writes it, without its type.
pub(super) fn literal(value: &Value<Bits>) -> String {
    let lane = |bits: &Bits| match value.ty.scalar() {
        float if float.is_float() => format!("bitcast (i{} {} to {float})", bits.width(), bits.signed()),
        _ => bits.signed().to_string(),
    };
    if !value.ty.is_vector() {
        return lane(value.bits());
    }
    let mut text = String::new();
    for each in &value.lanes {
        _ = write!(text, "{}{} {}", if text.is_empty() { "<" } else { ", " }, value.ty.scalar(), lane(&each.bits));
    }
    text + ">"
}
