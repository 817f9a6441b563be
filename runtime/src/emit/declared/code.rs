//! Prints a function: its header, the declarations of what it uses, and its instructions.

use std::ops::Range;

use cranelift_entity::EntityRef;
use girih_tables::{CALL_HOLES, Control, Instruction, Opcode, Phrase, SyntaxPiece};

use super::Names;
use super::output::Output;
use crate::Result;
use crate::emit::text::snippets::{ShortNames, Syntaxes, repeat};
use crate::emit::text::spell::Spell;
use crate::emit::{Code, Emitter, Step, Unit, symbol_error};
use crate::ir::{Block, Interface, Port, Reference};
use crate::mir::{AsmPiece, Inst, Operand, Slot, VReg};

/// One thread's buffers.
#[derive(Debug, Default)]
pub(in crate::emit) struct Scratch {
    text: Vec<u8>,
    syntaxes: Syntaxes,
    header: Vec<u8>,
    /// By class, what the names of its registers begin with.
    prefixes: ShortNames,
    /// By virtual register, where in the text it was first named; empty until then.
    spelled: Vec<Range<u32>>,
    /// By class, the last number that was given.
    counts: Vec<u32>,
    /// By block, whether an operand or a table names it.
    targets: Vec<bool>,
    /// By slot, whether an operand has named it.
    slots: Vec<bool>,
}

/// Prints the instructions first, as they decide what is declared.
pub(in crate::emit) fn print(emitter: &Emitter, names: &Names, unit: Unit, scratch: &mut Scratch) -> Result<Code> {
    let function = unit.function;
    if !function.pool.is_empty() {
        return Err(symbol_error(
            emitter.module,
            unit.id,
            "needs a pool of constants, which this target cannot declare",
        ));
    }
    reset(&mut scratch.spelled, function.vregs.len());
    reset(&mut scratch.counts, unit.subtarget.tables.classes.len());
    reset(&mut scratch.slots, function.slots.len());
    let out = Output::new(emitter, names, std::mem::take(&mut scratch.text));
    let mut syntaxes = std::mem::take(&mut scratch.syntaxes);
    let mut printer = Printer { unit, out, scratch, call: None, rows: vec![] };
    printer.body(&mut syntaxes);
    printer.scratch.syntaxes = syntaxes;

    printer.scratch.header.clear();
    let body = std::mem::replace(&mut printer.out.text, std::mem::take(&mut printer.scratch.header));
    printer.out.put("\n").function_header(unit.id)?;
    printer.out.put("\n").word(Phrase::Open).end_line();
    printer.declarations();
    let Printer { mut out, scratch, mut rows, .. } = printer;
    let start = out.text.len();
    rows.iter_mut().for_each(|offset| *offset += start as u32);
    out.word(Phrase::Close).end_line();
    let bytes = [&out.text[..start], &body, &out.text[start..]].concat();
    (scratch.text, scratch.header) = (body, out.text);
    Ok(Code { bytes, imports: out.named, rows, ..Code::default() })
}

fn reset<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) {
    buffer.clear();
    buffer.resize(length, T::default());
}

fn label<'o, 'a>(out: &'o mut Output<'a>, block: Block) -> &'o mut Output<'a> {
    out.local("block", block.as_u32())
}

struct Printer<'a> {
    unit: Unit<'a>,
    out: Output<'a>,
    scratch: &'a mut Scratch,
    /// The index of the call whose scope is open.
    call: Option<u32>,
    rows: Vec<u32>,
}

