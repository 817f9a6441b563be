//! The numbers that LLVM gives to kinds of block and of record.

macro_rules! codes {
    ($($(#[$doc:meta])* $group:ident { $($name:ident $code:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        pub mod $group {
            $(pub const $name: u64 = $code;)*
        }
    )*};
}

codes! {
    /// Kinds of block.
    block {
        SHARED_ABBREVIATIONS 0, MODULE 8, ATTRIBUTE_LISTS 9, ATTRIBUTE_GROUPS 10, CONSTANTS 11, FUNCTION 12,
        IDENTIFICATION 13, METADATA 15, ATTACHMENTS 16, TYPES 17, BUNDLE_TAGS 21, METADATA_KINDS 22, STRINGS 23,
        SCOPES 26,
    }
    /// The records that say what wrote a module.
    identification { PRODUCER 1, EPOCH 2 }
    /// The records of a module.
    module {
        VERSION 1, TRIPLE 2, LAYOUT 3, ASM 4, SECTION 5, VARIABLE 7, FUNCTION 8, GC 11, COMDAT 12, SYMBOLS_OFFSET 13,
        ALIAS 14, SOURCE_NAME 16, HASH 17, IFUNC 18,
    }
    /// The records of the table of types.
    types {
        COUNT 1, VOID 2, FLOAT 3, DOUBLE 4, LABEL 5, OPAQUE 6, INTEGER 7, TYPED_POINTER 8, HALF 10, ARRAY 11, VECTOR 12,
        X86_FP80 13, FP128 14, PPC_FP128 15, METADATA 16, X86_MMX 17, STRUCT 18, NAME 19, NAMED_STRUCT 20, FUNCTION 21,
        TOKEN 22, BFLOAT 23, X86_AMX 24, POINTER 25, TARGET 26,
    }
    /// The forms of an attribute within a group.
    attribute { KEYWORD 0, NUMBER 1, STRING 3, STRING_PAIR 4, NO_TYPE 5, TYPE 6, RANGE 7, RANGES 8 }
    /// The records of a block of constants.
    constant {
        SET_TYPE 1, NULL 2, UNDEF 3, INTEGER 4, WIDE_INTEGER 5, FLOAT 6, AGGREGATE 7, STRING 8, C_STRING 9, BINARY 10,
        CAST 11, OLD_GEP 12, OLD_INBOUNDS_GEP 20, BLOCK_ADDRESS 21, DATA 22, OLD_RANGE_GEP 24, POISON 26,
        DSO_LOCAL_EQUIVALENT 27, NO_CFI 29, ASM 30, RANGE_GEP 31, GEP 32, POINTER_AUTHENTICATION 33,
        SELECT 13, EXTRACT_LANE 14, INSERT_LANE 15, SHUFFLE 16, COMPARE 17, RESIZING_SHUFFLE 19, NEGATE 25,
        OLDER_ASM 23, OLD_ASM 28,
    }
    /// The records of a block of metadata.
    metadata {
        VALUE 2, NODE 3, NAME 4, DISTINCT_NODE 5, KIND 6, NAMED_NODE 10, STRINGS 35, GLOBAL_ATTACHMENT 36,
        INDEX_OFFSET 38, INDEX 39,
    }
    /// The records of a function.
    function {
        BLOCK_COUNT 1, BINARY 2, CAST 3, EXTRACT_LANE 6, INSERT_LANE 7, SHUFFLE 8, RET 10, BR 11, SWITCH 12, INVOKE 13,
        UNREACHABLE 15, PHI 16, ALLOCA 19, LOAD 20, VA_ARG 23, EXTRACT_VALUE 26, INSERT_VALUE 27, COMPARE 28, SELECT 29,
        INDIRECT_BR 31, SAME_LOCATION 33, CALL 34, LOCATION 35, FENCE 36, RESUME 39, LANDING_PAD 47, ATOMIC_LOAD 41,
        GEP 43, STORE 44, ATOMIC_STORE 45, CMPXCHG 46, FIRST_PAD 48, LAST_PAD 52, BUNDLE 55, NEGATE 56, CALL_BR 57,
        FREEZE 58, UPDATE 59, BLOCK_ADDRESS_USERS 60, DEBUG_VALUE 61, DEBUG_DECLARE 62, DEBUG_ASSIGN 63,
        DEBUG_SIMPLE_VALUE 64, LAST_DEBUG_RECORD 66, OLD_UPDATE 38,
    }
}
