//! Moves loads up and together, before allocation, so that one wait serves several and other work hides it.

use cranelift_entity::EntityRef;
use girih_tables::{Effect, Groups, Opcode, Role};

use crate::Subtarget;
use crate::mir::{Function, Inst, Operand, VReg};

/// How many instructions ahead a load is looked for.
const WINDOW: usize = 64;
/// The most instructions that move up with one load, to compute its address.
const LONGEST_SLICE: usize = 12;

/// What may be done with an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It may move up.
    Free,
    /// It may too, and is a load of the clause with this index.
    Load(u8),
    /// It stays, and others may pass it.
    Fixed,
    /// The same, and a flag is live into it, so that nothing may land just before it.
    Glued,
    /// Nothing passes it.
    Barrier,
    /// It has moved up, and has filled so many units of registers since.
    Moved(u8),
}

/// Reorders the instructions within blocks, with buffers that are kept from one function to the next.
#[derive(Default)]
pub(crate) struct Scheduler {
    /// By virtual register: the index of the instruction that defines it.
    definitions: Vec<u32>,
    /// By instruction.
    kinds: Vec<Kind>,
    out: Vec<Inst>,
    /// The loads that are moving, and what they need.
    loads: Vec<(u8, usize)>,
    slice: Vec<usize>,
}

fn virtuals(function: &Function, inst: Inst) -> impl Iterator<Item = (VReg, Role)> {
    function.operands_of(inst).iter().filter_map(|operand| match *operand {
        Operand::Virtual { vreg, role, .. } => Some((vreg, role)),
        _ => None,
    })
}

impl Scheduler {
    pub fn run(&mut self, subtarget: &Subtarget, function: &mut Function) {
        let timing = &subtarget.tables.timing;
        let loads = timing.clauses.iter().fold(Groups(0), |all, clause| all | clause.loads);
        if !function.insts.iter().any(|inst| timing.groups_of(inst.opcode).meets(loads)) {
            return;
        }
        self.classify(subtarget, function);
        for block in function.blocks.keys() {
            let range = function.blocks[block].insts.clone();
            let (start, end) = (range.start as usize, range.end as usize);
            if !self.kinds[start..end].iter().any(|kind| matches!(kind, Kind::Load(_))) {
                continue;
            }
            self.out.clear();
            let (mut filled, mut is_fresh) = (0, true);
            for at in start..end {
                let kind = self.kinds[at];
                if matches!(kind, Kind::Load(_)) || is_fresh && matches!(kind, Kind::Free | Kind::Fixed) {
                    self.gather(subtarget, function, at..end.min(at + WINDOW), &mut filled);
                }
                is_fresh = kind == Kind::Barrier;
                match self.kinds[at] {
                    Kind::Moved(units) => filled -= usize::from(units),
                    _ => self.out.push(function.insts[at]),
                }
            }
            function.insts[start..end].copy_from_slice(&self.out);
        }
    }

    fn classify(&mut self, subtarget: &Subtarget, function: &Function) {
        let tables = subtarget.tables;
        let is_flag = |vreg: VReg| !tables.class(function.vregs[vreg]).copyable;
        let flags = tables.classes.iter().filter(|class| !class.copyable).flat_map(|class| class.members);
        let flags: smallvec::SmallVec<[_; 2]> = flags.collect();
        self.definitions.clear();
        self.definitions.resize(function.vregs.len(), u32::MAX);
        self.kinds.clear();
        for (at, &inst) in function.insts.iter().enumerate() {
            let instruction = tables.instruction(inst.opcode);
            let is_named = |operand: &Operand| matches!(operand, Operand::Register(it, role) if *role != Role::Use && !flags.contains(&it));
            let changes_state = function.operands_of(inst).iter().any(is_named)
                || instruction.implicit_defs.iter().any(|register| !flags.contains(&register));
            let mut kind = match (instruction.effect, tables.timing.clause_of(inst.opcode)) {
                (Effect::Writes | Effect::Terminates, _) => Kind::Barrier,
                _ if changes_state => Kind::Barrier,
                (Effect::Reads, Some(clause)) => Kind::Load(clause as u8),
                (Effect::Pure, _) if instruction.implicit_uses.is_empty() || inst.opcode == Opcode::COPY => Kind::Free,
                _ => Kind::Fixed,
            };
            for (vreg, role) in virtuals(function, inst) {
                let definition = self.definitions[vreg.index()] as usize;
                if role != Role::Use {
                    self.definitions[vreg.index()] = at as u32;
                } else if is_flag(vreg) && definition < at {
                    let kinds = self.kinds[definition..].iter_mut().chain([&mut kind]).enumerate();
                    for (distance, kind) in kinds.filter(|(_, kind)| !matches!(kind, Kind::Barrier | Kind::Glued)) {
                        *kind = if distance == 0 { Kind::Fixed } else { Kind::Glued };
                    }
                }
            }
            self.kinds.push(kind);
        }
    }

    /// Writes the loads in a window that depend on no other in it, after the instructions that they do depend on.
    fn gather(
        &mut self,
        subtarget: &Subtarget,
        function: &Function,
        window: std::ops::Range<usize>,
        filled: &mut usize,
    ) {
        let tables = subtarget.tables;
        self.loads.clear();
        for at in window.clone() {
            let clause = match self.kinds[at] {
                Kind::Barrier => break,
                Kind::Load(clause) => clause,
                _ => continue,
            };
            if !self.find_slice(function, at, window.start) {
                continue;
            }
            let width = |vreg| tables.register(tables.class(function.vregs[vreg]).members[0]).unit_count;
            let results = virtuals(function, function.insts[at]).filter(|&(_, role)| role != Role::Use);
            // An address that is computed early takes registers too.
            let units = results.map(|(vreg, _)| width(vreg)).sum::<u8>() + self.slice.len().min(2) as u8;
            if *filled + usize::from(units) > tables.timing.clauses[usize::from(clause)].ahead.into() {
                break;
            }
            self.slice.sort_unstable();
            for &needed in &self.slice {
                self.out.push(function.insts[needed]);
                self.kinds[needed] = Kind::Moved(0);
            }
            *filled += usize::from(units);
            self.loads.push((clause, at));
            self.kinds[at] = Kind::Moved(units);
        }
        self.loads.sort_unstable();
        self.out.extend(self.loads.iter().map(|&(_, at)| function.insts[at]));
    }

    /// Finds the instructions from `first` on that a load needs, and says whether they can all move up.
    fn find_slice(&mut self, function: &Function, load: usize, first: usize) -> bool {
        self.slice.clear();
        let (mut user, mut next) = (load, 0);
        loop {
            for (vreg, _) in virtuals(function, function.insts[user]).filter(|&(_, role)| role == Role::Use) {
                let at = self.definitions[vreg.index()] as usize;
                if !(first..load).contains(&at) || self.slice.contains(&at) {
                    continue;
                }
                match self.kinds[at] {
                    Kind::Moved(0) => {}
                    Kind::Free if self.slice.len() < LONGEST_SLICE => self.slice.push(at),
                    _ => return false,
                }
            }
            let Some(&needed) = self.slice.get(next) else { return true };
            (user, next) = (needed, next + 1);
        }
    }
}
