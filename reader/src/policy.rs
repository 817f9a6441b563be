//! What is honoured, what is safe to ignore and what is refused, among the things that qualify a module's code.

use girih_runtime::Result;
use girih_tables::Scope;

use crate::matches;

/// What is done about an attribute. All but the first two are honoured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// It promises something, or asks for an optimization or for work that is done before code generation.
    Ignored,
    Refused,
    // On parameters and results.
    Align,
    ZeroExtend,
    SignExtend,
    ByValue,
    ByReference,
    Uniform,
    NoAlias,
    OnlyReads,
    StructReturn,
    Nest,
    StackAlign,
    // On functions.
    Cold,
    Small,
    Unoptimized,
    Naked,
    ProtectBuffers,
    ProtectStrongly,
    ProtectAlways,
    NoReturn,
    NoUnwind,
    UnwindTable,
    ReturnsTwice,
    Cpu,
    Features,
    FramePointer,
    NoTailCalls,
    NoJumpTables,
    BufferSize,
    Probe,
    ProbeSize,
    Realign,
    PatchBefore,
    PatchAfter,
    TraceEntry,
    TraceExit,
    /// A string that is passed on as it is, for the targets that know it.
    Kept,
}

/// An attribute that LLVM has a keyword for.
#[derive(Clone, Copy, Debug)]
pub struct Keyword {
    pub name: &'static [u8],
    /// Its number in bitcode.
    pub code: u8,
    pub meaning: Meaning,
}

macro_rules! keywords {
    ($($meaning:ident: $($name:literal $code:literal),*;)*) => {
        impl Keyword {
            /// The attribute that text spells this way.
            #[inline]
            pub fn named(word: &[u8]) -> Option<Keyword> {
                match word {
                    $($($name => Some(Keyword { name: $name, code: $code, meaning: Meaning::$meaning }),)*)*
                    _ => None,
                }
            }

            /// The attribute that bitcode gives this number.
            pub fn numbered(code: u64) -> Option<Keyword> {
                match code {
                    $($($code => Some(Keyword { name: $name, code: $code, meaning: Meaning::$meaning }),)*)*
                    _ => None,
                }
            }
        }
    };
}

keywords! {
    Align: b"align" 1;
    ZeroExtend: b"zeroext" 34;
    SignExtend: b"signext" 24;
    ByValue: b"byval" 3;
    ByReference: b"byref" 69;
    Uniform: b"inreg" 5;
    NoAlias: b"noalias" 9;
    OnlyReads: b"readnone" 20, b"readonly" 21;
    StructReturn: b"sret" 29;
    Nest: b"nest" 8;
    StackAlign: b"alignstack" 25;
    Cold: b"cold" 36;
    Small: b"minsize" 6, b"optsize" 19;
    Unoptimized: b"optnone" 37;
    Naked: b"naked" 7;
    ProtectBuffers: b"ssp" 26;
    ProtectStrongly: b"sspstrong" 28;
    ProtectAlways: b"sspreq" 27;
    NoReturn: b"noreturn" 17;
    NoUnwind: b"nounwind" 18;
    UnwindTable: b"uwtable" 33;
    ReturnsTwice: b"returns_twice" 23;

    // Hardening.
    Refused: b"safestack" 44, b"shadowcallstack" 58,
        b"speculative_load_hardening" 59, b"sanitize_memtag" 64, b"fn_ret_thunk_extern" 84;
    // Conventions and frames.
    Refused: b"inalloca" 38, b"jumptable" 40, b"swiftself" 46, b"swifterror" 47,
        b"preallocated" 65, b"swiftasync" 75, b"presplitcoroutine" 83, b"hybrid_patchable" 95;

    // Facts about values.
    Ignored: b"noundef" 68, b"nonnull" 39, b"nocapture" 11, b"captures" 102, b"dereferenceable" 41,
        b"dereferenceable_or_null" 42, b"range" 92, b"nofpclass" 87, b"returned" 22, b"writable" 89, b"initializes" 94,
        b"dead_on_unwind" 91, b"dead_on_return" 103, b"immarg" 60, b"elementtype" 77, b"noext" 99, b"allocalign" 80,
        b"allocptr" 81;
    // Facts about functions.
    Ignored: b"writeonly" 52, b"memory" 86, b"argmemonly" 45, b"inaccessiblememonly" 49,
        b"inaccessiblemem_or_argmemonly" 50, b"norecurse" 48, b"willreturn" 61, b"nofree" 62, b"nosync" 63,
        b"mustprogress" 70, b"nocallback" 71, b"speculatable" 53, b"allocsize" 51, b"allockind" 82, b"vscale_range" 74,
        b"nodivergencesource" 100, b"nocreateundeforpoison" 105, b"hot" 72;
    // Limits on changes that girih never makes: calls stay where they are, and there is no red zone.
    Ignored: b"nobuiltin" 10, b"noduplicate" 12, b"convergent" 43, b"nomerge" 66, b"noimplicitfloat" 13, b"noredzone" 16,
        b"null_pointer_is_valid" 67, b"strictfp" 54, b"nocf_check" 56;
    // Advice to optimizers, and instrumentation that is already in the code.
    Ignored: b"alwaysinline" 2, b"inlinehint" 4, b"noinline" 14, b"builtin" 35, b"optdebug" 88,
        b"optforfuzzing" 57, b"nonlazybind" 15, b"noprofile" 73, b"skipprofile" 85, b"coro_only_destroy_when_complete" 90,
        b"coro_elide_safe" 98, b"sanitize_address" 30, b"sanitize_thread" 31, b"sanitize_memory" 32,
        b"sanitize_hwaddress" 55, b"sanitize_numerical_stability" 93, b"sanitize_realtime" 96,
        b"sanitize_realtime_blocking" 97, b"sanitize_type" 101, b"sanitize_alloc_token" 104, b"nosanitize_coverage" 76,
        b"nosanitize_bounds" 79, b"disable_sanitizer_instrumentation" 78,
        b"nooutline" 107, b"flatten" 108, b"noipa" 109;
}

