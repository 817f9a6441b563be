//! The text of a virtual instruction set, in which registers, parameters and variables are declared by name.

use crate::Condition;

macro_rules! phrases {
    ($($(#[$doc:meta])* $id:ident $keyword:literal $need:ident [$($hole:literal),*];)*) => {
        /// Something that a description gives the text of, with `{holes}` for what varies.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Phrase { $($(#[$doc])* $id),* }

        impl Phrase {
            /// By phrase: its keyword, whether every variant needs it, and the holes that it may have.
            pub const ALL: &[(&str, bool, &[&str])] = &[$(($keyword, phrases!(@$need), &[$($hole),*])),*];
        }
    };
    (@required) => { true };
    (@optional) => { false };
}

phrases! {
    /// The linkage of a definition that other modules see.
    Visible "visible" required [];
    /// The linkage of one that they may replace.
    Weak "weak" required [];
    /// The linkage of a variable that is merged with others of its name. Without it, such a variable is weak.
    Common "common" optional [];
    /// The linkage of what another module defines.
    External "external" required [];
    /// What opens a body or the scope of a call.
    Open "open" required [];
    /// What closes one.
    Close "close" required [];
    /// What ends a declaration of a function or a parameter.
    End "end" required [];
    /// A variable, as `count` numbers of `bits` each. The count is empty if it is unknown.
    Variable "variable" required ["linkage", "space", "managed", "alignment", "bits", "name", "count", "initializer"];
    /// What marks a variable that the host shares.
    Managed "managed" optional [];
    /// A variable's first numbers. The rest are zero.
    Initializer "initializer" required ["values"];
    /// A variable's address in the default space, in an initializer.
    CastAddress "cast_address" required ["name"];
    /// The byte of an address that a mask selects, in an initializer.
    AddressByte "address_byte" optional ["mask", "address"];
    /// The header of a function.
    Function "function" required ["linkage", "result", "name", "parameters", "directives"];
    /// The header of a kernel.
    Kernel "kernel" required ["linkage", "name", "parameters", "directives"];
    /// The type of the functions that an indirect call may reach.
    Prototype "prototype" required ["name", "result", "parameters"];
    /// The result in a header or a prototype.
    Result "result" required ["declaration"];
    /// The result in a call.
    Results "results" required ["name"];
    /// The directive for a function that has no result and never returns.
    NoReturn "no_return" optional [];
    /// Another name for a function.
    Alias "alias" optional ["name", "target"];
    /// A parameter that is one number.
    Scalar "scalar" required ["bits", "name"];
    /// The same, of a kernel.
    KernelScalar "kernel_scalar" required ["bits", "name"];
    /// A kernel's pointer, and what it points to.
    KernelPointer "kernel_pointer" required ["bits", "space", "alignment", "name"];
    /// Any other parameter.
    Bytes "bytes" required ["alignment", "name", "size"];
    /// A stack slot.
    Slot "slot" required ["alignment", "name", "size"];
    /// A jump table.
    Table "table" required ["name", "targets"];
}

/// The holes that the text of a call instruction may have besides its operands, as they stand in its syntax.
pub const CALL_HOLES: [&str; 3] = ["{results}", "{arguments}", "{prototype}"];

table_types! {
    /// How a module of a virtual instruction set is written. In its texts, a doubled brace stands for itself.
    pub struct Declarations {
        /// The lines that begin a module: of each list, the first whose condition holds.
        pub header: &'static [&'static [(Condition, &'static str)]],
        /// The texts by [`Phrase`]. The first whose condition holds applies.
        pub phrases: &'static [&'static [(Condition, &'static str)]],
        /// By class: the declaration of `{count}` of its registers.
        pub registers: &'static [&'static str],
        /// By address space: what it is called, or nothing if no variable can be declared in it.
        pub spaces: &'static [&'static str],
        /// What a kernel's attributes add to its header.
        pub directives: &'static [Directive],
        /// The characters that a name may have besides letters and digits.
        pub name_characters: &'static str,
        /// What replaces any other character.
        pub escape: &'static str,
        /// The names that no symbol may have.
        pub reserved: &'static [&'static str],
    }

    /// What a string attribute of a kernel adds to its header. Of those for one attribute, the first that fits applies.
    pub struct Directive {
        /// When it exists.
        pub when: Condition,
        /// The attribute and its value.
        pub attribute: AttributePattern,
        /// The text, with `{value}` for the attribute's numbers.
        pub text: &'static str,
    }

    /// A string attribute of a function, with certain values.
    pub struct AttributePattern {
        /// Its name.
        pub name: &'static str,
        /// What its value begins with.
        pub prefix: &'static str,
    }
}

impl AttributePattern {
    /// Reads `name` or `name=prefix`, which may end in `*`.
    pub fn new(text: &'static str) -> AttributePattern {
        let (name, prefix) = text.split_once('=').unwrap_or((text, ""));
        AttributePattern { name, prefix: prefix.trim_end_matches('*') }
    }
}

/// Takes a text apart into pairs of literal text and the name of the hole that follows it, which may be empty.
pub fn holes(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let Some(brace) = text.bytes().position(|byte| matches!(byte, b'{' | b'}')) else {
            return Some((std::mem::take(&mut text), "")).filter(|(rest, _)| !rest.is_empty());
        };
        let (literal, hole);
        if text.as_bytes().get(brace + 1) == Some(&text.as_bytes()[brace]) {
            (literal, hole, text) = (&text[..=brace], "", &text[brace + 2..]);
        } else {
            literal = &text[..brace];
            (hole, text) = text[brace + 1..].split_once('}').unwrap_or((&text[brace..], ""));
        }
        Some((literal, hole))
    })
}
