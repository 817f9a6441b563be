//! The front end: from files to one flat list of declarations.

mod ast;
mod expand;
mod intrinsic;
mod load;
mod parse;
mod parse_expr;
mod read;
mod substitute;

pub use ast::*;
pub use load::{Input, Inputs, load};
pub use read::{Part, count};
pub use substitute::Rewriter;

/// The keywords that the front end handles itself.
pub const KEYWORDS: &[&str] = &["include", "intrinsic", "foreach", "let", "fn"];