impl<'a> Printer<'a> {
    fn declarations(&mut self) {
        let (out, function) = (&mut self.out, self.unit.function);
        for (text, &count) in
            out.names.syntax.registers.iter().zip(&self.scratch.counts).filter(|(_, count)| **count != 0)
        {
            out.put("\t").fill(text, |out, _| _ = out.number(count + 1)).end_line();
        }
        for (slot, &kind) in function.slots.iter().filter(|(slot, _)| self.scratch.slots[slot.index()]) {
            let Slot::Local(data) = kind else { continue };
            out.put("\t").phrase(Phrase::Slot, |out, hole| match hole {
                "name" => _ = out.port(Port::Slot, slot.as_u32()),
                "size" => _ = out.number(data.size.max(1)),
                _ => _ = out.number(1u64 << data.align_log2),
            });
            out.end_line();
        }
        for (index, table) in (0..).zip(&function.jump_tables).filter(|(_, table)| !table.is_empty()) {
            out.put("\t").phrase(Phrase::Table, |out, hole| match hole {
                "name" => _ = out.address(Reference::JumpTable(index), 0),
                _ => out.list(table, ", ", |out, &block| _ = label(out, block)),
            });
            out.end_line();
        }
    }

    fn body(&mut self, syntaxes: &mut Syntaxes) {
        let function = self.unit.function;
        self.find_targets();
        self.unit.note_row(None, 0, &mut self.rows);
        for &block in &function.order {
            if self.scratch.targets[block.index()] {
                label(&mut self.out, block).put(":\n");
            }
            for (index, &inst) in function.blocks[block].insts.clone().zip(function.insts_of(block)) {
                self.unit.note_row(Some(index), self.out.text.len(), &mut self.rows);
                self.statement(syntaxes, inst);
            }
        }
    }

    fn find_targets(&mut self) {
        let (function, targets) = (self.unit.function, &mut self.scratch.targets);
        reset(targets, function.blocks.len());
        // A block ends in a branch and a jump at most.
        let exits = function.order.iter().flat_map(|&block| function.insts_of(block).iter().rev().take(2));
        for operand in exits.flat_map(|&inst| function.operands_of(inst)) {
            if let Operand::Block(block) = operand {
                targets[block.index()] = true;
            }
        }
        let in_assembly = function
            .asms
            .iter()
            .flatten()
            .filter_map(|piece| if let AsmPiece::Block(block) = piece { Some(block) } else { None });
        function.jump_tables.iter().flatten().chain(in_assembly).for_each(|block| targets[block.index()] = true);
    }

    #[inline]
    fn statement(&mut self, syntaxes: &mut Syntaxes, inst: Inst) {
        let operands = self.unit.function.operands_of(inst);
        match (inst.opcode, operands) {
            (Opcode::CALL_SCOPE, &[Operand::Immediate(index)]) => self.open_call(index as u32),
            (Opcode::CALL_SCOPE, _) => self.out.put("\t").word(Phrase::Close).end_line(),
            _ => match self.unit.step(inst) {
                Step::Instruction => self.instruction(syntaxes, inst.opcode, operands),
                Step::Asm(pieces) => self.inline_asm(pieces, operands),
                _ => {}
            },
        }
    }

    fn open_call(&mut self, index: u32) {
        let interface = &self.unit.function.calls[index as usize];
        self.call = Some(index);
        self.out.put("\t").word(Phrase::Open).end_line();
        let arguments = (0..).zip(&interface.params).map(|(index, &shape)| (shape, (Port::Argument, index)));
        for (shape, name) in arguments.chain(interface.result.map(|shape| (shape, (Port::Returned, 0)))) {
            self.out.put("\t").parameter(shape, false, Some(name)).word(Phrase::End).end_line();
        }
    }

    #[inline]
    fn instruction(&mut self, syntaxes: &mut Syntaxes, opcode: Opcode, operands: &[Operand]) {
        let instruction = self.unit.subtarget.tables.instruction(opcode);
        if let (Control::Calls, Some(index)) = (instruction.control, self.call) {
            return self.call(instruction, operands, index);
        }
        self.out.text.push(b'\t');
        for segment in syntaxes.get(opcode.index(), instruction.syntax) {
            segment.text.append_to(&mut self.out.text);
            if let Some(index) = segment.operand {
                self.declared_operand(instruction, index.into(), operands);
            }
        }
        self.out.end_line();
    }

