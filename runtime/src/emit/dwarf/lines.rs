//! Files and lines: a table in an object, and directives in text.

use gimli::write::{AttributeValue, FileId, LineProgram, LineString, UnitId};
use gimli::{DwAt, LineEncoding};

use super::Function;
use super::scopes::Tree;
use super::units::{Entry, Units};
use crate::Result;
use crate::debug::{Key, Location, NodeId, SourceMap};
use crate::emit::text::spell::Spell;
use crate::emit::{FileType, Fragment};

/// A row of a line table.
struct Row {
    /// Its index among those of the source map, unless it is for the function's entry.
    mapped: Option<usize>,
    location: Location,
    ends_prologue: bool,
}

/// The rows of a function. What comes before its first instruction with a line is the prologue.
fn rows<'t>(map: &'t SourceMap, tree: &Tree) -> impl Iterator<Item = Row> + use<'t> {
    let body = map.rows.iter().position(|(_, location)| location.line != 0);
    let entry = Row { mapped: None, location: tree.start, ends_prologue: false };
    let rest = map.rows.iter().enumerate().skip(body.unwrap_or(usize::MAX));
    [entry].into_iter().chain(rest.map(move |(at, &(_, location))| Row {
        mapped: Some(at),
        location,
        ends_prologue: Some(at) == body,
    }))
}

impl Units<'_, '_> {
    /// The directory of a file, which may be empty, and its name, which may not.
    pub fn path_parts(&mut self, file: Option<NodeId>) -> Result<(Vec<u8>, Vec<u8>)> {
        let node = file.map(|id| self.scopes.node(id)).transpose()?;
        let [directory, name] =
            [Key::Directory, Key::Filename].map(|key| node.as_ref().map_or(&[][..], |it| it.text(key)));
        Ok((directory.into(), if name.is_empty() { b"<unknown>".into() } else { name.into() }))
    }

    pub fn line_program(&self, directory: &[u8], name: &[u8]) -> LineProgram {
        let [directory, name] = [directory, name].map(|text| LineString::String(text.into()));
        let mut program = LineProgram::new(self.encoding, LineEncoding::default(), directory, None, name, None);
        if self.emitter.options.file_type == FileType::Assembly {
            // This table is never written, but the unit refers to the assembler's only if it is not empty.
            program.end_sequence(0);
        }
        program
    }

    fn file_id(&mut self, unit: UnitId, file: Option<NodeId>) -> Result<FileId> {
        if let Some(&id) = self.files.get(&(unit, file)) {
            return Ok(id);
        }
        let (directory, name) = self.path_parts(file)?;
        let program = &mut self.dwarf.units.get_mut(unit).line_program;
        let directory = match directory.is_empty() {
            true => program.default_directory(),
            false => program.add_directory(LineString::String(directory)),
        };
        Ok(*self.files.entry((unit, file)).or_insert(program.add_file(LineString::String(name), directory, None)))
    }

    pub fn file_number(&mut self, file: Option<NodeId>) -> Result<u64> {
        if let Some(&number) = self.numbers.get(&file) {
            return Ok(number);
        }
        let (directory, name) = self.path_parts(file)?;
        let path = if directory.is_empty() || name[0] == b'/' { name } else { [directory, name].join(&b'/') };
        // Assemblers treat the first unit's own file apart, so it must not have a second number.
        let is_first = self.paths.first() == Some(&path);
        self.paths.extend((!is_first).then_some(path));
        let number = self.first_number() + if is_first { 0 } else { self.paths.len() as u64 - 1 };
        Ok(*self.numbers.entry(file).or_insert(number))
    }

    /// An assembler writes a table of version 5 if it has a file with the number 0.
    fn first_number(&self) -> u64 {
        (self.encoding.version < 5 || self.emitter.subtarget.tables.object.elf.is_none()).into()
    }

    pub fn set_file(&mut self, entry: Entry, name: DwAt, file: Option<NodeId>) -> Result<()> {
        let value = match self.emitter.options.file_type {
            FileType::Assembly => AttributeValue::Udata(self.file_number(file)?),
            FileType::Object => AttributeValue::FileIndex(Some(self.file_id(entry.unit, file)?)),
        };
        self.set(entry, name, value);
        Ok(())
    }

    /// Adds a function to its unit's table, in an object.
    pub fn add_rows(&mut self, unit: UnitId, function: &Function) -> Result<()> {
        if self.emitter.options.file_type == FileType::Assembly {
            return Ok(());
        }
        let (map, mut last) = (&function.mapped.map, None);
        let mut advance = |this: &mut Self, index: u32| {
            let known = last.and_then(|(last, offset)| Some(offset + function.size(last..index)?));
            if known.is_none() {
                let address = this.code_address(function, index, 0);
                this.dwarf.units.get_mut(unit).line_program.set_address(address);
            }
            last.insert((index, known.unwrap_or(0))).1
        };
        for Row { mapped, location, ends_prologue } in rows(map, function.tree) {
            let file = self.scopes.scope(location.scope.node)?.file;
            let (file, offset) = (self.file_id(unit, file)?, advance(self, mapped.map_or(0, |at| map.rows[at].0)));
            let program = &mut self.dwarf.units.get_mut(unit).line_program;
            let row = program.row();
            (row.address_offset, row.file, row.prologue_end) = (offset, file, ends_prologue);
            (row.line, row.column) = (location.line.into(), location.column.into());
            program.generate_row();
        }
        let end = advance(self, function.mapped.end);
        self.dwarf.units.get_mut(unit).line_program.end_sequence(end);
        Ok(())
    }

    /// Puts a `.loc` in a function's text for each of its rows.
    pub fn add_directives(&mut self, fragment: &mut Fragment, tree: &Tree) -> Result<()> {
        let Some(mapped) = &fragment.mapped else { return Ok(()) };
        let (code, has_flags) = (&mut fragment.code, self.emitter.subtarget.tables.object.elf.is_some());
        let (mut text, mut done) = (Vec::with_capacity(code.bytes.len() + 16 * code.rows.len()), 0);
        for Row { mapped, location, ends_prologue } in rows(&mapped.map, tree) {
            let offset = code.rows[mapped.map_or(0, |at| at + 1)] as usize;
            text.extend_from_slice(&code.bytes[std::mem::replace(&mut done, offset)..offset]);
            let file = self.scopes.scope(location.scope.node)?.file;
            text.put("\t.loc ")
                .number(self.file_number(file)?)
                .put(" ")
                .number(location.line)
                .put(" ")
                .number(location.column);
            text.put(if ends_prologue && has_flags { " prologue_end\n" } else { "\n" });
        }
        text.extend_from_slice(&code.bytes[done..]);
        code.bytes = text;
        Ok(())
    }

    /// The directives that give files their numbers.
    pub fn file_directives(&mut self) -> Result<Vec<u8>> {
        let (directory, _) = self.path_parts(self.list.first().and_then(|(_, unit)| unit.link(Key::File)))?;
        let mut text = vec![];
        for (number, path) in (self.first_number()..).zip(&self.paths) {
            text.put("\t.file ").number(number).put(" ");
            if number == 0 {
                text.string(&directory).put(" ");
            }
            text.string(path).end_line();
        }
        Ok(text)
    }
}
