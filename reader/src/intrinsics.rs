//! Finds what a name that begins with `llvm.` stands for.

use std::sync::OnceLock;

use girih_tables::{IntrinsicMeaning, Op, Tables};

use crate::constant::Cast;
use crate::types::FunctionType;
use crate::{lossy, matches, upgrade};

/// A function whose name begins with `llvm.`.
pub struct Intrinsic {
    pub name: String,
    pub action: Action,
    /// Whether it is a constrained floating-point operation.
    pub strict: bool,
    pub quirk: Quirk,
    /// The type that the module declares it with.
    pub declared: Option<FunctionType>,
    /// Set once a call has shown that this type suits its op, if nothing else about a call matters.
    pub suits: OnceLock<()>,
}

/// What a call to an intrinsic becomes.
#[derive(Clone, Copy)]
pub enum Action {
    Table(IntrinsicMeaning),
    /// The instruction that a constrained operation stands for.
    Binary(Op),
    Cast(Cast),
    /// A comparison, which may have to signal on any NaN.
    Compare {
        signals: bool,
    },
    Rearrange(Rearrangement),
    /// The selector of a type of exception.
    Selector,
    /// A read or a write of a register variable.
    Register,
    /// A demand that the prologue save all that the function preserves.
    SaveAll,
    Unknown,
}

/// A way to move lanes, for an intrinsic that takes or gives any number of vectors and so cannot be one op.
#[derive(Clone, Copy)]
pub enum Rearrangement {
    Reverse,
    Insert,
    /// The lanes from an offset on, which counts back from the second vector if it is negative.
    From,
    /// The lanes from an offset before the second vector on.
    Before,
    Interleave,
    Deinterleave,
}

/// An argument that says something about the access to memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    None,
    /// The last says whether it is volatile. Before LLVM 7, the alignment came before it.
    Volatile,
    /// Before LLVM 22 there were four, and the one at this index was the alignment of the one before.
    Alignment(usize),
}

impl Intrinsic {
    /// The intrinsic with this name, unless the name is an ordinary one.
    pub fn named(name: &[u8], tables: &Tables) -> Option<Intrinsic> {
        let name = Some(lossy(name)).filter(|name| !tables.features.reflection.functions.contains(&&**name))?;
        let current = name.starts_with("llvm.").then(|| upgrade::intrinsic(&name))?;
        let stem = without_types(current.strip_prefix("llvm.")?).last()?;
        let constrained = stem.strip_prefix("experimental.constrained.");
        let action = match (look_up(&current, tables), constrained) {
            _ if stem.starts_with("dbg.") => Action::Table(IntrinsicMeaning::Ignored),
            _ if stem == "eh.typeid.for" => Action::Selector,
            (None, _) if matches!(stem, "read_register" | "read_volatile_register" | "write_register") => {
                Action::Register
            }
            (None, _) if stem == "eh.unwind.init" => Action::SaveAll,
            (Some(meaning), _) => Action::Table(meaning),
            (None, Some(operation)) => unconstrained(operation, tables),
            (None, None) => rearrangement(stem).map_or(Action::Unknown, Action::Rearrange),
        };
        let quirk = match stem {
            "memcpy" | "memmove" | "memset" | "memcpy.inline" | "memset.inline" => Quirk::Volatile,
            "masked.load" | "masked.gather" => Quirk::Alignment(1),
            "masked.store" | "masked.scatter" => Quirk::Alignment(2),
            _ => Quirk::None,
        };
        Some(Intrinsic {
            action,
            strict: constrained.is_some(),
            quirk,
            declared: None,
            suits: OnceLock::new(),
            name: name.to_string(),
        })
    }
}

fn rearrangement(stem: &str) -> Option<Rearrangement> {
    let operation = stem.trim_start_matches("experimental.").strip_prefix("vector.")?;
    match operation.trim_end_matches(char::is_numeric) {
        "reverse" => Some(Rearrangement::Reverse),
        "insert" => Some(Rearrangement::Insert),
        "extract" | "splice" | "splice.left" => Some(Rearrangement::From),
        "splice.right" => Some(Rearrangement::Before),
        "interleave" => Some(Rearrangement::Interleave),
        "deinterleave" => Some(Rearrangement::Deinterleave),
        _ => None,
    }
}

fn unconstrained(operation: &str, tables: &Tables) -> Action {
    match operation {
        "fadd" => Action::Binary(Op::FADD),
        "fsub" => Action::Binary(Op::FSUB),
        "fmul" => Action::Binary(Op::FMUL),
        "fdiv" => Action::Binary(Op::FDIV),
        "frem" => Action::Binary(Op::FREM),
        "fptosi" => Action::Cast(Cast::FpToSi),
        "fptoui" => Action::Cast(Cast::FpToUi),
        "sitofp" => Action::Cast(Cast::SiToFp),
        "uitofp" => Action::Cast(Cast::UiToFp),
        "fptrunc" => Action::Cast(Cast::FpTrunc),
        "fpext" => Action::Cast(Cast::FpExt),
        "fcmp" | "fcmps" => Action::Compare { signals: operation == "fcmps" },
        _ => look_up(&format!("llvm.{operation}"), tables).map_or(Action::Unknown, Action::Table),
    }
}

fn look_up(name: &str, tables: &Tables) -> Option<IntrinsicMeaning> {
    let known = tables.intrinsics;
    let exact = without_types(name).find_map(|stem| known.binary_search_by(|entry| entry.name.cmp(stem)).ok());
    let family = || known.iter().filter(|entry| matches(entry.name, name)).max_by_key(|entry| entry.name.len());
    exact.map(|index| &known[index]).or_else(family).map(|entry| entry.meaning)
}

/// A name, and then what is left of it as each suffix that names a type is dropped.
fn without_types(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| {
        // The name of a struct, which a typed pointer's suffix includes, may have dots of its own.
        let named_struct = || {
            let mut splits = name.match_indices('.').map(|(dot, _)| (&name[..dot], name[dot + 1..].split('.').next()));
            splits.find(|(_, suffix)| suffix.is_some_and(|it| is_type(it) && it.contains("s_"))).map(|(stem, _)| stem)
        };
        let (stem, suffix) = name.rsplit_once('.')?;
        if is_type(suffix) { Some(stem) } else { named_struct() }
    })
}

fn is_type(suffix: &str) -> bool {
    let numbered = |prefix| suffix.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_numeric));
    ["i", "f", "p", "v", "a", "bf", "fp", "nxv", "ppcf"].into_iter().any(numbered) || suffix.starts_with("sl_")
}
