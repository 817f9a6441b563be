//! The normal form of ops and rules: all that the planner knows of a description.
//!
//! Types and numbers are the tables' own expressions. A type variable is written as the place where a node shows it.

use girih_tables::{
    AccessExpr, AddressSpace, Binary, Check, Emit, Expr, Holding, Op, OpInfo, Read, RegisterBank, Slot, Source, Steps,
    Type, TypeExpr, TypeKind,
};

use crate::bdd::Bdd;
use crate::semantics::{Behaviour, Program};
use crate::syntax::{Layer, Name};
use crate::{Span, leak};

/// The most type variables that an op may have.
pub const MAX_VARIABLES: usize = 3;
/// The most attributes that an op may have, besides accesses.
pub const MAX_ATTRIBUTES: usize = 4;
/// The most accesses that an op may have.
pub const MAX_ACCESSES: usize = 2;
/// The most guards that an arm may have, with those of its rule.
pub const MAX_GUARDS: usize = 64;

/// The condition that always holds.
pub const TRUE: Expr = Expr::Literal(1);
/// The condition that never does.
pub const FALSE: Expr = Expr::Literal(0);
/// The type of a node that has no result, or touches no memory.
pub const NO_TYPE: TypeExpr = TypeExpr::Fixed(Type::NONE);

/// The rule half of a description.
#[derive(Debug, Default)]
pub struct Rulebook {
    /// Ops by [`Op`].
    pub ops: Vec<OpDecl>,
    /// Rules of every kind, earliest layer first.
    pub rules: Vec<Rule>,
    /// [`Semantics::means`](crate::semantics::Semantics::means).
    pub means: &'static [&'static [Program]],
    /// [`Semantics::does`](crate::semantics::Semantics::does).
    pub does: &'static [&'static [Behaviour]],
    /// What has to lower because the machine half asks for it.
    pub demands: Vec<(Bdd, Need)>,
    /// The values of each [`TypeExpr::Alias`], under disjoint features.
    pub aliases: Vec<Vec<(Bdd, Type)>>,
    /// The address spaces.
    pub spaces: Vec<AddressSpace>,
    /// The types that registers hold.
    pub legal: Vec<Held>,
    /// Other actions than the default, latest layer first.
    pub actions: Vec<(Held, Holding)>,
}

/// A type that the description says how to hold.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// The type.
    pub ty: Type,
    /// When.
    pub when: Bdd,
    /// Where it says so.
    pub span: Span,
}

/// An op or a routine. Its expressions are those of a rule that has it as the root.
#[derive(Debug)]
pub struct OpDecl {
    /// Its entry in the tables, but for what the planner adds.
    pub info: OpInfo,
    /// Where it is declared.
    pub span: Span,
    /// Its layer.
    pub layer: Layer,
    /// The names of its type variables.
    pub variables: Vec<Name>,
    /// What stands in its brackets, in the order written.
    pub brackets: Vec<(Name, Bracket)>,
    /// Its `where`.
    pub constraint: Expr,
    /// Two type variables, the earlier first, that `where` gives the same lanes.
    pub same_lanes: Option<(u8, u8)>,
    /// The cases that input can contain.
    pub inputs: Vec<Input>,
    /// The cases that the runtime handles.
    pub builtin: Expr,
    /// When it is a call to a routine.
    pub callable: Bdd,
    /// The ops that it refines directly.
    pub refines: Vec<Op>,
}

/// One of the things in an op's brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bracket {
    /// The attribute with this index.
    Attribute(u8),
    /// The access with this index.
    Access(u8),
}

/// Cases that input can contain.
#[derive(Debug)]
pub struct Input {
    /// Which.
    pub condition: Expr,
    /// An example, with a type variable or an attribute in each pair of braces.
    pub example: String,
    /// The intrinsic that says it, unless an instruction does.
    pub intrinsic: Option<&'static str>,
}

impl OpDecl {
    /// Whether its first access has a type, and so is aligned or not.
    pub fn has_memory_type(&self) -> bool {
        self.info.accesses != 0 && self.info.memory != NO_TYPE
    }
}

