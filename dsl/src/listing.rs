//! What the tables leave out of rules and ops, and the prover needs.

use girih_tables::Expr;

use crate::Span;

/// How each rule in the tables was written.
#[derive(Debug, Default)]
pub struct Listing {
    /// The `where` of each op, with the op as the root.
    pub constraints: Vec<Expr>,
    /// Each of [`Plan::rewrites`](girih_tables::Plan::rewrites).
    pub rewrites: Vec<Written>,
    /// Each of [`Plan::patterns`](girih_tables::Plan::patterns).
    pub patterns: Vec<Written>,
    /// Each of [`Frame::peepholes`](girih_tables::Frame::peepholes).
    pub peepholes: Vec<Vec<Written>>,
    /// Likewise, those that span several instructions.
    pub fusions: Vec<Vec<Written>>,
    /// The arms of the description's rules that no case of this target takes, so that the tables leave them out.
    pub unused: Vec<Written>,
}

/// One arm of a rule.
#[derive(Debug)]
pub struct Written {
    /// The keyword of the rule.
    pub keyword: &'static str,
    /// Its left side.
    pub left: Span,
    /// Its right side.
    pub right: Span,
    /// All its conditions, with those that a case decides.
    pub guards: Vec<Expr>,
}
