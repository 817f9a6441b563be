//! Tests that the added instructions are few, and in the right blocks.

use cranelift_entity::EntityRef;
use girih_tables::{Opcode, Role};

use super::builder::Builder;
use super::target::*;
use super::{allocate, straight_line, usual};
use crate::ir::Block;
use crate::mir::{Function, Operand, VReg};

/// The copies, spills, reloads and constants in some blocks.
fn added(function: &Function, blocks: &[usize]) -> Vec<Opcode> {
    let insts = blocks.iter().flat_map(|&index| function.insts_of(Block::new(index)));
    let is_constant = |&inst| matches!(function.operands_of(inst), [_, Operand::Immediate(_)]);
    insts
        .filter(|inst| [Opcode::COPY, Opcode::SPILL, Opcode::RELOAD].contains(&inst.opcode) || is_constant(*inst))
        .map(|inst| inst.opcode)
        .collect()
}

/// Whether some blocks mention a register that calls preserve.
fn needs_saving(function: &Function, blocks: &[usize]) -> bool {
    let preserved = usual().tables.conventions[0].preserved[0].1;
    let insts = blocks.iter().flat_map(|&index| function.insts_of(Block::new(index)));
    let mut operands = insts.flat_map(|&inst| function.operands_of(inst));
    operands.any(|operand| matches!(operand, Operand::Register(register, _) if preserved.contains(register)))
}

/// An entry, a loop of a body and a latch, and an exit.
fn simple_loop() -> Builder {
    Builder::new(&[(1.0, &[1][..]), (32.0, &[2, 3]), (31.0, &[1]), (1.0, &[])])
}

/// Ends a loop's body with a counter that starts at a value, and moves on to the exit.
fn count_and_leave(builder: &mut Builder, start: VReg, body: impl FnOnce(&mut Builder, VReg)) -> VReg {
    builder.enter(1);
    let counter = builder.phi(WORD);
    body(builder, counter.result);
    let next = builder.compute(&[counter.result]);
    builder.feed(counter, &[start, next]);
    builder.read(BRANCH, &[next]);
    builder.enter(3);
    next
}

#[test]
fn a_leaf_loop_needs_no_moves_at_all() {
    let mut builder = simple_loop();
    let [start, step] = builder.parameters();
    let last = count_and_leave(&mut builder, start, |builder, counter| builder.read(WORK, &[counter, step]));
    builder.pass(RETURN, &[last]);
    let function = allocate(&usual(), builder).unwrap();
    assert_eq!(added(&function, &[0, 1, 2, 3]), []);
    assert!(!needs_saving(&function, &[0, 1, 2, 3]));
}

#[test]
fn results_go_straight_to_their_fixed_registers() {
    let mut builder = straight_line();
    let values = [(); 4].map(|()| builder.compute(&[]));
    let temporary = builder.compute(&[]);
    builder.read(WORK, &[temporary]);
    builder.pass(CALL, &[values[2], values[0], values[3], values[1]]);
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[0]), []);
}

#[test]
fn a_tied_loop_variable_stays_in_place() {
    let mut builder = simple_loop();
    let [start] = builder.parameters();
    builder.enter(1);
    let counter = builder.phi(WORD);
    let mut last = counter.result;
    for _ in 0..3 {
        let next = builder.value(WORD);
        builder.emit(WORK, [builder.any(next, Role::TiedDef(1)), builder.any(last, Role::Use)]);
        last = next;
    }
    builder.feed(counter, &[start, last]);
    builder.read(BRANCH, &[last]);
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[0, 1, 2]), []);
}

#[test]
fn a_commutative_instruction_overwrites_the_input_that_dies() {
    let mut builder = simple_loop();
    let [start, step] = builder.parameters();
    builder.enter(1);
    let (sum, next) = (builder.phi(WORD), builder.value(WORD));
    let operands = [(next, Role::TiedDef(1)), (step, Role::Use), (sum.result, Role::Use)];
    builder.emit(SUM, operands.map(|(vreg, role)| builder.any(vreg, role)));
    builder.feed(sum, &[start, next]);
    builder.read(BRANCH, &[next]);
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[0, 1, 2]), []);
}

#[test]
fn a_step_waits_for_the_last_use_of_the_old_value() {
    let mut builder = simple_loop();
    let [start] = builder.parameters();
    builder.enter(1);
    let (pointer, next) = (builder.phi(WORD), builder.value(WORD));
    builder.emit(PURE, [builder.any(next, Role::Def), builder.any(pointer.result, Role::Use)]);
    let loaded = builder.compute(&[pointer.result]);
    builder.feed(pointer, &[start, next]);
    builder.read(BRANCH, &[loaded]);
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[0, 1, 2]), []);
}

#[test]
fn keeping_the_previous_value_of_a_variable_costs_one_copy() {
    let mut builder = simple_loop();
    let [first, second] = builder.parameters();
    builder.enter(1);
    let (previous, current) = (builder.phi(WORD), builder.phi(WORD));
    builder.read(WORK, &[previous.result]);
    let next = builder.compute(&[current.result]);
    builder.feed(previous, &[first, current.result]);
    builder.feed(current, &[second, next]);
    builder.read(BRANCH, &[next]);
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[1, 2]), [Opcode::COPY]);
}

