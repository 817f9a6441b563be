//! What older versions of LLVM called things. The older names of a target's own intrinsics are in its description.

use std::borrow::Cow;

/// The beginnings of the names of intrinsics, and what replaced each. The first that matches applies.
const INTRINSICS: &[(&str, &str)] = &[
    ("llvm.experimental.stepvector", "llvm.stepvector"),
    ("llvm.experimental.vector.partial.reduce.", "llvm.vector.partial.reduce."),
    ("llvm.experimental.vector.reduce.v2.", "llvm.vector.reduce."),
    ("llvm.experimental.vector.reduce.", "llvm.vector.reduce."),
    ("llvm.flt.rounds", "llvm.get.rounding"),
    ("llvm.invariant.group.barrier", "llvm.launder.invariant.group"),
];

/// Today's name for an intrinsic.
pub fn intrinsic(name: &str) -> Cow<'_, str> {
    let renamed = INTRINSICS.iter().find_map(|(old, new)| Some(format!("{new}{}", name.strip_prefix(old)?)));
    renamed.map_or(name.into(), Cow::Owned)
}

/// Today's name and value for a string attribute.
pub fn string_attribute<'a>(name: &'a str, value: &'a str) -> (&'a str, &'a str) {
    match (name, value) {
        // The second may follow the first, and so must not ask for less.
        ("no-frame-pointer-elim", "true") | ("no-frame-pointer-elim-non-leaf", _) => ("frame-pointer", "all"),
        _ => (name, value),
    }
}
