//! The one list of error codes: 01xx syntax and names, 02xx types, 03xx totality and rules, 04xx the machine.

use std::fmt;

macro_rules! codes {
    ($($(#[doc = $doc:literal])+ $name:ident = $number:literal,)*) => {
        /// The kind of an error.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code { $($(#[doc = $doc])+ $name = $number,)* }

        impl Code {
            /// Every code, with what it means.
            pub const ALL: &[(Code, &str)] = &[$((Code::$name, concat!($($doc),+).trim_ascii())),*];
        }
    };
}

codes! {
    /// The text does not follow the grammar.
    Syntax = 101,
    /// A file cannot be read, or is included twice.
    Include = 102,
    /// A name is not declared.
    UnknownName = 103,
    /// A name or a clause is declared twice.
    Duplicate = 104,
    /// An item or a clause does not have the form that its keyword takes.
    Malformed = 105,
    /// A declaration or a clause that is needed is absent.
    Missing = 106,
    /// A definition depends on itself.
    Recursive = 107,
    /// The description exceeds a limit of the compiler or of the tables.
    Limit = 108,

    /// An expression is not of the sort or the type that its place needs.
    Mismatch = 201,
    /// The number of operands or arguments is wrong.
    Arity = 202,
    /// A number is outside the range that its place allows.
    OutOfRange = 203,
    /// Nothing in a rule says what a type is.
    Infer = 204,

    /// Nothing lowers a case.
    Hole = 301,
    /// A combine makes a case that nothing lowers.
    Unselectable = 302,
    /// Rules may rewrite a case for ever.
    Cycle = 303,
    /// Nothing chooses between two rules that differ.
    Tie = 304,
    /// A rule can never apply.
    Dead = 305,
    /// A condition of a `legalize` or a `refuse` holds for only part of a case.
    Undecided = 306,
    /// A rule changes what code means. Only `girih prove` looks for this.
    Wrong = 307,

    /// The features contradict each other.
    Features = 401,
    /// Registers or their classes are declared inconsistently.
    Registers = 402,
    /// An encoding has the wrong size, or leaves out an operand or some of its bits.
    Encoding = 403,
    /// Two instructions that can exist together share an encoding.
    Overlap = 404,
    /// An operand is not of the kind that the instruction takes.
    Operand = 405,
    /// Two peepholes can match the same instruction, and neither is better.
    PeepholeTie = 406,
    /// A peephole, or an arm of a frame's recipe, can never apply.
    DeadMachineRule = 407,
}

impl Code {
    /// What the manual says of the code with a name, such as `G0301`.
    pub fn explain(name: &str) -> Option<String> {
        let mut sections = include_str!("../errors.md").split("\n## ").skip(1);
        let section =
            sections.find(|section| section.lines().next().is_some_and(|own| own.eq_ignore_ascii_case(name)))?;
        Some(format!("{}\n", section.trim_end()))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "G{:04}", *self as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::Code;

    #[test]
    fn every_code_is_explained() {
        for (code, _) in Code::ALL {
            assert!(Code::explain(&code.to_string()).is_some_and(|text| text.len() > 80), "{code}");
        }
    }
}
