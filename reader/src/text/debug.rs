//! Debug metadata in text. A node's id is the offset of its contents.

use std::sync::LazyLock;

use gimli::constants::{DwAte, DwLang, DwOp, DwTag};
use girih_runtime::debug::{
    Expression, FRAGMENT, Field, Flags, Instance, Key, Kind, Location, Node, NodeId, SubprogramFlags,
};
use girih_runtime::{Place, Result};
use rustc_hash::FxHashMap;

use super::body::BodyParser;
use super::cursor::Cursor;
use super::{Bodies, Scope};
use crate::build::{Form, Statement};
use crate::constant::Operand;
use crate::debug::SCHEMAS;
use crate::lossy;

/// The numbers that words stand for, apart from flags.
static CONSTANTS: LazyLock<FxHashMap<&'static str, u64>> = LazyLock::new(|| {
    let names = |number: u16| {
        let byte = u8::try_from(number).ok();
        let narrow = [byte.and_then(|it| DwAte(it).static_string()), byte.and_then(|it| DwOp(it).static_string())];
        let all = [DwTag(number).static_string(), DwLang(number).static_string()].into_iter().chain(narrow);
        all.flatten().map(move |name| (name, number.into()))
    };
    let own = [("false", 0), ("true", 1), ("DW_OP_LLVM_fragment", FRAGMENT)];
    let emission = ["NoDebug", "FullDebug", "LineTablesOnly", "DebugDirectivesOnly"].into_iter().zip(0..);
    (0..=u16::MAX).flat_map(names).chain(own).chain(emission).collect()
});

impl<'a> Scope<'a> {
    /// The id of the node that is written, or referred to, at a place.
    pub(super) fn node_id(&self, at: Cursor<'a>) -> Result<NodeId> {
        let Some((number, _)) = at.digits(1) else { return Ok(NodeId(at.offset() as u64)) };
        let offset = u32::try_from(number).ok().and_then(|number| self.metadata.get(&number));
        Ok(NodeId((*offset.ok_or_else(|| at.expected("metadata that is defined"))?).into()))
    }

