//! Runs random allocated RISC-V functions before and after the passes that follow allocation.
#![cfg(feature = "riscv")]

mod machine;
mod program;

use girih_runtime::Subtarget;
use girih_runtime::frame::Finisher;
use girih_runtime::ir::{FunctionAttributes, SlotData};
use girih_runtime::mir::{Function, Operand, Slot};
use girih_tables::{Opcode, Tables};

use self::machine::Machine;
use self::program::Builder;

const RV64GC: &[&str] = &["RV64", "F", "Zicsr", "D", "C", "AbiSingle", "AbiDouble"];
const VARIANTS: &[&[&str]] = &[RV64GC, &["RV64"], &["F", "Zicsr", "C", "AbiSingle"], &["E", "C", "AbiEmbedded"]];

fn riscv() -> &'static Tables {
    girih::TARGETS.iter().map(|target| target.tables).find(|tables| tables.name == "riscv").unwrap()
}

fn subtarget(features: &[&str]) -> Subtarget {
    Subtarget::new(riscv(), riscv().features.list.iter().map(|it| features.contains(&it.name)).collect(), &[])
}

/// The names of the instructions that a function becomes.
fn finished(subtarget: &Subtarget, mut function: Function) -> String {
    Finisher::default().finish(subtarget, &mut function, &FunctionAttributes::default(), true).unwrap();
    let insts = function.order.iter().flat_map(|&block| function.insts_of(block));
    insts.map(|inst| subtarget.tables.instruction(inst.opcode).name).collect::<Vec<_>>().join(" ")
}

#[test]
fn finishing_keeps_behaviour_and_the_convention() {
    let subtargets: Vec<_> = VARIANTS.iter().map(|features| subtarget(features)).collect();
    let mut finisher = Finisher::default();
    let mut used = std::collections::BTreeSet::new();
    for seed in 0..3000 {
        println!("seed {seed}");
        let subtarget = &subtargets[seed % subtargets.len()];
        let (before, attributes) = program::random(subtarget, seed as u64);
        let mut after = before.clone();
        finisher.finish(subtarget, &mut after, &attributes, seed % 7 != 0).unwrap();
        machine::check_operands(subtarget, &after);
        let expected = Machine::new(subtarget, &before).run(600, usize::MAX);
        let unwinds = attributes.unwind_table;
        assert_eq!(Machine::finished(subtarget, &after, unwinds).run(60_000, expected.len()), expected);
        used.extend(after.insts.iter().map(|inst| subtarget.tables.instruction(inst.opcode).name));
    }
    for name in ["JUMP", "J", "C_J", "C_BEQZ", "C_ADDI16SP", "C_LUI", "SLLI", "AND", "C_FSDSP"] {
        assert!(used.contains(name), "no function has `{name}`");
    }
}

#[test]
fn an_early_exit_sets_up_no_frame() {
    let subtarget = subtarget(RV64GC);
    let mut builder = Builder::new(&subtarget, &[(1.0, &[1, 2]), (0.25, &[]), (0.75, &[])]);
    builder.add(0, "COPY", &["s0", "a0"]);
    builder.add(0, "BEQ", &["s0", "zero", "block"]);
    builder.add(1, "RET", &[]);
    builder.call(2);
    builder.add(2, "COPY", &["a0", "s0"]);
    builder.add(2, "RET", &[]);
    assert_eq!(
        finished(&subtarget, builder.finish()),
        "C_BEQZ C_ADDI C_SDSP C_SDSP C_MV C_JALR C_MV C_LDSP C_LDSP C_ADDI C_JR C_JR"
    );
}

#[test]
fn an_iteration_takes_one_branch() {
    let subtarget = subtarget(&["RV64"]);
    let mut builder = Builder::new(&subtarget, &[(1.0, &[1]), (32.0, &[2, 3]), (31.0, &[1]), (1.0, &[])]);
    builder.add(1, "BLT", &["a0", "a1", "block"]);
    builder.add(2, "ADDI", &["a0", "a0", "1"]);
    builder.add(3, "RET", &[]);
    assert_eq!(finished(&subtarget, builder.finish()), "J ADDI BLT RET");
}

#[test]
fn a_frame_beyond_the_address_space_is_refused() {
    let subtarget = subtarget(&[]);
    let mut builder = Builder::new(&subtarget, &[(1.0, &[])]);
    let slot = builder.function.slots.push(Slot::Local(SlotData { size: 1 << 31, align_log2: 2 }));
    builder.push(0, Opcode::RELOAD, &[builder.named("a0"), Operand::Slot(slot)]);
    builder.add(0, "RET", &[]);
    let outcome = Finisher::default().finish(&subtarget, &mut builder.finish(), &FunctionAttributes::default(), true);
    assert_eq!(
        outcome.unwrap_err().message(),
        "a stack frame of 2147483648 bytes, aligned to 16, is too large for this target"
    );
}
