//! The directives that choose a section.

use std::borrow::Cow;

use object::elf;
use rustc_hash::FxHashMap;

use super::Assembler;
use crate::emit::elf::file::{Group, Home};
use crate::emit::section::{Kind, Section};
use crate::emit::text::spell::{FLAG_LETTERS, SECTION_TYPES};
use crate::{Error, Place, Result};

/// What tells a section from the others.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Key<'a> {
    name: Cow<'a, [u8]>,
    group: Option<u32>,
    link: Option<u32>,
    /// The number after `unique`.
    unique: Option<u64>,
}

impl<'a> Key<'a> {
    pub fn named(name: impl Into<Cow<'a, [u8]>>) -> Key<'a> {
        Key { name: name.into(), ..Key::default() }
    }
}

/// The sections that the text has named.
#[derive(Default)]
pub(super) struct Sections<'a> {
    by_key: FxHashMap<Key<'a>, usize>,
    /// Each group by the symbol that identifies it.
    groups: FxHashMap<u32, u32>,
    /// The groups that the object had already, by name.
    shared_groups: FxHashMap<&'a [u8], u32>,
    previous: usize,
    /// The current and the previous section at each `.pushsection`.
    stack: Vec<(usize, usize)>,
}

impl<'a> Assembler<'a> {
    /// Reads the operands of a directive about sections, if this is one.
    pub(super) fn section_directive(&mut self, directive: &'a str, place: Place) -> Option<Result<()>> {
        let current = self.object.current;
        Some(match directive {
            ".text" | ".data" | ".bss" | ".rodata" | ".tdata" | ".tbss" => {
                self.enter(Key::named(directive.as_bytes()), None, place)
            }
            ".section" => self.section(),
            ".pushsection" => {
                self.sections.stack.push((current, self.sections.previous));
                self.section()
            }
            ".popsection" => (self.sections.stack.pop())
                .map(|saved| (self.object.current, self.sections.previous) = saved)
                .ok_or_else(|| Error::at(place, "no `.pushsection` is open")),
            ".previous" => {
                std::mem::swap(&mut self.object.current, &mut self.sections.previous);
                Ok(())
            }
            _ => return None,
        })
    }

    /// Makes a section the current one. If the text says nothing of its kind, its name does.
    pub(super) fn enter(&mut self, key: Key<'a>, kind: Option<Kind>, place: Place) -> Result<()> {
        self.sections.previous = self.object.current;
        if let Some(&index) = self.sections.by_key.get(&key) {
            self.object.current = index;
            let agrees = kind.is_none_or(|kind| kind == self.object.section().section.kind);
            return if agrees { Ok(()) } else { Err(Error::at(place, "this section has other flags or another type")) };
        }
        let plain = Kind { elf_type: elf::SHT_PROGBITS, flags: 0, unit: 0 };
        let kind = kind.or(Kind::expected_of(&key.name)).unwrap_or(plain);
        self.object.add_section(Section { name: key.name.clone(), group: key.group, link: key.link, kind });
        self.sections.by_key.insert(key, self.object.current);
        Ok(())
    }

    /// Works in another section, and comes back.
    pub(super) fn elsewhere(
        &mut self,
        name: &'a [u8],
        place: Place,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let saved = (self.object.current, self.sections.previous);
        self.enter(Key::named(name), None, place)?;
        work(self)?;
        (self.object.current, self.sections.previous) = saved;
        Ok(())
    }

    /// Enters a section that text may name too, unless text has made it one of another kind.
    pub fn share_section(&mut self, section: &Section<'a>) -> bool {
        self.enter(Key { group: section.group, ..Key::named(section.name.clone()) }, Some(section.kind), Place(0))
            .is_ok()
    }

    /// Lets text name one of the object's groups.
    pub fn share_group(&mut self, name: &'a [u8], group: u32) {
        self.sections.shared_groups.insert(name, group);
    }

    fn section(&mut self) -> Result<()> {
        let (place, name) = (self.cursor.place(), self.cursor.field()?);
        if !self.cursor.eat(",") {
            return self.enter(Key::named(name), None, place);
        }
        let ((flags, stays_in_group), mut elf_type) =
            (self.flags()?, Kind::expected_of(&name).map_or(elf::SHT_PROGBITS, |it| it.elf_type));
        if self.cursor.eat(",") {
            elf_type = self.section_type()?;
        }
        let unit = if flags & elf::SHF_MERGE != 0 { self.cursor.expect(",").and_then(|()| self.number())? } else { 0 };
        let link = (flags & elf::SHF_LINK_ORDER != 0).then(|| self.link()).transpose()?.flatten();
        let group = (flags & elf::SHF_GROUP != 0).then(|| self.group()).transpose()?;
        let group = group.or(self.object.section().section.group.filter(|_| stays_in_group));
        let unique = self.cursor.eat(", unique,").then(|| self.number()).transpose()?;
        self.enter(
            Key { name, group, link, unique },
            Some(Kind { elf_type, flags: flags & !elf::SHF_GROUP, unit }),
            place,
        )
    }

    /// Reads a section's flags, and whether it belongs to the group of the current section.
    fn flags(&mut self) -> Result<(u32, bool)> {
        let (place, letters) = (self.cursor.place(), self.cursor.string()?);
        let flags = letters.iter().filter(|&&letter| letter != b'?').try_fold(0, |flags, &letter| {
            let mut known = FLAG_LETTERS.into_iter().chain([(elf::SHF_GROUP, "G"), (elf::SHF_LINK_ORDER, "o")]);
            let flag = known.find(|(_, known)| known.as_bytes() == [letter]).map(|(flag, _)| flags | flag);
            flag.ok_or_else(|| Error::at(place, format!("there is no section flag `{}`", letter.escape_ascii())))
        });
        Ok((flags?, letters.contains(&b'?')))
    }

    fn section_type(&mut self) -> Result<u32> {
        match self.tag(&SECTION_TYPES) {
            Some(ty) => Ok(ty),
            None if self.cursor.eat("@") && self.cursor.peek().is_some_and(|it| it.is_ascii_digit()) => self.number(),
            None => Err(self.cursor.expected("a type, such as `@progbits`")),
        }
    }

    /// Reads the symbol that a section depends on, or a zero for none.
    fn link(&mut self) -> Result<Option<u32>> {
        self.cursor.expect(",")?;
        if self.cursor.eat_word("0") {
            return Ok(None);
        }
        let name = self.cursor.name()?;
        Ok(Some(self.symbol(name)))
    }

    fn group(&mut self) -> Result<u32> {
        let name = self.cursor.expect(",").and_then(|()| self.cursor.field())?;
        let deduplicated = self.cursor.eat_word(", comdat");
        if let Some(&group) = self.sections.shared_groups.get(&*name) {
            return Ok(group);
        }
        let (signature, groups) = (self.symbol(name), &mut self.object.file.groups);
        Ok(*self.sections.groups.entry(signature).or_insert_with(|| {
            groups.push(Group { deduplicated, signature: Some(signature), members: vec![] });
            groups.len() as u32 - 1
        }))
    }

    /// Defines each symbol that does nothing but identify a group.
    pub(super) fn sign_groups(&mut self) {
        let file = &mut self.object.file;
        for (&signature, &group) in &self.sections.groups {
            let symbol = &mut file.symbols[signature as usize];
            if symbol.home == Home::Undefined && symbol.binding == elf::STB_LOCAL {
                symbol.home = Home::Section(file.groups[group as usize].members[0]);
            }
        }
    }
}
