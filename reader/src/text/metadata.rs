//! Metadata that is not for debuggers: module flags and branch weights.

use std::borrow::Cow;

use girih_runtime::Result;

use super::Scope;
use super::cursor::{Cursor, Name};
use crate::constant::{Kind, Operand};
use crate::debug::UNITS;
use crate::globals::{FlagValue, ModuleBuilder};
use crate::policy::Attachment;
use crate::{annotations, locate, lossy, policy};

/// What is attached to a function or variable, and where each node is.
pub type Attachments<'a> = Vec<(Attachment, Cursor<'a>)>;

/// A member of a tuple.
enum Item<'a> {
    /// Metadata other than a string, by where it is.
    Node(Cursor<'a>),
    Text(Cow<'a, [u8]>),
    Number(i64),
    /// A value that is, or is a cast of, the function or variable with this name.
    Global(Name<'a>),
    Other,
}

impl Item<'_> {
    fn number(&self) -> Option<i64> {
        if let Item::Number(number) = *self { Some(number) } else { None }
    }
}

impl<'a> Cursor<'a> {
    /// Moves past a reference to metadata, a string, or a node that is written out.
    #[inline]
    pub(super) fn skip_metadata(&mut self) -> Result<()> {
        if self.peek() != b'!' {
            return Err(self.expected("metadata"));
        }
        if let Some((_, length)) = self.digits(1) {
            self.advance(length);
            return Ok(());
        }
        let opening = if self.ahead(1).is_ascii_uppercase() { b'(' } else { b'{' };
        let is_reference = matches!(self.ahead(1), b'0'..=b'9' | b'"' | b'a'..=b'z');
        self.skip_token()?;
        if !is_reference && self.peek() == opening { self.skip_group() } else { Ok(()) }
    }

    /// Reads `!kind metadata`, and gives the kind and where the metadata is.
    #[inline]
    pub(super) fn attachment(&mut self) -> Result<(&'a [u8], Cursor<'a>)> {
        self.pass(1);
        let (kind, metadata) = (self.word(), *self);
        self.skip_metadata().map(|()| (kind, metadata))
    }

    /// Reads the attachments of a function or variable that follow each other with no commas.
    pub(super) fn global_attachments(&mut self, end: usize, on_function: bool) -> Result<Attachments<'a>> {
        let mut all = vec![];
        while self.offset() < end && self.peek() == b'!' {
            let (kind, metadata) = self.attachment()?;
            all.extend(policy::attachment(&lossy(kind), on_function)?.map(|meaning| (meaning, metadata)));
        }
        Ok(all)
    }
}

