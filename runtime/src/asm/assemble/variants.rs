//! The target's own directives: those that its description has the compiler print.

use std::collections::BTreeMap;
use std::rc::Rc;

use girih_tables::AttributeValue;

use super::Assembler;
use crate::asm::quoted;
use crate::emit::{Attribute, attributes};
use crate::{Error, Place, Result, Subtarget};

/// What the text has said of the features that it needs.
#[derive(Default)]
pub(super) struct Variants {
    /// The variant before each that has been entered and not left.
    stack: Vec<Rc<Subtarget>>,
    /// The build attributes that the text sets, as numbers or strings.
    attributes: BTreeMap<u32, (u32, Option<Vec<u8>>)>,
}

impl Variants {
    /// The build attributes of an object: those of its subtarget, unless the text has set others.
    pub fn attributes<'a>(&'a self, subtarget: &Subtarget, variant: &'a str) -> BTreeMap<u32, Attribute<'a>> {
        let set = self
            .attributes
            .iter()
            .map(|(&tag, (number, text))| (tag, text.as_deref().map_or(Attribute::Number(*number), Attribute::Text)));
        attributes(subtarget, variant).chain(set).collect()
    }
}

impl Assembler<'_> {
    /// Reads a whole directive of the target's own, if one comes next.
    pub(super) fn variant_directive(&mut self, place: Place) -> Option<Result<()>> {
        let format = &self.tables.object;
        if format.elf?.attributes.is_some_and(|attributes| self.cursor.eat_word(attributes.directive)) {
            return Some(self.attribute());
        }
        let (enter, leave) = (format.assembly.enter_variant, format.assembly.leave_variant);
        let mut lines = format.assembly.preamble.iter().chain(enter).chain(leave);
        let line = lines.find(|line| self.cursor.eat_word(line.split("{variant}").next().unwrap_or_default()))?;
        if enter.first() == Some(line) {
            self.variants.stack.push(self.variant.clone());
        }
        if leave.last() == Some(line) {
            let Some(variant) = self.variants.stack.pop() else {
                return Some(Err(Error::at(place, "there is no earlier variant to go back to")));
            };
            self.variant = variant;
        }
        let Some((_, ending)) = line.split_once("{variant}") else { return Some(Ok(())) };
        let (place, name) = (self.cursor.place(), self.cursor.word());
        Some(self.switch_variant(name, place).and_then(|()| self.cursor.expect(ending)))
    }

    fn switch_variant(&mut self, name: &[u8], place: Place) -> Result<()> {
        let variant = self.variant.with_variant(&String::from_utf8_lossy(name));
        let example = || format!("{} is not a variant like `{}`", quoted(name), self.variant.variant_name());
        self.variant = Rc::new(variant.ok_or_else(|| Error::at(place, example()))?);
        Ok(())
    }

    fn attribute(&mut self) -> Result<()> {
        let tag = self.number()?;
        self.cursor.expect(",")?;
        let (place, declared) = (self.cursor.place(), self.tables.object.elf.and_then(|elf| elf.attributes));
        let is_variant = declared.is_some_and(|it| it.list.contains(&(tag, AttributeValue::Variant)));
        let value = if is_variant || self.cursor.peek() == Some(b'"') {
            let text = self.cursor.name()?;
            if is_variant {
                self.switch_variant(&text, place)?;
                self.object.describe(&self.variant);
            }
            (0, Some(text.into_owned()))
        } else {
            (self.number()?, None)
        };
        self.variants.attributes.insert(tag, value);
        Ok(())
    }
}
