//! What input can contain, and what the plan predicts for it: the facts that tests of the proof start from.

use girih_tables::{Condition, Op, Tables, Type};

use crate::compile::{tables, with_deep_stack};
use crate::semantics::Semantics;
use crate::syntax::{Decl, Description, Expr, ExprKind};
use crate::{Diagnostics, Result, Sources, leak};

/// A description's tables, with examples of every case that input can contain.
#[derive(Debug)]
pub struct Catalog {
    /// What the runtime executes.
    pub tables: &'static Tables,
    /// What its ops and instructions mean.
    pub semantics: Semantics,
    /// What the tables leave out of each op's declaration, by [`Op`].
    pub declarations: Vec<Declaration>,
    /// The examples, op by op, with small types before large ones.
    pub examples: Vec<Example>,
}

/// What it takes to write an op in LLVM IR, which tells pointers from integers.
#[derive(Debug, Default)]
pub struct Declaration {
    /// The name of each operand, and whether its lanes are pointers.
    pub operands: Vec<(&'static str, bool)>,
    /// Whether its first result is a pointer.
    pub gives_pointer: bool,
}

/// One member of a case.
#[derive(Clone, Debug)]
pub struct Example {
    /// The case, as an error would name it.
    pub case: String,
    /// Its op.
    pub op: Op,
    /// The type of each type variable.
    pub types: Vec<Type>,
    /// The value of each attribute that tells cases apart.
    pub attributes: Vec<Option<u8>>,
    /// Whether the first access is aligned to the size of its type.
    pub aligned: bool,
    /// The index of the address space of each access.
    pub spaces: Vec<u8>,
    /// How input says it.
    pub spelling: Spelling,
    /// The features under which input can contain it.
    pub when: Condition,
    /// The refusals that the case can end in. Under all other features it lowers.
    pub refusals: Vec<(Condition, &'static str)>,
}

/// How input says an op.
#[derive(Clone, Debug)]
pub enum Spelling {
    /// The text of its `ir` clause, with the braces filled in.
    Instruction(String),
    /// A call to the intrinsic with this name.
    Intrinsic(&'static str),
}

impl Catalog {
    /// Checks a description, compiles it, and lists its examples.
    pub fn new(description: &Description, sources: &Sources) -> Result<Catalog, Diagnostics> {
        let mut examples = vec![];
        let (tables, semantics, _) =
            with_deep_stack(|| tables(description, sources, Default::default(), Some(&mut examples)))?;
        let declaration = |name| description.all("op").find_map(|decl| Declaration::of(decl, name));
        let declarations = tables.ops.iter().map(|op| declaration(op.name).unwrap_or_default()).collect();
        Ok(Catalog { tables: leak(tables), semantics, declarations, examples })
    }
}

impl Declaration {
    fn of(decl: &Decl, name: &str) -> Option<Declaration> {
        let ExprKind::Call(head, parameters) = &decl.head.first()?.kind else { return None };
        let operands = parameters.iter().filter_map(|parameter| parameter.typed().ok());
        (head.name.text == name).then(|| Declaration {
            operands: operands.map(|(name, ty)| (name.text, is_pointer(ty))).collect(),
            gives_pointer: decl.returns.as_ref().is_some_and(is_pointer),
        })
    }
}

fn is_pointer(ty: &Expr) -> bool {
    match &ty.kind {
        ExprKind::Call(head, arguments) => head.name.text == "like" && arguments.first().is_some_and(is_pointer),
        _ => ["addr", "ptr", "stack_ptr"].iter().any(|name| ty.is(name)),
    }
}
