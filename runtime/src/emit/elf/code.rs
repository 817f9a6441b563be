//! Encodes a function's instructions.

use girih_tables::{Instruction, Layout, Opcode, RelocationId, Source, Tables};

use super::frames::FrameProgram;
use crate::emit::value::{Address, Anchor, Expansion, Value};
use crate::emit::{Code, Position, Step, Unit, encode};
use crate::ir::Reference;
use crate::mir::Operand;
use crate::{Error, Result, Subtarget};

/// An operand that the linker fills.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixup {
    /// The offset of its instruction from the function.
    pub offset: u32,
    pub elf_type: u32,
    pub target: Target,
    pub addend: i32,
    /// Whether the linker may shorten its instruction.
    pub is_relaxable: bool,
}

/// What a fixup refers to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Reference(Reference),
    /// This offset from the function.
    Code(u32),
}

/// Encodes a function, and leaves the offset of each of its blocks in `block_offsets`.
pub(in crate::emit) fn assemble(unit: Unit, block_offsets: &mut Vec<u32>) -> Result<Code> {
    let (function, tables) = (unit.function, unit.subtarget.tables);
    block_offsets.clear();
    block_offsets.resize(function.blocks.len(), 0);
    let (mut size, mut relaxable, relaxes) = (0, vec![], unit.subtarget.relaxes());
    // Finding an instruction's form is most of the work of measuring it, so it is kept.
    let mut forms = Vec::with_capacity(if tables.shapes.is_empty() { 0 } else { function.insts.len() });
    for &block in &function.order {
        block_offsets[block.as_u32() as usize] = size;
        for &inst in function.insts_of(block) {
            let operands = function.operands_of(inst);
            let relocation = |operand: &Operand| {
                if let Operand::Symbol { relocation, .. } = *operand { Some(relocation) } else { None }
            };
            let instruction = tables.instruction(inst.opcode);
            if relaxes && is_relaxable(tables, instruction, operands.iter().filter_map(relocation)) {
                relaxable.push(size);
            }
            size += match unit.subtarget.form_for(instruction, operands).filter(|_| instruction.expansion.is_empty()) {
                Some(form) => {
                    forms.push(form);
                    unit.subtarget.size_in(instruction, &tables.layout(form), operands)
                }
                None => unit.subtarget.size_of(inst.opcode, operands),
            };
        }
    }

    let bytes = Vec::with_capacity(size as usize + 8);
    let fixups = Vec::with_capacity(2 * relaxable.len());
    let mut encoder =
        Encoder { block_offsets, relaxable: &relaxable, bytes, fixups, ..Encoder::new(unit.subtarget, 0) };
    let (mut frame, mut forms) = (FrameProgram::new(tables), forms.into_iter());
    let (mut marks, mut described) = (Vec::with_capacity(unit.marks.len()), 0);
    for (index, &inst) in (0..).zip(&function.insts) {
        let offset = encoder.bytes.len() as u32;
        if unit.marks.get(marks.len()) == Some(&index) {
            marks.push(Position(offset));
        }
        match unit.step(inst) {
            Step::Instruction => match tables.instruction(inst.opcode) {
                pseudo if !pseudo.expansion.is_empty() => encoder.expand(pseudo, function.operands_of(inst)),
                real => {
                    let form = if real.forms.is_empty() { None } else { forms.next() };
                    let layout = form.map_or_else(|| real.plain_layout(), |form| tables.layout(form));
                    encoder.in_form(real, &layout, function.operands_of(inst));
                }
            },
            Step::Cfi(directive) => {
                if is_elastic(&relaxable, std::mem::replace(&mut described, offset), offset) {
                    frame.loosen();
                }
                frame.advance(offset).add(tables, directive);
            }
            Step::Asm(_) => unreachable!("a function with inline assembly is written as text"),
            Step::Nothing => {}
        }
        if let Some(name) = encoder.fault {
            return Err(Error::at(inst.place, format!("the target's instruction {name} cannot hold this address")));
        }
    }
    assert_eq!(encoder.bytes.len(), size as usize, "instructions have the sizes that they declare");
    marks.resize(unit.marks.len(), Position(size));
    Ok(Code {
        bytes: encoder.bytes,
        fixups: encoder.fixups,
        frame: unit.unwinds.then_some(frame),
        marks,
        ..Code::default()
    })
}

