//! Follows a parameter through finished code, from the register that it arrives in to wherever it is copied or spilled.

use std::cell::RefCell;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use girih_tables::{Control, Opcode, Register, Role};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::moves::{Holder, Moves};
use super::{Home, Point};
use crate::Subtarget;
use crate::frame::{Plan, preserved_by, registers_of};
use crate::ir::Block;
use crate::mir::{Function, Operand};

/// Everything that holds the value.
type Holders = SmallVec<[Holder; 4]>;

type Homes = Vec<(Range<Point>, Home)>;

pub(super) struct Parameters<'a> {
    subtarget: &'a Subtarget,
    function: &'a Function,
    frame: &'a Plan,
    moves: &'a Moves,
    /// The answer for each register that has been followed. Many variables may have one value.
    known: RefCell<FxHashMap<Register, Homes>>,
}

impl<'a> Parameters<'a> {
    pub fn new(subtarget: &'a Subtarget, function: &'a Function, frame: &'a Plan, moves: &'a Moves) -> Parameters<'a> {
        Parameters { subtarget, function, frame, moves, known: RefCell::default() }
    }

    /// Where the value is that a register has at entry.
    pub fn follow(&self, register: Register) -> Homes {
        self.known.borrow_mut().entry(register).or_insert_with(|| self.homes(&self.at_starts(register))).clone()
    }

    fn homes(&self, at_starts: &SecondaryMap<Block, Option<Holders>>) -> Homes {
        let mut homes = Homes::new();
        for &block in &self.function.order {
            let mut holders = at_starts[block].clone().unwrap_or_default();
            for index in self.function.blocks[block].insts.clone() {
                if holders.is_empty() {
                    break;
                }
                let before = holders.clone();
                self.step(&mut holders, index);
                let (holder, end) = match before.iter().find(|holder| holders.contains(holder)) {
                    Some(&holder) => (holder, Point::before(index + 1)),
                    None => (before[0], Point { index, is_within: true }),
                };
                match (homes.last_mut(), self.home(holder)) {
                    (Some((range, last)), Some(home)) if range.end == Point::before(index) && *last == home => {
                        range.end = end
                    }
                    (_, home) => homes.extend(home.map(|home| (Point::before(index)..end, home))),
                }
            }
        }
        homes
    }

    fn home(&self, holder: Holder) -> Option<Home> {
        match holder {
            Holder::Register(register) => Some(Home::Register(register)),
            // A narrow value would not be at the start.
            Holder::Slot(_) if self.subtarget.tables.big_endian => None,
            Holder::Slot(slot) => self.frame.address_of(self.subtarget, self.function, slot).map(Home::Stored),
        }
    }

    /// What holds the value on every path to each block.
    fn at_starts(&self, register: Register) -> SecondaryMap<Block, Option<Holders>> {
        let function = self.function;
        let mut next = SecondaryMap::new();
        function.order.windows(2).for_each(|pair| next[pair[0]] = Some(pair[1]));
        let (mut at_starts, mut at_dispatch) = (SecondaryMap::<Block, Option<Holders>>::new(), None);
        let mut pending = vec![];
        // A block that no branch leads to, such as a landing pad, starts with nothing.
        for (index, &root) in function.order.iter().enumerate() {
            if at_starts[root].is_none() {
                at_starts[root] = Some(if index == 0 { smallvec![Holder::Register(register)] } else { smallvec![] });
                pending.push(root);
            }
            while let Some(block) = pending.pop() {
                let (mut holders, mut control) = (at_starts[block].clone().unwrap_or_default(), Control::Continues);
                let mut reach =
                    |block, holders: &Holders| pending.extend(meet(&mut at_starts[block], holders).then_some(block));
                let code = function.blocks[block].insts.clone().zip(function.insts_of(block));
                for (index, &inst) in code.filter(|(_, inst)| inst.opcode != Opcode::CFI) {
                    self.step(&mut holders, index);
                    control = self.subtarget.tables.instruction(inst.opcode).control;
                    for operand in function.operands_of(inst) {
                        if let Operand::Block(target) = *operand {
                            reach(target, &holders);
                        }
                    }
                    if control == Control::Dispatches && meet(&mut at_dispatch, &holders) {
                        let labelled = function.labels.iter().map(|(_, block)| block);
                        function.jump_tables.iter().flatten().chain(labelled).for_each(|&block| reach(block, &holders));
                    }
                }
                if let (Control::Continues | Control::Calls | Control::Branches, Some(next)) = (control, next[block]) {
                    reach(next, &holders);
                }
            }
        }
        at_starts
    }

    /// Passes the instruction with an index.
    fn step(&self, holders: &mut Holders, index: u32) {
        if holders.is_empty() {
            return;
        }
        let (tables, inst) = (self.subtarget.tables, self.function.insts[index as usize]);
        let registers = || registers_of(self.subtarget, self.function, inst);
        let own = self.moves.at(inst.place);
        // A move of several instructions is not followed, and later ones may have borrowed its place.
        let is_first = index == 0 || self.function.insts[index as usize - 1].place != inst.place;
        let copy = own.filter(|own| {
            let is_written =
                |to| registers().any(|(register, role)| Holder::Register(register) == to && role != Role::Use);
            is_first
                && holders.contains(&Holder::Register(own.from))
                && registers().any(|named| named == (own.from, Role::Use))
                && (matches!(own.to, Holder::Slot(_)) || is_written(own.to))
        });
        let written = || registers().filter(|&(_, role)| role != Role::Use).map(|(register, _)| register);
        let is_kept_by = |operand: &Operand, register| match *operand {
            Operand::Clobbers(convention) => self.is_preserved(convention, register),
            _ => true,
        };
        holders.retain(|&mut holder| match holder {
            Holder::Register(register) => {
                !written().any(|other| tables.overlap(register, other))
                    && self.function.operands_of(inst).iter().all(|operand| is_kept_by(operand, register))
            }
            Holder::Slot(_) => {
                own.is_none_or(|own| own.to != holder) && !written().any(|it| it == tables.frame.stack_pointer)
            }
        });
        holders.extend(copy.map(|copy| copy.to));
    }

    /// Whether all of a register survives a call with this convention.
    fn is_preserved(&self, convention: u8, register: Register) -> bool {
        let subtarget = self.subtarget;
        let spills = subtarget
            .tables
            .frame
            .spills
            .iter()
            .filter(|it| subtarget.holds(it.when) && it.registers.contains(register));
        let whole = spills.map(|spill| subtarget.class_bytes(spill.class)).max().unwrap_or(0);
        preserved_by(subtarget, convention).any(|(kept, bytes)| kept == register && bytes >= whole)
    }
}

/// Keeps what holds on one more path, and tells whether that changed anything.
fn meet(known: &mut Option<Holders>, holders: &Holders) -> bool {
    let count = known.as_ref().map(Holders::len);
    let known = known.get_or_insert_with(|| holders.clone());
    known.retain(|holder| holders.contains(holder));
    count != Some(known.len())
}
