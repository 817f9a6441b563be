//! Prints a function's instructions.

use girih_tables::{Instruction, Opcode, Register, RelocationId};

use super::modifiers::Wrapping;
use super::output::{Output, Spelling};
use super::snippets::{ShortNames, Syntaxes};
use super::spell::Spell;
use crate::emit::value::{Address, Anchor, Expansion, Value};
use crate::emit::walk::{Label, Name};
use crate::emit::{Code, Emitter, Position, Step, Unit, encode, pointer};
use crate::ir::Reference;
use crate::mir::{AsmPiece, Cfi, Operand};

/// One thread's buffers.
#[derive(Debug, Default)]
pub(in crate::emit) struct Scratch {
    text: Vec<u8>,
    syntaxes: Syntaxes,
    registers: ShortNames,
}

/// Prints everything between a function's label and its size.
pub(in crate::emit) fn print(emitter: &Emitter, unit: Unit, scratch: &mut Scratch) -> Code {
    let Scratch { text: buffer, syntaxes, registers } = scratch;
    buffer.clear();
    let out = Output { function: unit.id.as_u32(), ..Output::new(emitter, std::mem::take(buffer)) };
    let mut printer = Printer {
        unit,
        out,
        registers,
        next_label: 0,
        last_label: None,
        as_bytes: false,
        is_labelled: false,
        code: Code::default(),
    };
    let assembly = &unit.subtarget.tables.object.assembly;
    let is_usual = std::ptr::eq(unit.subtarget, emitter.subtarget);
    let variant = (!is_usual).then(|| unit.subtarget.variant_name()).filter(|variant| *variant != emitter.variant);

    printer.switch_variant(assembly.enter_variant, variant.as_deref());
    printer.body(syntaxes);
    printer.switch_variant(assembly.leave_variant, variant.as_deref());

    *buffer = printer.out.text;
    Code { bytes: buffer.clone(), imports: printer.out.imports, ..printer.code }
}

struct Printer<'a> {
    unit: Unit<'a>,
    out: Output<'a>,
    registers: &'a mut ShortNames,
    /// The number that the labels of the next expansion are counted from.
    next_label: u32,
    last_label: Option<u32>,
    /// Whether the rest of this expansion lies under a `.reloc`, so that the assembler must not shorten it.
    as_bytes: bool,
    /// Whether this expansion has a label, which GNU as would turn into an offset if a `.reloc` named it.
    is_labelled: bool,
    /// All but the text and its imports.
    code: Code,
}

impl<'a> Printer<'a> {
    fn switch_variant(&mut self, lines: &[&str], variant: Option<&str>) {
        let Some(variant) = variant else { return };
        for line in lines {
            self.out.put("\t").put(&line.replace("{variant}", variant)).end_line();
        }
    }

    fn body(&mut self, syntaxes: &mut Syntaxes) {
        let unit = self.unit;
        unit.note_row(None, self.out.text.len(), &mut self.code.rows);
        if unit.unwinds {
            self.out.put("\t.cfi_startproc\n");
        }
        if let Some(personality) = unit.personality {
            self.out.put("\t.cfi_personality ").number(pointer::INDIRECT).put(", ");
            self.out.point(Name::Label(Label::of_pointer(personality))).end_line();
            self.out.put("\t.cfi_lsda ").number(pointer::RELATIVE).put(", ");
            self.out.point(Name::Label(Label::of_handlers(unit.id))).end_line();
        }
        for &block in &unit.function.order {
            self.out.block(block.as_u32()).put(":\n");
            for index in unit.function.blocks[block].insts.clone() {
                self.mark(index);
                let inst = unit.function.insts[index as usize];
                let operands = unit.function.operands_of(inst);
                match unit.step(inst) {
                    Step::Instruction => {
                        (self.as_bytes, self.is_labelled) = (false, false);
                        self.instruction(syntaxes, inst.opcode, operands, None);
                    }
                    Step::Asm(pieces) => {
                        self.code.statements.push((self.out.text.len() as u32, inst.place));
                        self.inline_asm(pieces, operands);
                    }
                    Step::Cfi(directive) => self.cfi(directive),
                    Step::Nothing => {}
                }
            }
        }
        self.mark(unit.function.insts.len() as u32);
        if unit.unwinds {
            self.out.put("\t.cfi_endproc\n");
        }
    }

