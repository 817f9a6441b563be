//! The little metadata that matters: module flags, branch weights and the arguments of intrinsics.
//!
//! Most metadata is debug information, so nodes are only located, and are decoded when they are asked for.

use girih_runtime::{Error, Result};

use super::bits::packed_numbers;
use super::codes::metadata;
use super::stream::{Block, Entry, Record, Span, Stream};
use super::{Bodies, undefined};
use crate::constant::Kind;
use crate::globals::{FlagValue, ModuleBuilder};
use crate::{annotations, locate, lossy, policy};

/// The string that begins a list of branch weights.
pub const WEIGHTS: &[u8] = b"branch_weights";

enum Item<'a> {
    Text(&'a [u8]),
    /// The value with this number.
    Value(u64),
    /// The numbers of its members.
    Tuple(Vec<u32>),
    Other,
}

/// The metadata of a module, or that which one function adds to it. Strings are numbered before nodes.
#[derive(Default)]
pub struct Metadata<'a> {
    strings: Vec<&'a [u8]>,
    /// The bit at which each node begins.
    nodes: Vec<u64>,
    block: Option<Block<'a, 'static>>,
}

impl<'a> Metadata<'a> {
    /// Reads a block, and gives `other` each record that is neither a string nor a node.
    pub fn read(stream: &Stream<'a>, span: Span, mut other: impl FnMut(Record) -> Result<()>) -> Result<Metadata<'a>> {
        let (mut all, mut block, mut fields) = (Metadata::default(), stream.open(span).detach(), vec![]);
        while let Some(entry) = block.next(&mut fields)? {
            let Entry::Record(record) = entry else { continue };
            match record.code {
                metadata::STRINGS => all.add_strings(record),
                metadata::INDEX_OFFSET => all.add_index(record, &mut block),
                metadata::NAME | metadata::NAMED_NODE | metadata::GLOBAL_ATTACHMENT => other(record),
                metadata::KIND | metadata::INDEX => Ok(()),
                _ => {
                    all.nodes.push(record.position);
                    Ok(())
                }
            }
            .map_err(|error| locate(error, record.place()))?;
        }
        Ok(Metadata { block: Some(block), ..all })
    }

    /// The blob has the lengths of the strings, and then their bytes.
    fn add_strings(&mut self, mut record: Record<'a, '_>) -> Result<()> {
        let [count, offset] = record.padded();
        let malformed = || Error::new("the strings of the metadata are malformed");
        let (lengths, mut text) = record.blob.split_at_checked(offset as usize).ok_or_else(malformed)?;
        for length in packed_numbers(lengths, count)? {
            self.strings.push(text.split_off(..length as usize).ok_or_else(malformed)?);
        }
        Ok(())
    }

    /// Jumps over all nodes to their index, which has the distance from each to the next.
    fn add_index(&mut self, mut offset: Record, block: &mut Block) -> Result<()> {
        let ([low, high], mut position, mut fields) = (offset.padded(), block.position(), vec![]);
        block.skip(high << 32 | low)?;
        let Some(Entry::Record(Record { code: metadata::INDEX, fields, .. })) = block.next(&mut fields)? else {
            fail!("the index of the metadata is not where its offset says");
        };
        self.nodes.extend(fields.iter().map(|&distance| {
            position = position.saturating_add(distance);
            position
        }));
        Ok(())
    }

    pub fn has_weights(&self) -> bool {
        self.strings.contains(&WEIGHTS)
    }

    fn count(&self) -> usize {
        self.strings.len() + self.nodes.len()
    }

    fn item(&self, number: usize) -> Result<Item<'a>> {
        let Some(node) = number.checked_sub(self.strings.len()) else { return Ok(Item::Text(self.strings[number])) };
        // Null has no record, and neither has a local value that an intrinsic takes as metadata.
        let (Some(&position), Some(block)) = (self.nodes.get(node), &self.block) else { return Ok(Item::Other) };
        Ok(match block.record_at(position, &mut vec![])? {
            Record { code: metadata::VALUE, fields: &[_type, value], .. } => Item::Value(value),
            Record { code: metadata::NODE | metadata::DISTINCT_NODE, fields, .. } => {
                Item::Tuple(fields.iter().map(|&field| (field as u32).wrapping_sub(1)).collect())
            }
            _ => Item::Other,
        })
    }
}

