//! A made-up target with every kind of register class.

use girih_tables::*;

use crate::Subtarget;

/// Words. The first is zero, the second the return address and the third the stack pointer.
pub const WORD: ClassId = ClassId(0);
/// The first three words that are not special.
pub const LOW: ClassId = ClassId(1);
/// Floats, in the same registers as doubles.
pub const SINGLE: ClassId = ClassId(2);
/// Doubles.
pub const DOUBLE: ClassId = ClassId(3);
/// Lanes, of which tuples are made.
pub const LANE: ClassId = ClassId(4);
/// Two lanes, starting anywhere.
pub const PAIR: ClassId = ClassId(5);
/// Four lanes, starting at a multiple of four.
pub const QUAD: ClassId = ClassId(6);
/// One register that cannot be copied.
pub const FLAGS: ClassId = ClassId(7);
/// A class that is not allocated.
pub const VIRTUAL: ClassId = ClassId(8);

pub const ZERO: Register = Register(0);
pub const STACK: Register = Register(2);

/// Has effects, and any operands.
pub const WORK: Opcode = Opcode(Opcode::PSEUDO.len() as u16);
/// Has no effects, and is a constant if it has no inputs.
pub const PURE: Opcode = Opcode(WORK.0 + 1);
/// Overwrites the first argument register without saying so.
pub const SMASH: Opcode = Opcode(WORK.0 + 2);
pub const CALL: Opcode = Opcode(WORK.0 + 3);
pub const BRANCH: Opcode = Opcode(WORK.0 + 4);
pub const DISPATCH: Opcode = Opcode(WORK.0 + 5);
pub const RETURN: Opcode = Opcode(WORK.0 + 6);
/// Is commutative, and overwrites its first input.
pub const SUM: Opcode = Opcode(WORK.0 + 7);

/// The word register for the argument with this index.
pub fn argument(index: u16) -> Register {
    Register(3 + index)
}

/// The target with this many words, floats and lanes. Calls preserve the last third of each. The second convention
/// preserves floats but not doubles.
pub fn subtarget(words: u16, floats: u16, lanes: u16) -> Subtarget {
    let mut registers = Vec::new();
    let mut declare = |units: &mut dyn Iterator<Item = u16>, unit_count| -> &'static [Register] {
        let declared = units.map(|first_unit| {
            let register = Register(registers.len() as u16);
            registers.push(RegisterInfo {
                name: format!("r{first_unit}x{unit_count}").leak(),
                aliases: &[],
                encoding: 0,
                dwarf: None,
                first_unit,
                unit_count,
                reserved: if register == ZERO || register == STACK { Condition::ALWAYS } else { Condition::NEVER },
                zero: register == ZERO,
                masks_execution: false,
                recoded: None,
            });
            register
        });
        declared.collect::<Vec<_>>().leak()
    };
    let (first_lane, end) = (words + floats, words + floats + lanes);
    let word = declare(&mut (0..words), 1);
    let float = declare(&mut (words..first_lane), 1);
    let lane = declare(&mut (first_lane..end), 1);
    let pair = declare(&mut (first_lane..end - 1), 2);
    let quad = declare(&mut (first_lane..end - 3).step_by(4), 4);
    let flags = declare(&mut (end..=end), 1);

    let class = |root, ty, members| RegisterClass {
        name: "class",
        when: Condition::ALWAYS,
        members,
        types: vec![TypeExpr::Fixed(ty)].leak(),
        root,
        virtual_prefix: None,
        copyable: true,
        per_wave: false,
        lane_mask: false,
    };
    let classes = vec![
        class(WORD, Type::I64, &*[&word[3..], &word[..3]].concat().leak()),
        class(WORD, Type::I64, &word[3..6]),
        class(SINGLE, Type::F32, float),
        class(DOUBLE, Type::F64, float),
        class(LANE, Type::I32, lane),
        class(PAIR, Type::I32.with_lanes(2), pair),
        class(QUAD, Type::I32.with_lanes(4), quad),
        RegisterClass { copyable: false, ..class(FLAGS, Type::I1, flags) },
        RegisterClass { virtual_prefix: Some("%"), ..class(VIRTUAL, Type::I8, &[]) },
    ];
    let last_third = |all: &'static [Register]| &all[all.len() - all.len() / 3..];
    let convention = |floats| Convention {
        names: &[],
        when: Condition::ALWAYS,
        word: TypeExpr::Fixed(Type::I64),
        arguments: Passing { banks: &[], words: &[] },
        results: Passing { banks: &[], words: &[] },
        preserved: vec![(WORD, last_third(word)), (floats, last_third(float)), (LANE, last_third(lane))].leak(),
        nest: None,
        direct_words: 2,
        splits_words: None,
        variadic_on_stack: false,
        stack_alignment: 16,
        aligns_variadic: false,
        byval_by_pointer: false,
        uniform_words: &[],
        packed_lanes: None,
        packs_stack: false,
        routines_extend: None,
        is_kernel: false,
        pointer_space: 0,
        variadic_buffer: None,
        by_name: None,
    };
    let tables = Tables {
        registers: registers.leak(),
        classes: classes.leak(),
        instructions: instructions().leak(),
        conventions: vec![convention(DOUBLE), convention(SINGLE)].leak(),
        frame: Frame { return_address: Some(word[1]), ..Frame::NONE },
        ..BARE
    };
    Subtarget::new(Box::leak(Box::new(tables)), Vec::new(), &[])
}

fn instructions() -> Vec<Instruction> {
    let instruction = |name, effect, control| Instruction { name, size: 4, effect, control, ..Instruction::BLANK };
    let pseudos = Opcode::PSEUDO.iter().map(|&name| instruction(name, Effect::Writes, Control::Continues));
    let word = |role| OperandInfo { role, class: Some(WORD), ..OperandInfo::BLANK };
    let operands = [Role::TiedDef(1), Role::Use, Role::Use].map(word).to_vec().leak();
    let own = [
        instruction("WORK", Effect::Writes, Control::Continues),
        instruction("PURE", Effect::Pure, Control::Continues),
        Instruction { implicit_defs: &[Register(3)], ..instruction("SMASH", Effect::Writes, Control::Continues) },
        instruction("CALL", Effect::Writes, Control::Calls),
        instruction("BRANCH", Effect::Terminates, Control::Branches),
        instruction("DISPATCH", Effect::Terminates, Control::Dispatches),
        instruction("RETURN", Effect::Terminates, Control::Leaves),
        Instruction { operands, commutative: true, ..instruction("SUM", Effect::Pure, Control::Continues) },
    ];
    pseudos.chain(own).collect()
}

const BARE: Tables = Tables {
    name: "test",
    features: Features::NONE,
    big_endian: false,
    spaces: &[],
    layouts: &[],
    aliases: &[],
    ops: &[],
    intrinsics: &[],
    plan: Plan {
        classes: TypeClasses { widest: 1, longest: 1, actions: &[] },
        trie: &[],
        cases: &[],
        rewrites: &[],
        patterns: &[],
    },
    hooks: &[],
    registers: &[],
    classes: &[],
    immediates: &[],
    instructions: &[],
    conventions: &[],
    frame: Frame::NONE,
    wave: None,
    shapes: &[],
    timing: Timing::NONE,
    launch: None,
    object: ObjectFormat::PLAIN,
};