#[test]
fn the_moves_of_a_hot_edge_go_before_its_branch() {
    let mut builder = simple_loop();
    let [start] = builder.parameters();
    let zero = builder.constant(WORD, 0);
    builder.enter(1);
    let variable = builder.phi(WORD);
    builder.feed(variable, &[start, zero]);
    builder.read(WORK, &[variable.result]);
    builder.read(BRANCH, &[]);
    let function = allocate(&usual(), builder).unwrap();
    assert_eq!((added(&function, &[1]), added(&function, &[2])), (vec![PURE], vec![]));
}

#[test]
fn values_cross_hot_calls_in_preserved_registers() {
    let mut builder = simple_loop();
    let [start, step] = builder.parameters();
    count_and_leave(&mut builder, start, |builder, counter| {
        builder.pass(CALL, &[]);
        builder.read(WORK, &[counter, step]);
    });
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[1, 2]), []);
}

#[test]
fn values_are_saved_around_cold_calls() {
    let mut builder = Builder::new(&[(1.0, &[1, 2][..]), (0.001, &[3]), (0.999, &[3]), (1.0, &[])]);
    let [a, b] = builder.parameters();
    builder.read(BRANCH, &[a]);
    builder.enter(1);
    builder.pass(CALL, &[]);
    builder.enter(3);
    builder.pass(RETURN, &[a, b]);
    let function = allocate(&usual(), builder).unwrap();
    assert_eq!(added(&function, &[0, 2, 3]), []);
    assert!(!needs_saving(&function, &[0, 1, 2, 3]));
}

#[test]
fn an_early_exit_needs_no_frame() {
    let mut builder = Builder::new(&[(1.0, &[1, 2][..]), (0.5, &[]), (0.5, &[])]);
    let [a, b] = builder.parameters();
    let loaded = builder.compute(&[a]);
    builder.read(BRANCH, &[loaded]);
    builder.enter(1);
    builder.pass(RETURN, &[a]);
    builder.enter(2);
    for _ in 0..8 {
        builder.pass(CALL, &[]);
        builder.read(WORK, &[a, b, loaded]);
    }
    let function = allocate(&usual(), builder).unwrap();
    assert_eq!(added(&function, &[0, 1]), []);
    assert!(!needs_saving(&function, &[0, 1]));
    assert_eq!(added(&function, &[2]), [Opcode::COPY; 3]);
}

#[test]
fn values_that_a_loop_does_not_use_make_room_outside_it() {
    let mut builder = simple_loop();
    let idle = [(); 30].map(|()| builder.compute(&[]));
    let busy = [(); 24].map(|()| builder.compute(&[]));
    count_and_leave(&mut builder, idle[0], |builder, _| {
        let temporaries = [(); 4].map(|()| builder.compute(&[]));
        builder.read(WORK, &temporaries);
        busy.iter().for_each(|&value| builder.read(WORK, &[value]));
    });
    idle.iter().for_each(|&value| builder.read(WORK, &[value]));
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[1, 2]), []);
}

#[test]
fn a_crowded_loop_reloads_only_what_does_not_fit() {
    let mut builder = simple_loop();
    let invariants = [(); 32].map(|()| builder.compute(&[]));
    count_and_leave(&mut builder, invariants[0], |builder, _| {
        invariants.iter().for_each(|&value| builder.read(WORK, &[value]));
    });
    // Of 29 registers, one has the counter and one is for reloading.
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[1, 2]), [Opcode::RELOAD; 5]);
}

#[test]
fn constants_are_computed_again_and_never_spilled() {
    let mut builder = simple_loop();
    let [start] = builder.parameters();
    let constants: Vec<VReg> = (0..14).map(|number| builder.constant(WORD, number)).collect();
    count_and_leave(&mut builder, start, |builder, _| {
        builder.pass(CALL, &[]);
        constants.iter().for_each(|&value| builder.read(WORK, &[value]));
    });
    let function = allocate(&usual(), builder).unwrap();
    // Of 10 preserved registers, one has the counter.
    assert_eq!(added(&function, &[1, 2]), [PURE; 5]);
    assert_eq!(added(&function, &[0]).iter().filter(|&&opcode| opcode == PURE).count(), 9);
}

#[test]
fn a_variable_that_rarely_changes_stays_in_memory_for_free() {
    let graph =
        [(1.0, &[1][..]), (32.0, &[2, 3]), (0.1, &[4]), (31.9, &[4]), (32.0, &[5, 6]), (31.0, &[1]), (1.0, &[])];
    let mut builder = Builder::new(&graph);
    let [start] = builder.parameters();
    let busy = [(); 10].map(|()| builder.compute(&[]));
    builder.enter(1);
    let variable = builder.phi(WORD);
    builder.pass(CALL, &[]);
    builder.read(BRANCH, &busy);
    builder.enter(2);
    let changed = builder.compute(&[variable.result]);
    builder.enter(4);
    let merged = builder.phi(WORD);
    builder.feed(merged, &[changed, variable.result]);
    builder.feed(variable, &[start, merged.result]);
    builder.read(BRANCH, &[]);
    builder.enter(6);
    builder.pass(RETURN, &[merged.result]);
    assert_eq!(added(&allocate(&usual(), builder).unwrap(), &[1, 3, 4, 5]), []);
}
