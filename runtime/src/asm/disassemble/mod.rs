//! From an object to text that assembles to the same code and data.

mod load;
mod names;

use girih_tables::{Instruction, Opcode, SyntaxPiece};
use object::elf;
use rustc_hash::FxHashSet;

pub use self::load::is_object_for;
use self::names::Names;
use super::{Decoded, Decoder};
use crate::emit::elf::code::Encoder;
use crate::emit::elf::file::{File, Relocation, SectionData};
use crate::emit::section::{Kind, Section};
use crate::emit::text::modifiers::Wrapping;
use crate::emit::text::spell::Spell;
use crate::ir::{Reference, SymbolId};
use crate::mir::Operand;
use crate::{Result, Subtarget};

/// Disassembles an ELF file, with the features that its build attributes name as well as those of a subtarget.
pub fn disassemble(subtarget: &Subtarget, object: &[u8]) -> Result<Vec<u8>> {
    let (file, variant) = load::load(subtarget, object)?;
    let named = variant.and_then(|name| subtarget.with_variant(&String::from_utf8_lossy(name)));
    let named = named.as_ref().unwrap_or(subtarget).features.iter();
    let features = named.zip(&subtarget.features).map(|(named, given)| named | given).collect();
    Ok(print(&Subtarget::new(subtarget.tables, features, &[]), &file))
}

/// What an ELF file for a subtarget's architecture says of its variant: its `e_flags`, and the name in its attributes.
pub fn marks_of(subtarget: &Subtarget, object: &[u8]) -> Result<(u32, Option<String>)> {
    let (file, variant) = load::load(subtarget, object)?;
    Ok((file.flags, variant.map(|name| String::from_utf8_lossy(name).into_owned())))
}

/// Disassembles bytes that are all code.
pub fn disassemble_code(subtarget: &Subtarget, code: &[u8]) -> Vec<u8> {
    let kind = Kind { elf_type: elf::SHT_PROGBITS, flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR, unit: 0 };
    let mut data = SectionData::new(Section::new(b".text".into(), None, kind), 0);
    data.bytes = code.to_vec();
    print(subtarget, &File { sections: vec![data], ..File::default() })
}

impl Decoded {
    /// Its assembly text. A branch's target is written as a distance, such as `.+8`.
    pub fn text(&self, subtarget: &Subtarget) -> String {
        let mut out = vec![];
        write_instruction(&mut out, subtarget, self, |_, _, _| false);
        String::from_utf8_lossy(&out).into_owned()
    }
}

/// Writes an instruction. `symbolic` may write the immediate with an index and a value, and says whether it has.
fn write_instruction(
    out: &mut Vec<u8>,
    subtarget: &Subtarget,
    decoded: &Decoded,
    mut symbolic: impl FnMut(&mut Vec<u8>, usize, i64) -> bool,
) {
    let instruction = subtarget.tables.instruction(decoded.opcode);
    out.put(decoded.layout.opening);
    for piece in decoded.layout.shape.syntax {
        let index = match *piece {
            SyntaxPiece::Text(text) => {
                out.put(text);
                continue;
            }
            SyntaxPiece::Operand(index) => usize::from(index),
        };
        let wrapping = Wrapping::of(subtarget, instruction, &decoded.operands, index);
        wrapping.open(out);
        match (decoded.operands[index], subtarget.immediate_of(instruction, index)) {
            (Operand::Register(register, _), _) => out.put(subtarget.tables.register(register).name),
            (Operand::Immediate(value), _) if symbolic(out, index, value) => out,
            (Operand::Immediate(distance), Some(immediate)) if immediate.is_target => out.put(".").addend(distance),
            (Operand::Immediate(value), Some(immediate)) => out.immediate(subtarget, immediate, value),
            (other, _) => unreachable!("{other:?} is not decoded"),
        };
        wrapping.close(out);
    }
}

fn print(subtarget: &Subtarget, file: &File) -> Vec<u8> {
    let names = Names::new(file, subtarget.tables.object.assembly.private_prefix);
    let mut printer = Printer { subtarget, decoder: Decoder::new(subtarget), calls: calls(subtarget), names };
    let (mut out, mut seen) = (vec![], FxHashSet::default());
    out.preamble(subtarget, &subtarget.variant_name());
    for (index, data) in file.sections.iter().enumerate() {
        let Section { name, group, kind, .. } = &data.section;
        // The assembler begins in a `.text` of the usual kind.
        let is_unusual = **name == *b".text" && Some(*kind) != Kind::expected_of(name);
        let is_namesake = !seen.insert((name, group)) || is_unusual && group.is_none();
        let group = group.map(|group| &file.groups[group as usize]);
        let group = group.and_then(|group| Some((printer.names.of(group.signature?), group.deduplicated)));
        out.section(name, *kind, None, group, is_namesake.then_some(index));
        out.put("\t.p2align ").number(data.align_log2).end_line();
        printer.section(&mut out, index, data);
    }
    out.end_line();
    printer.names.declare_others(&mut out);
    out
}

