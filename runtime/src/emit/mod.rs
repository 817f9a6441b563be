//! Writes finished functions and a module's data as assembly text or as an ELF object.
//!
//! Each function becomes a [`Fragment`] on whichever thread compiled it. One walk over the module (`walk`) then
//! decides sections, symbols and linkage, and tells a writer (`text` or `elf`) what to put where.

mod appendix;
mod declared;
mod dwarf;
pub(crate) mod elf;
pub(crate) mod encode;
mod form;
mod handlers;
mod pieces;
pub(crate) mod section;
pub(crate) mod text;
mod unit;
pub(crate) mod value;
mod walk;

use std::sync::OnceLock;

use girih_tables::{AttributeValue, Op, Register, Tables};

pub use self::appendix::{Appendix, Descriptor, Kernel, Piece, Report};
use self::dwarf::{Dwarf, Mapped};
pub use self::pieces::Pieces;
use self::unit::{Step, Unit};
use crate::asm::Workspace;
use crate::debug::Metadata;
use crate::ir::{Block, FrameExtras, Module, SymbolId, SymbolKind};
use crate::{Error, Place, Result, Subtarget, mir};

/// The forms of a pointer in unwind tables: DWARF's `DW_EH_PE_*`.
pub(crate) mod pointer {
    pub const UNSIGNED_WORD: u8 = 0x03;
    /// Its distance from here, in four bytes.
    pub const RELATIVE: u8 = 0x1b;
    /// The same, of a word that holds it.
    pub const INDIRECT: u8 = 0x9b;
    pub const ABSENT: u8 = 0xff;
}

/// What the output is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileType {
    /// Assembly text.
    #[default]
    Assembly,
    /// A relocatable object.
    Object,
}

/// What the output is, and how it is divided into sections.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputOptions {
    /// Text or an object.
    pub file_type: FileType,
    /// Whether addresses in constants may have to be filled in at load time.
    pub pic: bool,
    /// Whether each function gets a section of its own.
    pub function_sections: bool,
    /// Whether each variable gets a section of its own.
    pub data_sections: bool,
    /// Whether variables that start as zeros take room in the file, like any others.
    pub stored_zeros: bool,
}

/// Writes one module. Threads may share it.
#[derive(Debug)]
pub struct Emitter<'a> {
    module: &'a Module,
    subtarget: &'a Subtarget,
    options: OutputOptions,
    variant: String,
    /// Made when the first text is.
    spellings: OnceLock<text::Spellings>,
    appendix: Appendix,
    /// What the symbols are called, if the instruction set is virtual.
    names: Option<declared::Names<'a>>,
    dwarf: Dwarf,
}

/// One thread's buffers, which are kept from one function to the next.
#[derive(Debug, Default)]
pub struct Scratch {
    text: text::Scratch,
    block_offsets: Vec<u32>,
    marks: Vec<u32>,
    declared: declared::Scratch,
}

/// A function in its final form, which has no place in the output yet.
#[derive(Debug)]
pub struct Fragment {
    function: SymbolId,
    align_log2: u8,
    code: Code,
    pool: Vec<Vec<u8>>,
    jump_tables: Vec<Vec<Position>>,
    labels: Vec<(SymbolId, Position)>,
    handlers: Option<Box<handlers::Table>>,
    /// Whether the linker may shorten its code.
    relaxes: bool,
    /// If a tracer may overwrite its start, the instructions that come before its symbol.
    patch_prefix: Option<Vec<u8>>,
    /// The words that lie between those and its symbol.
    prefix: Option<[u32; 2]>,
    record: Option<Box<appendix::Record>>,
    mapped: Option<Box<Mapped>>,
}

/// What only the writer that made it understands of a function.
#[derive(Debug, Default)]
struct Code {
    /// The text or the machine code.
    bytes: Vec<u8>,
    /// In text, the undefined symbols that it names; for a virtual instruction set, all of them.
    imports: Vec<SymbolId>,
    /// In an object, the operands that the linker fills.
    fixups: Vec<elf::Fixup>,
    /// In an object, the call-frame instructions, if the function has an unwind table.
    frame: Option<elf::frames::FrameProgram>,
    /// In text, where each statement of inline assembly begins, and its place in the input.
    statements: Vec<(u32, Place)>,
    /// The position of each of the unit's marks.
    marks: Vec<Position>,
    /// In text, where its code begins, and then where each row of its source map does.
    rows: Vec<u32>,
}