/// The string attributes that ask something of code generation. Front ends are free to add others of their own.
const STRING_ATTRIBUTES: &[(Meaning, &[&str])] = &[
    (Meaning::Cpu, &["target-cpu"]),
    (Meaning::Features, &["target-features"]),
    (Meaning::FramePointer, &["frame-pointer"]),
    (Meaning::NoTailCalls, &["disable-tail-calls"]),
    (Meaning::NoJumpTables, &["no-jump-tables"]),
    (Meaning::BufferSize, &["stack-protector-buffer-size"]),
    (Meaning::Probe, &["probe-stack"]),
    (Meaning::ProbeSize, &["stack-probe-size"]),
    (Meaning::Realign, &["stackrealign"]),
    (Meaning::PatchBefore, &["patchable-function-prefix"]),
    (Meaning::PatchAfter, &["patchable-function-entry"]),
    (Meaning::TraceEntry, &["instrument-function-entry*"]),
    (Meaning::TraceExit, &["instrument-function-exit*"]),
    (Meaning::Kept, &["interrupt"]),
    // Hardening.
    (Meaning::Refused, &["zero-call-used-regs", "hw-shadow-stack", "branch-target-enforcement"]),
    (Meaning::Refused, &["sign-return-address", "ptrauth-*", "guarded-control-stack"]),
    // Conventions and frames.
    (Meaning::Refused, &["signal", "split-stack", "backchain", "use-soft-float"]),
    (Meaning::Refused, &["no_caller_saved_registers", "no_callee_saved_registers", "thunk", "trap-func-name"]),
    // Instrumentation.
    (Meaning::Refused, &["patchable-function", "fentry-call", "xray-instruction-threshold"]),
    (Meaning::Refused, &["function-instrument"]),
    // Placement.
    (Meaning::Refused, &["implicit-section-name", "bss-section", "data-section", "rodata-section", "relro-section"]),
];

/// The string attributes that describe kernels and the modes that they run in, and the one that forbids calls.
const KEPT_ATTRIBUTES: &[&str] =
    &["amdgpu-*", "nvvm.*", "denormal-fp-math*", "uniform-work-group-size", "dontcall-error"];

/// The kind of metadata by which an atomic update says that its memory is the device's own.
pub const COARSE_MEMORY: &str = "amdgpu.no.fine.grained.memory";

/// The module flags that only some targets have a use for.
pub const KEPT_FLAGS: &[&str] =
    &["amdhsa_code_object_version", "amdgpu_code_object_version", "nvvm-reflect-ftz", "nvvm-reflect-prec-sqrt"];

/// What is done about a string attribute with this value.
pub fn string_attribute(name: &str, value: &str) -> Meaning {
    if KEPT_ATTRIBUTES.iter().any(|pattern| matches(pattern, name)) {
        return Meaning::Kept;
    }
    if matches!(value, "false" | "0" | "skip" | "xray-never") || (name, value) == ("sign-return-address", "none") {
        return Meaning::Ignored;
    }
    let entry = STRING_ATTRIBUTES.iter().find(|(_, names)| names.iter().any(|pattern| matches(pattern, name)));
    entry.map_or(Meaning::Ignored, |entry| entry.0)
}

/// Whether a string attribute of a parameter says that nothing writes through it.
pub fn is_read_only(name: &[u8]) -> bool {
    name == b"nvvm.grid_constant"
}

