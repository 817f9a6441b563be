//! The little metadata that matters: module flags, branch weights and the arguments of intrinsics.

use std::ops::Range;

use girih_runtime::Result;

use super::codes::metadata;
use super::stream::{Record, packed_numbers};
use super::{Bodies, undefined};
use crate::constant::{Kind, Operand};
use crate::globals::{FlagValue, ModuleBuilder};
use crate::types::layered;
use crate::{lossy, policy};

enum Item<'a> {
    Text(&'a [u8]),
    /// The value with this number.
    Value(u64),
    /// A range of `members`.
    Tuple(Range<usize>),
    Other,
}

/// The metadata of a module, or that which one function adds to it.
#[derive(Default)]
pub struct Metadata<'a> {
    items: Vec<Item<'a>>,
    members: Vec<u32>,
}

impl<'a> Metadata<'a> {
    pub fn add(&mut self, mut record: Record<'a, '_>) -> Result<()> {
        let item = match record.code {
            metadata::NAME | metadata::NAMED_NODE | metadata::KIND | metadata::GLOBAL_ATTACHMENT => return Ok(()),
            metadata::INDEX_OFFSET | metadata::INDEX => return Ok(()),
            metadata::STRINGS => return self.add_strings(record),
            metadata::VALUE => Item::Value(record.take_many(2)?[1]),
            metadata::NODE | metadata::DISTINCT_NODE => {
                let start = self.members.len();
                self.members.extend(record.fields.iter().map(|&field| (field as u32).wrapping_sub(1)));
                Item::Tuple(start..self.members.len())
            }
            _ => Item::Other,
        };
        self.items.push(item);
        Ok(())
    }

    /// The blob has the lengths of the strings, and then their bytes.
    fn add_strings(&mut self, mut record: Record<'a, '_>) -> Result<()> {
        let [count, offset] = record.padded();
        let malformed = || girih_runtime::Error::new("the strings of the metadata are malformed");
        let (lengths, mut text) = record.blob.split_at_checked(offset as usize).ok_or_else(malformed)?;
        for length in packed_numbers(lengths, count)? {
            self.items.push(Item::Text(text.split_off(..length as usize).ok_or_else(malformed)?));
        }
        Ok(())
    }
}

/// The metadata that a function, or the module itself, can refer to.
pub struct View<'v> {
    pub module: &'v Bodies<'v>,
    pub local: &'v Metadata<'v>,
}

impl<'v> View<'v> {
    fn item(&self, number: u32) -> Option<&'v Item<'v>> {
        layered(&self.module.metadata.items, &self.local.items, number.into())
    }

    pub fn text(&self, number: u32) -> Option<&'v [u8]> {
        if let Item::Text(text) = self.item(number)? { Some(text) } else { None }
    }

    fn number(&self, number: u32) -> Option<i64> {
        let &Item::Value(value) = self.item(number)? else { return None };
        if let Operand { kind: Kind::Number(bits), .. } = self.module.values.get(value as usize)? {
            Some(*bits)
        } else {
            None
        }
    }

    fn tuple(&self, number: u32) -> &'v [u32] {
        let owner =
            if (number as usize) < self.module.metadata.items.len() { &self.module.metadata } else { self.local };
        if let Some(Item::Tuple(members)) = self.item(number) { &owner.members[members.clone()] } else { &[] }
    }

    /// The weights in a `!prof` attachment, if it has any.
    pub fn branch_weights(&self, number: u32) -> Vec<u32> {
        match self.tuple(number) {
            [name, rest @ ..] if self.text(*name) == Some(b"branch_weights") => {
                rest.iter().filter_map(|&weight| Some(self.number(weight)? as u32)).collect()
            }
            _ => vec![],
        }
    }

    pub fn named(&self, name: &str, nodes: &[u64], module: &mut ModuleBuilder) -> Result<()> {
        if name != "llvm.module.flags" {
            return policy::named_metadata(name, nodes.is_empty());
        }
        for &flag in nodes {
            let &[_, name, value] = self.tuple(flag as u32) else { return Err(undefined("module flag", flag)) };
            let name = self.text(name).ok_or_else(|| undefined("module flag", flag))?;
            let text = self.text(value).map(|text| FlagValue::Text(lossy(text).into_owned()));
            module
                .flag(&lossy(name), text.or(self.number(value).map(FlagValue::Number)).unwrap_or(FlagValue::Other))?;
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
