//! What makes an object an HSA code object: a descriptor for each kernel, and a note that describes them all.

#[path = "hooks/descriptor.rs"]
mod descriptor;
#[path = "hooks/document.rs"]
mod document;
#[path = "hooks/metadata.rs"]
mod metadata;

use girih::runtime::emit::{Appendix, Kernel, Piece, Report};
use girih::runtime::{Error, Result};
use girih::{Hook, hook};

/// Every hook, for a description that is loaded at run time.
pub static ALL: &[(&str, Hook)] = &[("code_object", Hook::Appendix(code_object))];

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const S_CODE_END: u32 = 0xbf9f_0000;
/// How many words past the last instruction the hardware may fetch.
const PREFETCHED_WORDS: usize = 128;
/// The most scratch memory that a wave of 32 lanes can have, for each lane.
const MOST_STACK_BYTES: u64 = 262_112;
/// What version 4, which cannot ask the runtime for more stack, allows for the unknown.
const ASSUMED_STACK_BYTES: u64 = 16_384;

/// The version of the code object format.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Version {
    V4 = 4,
    V5,
    V6,
}

/// A kernel, with what both its descriptor and its metadata say.
struct Entry<'a> {
    kernel: &'a Kernel<'a>,
    version: Version,
    stack_bytes: u64,
    /// Where the runtime's own arguments lie among the kernel's, and their size, which may be zero.
    hidden: (u64, u64),
    argument_bytes: u64,
}

#[hook]
pub fn code_object(report: &Report) -> Result<Appendix> {
    let module = report.module;
    if let Some(first) = module.constructors.iter().chain(&module.destructors).next() {
        let message = "global constructors and destructors are not supported on amdgpu; call them from a kernel";
        return Err(Error::at(module.symbols[first.function].place, message));
    }
    let version = match module.flags.numbers.iter().rfind(|(name, _)| name.ends_with("_code_object_version")) {
        Some((_, 400)) => Version::V4,
        Some((_, 500)) => Version::V5,
        Some((_, 600)) | None => Version::V6,
        Some((_, other)) => {
            return Err(Error::new(format!("code object version {other} is not supported; use 400, 500 or 600")));
        }
    };
    let target = format!("amdgcn-amd-amdhsa--{}", report.subtarget.variant_name());
    let entries = report.kernels.iter().map(|kernel| Entry::new(kernel, version)).collect::<Result<Vec<_>>>()?;

    let mut pieces = vec![Piece {
        section: ".text",
        align_log2: 2,
        text: format!("\t.fill {PREFETCHED_WORDS}, 4, {S_CODE_END:#x}\n"),
        bytes: S_CODE_END.to_le_bytes().repeat(PREFETCHED_WORDS),
        descriptor: None,
    }];
    pieces.extend(entries.iter().map(|entry| descriptor::piece(entry, report)));
    pieces.push(metadata::piece(&entries, report, version, &target)?);
    Ok(Appendix {
        header: format!("\t.amdgcn_target \"{target}\"\n\t.amdhsa_code_object_version {}\n", version as u8),
        abi: Some((ELFOSABI_AMDGPU_HSA, version as u8 - 2)),
        pieces,
    })
}

impl<'a> Entry<'a> {
    fn new(kernel: &'a Kernel<'a>, version: Version) -> Result<Entry<'a>> {
        let assumed = if kernel.dynamic_stack && version == Version::V4 { ASSUMED_STACK_BYTES } else { 0 };
        let stack_bytes = kernel.stack_bytes + assumed;
        if stack_bytes > MOST_STACK_BYTES {
            let fault = format!("needs {stack_bytes} bytes of stack, and a thread can have {MOST_STACK_BYTES}");
            return Err(fault_of(kernel, &fault));
        }
        let usual = if version == Version::V4 { 56 } else { 256 };
        let asked = kernel.attributes.strings.get("amdgpu-implicitarg-num-bytes").and_then(|it| it.parse::<u16>().ok());
        let size = if kernel.reads("hidden_pointer") { asked.map_or(usual, u64::from) } else { 0 };
        let own = kernel.own.parameter_bytes();
        let start = own.next_multiple_of(8);
        let argument_bytes = if size == 0 { own } else { start + size }.next_multiple_of(4);
        Ok(Entry { kernel, version, stack_bytes, hidden: (start, size), argument_bytes })
    }

    fn attribute(&self, name: &str) -> Option<&'a str> {
        self.kernel.attributes.strings.get(name)
    }
}

fn fault_of(kernel: &Kernel, fault: &str) -> Error {
    Error::at(kernel.symbol.place, format!("`{}` {fault}", String::from_utf8_lossy(&kernel.symbol.name).escape_debug()))
}