/// The module flags that are safe to ignore. Those that are neither here nor honoured are refused unless zero.
#[rustfmt::skip]
pub const IGNORED_FLAGS: &[&str] = &[
    // Debug information and profiles.
    "DWARF64", "CodeView*", "debug-info-*", "ProfileSummary",
    "CSProfileSummary", "CG Profile", "MemProfProfileFilename",
    // Facts about the source, and options of earlier stages.
    "wchar_size", "min_enum_size", "EnableSplitLTOUnit", "UnifiedLTO", "ThinLTO", "LTOPostLink", "Virtual Function Elim",
    "SDK Version", "openmp*", "julia.*", "nosanitize_*", "Strict*", "SemanticInterposition", "CFI Canonical Jump Tables",
    "nvvm-reflect-*", "amdgpu_printf_kind",
    // Defaults for new functions, which each function's own attributes repeat.
    "frame-pointer", "uwtable", "probe-stack", "stack-probe-size",
    // Choices between equally correct code.
    "direct-access-external-data", "RtLibUseGOT", "Large Data Threshold",
];

/// The names of the code models, by the value of the module flag.
pub const CODE_MODELS: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];

/// Fails for named metadata that asks something of code generation, unless it is empty.
pub fn named_metadata(name: &str, is_empty: bool) -> Result<()> {
    if !is_empty && matches!(name, "llvm.linker.options" | "llvm.dependent-libraries" | "llvm.printf.fmts") {
        fail!("the metadata `!{name}` is not supported");
    }
    Ok(())
}

/// Whether a property of a loop, with the number that it may have, asks that the loop not be unrolled.
pub fn forbids_unrolling(property: &[u8], number: Option<i64>) -> bool {
    matches!((property, number), (b"llvm.loop.unroll.disable", _) | (b"llvm.loop.unroll.count", Some(1)))
}

/// What some metadata says of the function or variable that it is attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    Debug,
    /// The linker keeps the variable only as long as it keeps the symbol that the node names.
    Associated,
    /// The linker drops the variable.
    Excluded,
    /// The node's numbers lie before the function, for a sanitizer to check its type by.
    Prefix,
}

/// What is done about a kind of metadata on a function or variable, unless it is ignored.
pub fn attachment(kind: &str, on_function: bool) -> Result<Option<Attachment>> {
    Ok(Some(match (kind, on_function) {
        ("dbg", _) => Attachment::Debug,
        ("associated", false) => Attachment::Associated,
        ("exclude", false) => Attachment::Excluded,
        ("func_sanitize", true) => Attachment::Prefix,
        ("associated" | "exclude" | "absolute_symbol" | "kcfi_type" | "pcsections", _) => {
            fail!("the metadata `!{kind}` is not supported")
        }
        _ => return Ok(None),
    }))
}

/// The words of an [`Attachment::Prefix`], from the members of its node that are numbers.
pub fn prefix(members: &[Option<i64>]) -> Result<[u32; 2]> {
    let &[Some(signature), Some(hash)] = members else { fail!("`!func_sanitize` must have two numbers") };
    Ok([signature as u32, hash as u32])
}

/// Fails for an operand bundle. Each changes what its call does, unless the callee is a hint that is dropped.
pub fn bundle(tag: &str) -> Result<()> {
    fail!("the operand bundle \"{tag}\" is not supported")
}

/// The calling conventions that a description may define, and their numbers. Others are refused.
#[rustfmt::skip]
pub const CONVENTIONS: &[(&str, u64)] = &[
    ("ccc", 0), ("fastcc", 8), ("coldcc", 9), ("ghccc", 10), ("preserve_mostcc", 14), ("preserve_allcc", 15),
    ("swiftcc", 16), ("cxx_fast_tlscc", 17), ("tailcc", 18), ("swifttailcc", 20), ("preserve_nonecc", 21),
    ("msp430_intrcc", 69), ("ptx_kernel", 71), ("ptx_device", 72), ("spir_func", 75), ("spir_kernel", 76),
    ("amdgpu_vs", 87), ("amdgpu_gs", 88), ("amdgpu_ps", 89), ("amdgpu_cs", 90), ("amdgpu_kernel", 91),
    ("amdgpu_hs", 93), ("amdgpu_ls", 95), ("amdgpu_es", 96), ("amdgpu_gfx", 100), ("graalcc", 107),
    ("riscv_vector_cc", 110),
];

/// The name of the calling convention with this number.
#[inline]
pub fn convention(number: u64) -> Result<&'static str> {
    match CONVENTIONS.iter().find(|entry| entry.1 == number) {
        Some(entry) => Ok(entry.0),
        None => fail!("the calling convention `cc {number}` is not supported"),
    }
}

/// The threads that a `syncscope` names. A wider scope is always correct, so an unknown one is the system.
pub fn scope(name: &str) -> Scope {
    match name.strip_suffix("-one-as").unwrap_or(name) {
        "singlethread" => Scope::Thread,
        "wavefront" => Scope::Wave,
        "workgroup" | "block" => Scope::Block,
        "cluster" => Scope::Cluster,
        "agent" | "device" => Scope::Device,
        _ => Scope::System,
    }
}
