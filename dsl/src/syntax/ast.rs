//! The syntax tree. The grammar knows few keywords: each phase gives meaning to the declarations that it owns.

use std::fmt;

use super::definitions::Definitions;
use crate::source::Span;

/// A description with every `include`, `foreach` and `if { … }` expanded.
#[derive(Debug, Default)]
pub struct Description {
    /// The declarations of all layers, earliest layer first.
    pub declarations: Vec<Decl>,
    /// Each `let`, `fn` and `type … =`.
    pub definitions: Definitions,
    /// The start of the last layer's first file.
    pub start: Span,
}

/// The position of a layer: the prelude, then the target, then its extensions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Layer(pub u8);

impl Layer {
    /// The first layer.
    pub const PRELUDE: Layer = Layer(0);
}

/// A name where it is written.
#[derive(Clone, Copy, Debug)]
pub struct Name {
    /// The name.
    pub text: &'static str,
    /// Its place.
    pub span: Span,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.text)
    }
}

/// A name for an expression.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Which keyword made it.
    pub kind: DefinitionKind,
    /// The word before that.
    pub modifier: Option<Modifier>,
    /// The name.
    pub name: Name,
    /// The parameters of a `fn`.
    pub parameters: Vec<Name>,
    /// The expression. A type's `a if c else b` is an [`ExprKind::If`].
    pub value: Expr,
    /// The layer that it is in.
    pub layer: Layer,
}

/// The keyword of a [`Definition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefinitionKind {
    /// `let name = value;`
    Let,
    /// `fn name(parameters) = value;`
    Fn,
    /// `type name = value;`
    Type,
}

/// How a [`Definition`] bears on other layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    /// Later layers are meant to override it, and cannot use its name for anything else.
    Setting,
    /// It replaces a definition of an earlier layer, in that layer too.
    Override,
}

/// An item, or a clause inside one:
///
/// ```text
/// keyword head -> returns  if condition  = values  if condition  : "message"  ( ; | => result | { body } )
/// ```
///
/// An `enum` has its name in `head` and its variants in `values`. An arm of a rule, `if c => x;` or `else => x;`, is
/// a clause with the keyword `arm`.
#[derive(Clone, Debug)]
pub struct Decl {
    /// The first word.
    pub keyword: Name,
    /// What follows it, separated by commas or by spaces.
    pub head: Vec<Expr>,
    /// What follows `->`.
    pub returns: Option<Expr>,
    /// What follows `=`. In `a = 1, b = 2` the second is an [`ExprKind::Assign`].
    pub values: Vec<Expr>,
    /// All that has to hold: the conditions of enclosing `if { … }` blocks, then its own. `unless c` is `!c`.
    pub conditions: Vec<Expr>,
    /// The string after `:`.
    pub message: Option<&'static str>,
    /// What follows `=>`, or a body of statements, such as a machine sequence.
    pub result: Option<Expr>,
    /// A body of clauses.
    pub clauses: Vec<Decl>,
    /// The layer that it is in.
    pub layer: Layer,
    /// From the keyword to the end of the head.
    pub span: Span,
}

/// A number, condition, type, node, list or block. Its place decides which it has to be.
#[derive(Clone, Debug)]
pub struct Expr {
    /// Its form.
    pub kind: ExprKind,
    /// Its place.
    pub span: Span,
}

/// The form of an [`Expr`].
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum ExprKind {
    /// A literal, with the number of bits that its digits spell if they are binary, octal or hexadecimal.
    Number { value: i128, bits: Option<u32> },
    /// `"text"`, with its escapes replaced.
    String(&'static str),
    /// `x`, `i32` or `_`.
    Name(&'static str),
    /// `add<T>`, `setcc[eq]` or `imm[11:5]`: a name with types or attributes.
    Head(Head),
    /// `bits(T)`, or the signature `add<T: int>(x: T, y: T)`.
    Call(Head, Vec<Expr>),
    /// `(add x, y)` or `(trap)`.
    Node(Head, Vec<Expr>),
    /// `-x`, `!x` or `~x`.
    Unary(UnaryOp, Box<Expr>),
    /// `x + y` and the like.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `x0..x31` or `7..0`, with both ends included.
    Range(Box<Expr>, Box<Expr>),
    /// `[a, b]`.
    List(Vec<Expr>),
    /// `(a, b)` or `()`.
    Tuple(Vec<Expr>),
    /// `x: T`, or the bits `11:5`.
    Typed(Box<Expr>, Box<Expr>),
    /// `c: const` or `c: const T`.
    Const(Name, Option<Box<Expr>>),
    /// `x @ (node)`.
    Bind(Name, Box<Expr>),
    /// `name = value`, among arguments or values.
    Assign(Box<Expr>, Box<Expr>),
    /// `if test { then } else { otherwise }`.
    If { test: Box<Expr>, then: Box<Expr>, otherwise: Option<Box<Expr>> },
    /// `{ statements result }`. A block with only a result is that result.
    Block(Block),
}

/// `name<types>[attributes]`.
#[derive(Clone, Debug)]
pub struct Head {
    /// The name.
    pub name: Name,
    /// What stands in `<…>`.
    pub types: Vec<Expr>,
    /// What stands in `[…]`.
    pub attributes: Vec<Expr>,
}

/// Statements and a result: the right side of a rule, or a machine sequence.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The statements in order.
    pub statements: Vec<Statement>,
    /// The last expression, if no semicolon follows it.
    pub result: Option<Box<Expr>>,
}

/// A step of a [`Block`].
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Statement {
    /// `let x = value;`, `let x: T = value;` or `let (x, y) = value;`.
    Let { names: Vec<Name>, ty: Option<Expr>, value: Expr },
    /// `expression;`.
    Effect(Expr),
    /// `name:`, which names the position of the next instruction.
    Label(Name),
    /// `loop (name = initial, …) { body } while test next (value, …);`.
    Loop { variables: Vec<(Name, Expr)>, body: Vec<Statement>, test: Expr, next: Vec<Expr>, span: Span },
}

/// A prefix operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// `-`.
    Negate,
    /// `!`.
    Not,
    /// `~`.
    Complement,
}

/// An infix operator. `And` and `Or` are `&` and `|`; `Both` and `Either` are `&&` and `||`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum BinaryOp { Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Le, Gt, Ge, Both, Either }

impl Expr {
    /// `!self`.
    pub fn negated(self) -> Expr {
        Expr { span: self.span, kind: ExprKind::Unary(UnaryOp::Not, Box::new(self)) }
    }
}

impl From<Name> for Expr {
    fn from(name: Name) -> Expr {
        Expr { kind: ExprKind::Name(name.text), span: name.span }
    }
}

impl From<Name> for Head {
    fn from(name: Name) -> Head {
        Head { name, types: Vec::new(), attributes: Vec::new() }
    }
}
