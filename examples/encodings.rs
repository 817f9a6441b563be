//! Writes every instruction of a target with random operands, as text and as an object, for comparison with what
//! another assembler makes of the text.
//!
//! ```text
//! cargo run --example encodings -- FOLDER SEED COUNT riscv64:+m riscv64:+m,+c riscv32:+m
//! ```
//!
//! Variant N goes to `N.s` and `N.o`, with a function for each instruction that no earlier variant of its
//! architecture has. The names of the instructions that no variant has are printed.

use std::collections::HashSet;
use std::error::Error;
use std::path::Path;

use fastrand::Rng;
use girih::runtime::emit::{Emitter, FileType, OutputOptions, Scratch};
use girih::runtime::ir::{FunctionAttributes, Module, Reference, Symbol, SymbolId, SymbolKind};
use girih::runtime::mir::{BlockData, Function, Operand};
use girih::runtime::{Place, Subtarget};
use girih::tables::{Immediate, Instruction, Opcode, RelocationId, Role};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, seed, count, variants @ ..] = &arguments[..] else {
        return Err("usage: encodings FOLDER SEED COUNT ARCHITECTURE:FEATURES...".into());
    };
    let (mut random, count) = (Rng::with_seed(seed.parse()?), count.parse()?);
    let mut written = HashSet::new();
    let mut all: &[Instruction] = &[];
    for (number, variant) in variants.iter().enumerate() {
        let (triple, features) = variant.split_once(':').ok_or("a variant is ARCHITECTURE:FEATURES")?;
        let options = girih::Options { triple: Some(triple.into()), features: features.into(), ..Default::default() };
        let subtarget = girih::subtarget_for(girih::TARGETS, &options)?;
        all = &subtarget.tables.instructions[Opcode::PSEUDO.len()..];

        let mut module = Module { attributes: vec![FunctionAttributes::default()], ..Module::default() };
        let external = module.symbols.push(function_symbol("external", false));
        let mut functions = vec![];
        for (opcode, instruction) in (Opcode::PSEUDO.len() as u16..).map(Opcode).zip(all) {
            if is_comparable(instruction)
                && subtarget.holds(instruction.when)
                && written.insert((triple, instruction.name))
            {
                let mut sampler = Sampler { subtarget: &subtarget, random: &mut random, external };
                functions.push((
                    module.symbols.push(function_symbol(instruction.name, true)),
                    sampler.function(opcode, count),
                ));
            }
        }
        for (file_type, extension) in [(FileType::Assembly, "s"), (FileType::Object, "o")] {
            let options = OutputOptions { file_type, function_sections: true, ..OutputOptions::default() };
            let emitter = Emitter::new(&module, &subtarget, options);
            let fragments = (functions.iter())
                .map(|(id, function)| emitter.function(*id, function, &subtarget, &mut Scratch::default()))
                .collect::<Result<Vec<_>, _>>()?;
            std::fs::write(Path::new(folder).join(format!("{number}.{extension}")), emitter.finish(fragments)?.join())?;
        }
    }
    for instruction in all
        .iter()
        .filter(|instruction| is_comparable(instruction) && written.iter().all(|&(_, name)| name != instruction.name))
    {
        println!("{}", instruction.name);
    }
    Ok(())
}

/// Whether another assembler has to give the same bytes. It may load a long number in its own way, takes `la` to mean
/// what its own options say, and checks that a directive spells something that could be an instruction.
fn is_comparable(instruction: &Instruction) -> bool {
    !instruction.is_directive() && !matches!(instruction.name, "LI_WIDE" | "LI_UNSIGNED" | "LA_32_TEXT" | "LA_64_TEXT")
}

fn function_symbol(name: &str, defined: bool) -> Symbol {
    Symbol { kind: SymbolKind::Function { defined, attributes: 0 }, ..Symbol::external(name.as_bytes()) }
}

struct Sampler<'a> {
    subtarget: &'a Subtarget,
    random: &'a mut Rng,
    external: SymbolId,
}

impl Sampler<'_> {
    /// A function of one block that repeats one instruction.
    fn function(&mut self, opcode: Opcode, count: u32) -> Function {
        let mut function = Function::default();
        let block = function.blocks.push(BlockData { insts: 0..count, ..BlockData::default() });
        function.order.push(block);
        let tables = self.subtarget.tables;
        let instruction = tables.instruction(opcode);
        for _ in 0..count {
            let mut operands = vec![];
            for info in instruction.operands {
                let immediate = info.immediate.map(|id| &tables.immediates[id.index()]);
                operands.push(match (info.class, immediate) {
                    (Some(class), _) => {
                        let members = tables.class(class).members;
                        Operand::Register(members[self.random.usize(..members.len())], info.role)
                    }
                    (None, immediate) => self.immediate(instruction, immediate.expect("an operand has some kind")),
                });
            }
            for (index, info) in instruction.operands.iter().enumerate() {
                if let Role::TiedDef(input) = info.role {
                    operands[index] = operands[usize::from(input)];
                }
            }
            let inst = function.make(opcode, operands, Place::default());
            function.insts.push(inst);
        }
        function
    }

    fn immediate(&mut self, instruction: &Instruction, immediate: &Immediate) -> Operand {
        let all = self.subtarget.tables.object.relocations;
        let relocation = if instruction.expansion.is_empty() {
            // The others make sense only within an expansion, which has its own sample.
            let stands_alone =
                |id: &RelocationId| !all[id.index()].prefix.is_empty() && all[id.index()].name != "pcrel_lo";
            self.random.choice(immediate.relocations).copied().filter(|id| stands_alone(id) && self.random.bool())
        } else if immediate.is_target && !immediate.relocations.is_empty() {
            None
        } else if immediate.is_target {
            // An assembler would settle a jump to a label by itself, where girih leaves a relocation.
            all.iter().position(|relocation| relocation.name == "bare").map(|index| RelocationId(index as u8))
        } else {
            self.random.choice(immediate.relocations).copied().filter(|id| all[id.index()].name != "pcrel_lo")
        };
        if let Some(relocation) = relocation {
            let offset = if self.random.bool() { 0 } else { self.random.i32(-100..100) };
            return Operand::Symbol { reference: Reference::Global(self.external), offset, relocation };
        }
        // Only RV32 has the high halves of control registers, and the odd `pmpcfg` ones.
        let names: Vec<_> =
            immediate.names.iter().filter(|(_, name)| !name.ends_with('h') && !name.starts_with("pmpcfg")).collect();
        if let Some(&(value, _)) = self.random.choice(names) {
            return Operand::Immediate(value);
        }
        loop {
            let (least, greatest) = (immediate.min, immediate.max);
            let value = [least, greatest].get(self.random.usize(..10)).copied();
            let value = value.unwrap_or_else(|| self.random.i64(least..=greatest)) & -i64::from(immediate.step);
            if immediate.accepts(value, |condition| self.subtarget.holds(condition)) {
                return Operand::Immediate(value);
            }
        }
    }
}
