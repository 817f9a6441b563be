//! Tests that allocation is right, refuses what is impossible, and copes with size.

mod builder;
mod quality;
mod random;
mod target;

use girih_tables::{Opcode, Register, Role};

use self::builder::{Builder, fixed};
use self::target::*;
use super::{Allocator, Round, checker};
use crate::mir::{Constraint, Function, Operand, Slot, VReg};
use crate::{Place, Result, Subtarget};

/// A target of about the usual size: 29 words that can be allocated, of which calls preserve 10.
fn usual() -> Subtarget {
    subtarget(31, 12, 12)
}

fn straight_line() -> Builder {
    Builder::new(&[(1.0, [])])
}

fn allocate(subtarget: &Subtarget, builder: Builder) -> Result<Function> {
    let mut function = builder.function;
    Allocator::default().allocate(subtarget, &mut function, &[], true).map(|()| function)
}

#[test]
fn random_functions_pass_the_checker() {
    let seeds = std::env::var("GIRIH_SEEDS").map_or(250, |count| count.parse().unwrap());
    let mut allocator = Allocator::default();
    for (words, floats, lanes) in [(9, 4, 12), (14, 6, 16), (31, 12, 12), (40, 8, 200)] {
        let subtarget = subtarget(words, floats, lanes);
        for seed in 0..seeds {
            let mut function = random::function(&subtarget, seed);
            let frame_pointer = [Register(words - 1)];
            let also_reserved = &frame_pointer[..seed as usize % 2];
            if let Err(error) = allocator.allocate(&subtarget, &mut function, also_reserved, true) {
                panic!("seed {seed} with {words} words, at {:?}: {error}", error.place());
            }
            assert!(function.phis.is_empty());
        }
    }
}

#[test]
fn the_result_does_not_depend_on_earlier_functions() {
    let (subtarget, mut reused) = (subtarget(9, 4, 12), Allocator::default());
    for seed in 0..50 {
        let mut functions = [(); 2].map(|()| random::function(&subtarget, seed));
        reused.allocate(&subtarget, &mut functions[0], &[], false).unwrap();
        Allocator::default().allocate(&subtarget, &mut functions[1], &[], false).unwrap();
        assert_eq!(format!("{:?}", functions[0]), format!("{:?}", functions[1]));
    }
}

#[test]
fn the_checker_notices_each_lost_move() {
    let subtarget = subtarget(9, 4, 12);
    let mut builder = Builder::new(&[(1.0, &[1][..]), (8.0, &[2, 3]), (7.0, &[1]), (1.0, &[])]);
    let [a, b] = builder.parameters();
    let others = [(); 8].map(|()| builder.compute(&[]));
    builder.enter(1);
    let (x, y) = (builder.phi(WORD), builder.phi(WORD));
    builder.feed(x, &[a, y.result]);
    builder.feed(y, &[b, x.result]);
    builder.pass(CALL, &[y.result, x.result]);
    builder.read(BRANCH, &[y.result]);
    builder.enter(3);
    others.iter().for_each(|&other| builder.read(WORK, &[other]));
    builder.pass(RETURN, &[]);
    let before = builder.function.clone();
    let after = allocate(&subtarget, builder).unwrap();
    for opcode in [Opcode::COPY, Opcode::SPILL, Opcode::RELOAD] {
        assert!(after.insts.iter().any(|inst| inst.opcode == opcode));
    }
    for index in (0..after.insts.len() as u32).filter(|&index| !before.insts.contains(&after.insts[index as usize])) {
        let mut broken = after.clone();
        broken.insts.remove(index as usize);
        for data in broken.blocks.values_mut() {
            let [start, end] = [data.insts.start, data.insts.end].map(|at| at - u32::from(at > index));
            data.insts = start..end;
        }
        assert!(
            checker::check(&subtarget, &[], Round::All, &before, &broken).is_err(),
            "instruction {index} was not missed"
        );
    }
}

#[test]
fn the_checker_knows_what_a_call_preserves() {
    let subtarget = usual();
    let preserved = *subtarget.tables.class(DOUBLE).members.last().unwrap();
    for (class, convention, right) in [(SINGLE, 1, true), (DOUBLE, 0, true), (DOUBLE, 1, false)] {
        let mut builder = straight_line();
        let value = builder.value(class);
        builder.emit(WORK, [builder.any(value, Role::Def)]);
        builder.emit(CALL, [Operand::Clobbers(convention)]);
        builder.read(RETURN, &[value]);
        let mut after = builder.function.clone();
        for operand in &mut after.operands {
            if let Operand::Virtual { role, .. } = *operand {
                *operand = Operand::Register(preserved, role);
            }
        }
        assert_eq!(checker::check(&subtarget, &[], Round::All, &builder.function, &after).is_ok(), right);
    }
}

/// Inline assembly that reads some words, of which the last three have to be in the three low registers.
fn crowded_assembly(inputs: usize) -> Builder {
    let mut builder = straight_line();
    let values: Vec<VReg> = (0..inputs).map(|_| builder.compute(&[])).collect();
    let operands = values.iter().enumerate().map(|(index, &vreg)| {
        let class = if index + 3 < inputs { WORD } else { LOW };
        Operand::Virtual { vreg, role: Role::Use, constraint: Constraint::Class(class) }
    });
    builder.emit(Opcode::INLINE_ASM, operands);
    builder.read(RETURN, &values[..2]);
    builder
}