    #[inline(always)]
    fn declared_operand(&mut self, instruction: &Instruction, index: usize, operands: &[Operand]) {
        let subtarget = self.unit.subtarget;
        match operands[index] {
            Operand::Virtual { vreg, .. } => self.register(vreg),
            Operand::Immediate(number) if let Some(kind) = subtarget.immediate_of(instruction, index) => {
                self.out.immediate(subtarget, kind, number);
            }
            operand => self.operand(operand),
        }
    }

    fn call(&mut self, instruction: &Instruction, operands: &[Operand], index: u32) {
        let interface: &Interface = &self.unit.function.calls[index as usize];
        let [results, arguments, prototype] = CALL_HOLES.map(SyntaxPiece::Text);
        if instruction.syntax.contains(&prototype) {
            self.out.put("\t").phrase(Phrase::Prototype, |out, hole| match hole {
                "name" => _ = out.local("prototype", index),
                _ => out.interface(interface, hole, false),
            });
            self.out.end_line();
        }
        self.out.put("\t");
        for &piece in instruction.syntax {
            match piece {
                _ if piece == results && interface.result.is_none() => {}
                _ if piece == results => _ = self.out.phrase(Phrase::Results, |out, _| _ = out.port(Port::Returned, 0)),
                _ if piece == arguments => {
                    let indices = 0..interface.params.len() as u32;
                    self.out.list(indices, ", ", |out, index| _ = out.port(Port::Argument, index));
                }
                _ if piece == prototype => _ = self.out.local("prototype", index),
                SyntaxPiece::Text(text) => _ = self.out.put(text),
                SyntaxPiece::Operand(index) => self.declared_operand(instruction, index.into(), operands),
            }
        }
        self.out.end_line();
    }

    fn operand(&mut self, operand: Operand) {
        let tables = self.unit.subtarget.tables;
        match operand {
            Operand::Virtual { vreg, .. } => self.register(vreg),
            Operand::Register(register, _) => _ = self.out.put(tables.register(register).name),
            Operand::Immediate(number) => _ = self.out.number(number),
            Operand::Block(block) => _ = label(&mut self.out, block),
            Operand::Symbol { relocation, offset, reference } => {
                if let Reference::Port(Port::Slot, slot) = reference {
                    self.scratch.slots[slot as usize] = true;
                }
                let relocation = &tables.object.relocations[relocation.index()];
                self.out.put(relocation.prefix).address(reference, offset.into()).put(relocation.suffix);
            }
            Operand::Slot(_) | Operand::Clobbers(_) => unreachable!("only allocation and frames have {operand:?}"),
        }
    }

    #[inline(always)]
    fn register(&mut self, vreg: VReg) {
        match self.scratch.spelled[vreg.index()].clone() {
            first if first.is_empty() => self.new_register(vreg),
            first => repeat(&mut self.out.text, first),
        }
    }

    /// Numbers a register within its class, from 1.
    fn new_register(&mut self, vreg: VReg) {
        let (class, start) = (self.unit.function.vregs[vreg], self.out.text.len() as u32);
        let prefix = || self.unit.subtarget.tables.class(class).virtual_prefix.unwrap_or_default();
        self.scratch.prefixes.append(class.index(), prefix, &mut self.out.text);
        self.scratch.counts[class.index()] += 1;
        self.out.number(self.scratch.counts[class.index()]);
        self.scratch.spelled[vreg.index()] = start..self.out.text.len() as u32;
    }

    fn inline_asm(&mut self, pieces: &[AsmPiece], operands: &[Operand]) {
        self.out.put("\t");
        for piece in pieces {
            match *piece {
                AsmPiece::Text(ref text) => self.out.text.extend_from_slice(text),
                AsmPiece::Operand(index) | AsmPiece::Encoding(index) => self.operand(operands[usize::from(index)]),
                AsmPiece::Symbol(reference, offset) => _ = self.out.address(reference, offset),
                AsmPiece::Block(block) => _ = label(&mut self.out, block),
                AsmPiece::Unique => _ = self.out.number(self.unit.unique_number(operands)),
            }
        }
        self.out.end_line();
    }
}
