//! Decides what each operand is, among the things that its constraint allows.

use girih_tables::{ClassId, ConstraintKind, Register, Type};
use smallvec::{SmallVec, smallvec};

use super::constraints::{Code, Constraints, Wish, register_named};
use crate::Subtarget;
use crate::ir::Reference;
use crate::mir::Constraint;

/// What is known of an operand before it has a place.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    /// The type of its value, which an indirect operand does not have.
    pub ty: Option<Type>,
    pub constant: Option<Constant>,
}

/// An operand that is written into the text.
#[derive(Clone, Copy)]
pub(super) enum Constant {
    Number(i64),
    Symbol(Reference, i64),
}

/// What an operand is.
#[derive(Clone)]
pub(super) enum Choice {
    Constant(Constant),
    Registers(Seats),
    /// Memory, whose base register is written between these texts.
    Memory(&'static str, &'static str),
    /// An input in the registers of the output with this number.
    Tied(usize),
}

/// The registers of one operand, in the order that their contents have in memory.
#[derive(Clone)]
pub(super) struct Seats {
    /// The type that each holds.
    pub carrier: Type,
    pub each: SmallVec<[Constraint; 2]>,
    /// If the text sees them as one, the templates of a [`ConstraintKind::Joined`].
    pub joining: &'static [&'static str],
}

/// Chooses for every operand, by the first alternative that suits them all.
pub(super) fn choose(subtarget: &Subtarget, all: &Constraints, subjects: &[Subject]) -> Result<Vec<Choice>, String> {
    let count = all.operands.iter().map(|wish| wish.alternatives.len()).max().unwrap_or(1);
    let mut outcomes = (0..count).map(|alternative| Chooser::new(subtarget, all, alternative).choose_all(subjects));
    let first = outcomes.next().expect("there is an alternative");
    first.or_else(|complaint| outcomes.find_map(Result::ok).ok_or(complaint))
}

struct Chooser<'a> {
    subtarget: &'a Subtarget,
    wishes: &'a [Wish<'a>],
    alternative: usize,
    /// The registers that a pair may not use.
    taken: Vec<Register>,
}

