//! The flags of `llc` that are not girih's own: each stands for one that is, changes no meaning, or is refused.

/// What each value of some flags stands for: one of girih's flags, in which `{}` is the value, or nothing. `*` matches
/// any value, and those that nothing matches are refused.
type Readings = &'static [(&'static str, &'static str)];

const IGNORED: Readings = &[("*", "")];
const OFF: (&str, &str) = ("false", "");

/// The flags whose value is `true` unless one follows `=`.
#[rustfmt::skip]
pub const SWITCHES: &[(&[&str], Readings)] = &[
    (&["disable-tail-calls"], &[OFF, ("true", "--attribute=disable-tail-calls=true")]),
    (&["stackrealign"], &[OFF, ("true", "--attribute=stackrealign")]),
    (&["disable-fp-elim"], &[OFF, ("true", "--frame-pointer=all")]),
    (&["nvptx-short-ptr"], &[OFF, ("true", "--mattr=+short-ptr")]),
    // Freedoms that girih does not take.
    (&[
        "enable-unsafe-fp-math", "enable-no-infs-fp-math", "enable-no-nans-fp-math", "enable-no-signed-zeros-fp-math",
        "enable-no-trapping-fp-math", "enable-approx-func-fp-math", "no-trap-after-noreturn", "nvptx-prec-sqrtf32",
        "nvptx-approx-log2f32", "amdgpu-internalize-symbols",
    ], IGNORED),
    // Choices between equally correct outputs.
    (&[
        "addrsig", "asm-verbose", "asm-show-inst", "riscv-no-aliases", "riscv-add-build-attributes", "crel",
        "relax-elf-relocations", "mc-relax-all", "enable-tlsdesc", "unique-section-names", "use-init-array",
        "dwarf-directory", "strict-dwarf", "emit-call-site-info", "debug-entry-values", "generate-arange-section",
    ], IGNORED),
    // LLVM's own passes and messages.
    (&[
        "fast-isel", "global-isel", "enable-misched", "enable-post-misched", "enable-new-pm", "enable-shrink-wrap",
        "disable-verify", "verify-each", "disable-simplify-libcalls", "stack-symbol-ordering", "opaque-pointers",
        "no-integrated-as", "color", "no-warn", "no-deprecated-warn", "fatal-warnings", "stats", "nvptx-sched4reg",
        "amdgpu-early-inline-all", "amdgpu-function-calls", "amdgpu-sdwa-peephole", "amdgpu-dpp-combine",
    ], IGNORED),
    (&[
        "emulated-tls", "use-ctors", "tailcallopt", "stack-size-section", "force-dwarf-frame-section", "dwarf64",
        "split-machine-functions", "basic-block-address-map", "call-graph-section", "separate-named-sections", "fdpic",
        "gsframe", "time-trace", "enable-jmc-instrument", "amdgpu-kernarg-preload",
    ], &[OFF]),
];

/// The flags that take a value.
#[rustfmt::skip]
pub const SETTINGS: &[(&[&str], Readings)] = &[
    (&["denormal-fp-math"], &[("*", "--attribute=denormal-fp-math={}")]),
    (&["denormal-fp-math-f32"], &[("*", "--attribute=denormal-fp-math-f32={}")]),
    (&["trap-func"], &[("", ""), ("*", "--attribute=trap-func-name={}")]),
    (&["dwarf-version"], &[("0", ""), ("*", "--module-flag=Dwarf Version={}")]),
    (&["amdhsa-code-object-version"], &[("*", "--module-flag=amdhsa_code_object_version={}00")]),
    (&["nvptx-fma-level"], &[("0", "--fp-contract=off"), ("1", "--fp-contract=fast"), ("2", "--fp-contract=fast")]),
    (&["threads"], &[("0", ""), ("*", "-j{}")]),
    (&[
        "I", "M", "align-loops", "debugger-tune", "global-isel-abort", "nvptx-prec-divf32", "regalloc", "thread-model",
        "tls-size", "pass-remarks", "pass-remarks-missed", "pass-remarks-analysis",
    ], IGNORED),
    (&["x"], &[("ir", "")]),
    (&["exception-model"], &[("default", ""), ("dwarf", "")]),
    (&["emit-dwarf-unwind"], &[("default", ""), ("always", "")]),
    (&["basic-block-sections"], &[("none", "")]),
    (&["stack-alignment", "amdgpu-kernarg-preload-count"], &[("0", "")]),
    (&[
        "split-dwarf-file", "split-dwarf-output", "load", "load-pass-plugin", "passes", "run-pass", "start-after",
        "start-before", "stop-after", "stop-before", "pass-remarks-output",
    ], &[]),
];

/// The readings of a flag, if it is in this table.
pub fn find(table: &[(&[&str], Readings)], name: &str) -> Option<Readings> {
    table.iter().find(|(names, _)| names.contains(&name)).map(|&(_, readings)| readings)
}

/// The flag of girih's that a flag with this value stands for, if there is any need for one.
pub fn read(name: &str, value: &str, readings: Readings) -> Result<Option<String>, String> {
    match readings.iter().find(|&&(known, _)| known == value || known == "*") {
        Some((_, "")) => Ok(None),
        Some((_, meaning)) => Ok(Some(meaning.replace("{}", value))),
        None if value == "true" => Err(format!("the flag `-{name}` is not supported")),
        None => Err(format!("the flag `-{name}={}` is not supported", value.escape_debug())),
    }
}

/// The names of all these flags.
pub fn names() -> impl Iterator<Item = &'static str> {
    SWITCHES.iter().chain(SETTINGS).flat_map(|(names, _)| names.iter().copied())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_is_documented() {
        let page = include_str!("../../docs/llc.md");
        let missing: Vec<_> = super::names().filter(|name| !page.contains(&format!("`-{name}`"))).collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
}
