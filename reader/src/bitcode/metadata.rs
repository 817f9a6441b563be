//! Blocks of metadata; and module flags, branch weights and the arguments of intrinsics.
//!
//! Most metadata is debug information, so nodes are only located, and are decoded when they are asked for.

use girih_runtime::ir::SymbolId;
use girih_runtime::{Error, Result};

use super::bits::packed_numbers;
use super::codes::metadata;
use super::stream::{Block, Entry, Record, Span, Stream};
use super::{Bodies, entry, undefined};
use crate::constant::{Kind, Operand};
use crate::debug::UNITS;
use crate::globals::{FlagValue, ModuleBuilder};
use crate::policy::Attachment;
use crate::{annotations, locate, lossy, policy};

/// The string that begins a list of branch weights.
pub const WEIGHTS: &[u8] = b"branch_weights";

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

    pub fn count(&self) -> usize {
        self.strings.len() + self.nodes.len()
    }
}

/// The metadata that a function, or the module itself, can refer to.
pub struct View<'a, 'v> {
    pub module: &'a Bodies<'a>,
    pub local: &'v Metadata<'a>,
    pub function: Option<SymbolId>,
}

impl<'a> View<'a, '_> {
    /// The metadata that has a number, and the number within that.
    fn holder(&self, number: u32) -> (&Metadata<'a>, usize) {
        match (number as usize).checked_sub(self.module.metadata.count()) {
            None => (&self.module.metadata, number as usize),
            Some(own) => (self.local, own),
        }
    }

    /// The record of the node with a number. Null has none.
    pub(super) fn record<'f>(&self, number: u32, fields: &'f mut Vec<u64>) -> Result<Option<Record<'a, 'f>>> {
        let (holder, number) = self.holder(number);
        let position = number.checked_sub(holder.strings.len()).and_then(|node| holder.nodes.get(node));
        position.zip(holder.block.as_ref()).map(|(&position, block)| block.record_at(position, fields)).transpose()
    }

    /// The number of the value that some metadata wraps.
    pub(super) fn value(&self, number: u32) -> Result<Option<u64>> {
        Ok(match self.record(number, &mut vec![])? {
            Some(Record { code: metadata::VALUE, fields: &[_type, value], .. }) => Some(value),
            _ => None,
        })
    }

    pub fn text(&self, number: u32) -> Option<&'a [u8]> {
        let (holder, number) = self.holder(number);
        holder.strings.get(number).copied()
    }

    fn number(&self, number: u32) -> Result<Option<i64>> {
        let kind = self.value(number)?.and_then(|value| self.module.values.get(value as usize)).map(|it| it.kind);
        Ok(if let Some(Kind::Number(bits)) = kind { Some(bits) } else { None })
    }

    fn tuple(&self, number: u32) -> Result<Vec<u32>> {
        Ok(match self.record(number, &mut vec![])? {
            Some(Record { code: metadata::NODE | metadata::DISTINCT_NODE, fields, .. }) => {
                fields.iter().map(|&field| (field as u32).wrapping_sub(1)).collect()
            }
            _ => vec![],
        })
    }

    /// The string that a tuple begins with, or an empty one.
    pub fn first_text(&self, number: u32) -> Result<Vec<u8>> {
        Ok(self.tuple(number)?.first().and_then(|&first| self.text(first)).unwrap_or_default().to_vec())
    }

    /// The words that a node puts before its function.
    pub fn prefix(&self, node: u32) -> Result<[u32; 2]> {
        policy::prefix(&self.tuple(node)?.into_iter().map(|member| self.number(member)).collect::<Result<Vec<_>>>()?)
    }

    /// Applies what is attached to a variable.
    pub fn attach(&self, address: Operand, meaning: Attachment, node: u32, module: &mut ModuleBuilder) -> Result<()> {
        match meaning {
            Attachment::Debug => module.describe(address, self.node_id(node.into())),
            Attachment::Excluded => module.exclude(address),
            Attachment::Associated
                if let [member] = self.tuple(node)?[..]
                    && let Some(other) = self.value(member)? =>
            {
                module.associate(address, *entry(&self.module.values, other, "value")?);
            }
            Attachment::Associated | Attachment::Prefix => {}
        }
        Ok(())
    }

    /// The weights in a `!prof` attachment, if it has any.
    pub fn branch_weights(&self, number: u32) -> Result<Vec<u32>> {
        let mut weights = vec![];
        if let Some((&name, rest)) = self.tuple(number)?.split_first()
            && self.text(name) == Some(WEIGHTS)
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
                && let Some(name) = self.text(name)
                && policy::forbids_unrolling(name, rest.first().map_or(Ok(None), |&count| self.number(count))?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn annotation(&self, entry: u32, module: &mut ModuleBuilder) -> Result<()> {
        let [subject, ref pairs @ ..] = self.tuple(entry)?[..] else { return Ok(()) };
        let Some(value) = self.value(subject)? else { return Ok(()) };
        let Some(Kind::Symbol(id)) = self.module.values.get(value as usize).map(|it| it.kind) else { return Ok(()) };
        for &[key, value] in pairs.as_chunks().0 {
            let Some(key) = self.text(key) else { fail!("an annotation must have pairs of a string and a value") };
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
        if name == UNITS {
            module.module.debug.units.extend(nodes.iter().map(|&unit| self.node_id(unit)));
        }
        if name != "llvm.module.flags" {
            return policy::named_metadata(name, nodes.is_empty());
        }
        for &flag in nodes {
            let [_, name, value] = self.tuple(flag as u32)?[..] else { return Err(undefined("module flag", flag)) };
            let name = self.text(name).ok_or_else(|| undefined("module flag", flag))?;
            let text = |member| Some(lossy(self.text(member)?).into_owned());
            let value = match (text(value), self.number(value)?) {
                (Some(text), _) => FlagValue::Text(text),
                (_, Some(number)) => FlagValue::Number(number),
                _ => FlagValue::Texts(self.tuple(value)?.into_iter().filter_map(text).collect()),
            };
            module.flag(&lossy(name), value)?;
        }
        Ok(())
    }
}

impl Bodies<'_> {
    /// What matters among the pairs of a kind and a node that are attached to a function or variable.
    pub(super) fn global_attachments(&self, pairs: &[u64], on_function: bool) -> Result<Vec<(Attachment, u32)>> {
        let mut all = vec![];
        for &[kind, node] in pairs.as_chunks().0 {
            let kind = self.metadata_kinds.get(&kind).map_or("", String::as_str);
            all.extend(policy::attachment(kind, on_function)?.map(|meaning| (meaning, node as u32)));
        }
        Ok(all)
    }
}