/// A point in a function: the number of its label in text, and its offset from the function in machine code.
#[derive(Clone, Copy, Debug)]
struct Position(u32);

impl<'a> Emitter<'a> {
    /// Prepares to write a module whose header describes `subtarget`.
    pub fn new(module: &'a Module, subtarget: &'a Subtarget, options: OutputOptions) -> Emitter<'a> {
        Emitter {
            module,
            subtarget,
            options,
            variant: subtarget.variant_name(),
            spellings: OnceLock::new(),
            appendix: Appendix::default(),
            names: declared::Names::new(module, subtarget.tables),
            dwarf: Dwarf::default(),
        }
    }

    fn spellings(&self) -> &text::Spellings {
        self.spellings.get_or_init(|| self.module.symbols.values().map(text::Spelling::of).collect())
    }

    /// Writes a function whose layout is final, and which was compiled for `subtarget`.
    pub fn function(
        &self,
        id: SymbolId,
        function: &mir::Function,
        subtarget: &Subtarget,
        scratch: &mut Scratch,
    ) -> Result<Box<Fragment>> {
        let format = &subtarget.tables.object;
        let symbol = &self.module.symbols[id];
        let attributes = match symbol.kind {
            SymbolKind::Function { attributes, .. } => self.module.attributes.get(attributes as usize),
            _ => None,
        };
        if function.prefix.is_some() && (self.names.is_some() || subtarget.tables.launch.is_some()) {
            return Err(Error::new(format!(
                "the metadata `!func_sanitize` is not supported on {}",
                subtarget.tables.name
            )));
        }
        let unwinding = attributes
            .filter(|it| (it.unwind_table || function.source_map.is_some()) && format.return_column.is_some());
        let (unwinds, personality) = (unwinding.is_some(), unwinding.and_then(|it| it.personality));
        let personality = personality.filter(|_| !function.invokes.is_empty());
        let sites = personality.map_or(vec![], |_| handlers::sites(subtarget.tables, function));
        scratch.marks.clear();
        scratch.marks.extend(sites.iter().flat_map(handlers::Site::marks));
        let end = function.insts.len() as u32;
        if let Some(map) = function.source_map.as_ref().filter(|_| format.elf.is_some()) {
            scratch.marks.extend(Mapped::marks(map, end, self.options.file_type));
        }
        scratch.marks.sort_unstable();
        scratch.marks.dedup();
        let unit = Unit { id, function, subtarget, unwinds, personality, marks: &scratch.marks };
        // Only the assembler knows what inline assembly comes to, so an object takes such a function as text.
        let is_text = self.options.file_type == FileType::Assembly || self.names.is_some() || unit.has_assembly();
        let code = if let Some(names) = &self.names {
            declared::print(self, names, unit, &mut scratch.declared)?
        } else if is_text {
            text::print(self, unit, &mut scratch.text)
        } else {
            elf::assemble(unit, &mut scratch.block_offsets)?
        };
        let position = |block: Block| match is_text {
            true => Position(block.as_u32()),
            false => Position(scratch.block_offsets[block.as_u32() as usize]),
        };
        let mark = |index| code.marks[unit.marks.partition_point(|&earlier| earlier < index)];
        let handlers = personality.map(|personality| {
            let sites = sites.into_iter().map(|site| site.placed(mark, position)).collect();
            Box::new(handlers::Table::new(personality, &function.handlers, position(function.order[0]), sites))
        });
        let launch = subtarget.tables.launch.as_ref();
        let alignment =
            launch.filter(|_| function.needs.is_kernel).map_or(subtarget.code_alignment(), |it| it.alignment);
        Ok(Box::new(Fragment {
            record: launch.map(|_| appendix::Record::of(function, subtarget)),
            function: id,
            align_log2: symbol.align_log2.max(alignment.ilog2() as u8),
            code,
            pool: function.pool.clone(),
            jump_tables: (function.jump_tables.iter())
                .map(|table| table.iter().copied().map(position).collect())
                .collect(),
            labels: function.labels.iter().map(|&(label, block)| (label, position(block))).collect(),
            handlers,
            relaxes: subtarget.relaxes(),
            mapped: function.source_map.as_ref().map(|map| Box::new(Mapped::new(map, end, unit.marks))),
            prefix: function.prefix,
            patch_prefix: attributes.and_then(|it| patch_prefix(subtarget, &it.extras)),
        }))
    }

    /// Adds the module's debug information, if it has any, to what will be written.
    pub fn describe(&mut self, fragments: &mut [Box<Fragment>], metadata: &mut dyn Metadata) -> Result<()> {
        self.dwarf = Dwarf::new(self, fragments, metadata)?;
        Ok(())
    }

    /// Joins the functions, in the order given, with everything else in the module.
    pub fn finish(&self, fragments: Vec<Box<Fragment>>) -> Result<Pieces> {
        let mut gaps = vec![];
        let frame = self.write(&fragments, &mut gaps)?;
        Ok(Pieces { frame, inserts: gaps.into_iter().zip(fragments.into_iter().map(|it| it.code.bytes)).collect() })
    }

    /// Writes the output. Text leaves out the code of each function, and lists where that belongs in `gaps`.
    fn write(&self, fragments: &[Box<Fragment>], gaps: &mut Vec<usize>) -> Result<Vec<u8>> {
        match (self.options.file_type, &self.subtarget.tables.object.elf) {
            (FileType::Assembly, _) if let Some(names) = &self.names => declared::write(self, names, fragments, gaps),
            (FileType::Assembly, _) => walk::write(self, fragments, text::TextWriter::new(self, fragments, gaps)?),
            (FileType::Object, Some(elf)) => Workspace::settle(|workspace| {
                walk::write(self, fragments, elf::ElfWriter::new(self, elf, fragments, workspace)?)
            }),
            (FileType::Object, None) => {
                Err(Error::new(format!("{} has no object format; pass -filetype=asm", self.subtarget.tables.name)))
            }
        }
    }
}

