//! What the tables leave out of rules and ops, and the prover and the author's tools need.

use girih_tables::{Condition, Expr, Op, Opcode, Type};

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
    /// What becomes of each case that can occur, if that was [asked for](crate::compile_with_routes).
    pub routes: Option<Vec<Route>>,
    /// Whether holes are to come with advice.
    pub(crate) advises: bool,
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

/// What becomes of one case.
#[derive(Debug)]
pub struct Route {
    /// The case, as an error would name it.
    pub name: String,
    /// Its op.
    pub op: Op,
    /// The least member of the class of each type variable.
    pub types: Vec<Type>,
    /// The features under which input can contain it.
    pub input: Condition,
    /// What is done with it. The first entry whose condition holds applies.
    pub steps: Vec<(Condition, Step)>,
}

/// What is done with a case, and where the description says so.
#[derive(Debug)]
pub enum Step {
    /// The runtime handles it.
    Builtin,
    /// It is a call to its routine.
    Call,
    /// A pattern gives these instructions, unless a better one matches.
    Select(Span, Vec<Opcode>),
    /// A `legalize` may make the cases of the routes with these indices, each under some features.
    Rewrite(Span, Vec<(Condition, usize)>),
    /// It is an error with this message.
    Refuse(Span, &'static str),
}