    /// Labels the instruction with this index, if it is marked, and notes where it is if it begins a row.
    /// Such labels are numbered after the blocks.
    #[inline]
    fn mark(&mut self, index: u32) {
        if self.unit.marks.get(self.code.marks.len()) == Some(&index) {
            let number = (self.unit.function.blocks.len() + self.code.marks.len()) as u32;
            self.out.block(number).put(":\n");
            self.code.marks.push(Position(number));
        }
        self.unit.note_row(Some(index), self.out.text.len(), &mut self.code.rows);
    }

    /// Prints an instruction. If it is part of an expansion, `label` numbers the point where it starts.
    fn instruction<O: Copy + Into<Value>>(
        &mut self,
        syntaxes: &mut Syntaxes,
        opcode: Opcode,
        operands: &[O],
        label: Option<u32>,
    ) {
        let instruction = self.out.tables.instruction(opcode);
        let operands = &operands[..instruction.operands.len()];
        if !instruction.expansion.is_empty() {
            if instruction.syntax.is_empty() || operands.iter().any(|&operand| self.is_awkward(operand.into())) {
                return self.expand(syntaxes, instruction, operands, label);
            }
        } else if self.as_bytes || operands.iter().any(|&operand| self.lacks_syntax(operand.into())) {
            return self.bytes(instruction, operands);
        }
        self.out.text.push(b'\t');
        let shapes = self.out.tables.shapes;
        let segments = match self.unit.subtarget.form_for(instruction, operands) {
            Some(form) => {
                self.out.put(form.opening);
                syntaxes.get(form.shape.into(), shapes[usize::from(form.shape)].syntax)
            }
            None => syntaxes.get(shapes.len() + opcode.index(), instruction.syntax),
        };
        for segment in segments {
            segment.text.append_to(&mut self.out.text);
            let Some(index) = segment.operand.map(usize::from) else { continue };
            if instruction.operands[index].modifiers.is_none() {
                self.operand(instruction, index, operands[index].into());
            } else {
                let wrapping = Wrapping::of(self.unit.subtarget, instruction, operands, index);
                wrapping.open(&mut self.out);
                self.operand(instruction, index, operands[index].into());
                wrapping.close(&mut self.out);
            }
        }
        self.out.end_line();
    }

    /// Whether an operand is more than the plain name that assemblers expect in `call f` and its like.
    fn is_awkward(&self, value: Value) -> bool {
        match value {
            Value::Address(Address { anchor: Anchor::Reference(Reference::Global(id)), offset, .. }) => {
                offset != 0 || self.out.spellings[id] != Spelling::Plain
            }
            _ => false,
        }
    }

    /// Whether an operand has a relocation that only `.reloc` can ask for.
    #[inline]
    fn lacks_syntax(&self, value: Value) -> bool {
        let Value::Address(Address { anchor, relocation: Some(relocation), .. }) = value else { return false };
        // GNU as undoes an operand's escapes again for each form of the instruction that it tries.
        let has_escapes = !self.is_labelled
            && matches!(anchor, Anchor::Reference(Reference::Global(id))
            if self.out.spellings[id] == Spelling::Escaped);
        let format = &self.out.tables.object;
        format.elf.is_some() && (has_escapes || !format.relocations[relocation.index()].has_text)
    }

    fn affixes(&self, relocation: Option<RelocationId>) -> (&'static str, &'static str) {
        let relocation = relocation.map(|id| &self.out.tables.object.relocations[id.index()]);
        relocation.map_or(("", ""), |relocation| (relocation.prefix, relocation.suffix))
    }

    fn expand<O: Copy + Into<Value>>(
        &mut self,
        syntaxes: &mut Syntaxes,
        pseudo: &'static Instruction,
        operands: &[O],
        label: Option<u32>,
    ) {
        let start = label.unwrap_or(self.next_label);
        self.next_label = self.next_label.max(start + u32::from(pseudo.size) + 1);
        let expansion = Expansion { subtarget: self.unit.subtarget, pseudo, operands, start };
        for index in 0..=pseudo.expansion.len() {
            let label = expansion.label(index);
            if expansion.is_labelled(index) && self.last_label.replace(label) != Some(label) {
                self.is_labelled = true;
                self.anchor(Anchor::Label(label)).put(":\n");
            }
            if let Some(emit) = pseudo.expansion.get(index) {
                self.instruction(syntaxes, emit.opcode, &expansion.operands_of(emit), Some(label));
            }
        }
    }

