//! Why a run stops early.

use std::fmt;

/// The result of a step of the simulator.
pub type Result<T> = std::result::Result<T, Fault>;

/// Something that keeps a program from running on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What sort of thing it is.
    pub kind: FaultKind,
    /// What happened.
    pub message: String,
    /// The instruction that it happened at, and then the calls that led there.
    pub backtrace: Vec<String>,
}

/// The sorts of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The object or the call is not something that can be run.
    Input,
    /// Bits that were never written decide a branch, an address or a result.
    Unwritten,
    /// Memory was read, written or executed where it may not be.
    Access,
    /// A call broke its convention.
    Convention,
    /// The program trapped.
    Trap,
    /// An instruction or a routine was used where its behaviour is undefined.
    Undefined,
    /// The description gives no meaning to an instruction, an op, a relocation or a symbol.
    NoMeaning,
    /// The program ran for too long, or needs too much memory.
    Limit,
}

impl FaultKind {
    pub(super) fn because(self, message: impl Into<String>) -> Fault {
        Fault { kind: self, message: message.into(), backtrace: vec![] }
    }

    pub(super) fn no_kernel(name: &str) -> Fault {
        FaultKind::Input.because(format!("the program has no kernel `{}`", name.escape_debug()))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        for (depth, place) in self.backtrace.iter().enumerate() {
            write!(f, "\n  {} {place}", if depth == 0 { "at" } else { "returning to" })?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}