/// A `legalize`, `refuse`, `combine` or `pattern`, or a pattern derived from `does`.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Which of them.
    pub kind: RuleKind,
    /// Its left side.
    pub span: Span,
    /// Its layer.
    pub layer: Layer,
    /// How many steps of `refines` separate it from what was written.
    pub refinements: u8,
    /// Whether it follows from `does`, and so may go unused.
    pub derived: bool,
    /// The op of its root.
    pub op: Op,
    /// The shape that it matches below the root.
    pub checks: Vec<Check>,
    /// The inner nodes, and the slots that hold them.
    pub inner: Vec<(Slot, Need)>,
    /// The types that it mentions and the root's case does not give.
    pub unknowns: Vec<(TypeExpr, Unknown)>,
    /// What has to hold for any arm.
    pub guards: Vec<Guard>,
    /// Its arms in order.
    pub arms: Vec<Arm>,
}

impl Rule {
    /// Whether another rule matches the same nodes, whatever it makes of them.
    pub fn matches_like(&self, other: &Rule) -> bool {
        let same =
            |xs: &[Guard], ys: &[Guard]| xs.len() == ys.len() && xs.iter().all(|x| ys.iter().any(|y| x.test == y.test));
        (self.op, &self.checks, self.arms.len()) == (other.op, &other.checks, other.arms.len())
            && same(&self.guards, &other.guards)
            && self.arms.iter().zip(&other.arms).all(|(x, y)| same(&x.guards, &y.guards))
    }
}

/// The keyword of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum RuleKind {
    Legalize,
    Refuse,
    Combine,
    Pattern,
}

impl RuleKind {
    /// The word in a description.
    pub fn keyword(self) -> &'static str {
        match self {
            RuleKind::Legalize => "legalize",
            RuleKind::Refuse => "refuse",
            RuleKind::Combine => "combine",
            RuleKind::Pattern => "pattern",
        }
    }
}

/// What a type that the root's case does not give may be.
#[derive(Clone, Copy, Debug)]
pub enum Unknown {
    /// The addresses of the root's access with this index.
    Pointer(u8),
    /// Any legal type of a kind.
    Legal(TypeKind),
    /// Any type of a kind; with the lanes of another, if one is given.
    Any(TypeKind, Option<TypeExpr>),
}

/// One condition of a rule.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    /// The condition.
    pub test: Expr,
    /// Where it comes from.
    pub span: Span,
    /// Whether it holds of everything that passes the rule's other checks, so that only the planner needs it.
    pub implied: bool,
    /// Whether it mentions a type or an attribute that the root's case does not give.
    pub reads_inner_nodes: bool,
}

/// One right side of a rule.
#[derive(Clone, Debug)]
pub struct Arm {
    /// Where it is written.
    pub span: Span,
    /// What else has to hold.
    pub guards: Vec<Guard>,
    /// The nodes that it makes.
    pub needs: Vec<Need>,
    /// What has to hold of types for it to be well typed.
    pub obligations: Vec<Obligation>,
    /// What it does.
    pub body: Body,
}

/// What an arm does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Body {
    Nodes(Steps),
    Instructions {
        emits: &'static [Emit],
        results: &'static [Source],
        bank: Option<RegisterBank>,
        reads: &'static [Read],
        reads_flag: bool,
    },
    Refusal(&'static str),
}

impl Body {
    /// How many instructions it makes, with one for each number that it puts in a register. Zero is shared so
    /// widely that it is free.
    pub fn cost(self) -> usize {
        match self {
            Body::Instructions { emits, .. } => {
                emits.len() + self.numbers().filter(|&(_, number)| number != Expr::Literal(0)).count()
            }
            Body::Nodes(_) | Body::Refusal(_) => 0,
        }
    }

    /// The bank that its instructions leave their result in, if they decide that.
    pub fn bank(self) -> Option<RegisterBank> {
        if let Body::Instructions { bank, .. } = self { bank } else { None }
    }