#[test]
fn assembly_may_use_every_register_and_no_more() {
    allocate(&usual(), crowded_assembly(29)).unwrap();
    let error = allocate(&usual(), crowded_assembly(30)).unwrap_err();
    assert!(error.message().contains("inline assembly"));
    assert_eq!(error.place(), Some(Place(30)));
}

#[test]
fn two_values_cannot_be_in_one_register() {
    let mut builder = straight_line();
    let values = builder.parameters::<2>();
    builder.emit(Opcode::INLINE_ASM, values.map(|vreg| fixed(vreg, Role::Use, argument(0))));
    assert_eq!(allocate(&usual(), builder).unwrap_err().place(), Some(Place(1)));
}

#[test]
fn flags_stay_in_their_register_or_are_refused() {
    for overwritten in [false, true] {
        let mut builder = Builder::new(&[(1.0, &[1, 2][..]), (0.5, &[3]), (0.5, &[3]), (1.0, &[])]);
        let [flags, others] = [(); 2].map(|()| builder.value(FLAGS));
        builder.emit(WORK, [builder.any(flags, Role::Def)]);
        builder.read(BRANCH, &[flags]);
        builder.enter(1);
        builder.emit(WORK, overwritten.then(|| builder.any(others, Role::Def)));
        builder.enter(3);
        builder.read(RETURN, &[flags]);
        assert_eq!(allocate(&usual(), builder).err().and_then(|error| error.place()), overwritten.then_some(Place(2)));
    }
}

#[test]
fn virtual_classes_are_left_alone() {
    let mut builder = Builder::new(&[(1.0, &[1, 2][..]), (0.5, &[3]), (0.5, &[3]), (1.0, &[])]);
    let ([word], value) = (builder.parameters(), builder.constant(VIRTUAL, 1));
    builder.read(BRANCH, &[word, value]);
    builder.enter(3);
    let (allocated, kept) = (builder.phi(WORD), builder.phi(VIRTUAL));
    builder.feed(allocated, &[word, word]);
    builder.feed(kept, &[value, value]);
    builder.read(RETURN, &[allocated.result, kept.result]);
    let function = allocate(&usual(), builder).unwrap();
    let phis = function.blocks.keys().flat_map(|block| function.phis_of(block));
    assert_eq!(phis.map(|phi| phi.result).collect::<Vec<_>>(), [kept.result]);
    assert_eq!(function.operands.iter().filter(|operand| matches!(operand, Operand::Virtual { .. })).count(), 3);
}

#[test]
fn slots_are_shared_unless_a_call_returns_twice() {
    let slots = [false, true].map(|returns_twice| {
        let mut builder = straight_line();
        builder.function.needs.returns_twice = returns_twice;
        for _ in 0..3 {
            let value = builder.value(DOUBLE);
            builder.emit(WORK, [builder.any(value, Role::Def)]);
            builder.emit(CALL, [Operand::Clobbers(1)]);
            builder.read(WORK, &[value]);
        }
        let function = allocate(&usual(), builder).unwrap();
        function.slots.values().filter(|slot| matches!(slot, Slot::Spill(_))).count()
    });
    assert_eq!(slots, [1, 3]);
}

#[test]
fn very_many_values_are_live_at_once() {
    let mut builder = straight_line();
    let values: Vec<VReg> = (0..100_000).map(|_| builder.compute(&[])).collect();
    builder.pass(CALL, &[]);
    values.iter().for_each(|&value| builder.read(WORK, &[value]));
    assert!(allocate(&usual(), builder).unwrap().insts.len() <= 400_001);
}

/// A switch with many cases, each of which changes one word and passes it to a phi.
#[test]
fn very_many_blocks_meet_in_one_phi() {
    const CASES: usize = 100_000;
    let cases = (0..CASES).map(|_| (1.0 / CASES as f32, vec![CASES + 1]));
    let graph: Vec<_> = [(1.0, (1..=CASES).collect())].into_iter().chain(cases).chain([(1.0, vec![])]).collect();
    let mut builder = Builder::new(&graph);
    let [word] = builder.parameters();
    builder.read(DISPATCH, &[word]);
    let mut inputs = Vec::new();
    for case in 1..=CASES {
        builder.enter(case);
        inputs.push(builder.compute(&[word]));
    }
    builder.enter(CASES + 1);
    let phi = builder.phi(WORD);
    builder.feed(phi, &inputs);
    builder.pass(RETURN, &[phi.result]);
    assert!(allocate(&usual(), builder).unwrap().insts.len() <= CASES + 4);
}

/// So many values are live past so many exits that liveness stops recording their gaps.
#[test]
fn many_values_outlive_many_exits() {
    const STEPS: usize = 300;
    let step = |index: usize| [(1.0, vec![2 * index + 1, 2 * index + 2]), (0.0, vec![])];
    let graph: Vec<_> = (0..STEPS).flat_map(step).chain([(1.0, vec![])]).collect();
    let mut builder = Builder::new(&graph);
    let values: Vec<VReg> = (0..STEPS).map(|_| builder.compute(&[])).collect();
    for (index, &value) in values.iter().enumerate() {
        builder.read(BRANCH, &[value]);
        builder.enter(2 * index + 1);
        builder.pass(RETURN, &[value]);
        builder.enter(2 * index + 2);
    }
    values.iter().for_each(|&value| builder.read(WORK, &[value]));
    allocate(&usual(), builder).unwrap();
}
