//! The flags of debug metadata, each named as in LLVM.
#![allow(missing_docs)]

use bitflags::bitflags;

bitflags! {
    /// The values of a `flags` field that girih uses.
    #[derive(Clone, Copy)]
    pub struct Flags: u32 {
        const PRIVATE = 1;
        const PROTECTED = 2;
        const PUBLIC = 3;
        const FWD_DECL = 1 << 2;
        const VIRTUAL = 1 << 5;
        const ARTIFICIAL = 1 << 6;
        const EXPLICIT = 1 << 7;
        const PROTOTYPED = 1 << 8;
        const OBJECT_POINTER = 1 << 10;
        const VECTOR = 1 << 11;
        const STATIC_MEMBER = 1 << 12;
        const EXPORT_SYMBOLS = 1 << 15;
        const BIT_FIELD = 1 << 19;
        const NO_RETURN = 1 << 20;
        const TYPE_PASS_BY_VALUE = 1 << 22;
        const TYPE_PASS_BY_REFERENCE = 1 << 23;
        const ENUM_CLASS = 1 << 24;
    }

    /// The values of an `spFlags` field that girih uses.
    #[derive(Clone, Copy)]
    pub struct SubprogramFlags: u32 {
        const VIRTUAL = 1;
        const PURE_VIRTUAL = 1 << 1;
        const LOCAL_TO_UNIT = 1 << 2;
        const DEFINITION = 1 << 3;
        const MAIN_SUBPROGRAM = 1 << 8;
    }
}
