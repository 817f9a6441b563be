//! Assembly text, in the directives that ELF assemblers share.

mod code;
pub(crate) mod modifiers;
mod output;
pub(super) mod snippets;
pub(crate) mod spell;

pub(super) use self::code::{Scratch, print};
pub(super) use self::output::{Output, Spelling, Spellings, prefixes};
use self::spell::Spell;
use super::section::{Identity, Section};
use super::walk::{Label, Name, SymbolType, Word, Writer};
use super::{Emitter, Fragment, Piece, needs_escape, symbol_error};
use crate::ir::{Linkage, Reference, SymbolId, SymbolKind, Visibility};
use crate::{Error, Result};

const ASK_FOR_OBJECT: &str = "assembly text cannot spell; pass -filetype=obj";

/// A symbol's name as assembly text has it.
pub(super) fn spelling(emitter: &Emitter, id: SymbolId) -> String {
    let mut out = Output::new(emitter, Vec::new());
    out.symbol(id);
    String::from_utf8_lossy(&out.text).into_owned()
}

/// Writes a module as assembly text.
pub(super) struct TextWriter<'a> {
    emitter: &'a Emitter<'a>,
    out: Output<'a>,
    /// Where the code of each function belongs.
    gaps: &'a mut Vec<usize>,
    /// Whether the assembler has been told to relax, as it has to be around the padding of any code that it relaxes.
    relaxes: bool,
}

impl<'a> TextWriter<'a> {
    /// Writes what comes before the first function.
    pub fn new(emitter: &'a Emitter, fragments: &[Box<Fragment>], gaps: &'a mut Vec<usize>) -> Result<TextWriter<'a>> {
        let module = emitter.module;
        if let Some((id, _)) = emitter.spellings().iter().find(|(_, spelling)| **spelling == Spelling::Impossible) {
            return Err(symbol_error(module, id, &format!("is a name that {ASK_FOR_OBJECT}")));
        }
        let mut out = Output::new(emitter, vec![]);
        out.put(&emitter.appendix.header).preamble(emitter.subtarget, &emitter.variant);
        if !module.source_name.is_empty() {
            out.put("\t.file ").string(&module.source_name).end_line();
        }
        out.text.extend_from_slice(&emitter.dwarf.directives);
        // GNU as turns the symbol of a `.reloc` into an offset in its section, which relaxation would make wrong.
        let needs_offsets = module.symbols.iter().any(|(id, symbol)| {
            emitter.spellings()[id] != Spelling::Plain
                && symbol.is_defined()
                && !matches!(symbol.kind, SymbolKind::Variable { .. })
        });
        let relaxes = !needs_offsets && (emitter.subtarget.relaxes() || fragments.iter().any(|it| it.relaxes));
        let mut writer = TextWriter { emitter, out, gaps, relaxes };
        writer.switch_relaxation(false, relaxes);
        if !module.asm.is_empty() {
            writer.out.put("\t.text\n").text.extend_from_slice(&module.asm);
            writer.out.end_line();
        }
        Ok(writer)
    }

    fn switch_relaxation(&mut self, before: bool, after: bool) {
        let format = &self.out.tables.object;
        if before != after
            && let Some(relaxation) = format.elf.and_then(|elf| elf.relaxation)
            && let Some(&(_, on, off)) = format.assembly.switches.iter().find(|switch| switch.0 == relaxation.feature)
        {
            self.out.put("\t").put(if after { on } else { off }).end_line();
        }
    }

    fn linkage(&mut self, id: SymbolId) {
        let symbol = &self.out.module.symbols[id];
        match symbol.linkage {
            Linkage::External | Linkage::Common => self.out.put("\t.globl ").symbol(id).end_line(),
            Linkage::Weak => self.out.put("\t.weak ").symbol(id).end_line(),
            Linkage::Internal | Linkage::Private => return,
        }
        match symbol.visibility {
            Visibility::Default => {}
            Visibility::Hidden => self.out.put("\t.hidden ").symbol(id).end_line(),
            Visibility::Protected => self.out.put("\t.protected ").symbol(id).end_line(),
        }
    }
}

