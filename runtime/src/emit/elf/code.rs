//! Encodes a function's instructions.

use girih_tables::{Instruction, Layout, Opcode, RelocationId};

use super::frames::FrameProgram;
use crate::emit::value::{Address, Anchor, Expansion, Value};
use crate::emit::{Code, Position, Step, Unit, encode};
use crate::ir::Reference;
use crate::mir::Inst;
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
    let mut size = 0;
    for &block in &function.order {
        block_offsets[block.as_u32() as usize] = size;
        let size_of = |&inst: &Inst| unit.subtarget.size_of(inst.opcode, function.operands_of(inst));
        size += function.insts_of(block).iter().map(size_of).sum::<u32>();
    }

    let mut encoder =
        Encoder { block_offsets, bytes: Vec::with_capacity(size as usize), ..Encoder::new(unit.subtarget, 0) };
    let mut frame = FrameProgram::new(tables);
    let (mut marks, mut described) = (Vec::with_capacity(unit.marks.len()), 0);
    for (index, &inst) in (0..).zip(&function.insts) {
        let offset = encoder.bytes.len() as u32;
        if unit.marks.get(marks.len()) == Some(&index) {
            marks.push(Position(offset));
        }
        match unit.step(inst) {
            Step::Instruction => encoder.instruction(inst.opcode, function.operands_of(inst)),
            Step::Cfi(directive) => {
                if encoder.fixups[described..].iter().any(|fixup| fixup.is_relaxable) {
                    frame.loosen();
                }
                described = encoder.fixups.len();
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
    encoder.relocate_elastic_branches();
    Ok(Code {
        bytes: encoder.bytes,
        fixups: encoder.fixups,
        frame: unit.unwinds.then_some(frame),
        marks,
        ..Code::default()
    })
}

/// Turns instructions into bytes and fixups.
pub(crate) struct Encoder<'a> {
    subtarget: &'a Subtarget,
    block_offsets: &'a [u32],
    /// The offset of its first byte from the point that labels and fixups are counted from.
    start: u32,
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    /// Where the linker relaxes, the fixups that branches need if it may change their distances.
    branches: Option<Vec<Fixup>>,
    /// The name of an instruction that was given an address which it cannot hold.
    pub fault: Option<&'static str>,
}

impl<'a> Encoder<'a> {
    pub fn new(subtarget: &'a Subtarget, start: u32) -> Encoder<'a> {
        let branches = subtarget.relaxes().then(Vec::new);
        Encoder { subtarget, block_offsets: &[], start, bytes: vec![], fixups: vec![], branches, fault: None }
    }

    /// Leaves to the linker each branch that crosses an instruction which it may shorten.
    fn relocate_elastic_branches(&mut self) {
        let Some(branches) = self.branches.take() else { return };
        let relaxable: Vec<u32> = self.fixups.iter().filter(|it| it.is_relaxable).map(|it| it.offset).collect();
        let before = |offset| relaxable.partition_point(|&earlier| earlier < offset);
        let is_elastic =
            |branch: &Fixup| matches!(branch.target, Target::Code(to) if before(to) != before(branch.offset));
        self.fixups.extend(branches.into_iter().filter(is_elastic));
        self.fixups.sort_by_key(|fixup| fixup.offset);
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
    #[inline]
    pub fn in_form<O: Copy + Into<Value>>(&mut self, instruction: &Instruction, layout: &Layout, operands: &[O]) {
        let tables = self.subtarget.tables;
        let here = self.start + self.bytes.len() as u32;
        let resolve = |index: usize, address: Address, at: u32| {
            let target = match address.anchor {
                Anchor::Reference(reference) => Target::Reference(reference),
                Anchor::Block(block) => Target::Code(self.block_offsets[block.as_u32() as usize]),
                Anchor::Label(offset) => Target::Code(offset),
            };
            // A branch to a symbol takes the relocation that its operand declares.
            let declared = || {
                instruction.operands[index].immediate.and_then(|id| tables.immediates[id.index()].relocations.first())
            };
            let relocation = match (address.relocation, target) {
                (None, Target::Reference(_)) => declared().copied(),
                (given, _) => given,
            };
            let fixup = |id: RelocationId, relaxes: bool| {
                let relocation = &tables.object.relocations[id.index()];
                let (elf_type, is_relaxable) =
                    (relocation.elf_type(instruction, index)?.number, relaxes && relocation.relaxable);
                let addend = address.offset.wrapping_add(relocation.addend);
                Some(Fixup { offset: here + at, elf_type, target, addend, is_relaxable })
            };
            let bits = match (relocation, target) {
                (Some(id), _) => fixup(id, self.branches.is_some()).map(|fixup| {
                    self.fixups.push(fixup);
                    0
                }),
                (None, Target::Code(offset)) => {
                    if let Some(branches) = &mut self.branches {
                        branches.extend(declared().and_then(|&id| fixup(id, false)));
                    }
                    Some(i64::from(offset) + i64::from(address.offset) - i64::from(here))
                        .filter(|&distance| encode::fits(tables, instruction, index, distance))
                }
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
