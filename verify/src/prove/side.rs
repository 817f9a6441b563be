//! What running one side of a rule does, besides giving results.

use girih_tables::Type;

use super::logic::{Functions, Term};
use super::memory::{Extent, Memory, Region};
use crate::semantics::{Block, Environment, Float, Freedom, Lane, Value};
use crate::word::{Rounding, Word};

/// How a node reaches memory.
#[derive(Clone)]
pub struct Access {
    /// The index of the address space.
    pub space: u8,
    /// The low bits that are zero in its address. Memory that the compiler laid out has no such promise to keep.
    pub alignment: Option<Term>,
}

impl Access {
    /// That of memory that the compiler laid out.
    pub const OWN: Access = Access { space: 0, alignment: None };
}

/// An effect that has no meaning but its name, so that the other side has to have the same.
#[derive(Clone)]
pub struct Event {
    /// The op and its attributes.
    pub name: String,
    /// Whether it happens.
    pub when: Term,
    /// Its operands.
    pub operands: Vec<Value<Term>>,
}

/// The trace of one side.
#[derive(Clone, Default)]
pub struct Side {
    /// Each way to undefined behaviour.
    pub undefined: Vec<(Term, &'static str)>,
    /// What it wrote.
    pub memory: Memory,
    /// What it read, and what it wrote, apart from memory that the compiler laid out.
    pub touched: [Vec<Extent>; 2],
    /// Its other effects.
    pub events: Vec<Event>,
    /// The ops without meaning that it used, with their types. Nothing relates an op on one type to it on another.
    pub opaque: Vec<(&'static str, Type)>,
    /// All the ops that it used.
    pub ops: Vec<&'static str>,
    /// The variables that chose between floats for it.
    pub choices: Vec<Term>,
    /// Whether it used any freedom.
    pub is_free: bool,
}

/// The state that ops run in.
pub struct State {
    /// The side that is running.
    pub side: Side,
    /// The condition under which it has come here.
    pub path: Term,
    /// The accesses of the node that is running.
    pub accesses: Vec<Access>,
    /// Initial memory and the ops without meaning, which both sides share.
    pub functions: Functions,
    /// The starts of the private regions.
    pub private: Vec<Term>,
    /// What freedoms should give where they can. This is how the source imitates the result of the target.
    pub wish: Option<Term>,
    /// The rounding of the instruction or the op that is running.
    pub rounding: Rounding,
    /// The space and the width of the addresses of each [`Region::Space`].
    pub regions: Vec<(u8, u32)>,
    /// For each access of the node that is running, the width of its addresses, and where they begin in the default
    /// space if that is how they are reached.
    pub windows: Vec<(u32, Option<Term>)>,
    big_endian: bool,
    variables: usize,
}

impl State {
    /// The state before either side has run.
    pub fn new(big_endian: bool) -> State {
        let (side, functions, path) = (Side::default(), Functions::default(), Term::truth(true));
        let ((accesses, private, regions, windows), rounding) = (Default::default(), Rounding::NearestEven);
        State {
            side,
            path,
            accesses,
            functions,
            private,
            wish: None,
            rounding,
            regions,
            windows,
            big_endian,
            variables: 0,
        }
    }

    /// A new variable.
    pub fn fresh(&mut self, width: u32) -> Term {
        self.variables += 1;
        Term::variable(self.variables.to_string(), width)
    }

    /// A lane that may be anything, poison included.
    pub fn any_lane(&mut self, width: u32) -> Lane<Term> {
        Lane { bits: self.fresh(width), poison: self.fresh(1) }
    }

    /// The address of a new private region.
    pub fn allocate(&mut self, pointer: Type) -> Term {
        let start = self.fresh(pointer.width());
        self.private.push(start.clone());
        start
    }

    /// The extent of an access, which is noted as read or written.
    fn touch(&mut self, when: &Term, access: u8, start: &Term, size: Term, writes: bool) -> Extent {
        // A routine's accesses are its own business, but they have to stay within those of the op that it computes.
        let (window, access) = (self.windows.get(usize::from(access)), self.accesses.get(usize::from(access)));
        let base = start.base_and_offset().0;
        let (region, start) = if self.private.contains(base) {
            (Region::Private(base.clone()), start.clone())
        } else {
            // The lanes of a vector of addresses may be wider than their space.
            let start = window.map_or(start.clone(), |&(width, _)| start.zext(width));
            let (space, start) = match window {
                Some((_, Some(window))) => (0, window.add(&start.zext(window.width()))),
                _ => (access.map_or(0, |access| access.space), start),
            };
            if !self.regions.contains(&(space, start.width())) {
                self.regions.push((space, start.width()));
            }
            (Region::Space(self.regions.iter().take_while(|&&other| other != (space, start.width())).count()), start)
        };
        let extent = Extent { when: self.path.and(when), region, size: size.zext(start.width()), start };
        if !self.private.contains(base) && access.is_none_or(|access| access.alignment.is_some()) {
            self.side.touched[usize::from(writes)].push(extent.clone());
        }
        extent
    }
}

impl Environment<Term> for State {
    fn big_endian(&self) -> bool {
        self.big_endian
    }

    fn undefined(&mut self, when: &Term, why: &'static str) {
        self.side.undefined.push((self.path.and(when), why));
    }

    fn load(&mut self, when: &Term, access: u8, address: &Term, count: u32) -> Vec<Lane<Term>> {
        let Extent { region, start, .. } = self.touch(when, access, address, address.like(count.into()), false);
        let byte =
            |offset: u32| self.side.memory.read(&mut self.functions, &region, &start.add(&start.like(offset.into())));
        (0..count).map(byte).collect()
    }

    fn store(&mut self, when: &Term, access: u8, address: &Term, bytes: &[Lane<Term>]) {
        let whole = self.touch(when, access, address, address.like(bytes.len() as i128), true);
        for (offset, byte) in (0..).zip(bytes) {
            let start = whole.start.add(&whole.start.like(offset));
            let extent = Extent { size: start.like(1), start, ..whole.clone() };
            self.side.memory.writes.push((extent, Block::Filled(byte.clone()), whole.region.clone()));
        }
    }

    fn block(&mut self, address: &Term, size: &Term, block: Block<Term>) {
        let always = Term::truth(true);
        let extent = self.touch(&always, 0, address, size.zext(address.width()), true);
        let (block, source) = match &block {
            Block::Copied(from) => {
                let Extent { region, start, .. } = self.touch(&always, 1, from, size.zext(from.width()), false);
                (Block::Copied(start), region)
            }
            Block::Filled(_) => (block, extent.region.clone()),
        };
        self.side.memory.writes.push((extent, block, source));
    }

    fn rounding(&self) -> Rounding {
        self.rounding
    }

    /// A choice between floats is named by what it chooses between, so two sides that meet it choose alike.
    fn pick(&mut self, when: &Term, freedom: Freedom<Term>, usual: Term) -> Term {
        self.side.is_free = true;
        let width = usual.width();
        let wish = self
            .wish
            .as_ref()
            .filter(|wish| wish.width() >= width)
            .map(|wish| wish.extract(wish.width() - width, width));
        let named = |width| Term::variable(format!("choice {:x}", usual.digest()), width);
        self.side.choices.extend([named(width), named(1)]);
        match freedom {
            Freedom::Any => when.choose(&wish.unwrap_or_else(|| self.fresh(width)), &usual),
            Freedom::Nan(ty) => {
                let wish = Float::new(ty, &wish.unwrap_or_else(|| named(width)));
                usual.with_other_nan(when, &wish.is_nan().choose(&wish.bits, &Float::<Term>::nan(ty).bits))
            }
            Freedom::Or(other) => {
                when.and(&wish.map_or_else(|| named(1), |wish| wish.equals(&other))).choose(&other, &usual)
            }
        }
    }
}
