//! What ops and instructions mean, and the tools that check a target against that.
//!
//! The [`semantics`] of each op is written once, over any [`Word`](word::Word). On concrete
//! [`Bits`](word::Bits) it computes, and on symbolic terms it builds a formula.

pub mod prove;
pub mod semantics;
pub mod sim;
pub mod testing;
pub mod word;

use std::env;
use std::path::PathBuf;

/// girih's folder in the user's cache directory, which may not exist yet.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("girih"))
}