/// A pseudo-instruction whose only operand is a symbol, which one relocation at its start fills.
struct Call {
    opcode: Opcode,
    bytes: Vec<u8>,
    elf_type: u32,
}

fn calls(subtarget: &Subtarget) -> Vec<Call> {
    let call = |(opcode, instruction): (Opcode, &Instruction)| {
        let is_written = subtarget.holds(instruction.when) && !instruction.syntax.is_empty();
        let is_pseudo = is_written && !instruction.expansion.is_empty() && instruction.operands.len() == 1;
        let immediate = is_pseudo.then(|| subtarget.immediate_of(instruction, 0))?.filter(|it| !it.is_target)?;
        let (reference, relocation) = (Reference::Global(SymbolId::from_u32(0)), *immediate.relocations.first()?);
        let mut encoder = Encoder::new(subtarget, 0);
        encoder.instruction(opcode, &[Operand::Symbol { reference, offset: 0, relocation }]);
        match encoder.fixups[..] {
            [fixup] if fixup.offset == 0 => Some(Call { opcode, bytes: encoder.bytes, elf_type: fixup.elf_type }),
            _ => None,
        }
    };
    (0..).map(Opcode).zip(subtarget.tables.instructions).filter_map(call).collect()
}

struct Printer<'a> {
    subtarget: &'a Subtarget,
    decoder: Decoder<'a>,
    calls: Vec<Call>,
    names: Names<'a>,
}

/// A run of a section's bytes that is written as one statement, and the instruction that it is, if any.
struct Piece {
    offset: u64,
    size: u64,
    decoded: Option<Decoded>,
}