    /// Prints an instruction as its encoding, with a `.reloc` for each address in it.
    fn bytes<O: Copy + Into<Value>>(&mut self, instruction: &Instruction, operands: &[O]) {
        self.as_bytes = true;
        let (tables, mut bytes) = (self.out.tables, vec![]);
        let layout = self.unit.subtarget.layout_for(instruction, operands);
        encode::instruction(
            self.unit.subtarget,
            (instruction, &layout),
            operands,
            &mut bytes,
            |index, address, offset| {
                let ty = address
                    .relocation
                    .and_then(|id| tables.object.relocations[id.index()].elf_type(instruction, index));
                let Some(ty) = ty else { unreachable!("{} cannot be written under a `.reloc`", instruction.name) };
                self.out.put("\t.reloc .").addend(offset.into()).put(", ").put(ty.name).put(", ");
                self.anchor(address.anchor).addend(address.offset.into()).end_line();
                0
            },
        );
        self.out.put("\t.ascii ").string(&bytes).end_line();
    }

    #[inline(always)]
    fn operand(&mut self, instruction: &Instruction, index: usize, value: Value) {
        match (value, instruction.operands[index].immediate) {
            (Value::Number(number), Some(id)) => {
                self.out.immediate(self.unit.subtarget, &self.out.tables.immediates[id.index()], number);
            }
            _ => self.value(value),
        }
    }

    #[inline(always)]
    fn value(&mut self, value: Value) {
        let tables = self.out.tables;
        match value {
            Value::Register(it) => self.registers.append(it.index(), || tables.register(it).name, &mut self.out.text),
            Value::Number(number) => _ = self.out.number(number),
            Value::Address(address) => self.address(address),
        }
    }

    #[inline(never)]
    fn address(&mut self, address: Address) {
        let (prefix, suffix) = self.affixes(address.relocation);
        self.out.put(prefix);
        self.anchor(address.anchor).addend(address.offset.into()).put(suffix);
    }

    fn inline_asm(&mut self, pieces: &[AsmPiece], operands: &[Operand]) {
        let comment = self.out.tables.object.assembly.comment;
        self.out.put("\t").put(comment).put("APP\n\t");
        for piece in pieces {
            match *piece {
                AsmPiece::Text(ref text) => self.out.text.extend_from_slice(text),
                AsmPiece::Operand(index) => self.value(operands[usize::from(index)].into()),
                AsmPiece::Encoding(index) => match operands[usize::from(index)] {
                    Operand::Register(register, _) => _ = self.out.number(self.out.tables.register(register).encoding),
                    other => unreachable!("{other:?} has no encoding"),
                },
                AsmPiece::Symbol(reference, offset) => _ = self.out.reference(reference).addend(offset),
                AsmPiece::Block(block) => _ = self.out.block(block.as_u32()),
                AsmPiece::Unique => _ = self.out.number(self.unit.unique_number(operands)),
            }
        }
        self.out.put("\n\t").put(comment).put("NO_APP\n");
    }

    fn cfi(&mut self, directive: Cfi) {
        let column = |register: Register| self.unit.column(register);
        match directive {
            Cfi::DefineFrame(register, offset) => {
                self.out.put("\t.cfi_def_cfa ").number(column(register)).put(", ").number(offset)
            }
            Cfi::DefineFrameOffset(offset) => self.out.put("\t.cfi_def_cfa_offset ").number(offset),
            Cfi::Saved(register, offset) => {
                self.out.put("\t.cfi_offset ").number(column(register)).put(", ").number(offset)
            }
            Cfi::Restored(register) => self.out.put("\t.cfi_restore ").number(column(register)),
            Cfi::RememberState => self.out.put("\t.cfi_remember_state"),
            Cfi::RestoreState => self.out.put("\t.cfi_restore_state"),
        }
        .end_line();
    }

    fn anchor(&mut self, anchor: Anchor) -> &mut Output<'a> {
        match anchor {
            Anchor::Reference(reference) => self.out.reference(reference),
            Anchor::Block(block) => self.out.block(block.as_u32()),
            Anchor::Label(number) => self.out.local("_at", number),
        }
    }
}