    fn debug_node(&self, bytes: &'a [u8], id: NodeId) -> Result<Node<'a>> {
        let mut at = Cursor::at(bytes, id.0 as usize);
        let mut node = Node { kind: Kind::Tuple, place: at.place(), fields: vec![] };
        at.expect(b'!')?;
        let (fields, close) = if at.eat(b'{') {
            (&[][..], b'}')
        } else {
            let name = at.word();
            let Some(schema) = SCHEMAS.iter().find(|schema| schema.name.as_bytes() == name) else {
                return Ok(Node { kind: Kind::Other, ..node });
            };
            node.kind = schema.kind;
            at.expect(b'(').map(|()| (schema.fields, b')'))?
        };
        let mut more = !at.eat(close);
        while more {
            let key = if fields.is_empty() {
                Some(Key::Element)
            } else {
                let name = at.word();
                at.expect(b':')?;
                fields.iter().find(|field| field.1.as_bytes() == name).map(|field| field.0)
            };
            if let Some(key) = key {
                node.fields.push((key, self.field(&mut at)?));
            }
            while at.peek() != b',' && at.peek() != close {
                at.skip_group()?;
            }
            more = at.continues(close)?;
        }
        Ok(node)
    }

    /// Reads as much of a field's value as matters.
    fn field(&self, at: &mut Cursor<'a>) -> Result<Field<'a>> {
        let number = |word: &[u8]| lossy(word).parse::<i128>().ok();
        Ok(match (at.peek(), at.ahead(1)) {
            (b'"', _) | (b'!', b'"') => {
                at.pass(usize::from(at.peek() == b'!'));
                Field::Text(at.string()?)
            }
            (b'!', _) => Field::Node(self.node_id(*at)?),
            (b'0'..=b'9' | b'-', _) => number(at.word()).map_or(Field::Null, Field::Number),
            (b'i', b'0'..=b'9') => {
                let (width, word) = (number(&at.word()[1..]), at.word());
                let value = if word == b"true" {
                    Some(-1)
                } else if word == b"false" {
                    Some(0)
                } else {
                    number(word)
                };
                let constant = value.and_then(|value| Some(Field::Constant(value.try_into().ok()?, width? as u32)));
                constant.unwrap_or(Field::Null)
            }
            (b'D', b'I') => {
                let mut flags = flag(at.word());
                while at.eat(b'|') {
                    flags |= flag(at.word());
                }
                Field::Number(flags.into())
            }
            _ => CONSTANTS.get(&*lossy(at.word())).map_or(Field::Null, |&number| Field::Number(number.into())),
        })
    }
}

/// The bits of a flag, if girih uses it.
fn flag(word: &[u8]) -> u32 {
    let is = |prefix: &str, name: &str| {
        let letters = name.bytes().filter(|&letter| letter != b'_');
        word.strip_prefix(prefix.as_bytes()).is_some_and(|own| own.iter().map(u8::to_ascii_uppercase).eq(letters))
    };
    let general = <Flags as bitflags::Flags>::FLAGS.iter().filter(|flag| is("DIFlag", flag.name()));
    let own = <SubprogramFlags as bitflags::Flags>::FLAGS.iter().filter(|flag| is("DISPFlag", flag.name()));
    general.map(|flag| flag.value().bits()).chain(own.map(|flag| flag.value().bits())).sum()
}

impl<'a> Bodies<'a> {
    pub fn debug_node(&self, id: NodeId) -> Result<Node<'a>> {
        self.scope.debug_node(self.bytes, id)
    }
}

impl<'a> BodyParser<'a, '_> {
    fn node_at(&self, at: Cursor<'a>) -> Result<Node<'a>> {
        self.scope.debug_node(self.names.bytes, self.scope.node_id(at)?)
    }

    /// Notes an attachment of the current instruction, if it is for debuggers.
    pub(super) fn debug_attachment(&mut self, kind: &[u8], metadata: Cursor<'a>) -> Result<()> {
        let place = self.host.place;
        if kind == b"dbg" {
            let location = Location::of(&self.node_at(metadata)?)?;
            self.host.locate(place, location);
        } else if kind == b"DIAssignID" {
            let id = self.scope.node_id(metadata)?;
            self.host.identify(place, id);
        }
        Ok(())
    }

    /// Reads a statement about a variable, if one is next. The last instruction was at `after`.
    pub(super) fn debug_statement(&mut self, after: Place) -> Result<bool> {
        let (place, mut at) = (self.at.place(), self.at);
        let name = if at.rest().starts_with(b"#dbg_") {
            at.pass("#dbg_".len());
            at.word()
        } else {
            at.eat_word("tail");
            if !(at.eat_word("call") && at.eat_word("void") && at.rest().starts_with(b"@llvm.dbg.")) {
                return Ok(false);
            }
            at.pass("@llvm.dbg.".len());
            at.word()
        };
        self.at = at;
        self.at.skip_group()?;
        // A call has its location after it, and a record within it.
        while self.at.peek() == b'#' && self.at.ahead(1).is_ascii_digit() {
            self.at.skip_token()?;
        }
        let mut location = None;
        while self.at.eat(b',') {
            let (kind, metadata) = self.at.attachment()?;
            location = location.or((kind == b"dbg").then_some(metadata));
        }
        if self.host.has_debug_info() && matches!(name, b"value" | b"declare" | b"assign") {
            let rest = std::mem::replace(&mut self.at, at);
            let statement = self.statement_of(name, location)?;
            self.host.state(statement, after, place);
            self.at = rest;
        }
        Ok(true)
    }

    fn statement_of(&mut self, name: &[u8], location: Option<Cursor<'a>>) -> Result<Statement> {
        let (value, variable, expression) = (self.debug_value(b'(')?, self.next_metadata()?, self.next_expression()?);
        let form = match name {
            b"value" => Form::Value,
            b"declare" => Form::Declare,
            _ => {
                let id = self.next_metadata()?;
                Form::Assign(self.scope.node_id(id)?, self.debug_value(b',')?, self.next_expression()?)
            }
        };
        let location = location.map_or_else(|| self.next_metadata(), Ok)?;
        let inlined_at = Location::of(&self.node_at(location)?)?.scope.inlined_at;
        Ok(Statement {
            variable: Instance { node: self.scope.node_id(variable)?, inlined_at },
            value,
            expression,
            form,
        })
    }

    /// A value after this punctuation, unless it is metadata or a constant that is more than one word.
    fn debug_value(&mut self, before: u8) -> Result<Option<Operand>> {
        self.at.expect(before)?;
        self.at.eat_word("metadata");
        let (mut end, mut last) = (self.at, self.at);
        while end.peek() != b',' {
            last = end;
            end.skip_group()?;
        }
        // Such a value may be of a type that nothing else in the function has, and that girih would refuse.
        let is_simple = self.at.peek() != b'!' && !matches!(last.peek(), b'(' | b'{' | b'[' | b'>' | b'@');
        let value = if is_simple { self.typed().ok() } else { None };
        self.at = end;
        Ok(value)
    }

    fn next_metadata(&mut self) -> Result<Cursor<'a>> {
        self.at.expect(b',')?;
        self.at.eat_word("metadata");
        let start = self.at;
        self.at.skip_metadata().map(|()| start)
    }

    fn next_expression(&mut self) -> Result<Expression> {
        let at = self.next_metadata()?;
        Ok(Expression::of(&self.node_at(at)?))
    }
}