impl Printer<'_> {
    fn section(&mut self, out: &mut Vec<u8>, index: usize, data: &SectionData) {
        let pieces = self.divide(index, data);
        let starts_piece = |offset: &u64| pieces.binary_search_by_key(offset, |piece| piece.offset).is_ok();
        let targets = pieces.iter().flat_map(|piece| self.targets(piece)).filter(starts_piece).collect::<Vec<_>>();
        targets.into_iter().for_each(|offset| self.names.add_label(index, offset));

        let (mut relocations, mut covered) = (&data.relocations[..], 0);
        for piece in &pieces {
            if piece.offset < covered {
                continue;
            }
            self.names.define(out, index, piece.offset, 0);
            covered = piece.offset + self.call(out, index, data, piece, &mut relocations).unwrap_or(0);
            if covered == piece.offset {
                let count = relocations.partition_point(|it| it.offset < piece.offset + piece.size);
                self.piece(out, index, data, piece, relocations.split_off(..count).unwrap_or_default());
            }
        }
        relocations.iter().for_each(|relocation| self.relocation(out, relocation, data.size()));
        let mut from = Some(data.size());
        while let Some(offset) = from.and_then(|from| self.names.next(index, from)) {
            self.names.define(out, index, offset, offset.wrapping_sub(data.size()) as i64);
            from = offset.checked_add(1);
        }
    }

    /// Divides a section into instructions and data, so that every name is at the start of one.
    fn divide(&self, index: usize, data: &SectionData) -> Vec<Piece> {
        let is_code = data.section.kind.flags & elf::SHF_EXECINSTR != 0 && !data.bytes.is_empty();
        let (unit, mut pieces, mut offset) = (u64::from(self.subtarget.code_alignment()), vec![], 0);
        while offset < data.size() {
            let end = self.names.next(index, offset + 1).unwrap_or(u64::MAX).min(data.size());
            let decoded = is_code.then(|| self.decoder.decode(&data.bytes[offset as usize..end as usize])).flatten();
            let size = match &decoded {
                Some(decoded) => decoded.size.into(),
                None if is_code => (unit - offset % unit).min(end - offset),
                None => end - offset,
            };
            pieces.push(Piece { offset, size, decoded });
            offset += size;
        }
        pieces
    }

    /// The offsets that a piece may branch to, apart from its own, which is what a relocation leaves.
    fn targets(&self, piece: &Piece) -> impl Iterator<Item = u64> {
        piece.decoded.iter().flat_map(move |decoded| {
            let instruction = self.subtarget.tables.instruction(decoded.opcode);
            decoded.operands.iter().enumerate().filter_map(move |(index, operand)| match *operand {
                Operand::Immediate(distance)
                    if distance != 0 && self.subtarget.immediate_of(instruction, index)?.is_target =>
                {
                    piece.offset.checked_add_signed(distance)
                }
                _ => None,
            })
        })
    }

    /// Writes the [`Call`] that begins at a piece, if there is one, and gives its size.
    fn call(
        &self,
        out: &mut Vec<u8>,
        index: usize,
        data: &SectionData,
        piece: &Piece,
        rest: &mut &[Relocation],
    ) -> Option<u64> {
        let (relocation, others) = rest.split_first().filter(|(it, _)| it.offset == piece.offset && it.addend == 0)?;
        let bytes = data.bytes.get(piece.offset as usize..).filter(|_| relocation.symbol != Relocation::NO_SYMBOL)?;
        let call =
            self.calls.iter().find(|call| call.elf_type == relocation.elf_type && bytes.starts_with(&call.bytes))?;
        let size = call.bytes.len() as u64;
        let mut interruptions =
            self.names.next(index, piece.offset + 1).into_iter().chain(others.first().map(|it| it.offset));
        if piece.decoded.is_none() || interruptions.any(|offset| offset < piece.offset + size) {
            return None;
        }
        let layout = self.subtarget.tables.instruction(call.opcode).plain_layout();
        let decoded = Decoded {
            opcode: call.opcode,
            operands: [Operand::Immediate(0)].into_iter().collect(),
            layout,
            size: size as u8,
        };
        write_instruction(out.put("\t"), self.subtarget, &decoded, |out, _, _| {
            self.names.reference(out, relocation);
            true
        });
        out.end_line();
        *rest = others;
        Some(size)
    }

    fn piece(&self, out: &mut Vec<u8>, index: usize, data: &SectionData, piece: &Piece, relocations: &[Relocation]) {
        let operand = piece.decoded.as_ref().zip(relocations.first().filter(|first| first.offset == piece.offset));
        let operand = operand.and_then(|(decoded, relocation)| self.relocated_operand(decoded, relocation));
        let others = &relocations[usize::from(operand.is_some())..];
        others.iter().for_each(|relocation| self.relocation(out, relocation, piece.offset));
        let Some(decoded) = &piece.decoded else {
            let bytes = data.bytes.get(piece.offset as usize..(piece.offset + piece.size) as usize).unwrap_or_default();
            let is_blank = bytes.iter().all(|&byte| byte == 0);
            return if is_blank { out.put("\t.zero ").number(piece.size).end_line() } else { out.data(bytes) };
        };
        let instruction = self.subtarget.tables.instruction(decoded.opcode);
        write_instruction(out.put("\t"), self.subtarget, decoded, |out, at, value| {
            let is_target = self.subtarget.immediate_of(instruction, at).is_some_and(|it| it.is_target);
            let target =
                piece.offset.checked_add_signed(value).filter(|&it| is_target && self.names.has_label(index, it));
            match (operand, target) {
                (Some((relocated, prefix, suffix)), _) if relocated == at => {
                    self.names.reference(out.put(prefix), &relocations[0]);
                    out.put(suffix);
                }
                (_, Some(target)) => self.names.label(out, index, target),
                _ => return false,
            }
            true
        });
        out.end_line();
    }

    /// The operand whose text can say a relocation, and the text before and after the symbol.
    fn relocated_operand(
        &self,
        decoded: &Decoded,
        relocation: &Relocation,
    ) -> Option<(usize, &'static str, &'static str)> {
        let (tables, instruction) = (self.subtarget.tables, self.subtarget.tables.instruction(decoded.opcode));
        if relocation.symbol == Relocation::NO_SYMBOL || i32::try_from(relocation.addend).is_err() {
            return None;
        }
        (0..decoded.operands.len()).filter(|&at| decoded.operands[at] == Operand::Immediate(0)).find_map(|at| {
            let declared = self.subtarget.immediate_of(instruction, at)?.relocations.iter();
            declared.map(|id| &tables.object.relocations[id.index()]).find_map(|it| {
                let fits = it.elf_type(instruction, at)?.number == relocation.elf_type;
                (fits && (it.prefix, it.suffix) != ("", "")).then_some((at, it.prefix, it.suffix))
            })
        })
    }

    /// Writes a `.reloc`, where the current position is at this offset.
    fn relocation(&self, out: &mut Vec<u8>, relocation: &Relocation, position: u64) {
        out.put("\t.reloc .").addend(relocation.offset.wrapping_sub(position) as i64).put(", ");
        let mut types = self.subtarget.tables.object.relocations.iter().flat_map(|relocation| relocation.types);
        match types.find(|ty| ty.number == relocation.elf_type) {
            Some(ty) => out.put(ty.name),
            None => out.number(relocation.elf_type),
        };
        self.names.reference(out.put(", "), relocation);
        out.end_line();
    }
}
