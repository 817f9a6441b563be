//! LLVM's debug metadata, in the one form that both readers decode it to.

use std::borrow::Cow;

use super::{Flags, SubprogramFlags};
use crate::{Place, Result};

/// Decodes nodes when they are asked for, since a module has far more than any one step needs.
pub trait Metadata<'a> {
    /// The node with this id.
    fn node(&mut self, id: NodeId) -> Result<Node<'a>>;
}

/// Tells a node from all others of its module. Only the reader that made it knows what it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u64);

/// What a node describes. Each is named as in LLVM, without the `DI`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Tuple,
    Location,
    Expression,
    File,
    CompileUnit,
    Namespace,
    Module,
    Subprogram,
    LexicalBlock,
    LexicalBlockFile,
    BasicType,
    DerivedType,
    CompositeType,
    SubroutineType,
    Subrange,
    Enumerator,
    TemplateTypeParameter,
    TemplateValueParameter,
    GlobalVariable,
    GlobalVariableExpression,
    LocalVariable,
    ImportedEntity,
    /// Something that is left out of the output.
    Other,
}

/// The name of a field, as in LLVM's text. The members of a tuple or an expression are each an `Element`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Key {
    Element,
    Align,
    Arg,
    BaseType,
    Column,
    ContainingType,
    Count,
    Declaration,
    Directory,
    Discriminator,
    Elements,
    EmissionKind,
    Encoding,
    Entity,
    Enums,
    ExportSymbols,
    Expr,
    ExtraData,
    File,
    Filename,
    Flags,
    Globals,
    Imports,
    InlinedAt,
    IsDefinition,
    IsLocal,
    Language,
    Line,
    LinkageName,
    LowerBound,
    Name,
    Offset,
    Producer,
    RetainedNodes,
    RetainedTypes,
    Scope,
    ScopeLine,
    Size,
    SpFlags,
    Tag,
    TemplateParams,
    Type,
    Types,
    Unit,
    UpperBound,
    Value,
    Var,
    VirtualIndex,
    VtableHolder,
}

/// The value of a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    /// Nothing, or something that is left out of the output.
    Null,
    /// A number, a named constant or a set of flags.
    Number(i128),
    /// An integer constant of the IR, sign-extended from this width.
    Constant(i64, u32),
    /// A string.
    Text(Cow<'a, [u8]>),
    /// Another node.
    Node(NodeId),
}

/// A node of debug metadata.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    /// What it describes.
    pub kind: Kind,
    /// Where it is.
    pub place: Place,
    /// Those of its fields that girih uses.
    pub fields: Vec<(Key, Field<'a>)>,
}

impl Field<'_> {
    /// The node that it refers to.
    pub fn node(&self) -> Option<NodeId> {
        if let Field::Node(id) = *self { Some(id) } else { None }
    }

    /// The number or constant that it is.
    pub fn number(&self) -> Option<i128> {
        match *self {
            Field::Number(number) => Some(number),
            Field::Constant(number, _) => Some(number.into()),
            _ => None,
        }
    }
}

impl<'a> Node<'a> {
    /// A field, which is null if it is absent.
    pub fn field(&self, key: Key) -> &Field<'a> {
        self.fields.iter().find(|(own, _)| *own == key).map_or(&Field::Null, |(_, field)| field)
    }

    /// The node that a field refers to.
    pub fn link(&self, key: Key) -> Option<NodeId> {
        self.field(key).node()
    }

    /// A field that is a number, or else zero.
    pub fn number(&self, key: Key) -> u64 {
        self.field(key).number().unwrap_or(0) as u64
    }

    /// A field that is a string, up to any zero byte, which DWARF cannot hold. It is empty if it is absent.
    pub fn text(&self, key: Key) -> &[u8] {
        let Field::Text(text) = self.field(key) else { return &[] };
        text.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// Its [`Key::Flags`].
    pub fn flags(&self) -> Flags {
        Flags::from_bits_truncate(self.number(Key::Flags) as u32)
    }

    /// Its [`Key::SpFlags`].
    pub fn subprogram_flags(&self) -> SubprogramFlags {
        SubprogramFlags::from_bits_truncate(self.number(Key::SpFlags) as u32)
    }
}
