//! The target's own directives: those that its description has the compiler print.

use std::collections::BTreeMap;
use std::rc::Rc;

use girih_tables::{AttributeValue, FeatureId};

use super::Assembler;
use crate::asm::quoted;
use crate::emit::{Attribute, attributes};
use crate::{Error, Place, Result, Subtarget};

/// What the text has said of the features that it needs.
#[derive(Default)]
pub(super) struct Variants {
    /// The variant before each that has been entered and not left.
    stack: Vec<Rc<Subtarget>>,
    /// Those that have been made, as text switches often between a few.
    known: Vec<Rc<Subtarget>>,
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
        for &(feature, on, off) in format.assembly.switches {
            if let Some(line) = [on, off].into_iter().find(|line| self.cursor.eat_word(line)) {
                self.switch_features([(feature, line == on)]);
                return Some(Ok(()));
            }
        }
        let (enter, leave) = (format.assembly.enter_variant, format.assembly.leave_variant);
        let mut lines = format.assembly.preamble.iter().chain(enter).chain(leave).chain(format.assembly.ignored);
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
        let outcome = if matches!(self.cursor.peek(), Some(b'+' | b'-')) {
            self.list(Self::change_feature)
        } else {
            let (place, name) = (self.cursor.place(), self.cursor.word());
            self.switch_variant(name, place)
        };
        Some(outcome.and_then(|()| self.cursor.expect(ending)))
    }

    fn switch_features(&mut self, changes: impl IntoIterator<Item = (FeatureId, bool)>) {
        self.variant = self.changed(self.variant.features.clone(), changes);
    }

    /// The variant with some features switched on with all that they imply, or off with all that imply them.
    fn changed(
        &mut self,
        mut features: Vec<bool>,
        changes: impl IntoIterator<Item = (FeatureId, bool)>,
    ) -> Rc<Subtarget> {
        let list = self.tables.features.list;
        for (changed, on) in changes {
            for ((id, feature), state) in (0..).map(FeatureId).zip(list).zip(&mut features) {
                let follows =
                    if on { list[changed.index()].implies.contains(&id) } else { feature.implies.contains(&changed) };
                *state = if id == changed || follows { on } else { *state };
            }
        }
        let known = &mut self.variants.known;
        let index = known.iter().position(|variant| variant.features == features).unwrap_or_else(|| {
            known.push(Rc::new(Subtarget::new(self.tables, features, &[])));
            known.len() - 1
        });
        known[index].clone()
    }

    fn feature(&self, flag: &str) -> Option<FeatureId> {
        let index = self.tables.features.list.iter().position(|feature| !flag.is_empty() && feature.flag == flag);
        index.map(|index| FeatureId(index as u16))
    }

    /// Switches the feature with this name in `-mattr`, if the target has one.
    fn switch_flag(&mut self, flag: &str, on: bool) {
        self.switch_features(self.feature(flag).map(|feature| (feature, on)));
    }

    /// Goes back to the module's features, whatever earlier text has left on, for code of this kind.
    pub fn begin_code(&mut self, is_pic: bool, relaxes: bool) {
        let relaxation = self.tables.object.elf.and_then(|elf| elf.relaxation).map(|it| (it.feature, relaxes));
        let changes = self.feature("pic").map(|pic| (pic, is_pic)).into_iter().chain(relaxation);
        self.variant = self.changed(self.subtarget.features.clone(), changes);
    }

    /// Reads `+name` or `-name`. A feature that the target lacks adds no instruction, which shows where one is used.
    fn change_feature(&mut self) -> Result<()> {
        let on = !self.cursor.eat("-");
        self.cursor.expect(if on { "+" } else { "" })?;
        let name = self.cursor.name()?;
        self.switch_flag(&String::from_utf8_lossy(&name), on);
        Ok(())
    }

    fn switch_variant(&mut self, name: &[u8], place: Place) -> Result<()> {
        let text = String::from_utf8_lossy(name);
        if let Some(variant) = self.variant.with_variant(&text) {
            self.variant = Rc::new(variant);
            return Ok(());
        }
        // People leave the versions out: after the first part come flags of one letter, and then longer ones.
        let first = self.tables.object.variant.iter().find(|(condition, _)| self.variant.holds(*condition));
        let Some(rest) = first.and_then(|(_, part)| text.strip_prefix(part)).filter(|rest| rest.is_ascii()) else {
            let message = format!("{} is not a variant like `{}`", quoted(name), self.variant.variant_name());
            return Err(Error::at(place, message));
        };
        let (letters, words) = rest.split_once('_').unwrap_or((rest, ""));
        let flags = (0..letters.len())
            .map(|index| &letters[index..=index])
            .chain(words.split('_').filter_map(|word| word.split(char::is_numeric).next()));
        let wanted: Vec<_> = flags.filter_map(|flag| self.feature(flag)).map(|feature| (feature, true)).collect();
        let is_spelled = |flag: &str| {
            self.tables.object.variant.iter().any(|(_, part)| {
                part.trim_start_matches('_')
                    .strip_prefix(flag)
                    .is_some_and(|version| version.starts_with(char::is_numeric))
            })
        };
        let spelled = (0..)
            .map(FeatureId)
            .zip(self.tables.features.list)
            .filter(|(_, feature)| !feature.flag.is_empty() && is_spelled(feature.flag));
        let changes: Vec<_> = spelled.map(|(feature, _)| (feature, false)).chain(wanted).collect();
        self.switch_features(changes);
        Ok(())
    }

    fn attribute(&mut self) -> Result<()> {
        let declared = self.tables.object.elf.and_then(|elf| elf.attributes);
        let named = declared.and_then(|it| it.names.iter().find(|(name, _)| self.cursor.eat_word(name)));
        let tag = named.map_or_else(|| self.number(), |&(_, tag)| Ok(tag))?;
        self.cursor.expect(",")?;
        let place = self.cursor.place();
        let is_variant = declared.is_some_and(|it| it.list.contains(&(tag, AttributeValue::Variant)));
        let value = if is_variant || self.cursor.peek() == Some(b'"') {
            let mut text = self.cursor.name()?;
            if is_variant {
                self.switch_variant(&text, place)?;
                self.object.describe(&self.variant);
                if self.variant.with_variant(&String::from_utf8_lossy(&text)).is_none() {
                    text = self.variant.variant_name().into_bytes().into();
                }
            }
            (0, Some(text.into_owned()))
        } else {
            (self.number()?, None)
        };
        self.variants.attributes.insert(tag, value);
        Ok(())
    }
}
