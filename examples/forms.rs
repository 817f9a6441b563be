//! Prints every form of every real instruction of a target with random operands, for comparison with another assembler.
//!
//! ```text
//! cargo run --example forms -- targets/amdgpu/amdgpu.gtd amdgcn gfx1100 SEED COUNT
//! ```
//!
//! Each line has the instruction's name, its text and its bytes, with tabs between them. It is an error if girih's own
//! assembler or decoder disagrees with a line.

use std::error::Error;

use fastrand::Rng;
use girih::runtime::Subtarget;
use girih::runtime::asm::{Decoded, Decoder, assemble};
use girih::runtime::mir::Operand;
use girih::tables::{Immediate, Instruction, Layout, Opcode, OperandTest, Register, Role};
use object::{Object, ObjectSection};

/// How often to try for operands that fit a form.
const ATTEMPTS: usize = 10_000;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [description, triple, cpu, seed, count] = &arguments[..] else {
        return Err("usage: forms DESCRIPTION TRIPLE CPU SEED COUNT".into());
    };
    let compiled = girih::description::compile_layers(None, &[description.into()])?;
    let options = girih::Options { triple: Some(triple.into()), cpu: Some(cpu.into()), ..Default::default() };
    let subtarget = girih::subtarget_for(&[girih::description::target_of(compiled.tables, &[])?], &options)?;
    let mut sampler = Sampler { subtarget: &subtarget, random: Rng::with_seed(seed.parse()?), literal: 0 };

    let (decoder, mut text, mut code) = (Decoder::new(&subtarget), String::new(), vec![]);
    for (opcode, instruction) in (0..).map(Opcode).zip(subtarget.tables.instructions) {
        for layout in subtarget.layouts(instruction).filter(|layout| !layout.fixed.is_empty()) {
            for _ in 0..count.parse()? {
                let sample = (0..ATTEMPTS).find_map(|_| sampler.sample(opcode, layout));
                let sample = sample.ok_or_else(|| format!("no operands fit a form of {}", instruction.name))?;
                let (line, bytes) = (sample.text(&subtarget), sample.bytes(&subtarget));
                if !decoder.readings(&bytes).any(|reading| reading == sample) {
                    return Err(format!("the bytes of `{line}` are not decoded as it").into());
                }
                let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                println!("{}\t{line}\t{hex}", instruction.name);
                text += &(line + "\n");
                code.extend(bytes);
            }
        }
    }
    let object = assemble(&subtarget, text.as_bytes())?;
    let file = object::File::parse(&object[..])?;
    let assembled = file.section_by_name(".text").ok_or("the object has no code")?.data()?;
    match assembled.iter().zip(&code).position(|(theirs, ours)| theirs != ours) {
        None if assembled.len() >= code.len() => Ok(()),
        at => Err(format!("the assembler's bytes differ at offset {}", at.unwrap_or(assembled.len())).into()),
    }
}

struct Sampler<'a> {
    subtarget: &'a Subtarget,
    random: Rng,
    /// The bits of the current sample's literal.
    literal: u32,
}