impl<'a> Scope<'a> {
    /// The members of the tuple that is written, or referred to, at a place.
    fn tuple(&self, mut at: Cursor<'a>) -> Result<Vec<Item<'a>>> {
        at = Cursor::at(at.bytes(), self.node_id(at)?.0 as usize);
        at.expect(b'!')?;
        at.expect(b'{')?;
        let (mut items, mut more) = (vec![], !at.eat(b'}'));
        while more {
            let mut member = item(&mut at)?;
            while !matches!(at.peek(), b',' | b'}') {
                let mut piece = at;
                at.skip_group()?;
                while matches!(member, Item::Other) && piece.offset() < at.offset() {
                    match piece.peek() {
                        b'@' => member = Item::Global(piece.name(b'@')?),
                        _ => piece.skip_token()?,
                    }
                }
            }
            items.push(member);
            more = at.continues(b'}')?;
        }
        Ok(items)
    }

    /// The string that a tuple begins with, or an empty one.
    pub(super) fn first_text(&self, at: Cursor<'a>) -> Result<Cow<'a, [u8]>> {
        Ok(if let Some(Item::Text(text)) = self.tuple(at)?.into_iter().next() { text } else { Cow::default() })
    }

    /// The words that a function's attachments put before it.
    pub(super) fn prefix(&self, attachments: &Attachments<'a>) -> Result<Option<[u32; 2]>> {
        let Some(&(_, at)) = attachments.iter().find(|(meaning, _)| *meaning == Attachment::Prefix) else {
            return Ok(None);
        };
        policy::prefix(&self.tuple(at)?.iter().map(Item::number).collect::<Vec<_>>()).map(Some)
    }

    /// Applies what is attached to a variable.
    pub(super) fn attach(&self, address: Operand, all: Attachments<'a>, module: &mut ModuleBuilder) -> Result<()> {
        for (meaning, at) in all {
            match meaning {
                Attachment::Debug => module.describe(address, self.node_id(at)?),
                Attachment::Excluded => module.exclude(address),
                Attachment::Associated if let [Item::Global(name)] = &self.tuple(at)?[..] => {
                    let Some(&other) = self.globals.get(name) else { fail!("`@{name}` is not defined") };
                    module.associate(address, other);
                }
                Attachment::Associated | Attachment::Prefix => {}
            }
        }
        Ok(())
    }

    /// The weights in a `!prof` attachment, if it has any.
    pub(super) fn branch_weights(&self, at: Cursor<'a>) -> Result<Vec<u32>> {
        let items = self.tuple(at)?;
        let has_weights = matches!(items.first(), Some(Item::Text(text)) if **text == *b"branch_weights");
        let weight = |item: &Item| if let Item::Number(weight) = *item { Some(weight as u32) } else { None };
        Ok(items.iter().filter(|_| has_weights).filter_map(weight).collect())
    }

    /// Whether a `!llvm.loop` attachment asks that its loop not be unrolled.
    pub(super) fn forbids_unrolling(&self, at: Cursor<'a>) -> bool {
        let forbids = |property: &[Item]| match property {
            [Item::Text(name), Item::Number(number)] => policy::forbids_unrolling(name, Some(*number)),
            [Item::Text(name)] => policy::forbids_unrolling(name, None),
            _ => false,
        };
        // The members that are no tuples are places in the source.
        let mut members = self.tuple(at).into_iter().flatten();
        members
            .any(|member| matches!(member, Item::Node(at) if self.tuple(at).is_ok_and(|property| forbids(&property))))
    }

    /// Applies the named metadata that begins here if it is the list of annotations. Every symbol is defined by now.
    pub(super) fn annotations(&self, mut at: Cursor<'a>, module: &mut ModuleBuilder) -> Result<()> {
        if at.name(b'!')? != Name::Text(annotations::LIST.as_bytes().into()) {
            return Ok(());
        }
        at.expect(b'=')?;
        for entry in self.tuple(at)? {
            let Item::Node(entry) = entry else { fail!("an annotation must be a node") };
            let [Item::Global(name), pairs @ ..] = &self.tuple(entry)?[..] else { continue };
            let Some(Kind::Symbol(id)) = self.globals.get(name).map(|it| it.kind) else {
                fail!("`@{name}` is not defined")
            };
            for pair in pairs.chunks(2) {
                let (key, numbers) = match pair {
                    [Item::Text(key), Item::Node(list)] => {
                        (key, self.tuple(*list)?.iter().filter_map(Item::number).collect())
                    }
                    [Item::Text(key), value] => (key, Vec::from_iter(value.number())),
                    _ => fail!("an annotation must have pairs of a string and a value"),
                };
                module.annotate(id, key, &numbers)?;
            }
        }
        Ok(())
    }

    pub(super) fn named_metadata(&self, at: &mut Cursor<'a>, module: &mut ModuleBuilder) -> Result<()> {
        let name = at.name(b'!')?;
        if name != Name::Text(b"llvm.module.flags".into()) {
            while !at.eat(b'=') {
                at.skip_token()?;
            }
            let (name, items) = (name.to_string(), self.tuple(*at)?);
            policy::named_metadata(&name, items.is_empty())?;
            for item in items.iter().filter(|_| name == UNITS) {
                let Item::Node(unit) = item else { fail!("a compile unit must be a node") };
                module.module.debug.units.push(self.node_id(*unit)?);
            }
            return at.skip_metadata();
        }
        at.expect(b'=')?;
        for item in self.tuple(*at)? {
            let Item::Node(flag) = item else { fail!("a module flag must be a node") };
            let [_, Item::Text(name), value] = &self.tuple(flag)?[..] else {
                fail!("a module flag must have a behaviour, a name and a value");
            };
            let value = match value {
                Item::Number(number) => FlagValue::Number(*number),
                Item::Text(text) => FlagValue::Text(lossy(text).into_owned()),
                Item::Node(node) => {
                    let text = |item| if let Item::Text(text) = item { Some(lossy(&text).into_owned()) } else { None };
                    FlagValue::Texts(self.tuple(*node).unwrap_or_default().into_iter().filter_map(text).collect())
                }
                Item::Global(_) | Item::Other => FlagValue::Other,
            };
            module.flag(&lossy(name), value).map_err(|error| locate(error, flag.place()))?;
        }
        at.skip_metadata()
    }
}

/// Reads the beginning of a member of a tuple.
fn item<'a>(at: &mut Cursor<'a>) -> Result<Item<'a>> {
    Ok(match (at.peek(), at.ahead(1)) {
        (b'!', b'"') => {
            at.pass(1);
            Item::Text(at.string()?)
        }
        (b'!', _) => Item::Node(*at),
        (b'i', b'0'..=b'9') => {
            at.word();
            match at.word() {
                b"false" => Item::Number(0),
                [b'u', b'0', b'x', digits @ ..] => {
                    i64::from_str_radix(&lossy(digits), 16).map_or(Item::Other, Item::Number)
                }
                word => lossy(word).parse().map_or(Item::Other, Item::Number),
            }
        }
        _ => Item::Other,
    })
}