/// Whether a linker that relaxes may shorten an instruction whose operands have these relocations.
#[inline(always)]
pub(crate) fn is_relaxable(
    tables: &Tables,
    instruction: &Instruction,
    mut own: impl Iterator<Item = RelocationId>,
) -> bool {
    !instruction.expansion.is_empty() && expands_to_relaxable(tables, instruction)
        || own.any(|id| tables.object.relocations[id.index()].relaxable)
}

fn expands_to_relaxable(tables: &Tables, pseudo: &Instruction) -> bool {
    pseudo.expansion.iter().any(|emit| {
        let symbols = emit.operands.iter().filter_map(|source| match *source {
            Source::Symbol(_, relocation) => Some(relocation),
            _ => None,
        });
        is_relaxable(tables, tables.instruction(emit.opcode), symbols)
    })
}

/// Whether one of the instructions that may be shortened lies between two offsets.
fn is_elastic(relaxable: &[u32], first: u32, second: u32) -> bool {
    let next = relaxable.partition_point(|&offset| offset < first.min(second));
    relaxable.get(next).is_some_and(|&offset| offset < first.max(second))
}

/// Turns instructions into bytes and fixups.
pub(crate) struct Encoder<'a> {
    subtarget: &'a Subtarget,
    block_offsets: &'a [u32],
    /// The offset of its first byte from the point that labels and fixups are counted from.
    start: u32,
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    /// The offsets of the function's instructions that the linker may shorten, in order.
    relaxable: &'a [u32],
    /// The name of an instruction that was given an address which it cannot hold.
    pub fault: Option<&'static str>,
}

impl<'a> Encoder<'a> {
    pub fn new(subtarget: &'a Subtarget, start: u32) -> Encoder<'a> {
        Encoder { subtarget, block_offsets: &[], start, bytes: vec![], fixups: vec![], relaxable: &[], fault: None }
    }

    #[inline]
    pub fn instruction<O: Copy + Into<Value>>(&mut self, opcode: Opcode, operands: &[O]) {
        let instruction = self.subtarget.tables.instruction(opcode);
        match instruction.expansion {
            [] => self.in_form(instruction, &self.subtarget.layout_for(instruction, operands), operands),
            _ => self.expand(instruction, operands),
        }
    }

    /// Encodes a real instruction in a form that its operands fit.
    #[inline(always)]
    pub fn in_form<O: Copy + Into<Value>>(&mut self, instruction: &Instruction, layout: &Layout, operands: &[O]) {
        let tables = self.subtarget.tables;
        let here = self.start + self.bytes.len() as u32;
        let resolve = |index: usize, address: Address, at: u32| {
            let target = match address.anchor {
                Anchor::Reference(reference) => Target::Reference(reference),
                Anchor::Block(block) => Target::Code(self.block_offsets[block.as_u32() as usize]),
                Anchor::Label(offset) => Target::Code(offset),
            };
            // A branch to a symbol, or over code that may be shortened, takes the relocation that its operand declares.
            let declared = || {
                instruction.operands[index].immediate.and_then(|id| tables.immediates[id.index()].relocations.first())
            };
            let relocation = match (address.relocation, target) {
                (None, Target::Reference(_)) => declared().copied(),
                (None, Target::Code(to)) if is_elastic(self.relaxable, here, to) => declared().copied(),
                (given, _) => given,
            };
            let bits = match (relocation.map(|id| &tables.object.relocations[id.index()]), target) {
                (Some(relocation), _) => relocation.elf_type(instruction, index).map(|ty| {
                    let (offset, is_relaxable) = (here + at, relocation.relaxable && self.subtarget.relaxes());
                    let addend = address.offset.wrapping_add(relocation.addend);
                    self.fixups.push(Fixup { offset, elf_type: ty.number, target, addend, is_relaxable });
                    0
                }),
                (None, Target::Code(offset)) => Some(i64::from(offset) + i64::from(address.offset) - i64::from(here))
                    .filter(|&distance| encode::fits(tables, instruction, index, distance)),
                (None, Target::Reference(_)) => None,
            };
            bits.unwrap_or_else(|| {
                self.fault = Some(instruction.name);
                0
            })
        };
        encode::instruction(self.subtarget, (instruction, layout), operands, &mut self.bytes, resolve);
    }

    fn expand<O: Copy + Into<Value>>(&mut self, pseudo: &'static Instruction, operands: &[O]) {
        let expansion =
            Expansion { subtarget: self.subtarget, pseudo, operands, start: self.start + self.bytes.len() as u32 };
        for emit in pseudo.expansion {
            self.instruction(emit.opcode, &expansion.operands_of(emit));
        }
    }
}
