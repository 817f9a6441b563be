//! The front end: from files to one flat list of declarations.

mod ast;
mod definitions;
mod expand;
mod intrinsic;
mod load;
mod parse;
mod parse_expr;
mod read;
mod substitute;
mod tokens;

pub use ast::*;
pub use definitions::Definitions;
pub use load::{Input, Inputs, load};
pub use read::{Part, count};
pub use substitute::Rewriter;
pub use tokens::{Token, TokenKind, check_syntax, tokens};

/// The keywords that the front end handles itself.
pub const KEYWORDS: &[&str] = &["import", "include", "intrinsic", "foreach", "let", "fn", "setting", "override"];