impl<'a> Writer<'a> for TextWriter<'a> {
    fn switch(&mut self, section: &Section<'a>, identity: Identity) -> Result<()> {
        let comdat = section.group.map(|group| &self.out.module.comdats[group as usize]);
        let group = comdat.map(|comdat| (&*comdat.name, comdat.deduplicated));
        // Assemblers disagree about escapes in these names.
        let mut names = [&*section.name].into_iter().chain(group.map(|(name, _)| name));
        if let Some(name) = names.find(|name| name.iter().copied().any(needs_escape)) {
            let name = String::from_utf8_lossy(name);
            return Err(Error::new(format!("its section or comdat has the name {name:?}, which {ASK_FOR_OBJECT}")));
        }
        let link = section.link.map(|link| spelling(self.emitter, SymbolId::from_u32(link)));
        let unique = identity.is_namesake.then_some(identity.index);
        self.out.section(&section.name, section.kind, link.as_deref().map(str::as_bytes), group, unique);
        Ok(())
    }

    fn align(&mut self, log2: u8) -> Result<()> {
        self.out.put("\t.p2align ").number(log2).end_line();
        Ok(())
    }

    fn declare(&mut self, id: SymbolId, ty: SymbolType, size: Option<u64>) {
        if self.out.module.symbols[id].linkage == Linkage::Private && ty != SymbolType::Ifunc {
            return;
        }
        self.linkage(id);
        self.out.put("\t.type ").symbol(id).put(match ty {
            SymbolType::Function => ",@function\n",
            SymbolType::Object => ",@object\n",
            SymbolType::ThreadLocal => ",@tls_object\n",
            SymbolType::Ifunc => ",@gnu_indirect_function\n",
        });
        if let Some(size) = size {
            self.out.put("\t.size ").symbol(id).put(", ").number(size).end_line();
        }
    }

    fn label(&mut self, reference: Reference) {
        self.out.reference(reference).put(":\n");
    }

    fn mark(&mut self, label: Label) {
        self.out.point(Name::Label(label)).put(":\n");
    }

    fn equate(&mut self, symbol: SymbolId, target: Name, offset: i64) {
        self.out.put("\t.set ").symbol(symbol).put(", ");
        self.out.point(target).addend(offset).end_line();
    }

    fn common(&mut self, id: SymbolId, size: u64) {
        let alignment = 1u64 << self.out.module.symbols[id].align_log2;
        self.out.put("\t.comm ").symbol(id).put(", ").number(size).put(", ").number(alignment).end_line();
    }

    fn code(&mut self, fragment: &'a Fragment) -> Result<()> {
        self.out.function = fragment.function.as_u32();
        self.switch_relaxation(self.relaxes, self.relaxes && fragment.relaxes);
        self.gaps.push(self.out.text.len());
        self.switch_relaxation(self.relaxes && fragment.relaxes, self.relaxes);
        self.out.imports.extend_from_slice(&fragment.code.imports);
        self.out.put("\t.size ").symbol(fragment.function).put(", .-").symbol(fragment.function).put("\n\n");
        Ok(())
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.out.data(bytes);
    }

    fn zeros(&mut self, count: u64) -> Result<()> {
        if count != 0 {
            self.out.put("\t.zero ").number(count).end_line();
        }
        Ok(())
    }

    fn word(&mut self, word: Word) {
        match word.size {
            1 => self.out.put("\t.byte "),
            size => self.out.put("\t.").number(size).put("byte "),
        };
        self.out.point(word.target);
        if let Some(base) = word.base {
            self.out.put("-");
            self.out.point(base);
        }
        self.out.addend(word.addend).end_line();
    }

    fn piece(&mut self, piece: &'a Piece) {
        self.out.put(&piece.text);
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        // An assembler takes any other undefined symbol to be external and visible.
        let symbols = &self.out.module.symbols;
        let mut imports = std::mem::take(&mut self.out.imports);
        imports.retain(|&id| symbols[id].linkage == Linkage::Weak || symbols[id].visibility != Visibility::Default);
        imports.sort_unstable();
        imports.dedup();
        for id in imports {
            self.linkage(id);
        }
        Ok(self.out.text)
    }
}