/// The metadata that a function, or the module itself, can refer to.
pub struct View<'v> {
    pub module: &'v Bodies<'v>,
    pub local: &'v Metadata<'v>,
}

impl<'v> View<'v> {
    fn item(&self, number: u32) -> Result<Item<'v>> {
        match (number as usize).checked_sub(self.module.metadata.count()) {
            None => self.module.metadata.item(number as usize),
            Some(own) => self.local.item(own),
        }
    }

    pub fn text(&self, number: u32) -> Result<Option<&'v [u8]>> {
        Ok(if let Item::Text(text) = self.item(number)? { Some(text) } else { None })
    }

    fn number(&self, number: u32) -> Result<Option<i64>> {
        let Item::Value(value) = self.item(number)? else { return Ok(None) };
        let kind = self.module.values.get(value as usize).map(|operand| operand.kind);
        Ok(if let Some(Kind::Number(bits)) = kind { Some(bits) } else { None })
    }

    fn tuple(&self, number: u32) -> Result<Vec<u32>> {
        Ok(if let Item::Tuple(members) = self.item(number)? { members } else { vec![] })
    }

    /// The weights in a `!prof` attachment, if it has any.
    pub fn branch_weights(&self, number: u32) -> Result<Vec<u32>> {
        let mut weights = vec![];
        if let Some((&name, rest)) = self.tuple(number)?.split_first()
            && self.text(name)? == Some(WEIGHTS)
        {
            for &member in rest {
                weights.extend(self.number(member)?.map(|weight| weight as u32));
            }
        }
        Ok(weights)
    }

    /// Whether a `!llvm.loop` attachment asks that its loop not be unrolled.
    pub fn forbids_unrolling(&self, number: u32) -> Result<bool> {
        for property in self.tuple(number)? {
            if let [name, ref rest @ ..] = self.tuple(property)?[..]
                && let Some(name) = self.text(name)?
                && policy::forbids_unrolling(name, rest.first().map_or(Ok(None), |&count| self.number(count))?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn annotation(&self, entry: u32, module: &mut ModuleBuilder) -> Result<()> {
        let [subject, ref pairs @ ..] = self.tuple(entry)?[..] else { return Ok(()) };
        let Item::Value(value) = self.item(subject)? else { return Ok(()) };
        let Some(Kind::Symbol(id)) = self.module.values.get(value as usize).map(|it| it.kind) else { return Ok(()) };
        for &[key, value] in pairs.as_chunks().0 {
            let Some(key) = self.text(key)? else { fail!("an annotation must have pairs of a string and a value") };
            let members = self.tuple(value)?.into_iter().chain([value]);
            module.annotate(
                id,
                key,
                &members.filter_map(|it| self.number(it).transpose()).collect::<Result<Vec<_>>>()?,
            )?;
        }
        Ok(())
    }

    pub fn named(&self, name: &str, nodes: &[u64], module: &mut ModuleBuilder) -> Result<()> {
        if name == annotations::LIST {
            return nodes.iter().try_for_each(|&entry| self.annotation(entry as u32, module));
        }
        if name != "llvm.module.flags" {
            return policy::named_metadata(name, nodes.is_empty());
        }
        for &flag in nodes {
            let [_, name, value] = self.tuple(flag as u32)?[..] else { return Err(undefined("module flag", flag)) };
            let name = self.text(name)?.ok_or_else(|| undefined("module flag", flag))?;
            let text = |&member: &u32| Some(lossy(self.text(member).ok()??).into_owned());
            let value = match self.item(value)? {
                Item::Text(text) => FlagValue::Text(lossy(text).into_owned()),
                Item::Tuple(members) => FlagValue::Texts(members.iter().filter_map(text).collect()),
                _ => self.number(value)?.map_or(FlagValue::Other, FlagValue::Number),
            };
            module.flag(&lossy(name), value)?;
        }
        Ok(())
    }
}

impl Bodies<'_> {
    /// Checks the pairs of a kind and a node that are attached to a function or variable.
    pub(super) fn global_attachments(&self, pairs: &[u64]) -> Result<()> {
        let mut kinds = pairs.iter().step_by(2).filter_map(|kind| self.metadata_kinds.get(kind));
        kinds.try_for_each(|kind| policy::attachment(kind))
    }
}