    /// The types of the numbers that it puts in registers.
    pub fn materialized(self) -> impl Iterator<Item = TypeExpr> {
        self.numbers().map(|(ty, _)| ty)
    }

    fn numbers(self) -> impl Iterator<Item = (TypeExpr, Expr)> {
        let (emits, results) = match self {
            Body::Instructions { emits, results, .. } => (emits, results),
            Body::Nodes(_) | Body::Refusal(_) => Default::default(),
        };
        emits.iter().flat_map(|emit| emit.operands).chain(results).filter_map(|source| match *source {
            Source::Materialized(ty, number) => Some((ty, number)),
            _ => None,
        })
    }
}

/// A node, as far as its case goes.
#[derive(Clone, Debug)]
pub struct Need {
    /// Its op.
    pub op: Op,
    /// Its type variables.
    pub types: Vec<TypeExpr>,
    /// Its attributes.
    pub attributes: &'static [Expr],
    /// Its accesses. Where there are too few, the rest may be anything.
    pub accesses: &'static [AccessExpr],
    /// Whether it is made only if its first type is a vector.
    pub only_for_vectors: bool,
    /// Where it is written.
    pub span: Span,
}

impl Need {
    /// A node that has neither attributes nor accesses.
    pub fn plain(op: Op, types: impl Into<Vec<TypeExpr>>, span: Span) -> Need {
        Need { op, types: types.into(), attributes: &[], accesses: &[], only_for_vectors: false, span }
    }
}

/// A value that has to have one of some types.
#[derive(Clone, Debug)]
pub struct Obligation {
    /// Its type.
    pub found: TypeExpr,
    /// The types that it may have.
    pub expected: Vec<TypeExpr>,
    /// Where it is.
    pub span: Span,
}

/// `x && y`.
pub fn both(x: Expr, y: Expr) -> Expr {
    match (x, y) {
        (TRUE, other) | (other, TRUE) => other,
        _ => Expr::Binary(Binary::Both, leak(x), leak(y)),
    }
}

/// `x || y`.
pub fn either(x: Expr, y: Expr) -> Expr {
    match (x, y) {
        (FALSE, other) | (other, FALSE) => other,
        _ => Expr::Binary(Binary::Either, leak(x), leak(y)),
    }
}

/// Calls `visit` on an expression and all that it contains, parents first.
pub fn walk(expr: &Expr, visit: &mut impl FnMut(&Expr)) {
    visit(expr);
    match *expr {
        Expr::Unary(_, x) => walk(x, visit),
        Expr::Binary(_, x, y) => [x, y].into_iter().for_each(|part| walk(part, visit)),
        Expr::Choose(x, y, z) => [x, y, z].into_iter().for_each(|part| walk(part, visit)),
        Expr::Native(_, _, parts) | Expr::Hook(_, parts) => parts.iter().for_each(|part| walk(part, visit)),
        _ => {}
    }
}

/// Calls `visit` on each leaf of each type that an expression mentions.
pub fn walk_types(expr: &Expr, visit: &mut impl FnMut(TypeExpr)) {
    walk(expr, &mut |part| match part {
        Expr::Measure(_, ty) | Expr::HasAction(ty, _) => leaves(ty, visit),
        Expr::SameType(x, y) => [x, y].into_iter().for_each(|ty| leaves(ty, visit)),
        Expr::Native(_, types, _) => types.iter().for_each(|ty| leaves(ty, visit)),
        _ => {}
    });
}

/// Calls `visit` on each leaf of a type.
pub fn leaves(ty: &TypeExpr, visit: &mut impl FnMut(TypeExpr)) {
    match *ty {
        TypeExpr::Apply(_, x) => leaves(x, visit),
        TypeExpr::Like(x, y) => [x, y].into_iter().for_each(|part| leaves(part, visit)),
        leaf => visit(leaf),
    }
}

/// The conditions that `&&` joins.
pub fn conjuncts(condition: Expr) -> Vec<Expr> {
    match condition {
        TRUE => vec![],
        Expr::Binary(Binary::Both, x, y) => [conjuncts(*x), conjuncts(*y)].concat(),
        _ => vec![condition],
    }
}