impl<'a> Chooser<'a> {
    fn new(subtarget: &'a Subtarget, all: &'a Constraints, alternative: usize) -> Chooser<'a> {
        let named = all.operands.iter().flat_map(|wish| wish.codes(alternative)).filter_map(|code| match code {
            Code::Named(name) => register_named(subtarget.tables, name),
            _ => None,
        });
        let taken = named.chain(all.clobbers.iter().copied()).collect();
        Chooser { subtarget, wishes: &all.operands, alternative, taken }
    }

    fn choose_all(mut self, subjects: &[Subject]) -> Result<Vec<Choice>, String> {
        let ties: Vec<_> = (0..subjects.len()).map(|index| self.tie(index)).collect::<Result<_, _>>()?;
        let mut choices = vec![];
        for (index, (wish, &subject)) in self.wishes.iter().zip(subjects).enumerate() {
            let mut partners = ties.iter().zip(subjects).filter(|(tie, _)| **tie == Some(index));
            let choice = match (ties[index], partners.next(), partners.next()) {
                (Some(output), ..) => Ok(Choice::Tied(output)),
                (_, Some(_), Some(_)) => Err("two inputs are tied to it".into()),
                // An input that is wider than its output decides how many registers both have.
                (_, Some((_, input)), _) => {
                    let widest = [input.ty, subject.ty].into_iter().flatten().max_by_key(|ty| ty.bits());
                    self.in_registers(wish, widest)
                }
                _ => self.choose_one(wish, subject),
            };
            choices.push(
                choice.map_err(|why| format!("operand {index} cannot meet the constraint `{}`: {why}", wish.text))?,
            );
        }
        Ok(choices)
    }

    /// The output that an operand is tied to.
    fn tie(&self, index: usize) -> Result<Option<usize>, String> {
        let wish = &self.wishes[index];
        let output = wish.codes(self.alternative).iter().find_map(|code| match *code {
            Code::Tied(output) => Some(output),
            _ => None,
        });
        let is_output = |output: usize| self.wishes.get(output).is_some_and(|other| other.is_output);
        match output {
            Some(output) if wish.is_output || wish.is_indirect || !is_output(output) => {
                Err(format!("the constraint `{}` does not tie an input's value to an output", wish.text))
            }
            _ => Ok(output),
        }
    }

    /// What the target says that a code means.
    fn meanings(&self, code: Code<'a>) -> impl Iterator<Item = ConstraintKind> + use<'a> {
        let subtarget = self.subtarget;
        let declared = subtarget.tables.object.inline_asm.constraints.iter();
        declared.filter(move |it| Code::Letters(it.code) == code && subtarget.holds(it.when)).map(|it| it.kind)
    }

    /// Prefers a constant to a register, and a register to memory that the value is not in yet.
    fn choose_one(&mut self, wish: &'a Wish, subject: Subject) -> Result<Choice, String> {
        let codes = wish.codes(self.alternative);
        if let Some(constant) = subject.constant.filter(|&it| codes.iter().any(|&code| self.accepts(code, it))) {
            return Ok(Choice::Constant(constant));
        }
        let anything_as_memory = |&code| if code == Code::Letters("X") { Code::Letters("m") } else { code };
        let mut kinds = codes.iter().map(anything_as_memory).flat_map(|code| self.meanings(code));
        let memory = kinds.find_map(|kind| match kind {
            ConstraintKind::Memory(before, after) => Some(Choice::Memory(before, after)),
            _ => None,
        });
        let memory = memory.filter(|_| wish.is_indirect || !wish.is_output);
        self.in_registers(wish, subject.ty).or_else(|complaint| memory.ok_or(complaint))
    }

    fn accepts(&self, code: Code<'a>, constant: Constant) -> bool {
        let subtarget = self.subtarget;
        match (code, constant) {
            (Code::Letters("i" | "X"), _) => true,
            (Code::Letters("n"), Constant::Number(_)) | (Code::Letters("s"), Constant::Symbol(..)) => true,
            _ => self.meanings(code).any(|kind| match (kind, constant) {
                (ConstraintKind::Immediate(id), Constant::Number(number)) => {
                    subtarget.tables.immediates[id.index()].accepts(number, |condition| subtarget.holds(condition))
                }
                (ConstraintKind::Symbol, Constant::Symbol(..)) => true,
                _ => false,
            }),
        }
    }

    fn in_registers(&mut self, wish: &'a Wish, ty: Option<Type>) -> Result<Choice, String> {
        let ty = ty.ok_or("an indirect operand has to be in memory, unless an input is tied to it")?;
        let mut outcomes = wish.codes(self.alternative).iter().map(|&code| self.seats(code, ty));
        let first = outcomes.next().expect("an alternative has a code");
        first.or_else(|complaint| outcomes.find_map(Result::ok).ok_or(complaint)).map(Choice::Registers)
    }

    fn seats(&mut self, code: Code<'a>, ty: Type) -> Result<Seats, String> {
        let (subtarget, tables) = (self.subtarget, self.subtarget.tables);
        let unsuited = || format!("no such register holds {ty} with these features");
        match (code, self.meanings(code).next()) {
            (Code::Named(name), _) => {
                let register = register_named(tables, name).ok_or_else(|| format!("there is no register `{name}`"))?;
                self.starting_at(register, ty).ok_or_else(unsuited)
            }
            (Code::Letters("X"), _) => {
                let class = subtarget.class_of(ty).or(subtarget.class_of(subtarget.pointer(0)));
                self.anywhere(class.into_iter(), ty).ok_or_else(unsuited)
            }
            (_, Some(ConstraintKind::Registers(classes))) => {
                self.anywhere(classes.iter().copied(), ty).ok_or_else(unsuited)
            }
            (_, Some(ConstraintKind::Pair(class))) => self.pair(class, ty).ok_or_else(unsuited),
            (_, Some(ConstraintKind::Joined(class, joining))) => {
                let seats = self.anywhere([class].into_iter(), ty).filter(|seats| seats.each.len() == 2);
                seats.map(|seats| Seats { joining, ..seats }).ok_or_else(unsuited)
            }
            (_, Some(ConstraintKind::Immediate(id))) => {
                let immediate = &tables.immediates[id.index()];
                Err(format!("it has to be a constant from {} to {}", immediate.min, immediate.max))
            }
            (_, Some(ConstraintKind::Memory(..))) => Err("it has to be in a register, or else indirect".into()),
            (Code::Letters("s"), _) | (_, Some(ConstraintKind::Symbol)) => Err("it has to be a symbol".into()),
            (Code::Letters("i" | "n"), _) => Err("it has to be a constant".into()),
            _ if tables.object.inline_asm.constraints.iter().any(|it| Code::Letters(it.code) == code) => {
                Err("these features have no such constraint".into())
            }
            _ => Err(format!("{} has no such constraint", tables.name)),
        }
    }

    /// The class that suits a type best, the type that it holds it as, and how many registers that takes.
    fn carrier(&self, classes: impl Iterator<Item = ClassId>, ty: Type) -> Option<(ClassId, Type, u32)> {
        let (subtarget, tables) = (self.subtarget, self.subtarget.tables);
        let offers = classes.filter(|&class| subtarget.holds(tables.class(class).when)).flat_map(|class| {
            let root = tables.class(class).root;
            let types = tables.class(root).types.iter().map(|held| subtarget.fixed_type(held));
            let is_home = move |&held: &Type| subtarget.class_of(held) == Some(root) || tables.class(root).per_wave;
            let at_home = types.filter(is_home).filter(|&held| held != Type::I1 || ty == held);
            at_home.map(move |held| (class, held, ty.bits().div_ceil(held.bits())))
        });
        // Where a wave has tuples, they hold whatever has no more bits.
        let is_whole = |held: Type, count| count == 1 && (!held.is_vector() || tables.wave.is_some());
        let usable = offers.filter(|&(_, held, count)| held == ty || is_whole(held, count) || held.is_scalar_int());
        usable.min_by_key(|&(_, held, count)| (count, held != ty, held.bits(), held.is_vector()))
    }

    fn anywhere(&self, classes: impl Iterator<Item = ClassId>, ty: Type) -> Option<Seats> {
        let (class, carrier, count) = self.carrier(classes, ty)?;
        (count as usize <= self.subtarget.tables.class(class).members.len().max(2)).then(|| Seats {
            carrier,
            each: smallvec![Constraint::Class(class); count as usize],
            joining: &[],
        })
    }

    /// A register, and as many of those that follow it as the type needs.
    fn starting_at(&self, first: Register, ty: Type) -> Option<Seats> {
        let tables = self.subtarget.tables;
        let has = |class: ClassId, register| tables.class(class).members.contains(&register);
        let roots = tables.classes.iter().map(|class| class.root).filter(|&root| has(root, first));
        let (class, carrier, count) = self.carrier(roots, ty)?;
        let run = (first.0..=u16::MAX).map(Register).take(count as usize);
        let each = run.map(|register| has(class, register).then_some(Constraint::Fixed(register)));
        Some(Seats { carrier, each: each.collect::<Option<_>>()?, joining: &[] })
    }

    /// The first pair that nothing else in the statement names.
    fn pair(&mut self, class: ClassId, ty: Type) -> Option<Seats> {
        let (subtarget, members) = (self.subtarget, self.subtarget.tables.class(class).members);
        let (_, carrier, _) =
            self.carrier([class].into_iter(), ty).filter(|&(_, held, count)| held.is_int() && count <= 2)?;
        let is_free = |it: &Register| members.contains(it) && !subtarget.is_reserved(*it) && !self.taken.contains(it);
        let even = members.iter().filter(|&&member| subtarget.tables.register(member).encoding.is_multiple_of(2));
        let pair = even.map(|&low| [low, Register(low.0 + 1)]).find(|pair| pair.iter().all(is_free))?;
        self.taken.extend(pair);
        Some(Seats { carrier, each: pair.map(Constraint::Fixed).into(), joining: &[] })
    }
}