impl Sampler<'_> {
    /// An instruction in a form, unless the operands that were drawn do not suit it.
    fn sample(&mut self, opcode: Opcode, layout: Layout) -> Option<Decoded> {
        let instruction = self.subtarget.tables.instruction(opcode);
        self.literal = self.random.u32(..);
        let operands = (0..instruction.operands.len()).map(|index| self.operand(instruction, &layout, index));
        let mut operands: Vec<Operand> = operands.collect::<Option<_>>()?;
        let tied = (0..).zip(instruction.operands).filter_map(|(output, info)| match info.role {
            Role::TiedDef(input) => Some(OperandTest::Same(output, input)),
            _ => None,
        });
        for test in tied.chain(layout.shape.tests.iter().copied()) {
            if let OperandTest::Same(from, to) = test
                && let Operand::Register(register, _) = operands[usize::from(from)]
            {
                operands[usize::from(to)] = Operand::Register(register, Role::Use);
            }
        }
        self.is_possible(instruction, &operands).then(|| Decoded::new(self.subtarget, opcode, layout, &operands))?
    }

    fn operand(&mut self, instruction: &Instruction, layout: &Layout, index: usize) -> Option<Operand> {
        let (tables, info) = (self.subtarget.tables, &instruction.operands[index]);
        let (mut registers, mut kind): (Vec<Register>, _) = (tables.registers_of(info).collect(), info.immediate);
        for test in layout.shape.tests {
            match *test {
                OperandTest::Among(at, set) | OperandTest::Either(at, set, _) if usize::from(at) == index => {
                    registers.retain(|&register| set.contains(register));
                    kind = if let OperandTest::Either(.., narrow) = *test { Some(narrow) } else { None };
                }
                OperandTest::Number { at, min, .. } if usize::from(at) == index => {
                    return Some(Operand::Immediate(min));
                }
                _ => {}
            }
        }
        // Special registers are not allowed everywhere that their class is.
        if registers.iter().any(|&register| !self.subtarget.is_reserved(register)) {
            registers.retain(|&register| !self.subtarget.is_reserved(register));
        }
        match kind.filter(|_| registers.is_empty() || self.random.u8(..3) == 0) {
            None => Some(Operand::Register(self.random.choice(registers)?, info.role)),
            Some(kind) => {
                let number = self.number(&tables.immediates[kind.index()]);
                self.subtarget.accepts(kind, number).then_some(Operand::Immediate(number))
            }
        }
    }

    fn number(&mut self, kind: &Immediate) -> i64 {
        if kind.is_coded() {
            let coded = self.random.choice(kind.codes).filter(|_| self.random.bool());
            return coded.map_or_else(|| kind.value_of_literal(self.literal.into()), |&(value, _)| value);
        }
        let absent = (0..).zip(kind.modifiers).filter(|(_, modifier)| !self.subtarget.holds(modifier.when));
        let any = self.random.i64(kind.min..=kind.max) & -i64::from(kind.step);
        let any = absent.fold(any, |bits, (bit, _): (u32, _)| bits & !(1 << bit));
        self.random.choice(kind.names).map_or(any, |&(value, _)| value)
    }

    /// Whether operands keep to the limits that allocation and folding observe.
    fn is_possible(&self, instruction: &Instruction, operands: &[Operand]) -> bool {
        let (subtarget, tables) = (self.subtarget, self.subtarget.tables);
        let (mut literal, mut shared) = (None, 0);
        for (index, (&operand, info)) in operands.iter().zip(instruction.operands).enumerate() {
            let modifiers = match info.modifiers.map(|at| operands[usize::from(at)]) {
                Some(Operand::Immediate(bits)) => bits,
                _ => 0,
            };
            let is_upper = modifiers & 1 == 1 && tables.modifiers(instruction, index)[0].op.is_none();
            let has_halves = |register| info.class.is_some_and(|it| tables.class(it).members.contains(&register));
            let is_read = |register| {
                operands
                    .iter()
                    .any(|it| matches!(*it, Operand::Register(read, Role::Use) if tables.overlap(register, read)))
            };
            match (operand, subtarget.immediate_of(instruction, index)) {
                (Operand::Register(register, _), _) if is_upper && !has_halves(register) => return false,
                (Operand::Register(register, Role::EarlyDef), _) if is_read(register) => return false,
                (Operand::Register(register, Role::Use), _) => shared += u8::from(subtarget.is_shared(register)),
                (Operand::Immediate(_), _) if is_upper => return false,
                (Operand::Immediate(number), Some(kind))
                    if kind.literal.is_some() && (kind.code_of(number).is_none() || info.class.is_none()) =>
                {
                    let own = (info.immediate, number);
                    if modifiers != 0 || literal.replace(own).is_some_and(|other| other != own) {
                        return false;
                    }
                }
                _ => {}
            }
        }
        u8::from(literal.is_some()) + shared <= instruction.scalar_reads
    }
}