fn patch_prefix(subtarget: &Subtarget, extras: &FrameExtras) -> Option<Vec<u8>> {
    let idle = (extras.patch_before.max(extras.patch_after) > 0).then(|| subtarget.shortest_padding())??;
    let mut encoder = elf::code::Encoder::new(subtarget, 0);
    encoder.instruction::<mir::Operand>(idle, &[]);
    Some(encoder.bytes.repeat(extras.patch_before.into()))
}

/// The tag and value of each build attribute of a subtarget, whose variant has this name.
pub(crate) fn attributes<'a>(subtarget: &Subtarget, variant: &'a str) -> impl Iterator<Item = (u32, Attribute<'a>)> {
    let declared = subtarget.tables.object.elf.and_then(|elf| elf.attributes).map_or(&[][..], |all| all.list);
    declared.iter().filter_map(move |&(tag, value)| match value {
        AttributeValue::Number(choices) => Some((tag, Attribute::Number(subtarget.choose(choices)?))),
        AttributeValue::Variant => Some((tag, Attribute::Text(variant.as_bytes()))),
    })
}

/// The value of a build attribute.
pub(crate) enum Attribute<'a> {
    Number(u32),
    Text(&'a [u8]),
}

/// An error about a symbol, at its declaration.
#[cold]
fn symbol_error(module: &Module, id: SymbolId, complaint: &str) -> Error {
    let symbol = &module.symbols[id];
    Error::at(symbol.place, format!("`{}` {complaint}", String::from_utf8_lossy(&symbol.name).escape_debug()))
}

/// The symbol of the library routine that an op stands for.
fn routine_name(tables: &Tables, op: Op) -> &'static [u8] {
    let info = tables.op(op);
    info.routine.unwrap_or(info.name).as_bytes()
}

/// A register's column in unwind tables.
pub(crate) fn column(tables: &Tables, register: Register) -> u16 {
    let info = tables.register(register);
    info.dwarf.unwrap_or(info.encoding)
}

/// Whether a byte cannot stand for itself in a quoted name.
fn needs_escape(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\' | b'\n' | 0)
}
