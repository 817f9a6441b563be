//! Evaluates types for a whole case at once.
//!
//! Where a case leaves something open, such as a feature or the class of half of a wide integer, evaluation *chooses*.
//! [`World::explore`] runs a computation once for each sequence of choices, so the code reads as if all were known.

use girih_tables::{Holding, Type, TypeAction, TypeExpr, TypeFunction};

use super::cases::Key;
use super::size::{Descent, Orderings, Shape, Size, UNBOUNDED};
use super::universe::Universe;
use crate::bdd::Bdd;
use crate::rules::form::{MAX_VARIABLES, OpDecl, Rule, Unknown};

/// One way for a case to be.
pub struct World<'a> {
    /// The description.
    pub universe: &'a Universe<'a>,
    /// The features that the choices so far leave.
    pub when: Bdd,
    /// The rule whose left side gives meaning to slots beyond the root's.
    pub rule: Option<&'a Rule>,
    /// Whether each type variable is one witness of its class, not the whole class.
    pub on_witnesses: bool,
    /// The root's case.
    pub key: Key,
    /// The root's type variables.
    pub variables: [Shape; MAX_VARIABLES],
    memory: Vec<Memo>,
    /// Each choice on the current path, and how many options it had.
    path: Vec<(u16, u16)>,
    cursor: usize,
}

/// A choice that has to come out the same if it is met again.
#[derive(Clone, Copy)]
enum Memo {
    Size(Derivation, Size),
    Ordering(u8, u8, Orderings),
    Unknown(TypeExpr, Shape),
    Attribute(u8, u8, u8),
}

#[derive(Clone, Copy, PartialEq)]
enum Derivation {
    Rounded(u8),
    Half(u8),
    Rest(u8),
    Double(u8),
    Product(Size, Size),
    Classified(u8),
    Unknown(TypeExpr, Axis),
}

/// One of the two sizes of a type.
#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Width,
    Lanes,
}

impl<'a> World<'a> {
    /// A world that has no root yet.
    pub fn new(universe: &'a Universe<'a>) -> World<'a> {
        World {
            universe,
            when: Bdd::TRUE,
            rule: None,
            on_witnesses: false,
            key: Key::new(girih_tables::Op(0)),
            variables: [Shape::exact(Type::NONE); MAX_VARIABLES],
            memory: vec![],
            path: vec![],
            cursor: 0,
        }
    }

    /// The root's op.
    pub fn op(&self) -> &'a OpDecl {
        self.universe.op(self.key.op)
    }

    /// Runs `visit` once for each way in which its choices can go.
    pub fn explore(&mut self, mut visit: impl FnMut(&mut World<'a>)) {
        let (when, remembered, cursor, start) = (self.when, self.memory.len(), self.cursor, self.path.len());
        // The choices that an outer exploration has yet to replay lie between `cursor` and `start`.
        loop {
            self.cursor = start;
            visit(self);
            self.when = when;
            self.memory.truncate(remembered);
            while self.path[start..].last().is_some_and(|&(taken, options)| taken + 1 == options) {
                self.path.pop();
            }
            match self.path[start..].last_mut() {
                Some((taken, _)) => *taken += 1,
                None => break,
            }
        }
        self.cursor = cursor;
    }

    /// The features under which some choices make `test` hold.
    pub fn possibly(&mut self, mut test: impl FnMut(&mut World<'a>) -> bool) -> Bdd {
        let mut found = Bdd::FALSE;
        self.explore(|world| {
            if test(world) {
                found = world.universe.bdds.or(found, world.when);
            }
        });
        found
    }

    /// Chooses a number below `options`.
    pub fn choose(&mut self, options: usize) -> usize {
        if options <= 1 {
            return 0;
        }
        if self.cursor == self.path.len() {
            self.path.push((0, options as u16));
        }
        self.cursor += 1;
        self.path[self.cursor - 1].0.into()
    }

    /// Chooses an option whose features are still possible, and keeps to those features.
    pub fn choose_under<T>(&mut self, options: impl Iterator<Item = (Bdd, T)> + Clone) -> Option<T> {
        let (bdds, before) = (self.universe.bdds, self.when);
        let mut open = options.filter(|(when, _)| bdds.overlap(before, *when));
        let (when, option) = open.nth(self.choose(open.clone().count()))?;
        self.when = bdds.and(before, when);
        Some(option)
    }

    /// Chooses whether a condition on features holds.
    pub fn holds(&mut self, condition: Bdd) -> bool {
        let options = [(condition, true), (self.universe.bdds.not(condition), false)];
        self.choose_under(options.into_iter()).unwrap_or(false)
    }

    /// Makes a case the root. Gives false if its op excludes it.
    pub fn enter(&mut self, key: Key) -> bool {
        self.key = key;
        for index in 0..self.op().info.variables.len() {
            let class = self.universe.classes.shape(key.types[index]);
            let lanes = match self.op().same_lanes {
                Some((first, second)) if usize::from(second) == index => self.variables[usize::from(first)].lanes,
                _ => self.root_size(class.lanes, 2 * index + 1),
            };
            self.variables[index] = Shape { width: self.root_size(class.width, 2 * index), lanes, ..class };
        }
        self.is_admitted()
    }

    fn root_size(&mut self, class: Size, from: usize) -> Size {
        match class.value() {
            Some(_) => class,
            None if self.on_witnesses => Size::exact(class.witnesses()[self.choose(2)]),
            None => Size {
                name: from as u8 + 1,
                descent: Some(Descent { from: from as u8, shift: 0, exact: true }),
                ..class
            },
        }
    }

    /// How two sizes may compare.
    pub fn orderings(&self, x: Size, y: Size) -> Orderings {
        let alone = x.orderings(y);
        if x.name == 0 || y.name == 0 {
            return alone;
        }
        self.memory.iter().fold(alone, |possible, memo| match *memo {
            Memo::Ordering(a, b, known) if (a, b) == (x.name, y.name) => possible.meet(known),
            Memo::Ordering(a, b, known) if (b, a) == (x.name, y.name) => possible.meet(known.reversed()),
            _ => possible,
        })
    }

    /// Takes it that two sizes compare in one of these ways. Gives false if they cannot.
    pub fn assume_ordering(&mut self, x: Size, y: Size, orderings: Orderings) -> bool {
        let possible = self.orderings(x, y);
        if !possible.within(orderings) {
            self.memory.push(Memo::Ordering(x.name, y.name, orderings));
        }
        possible.allows(orderings)
    }

    /// Chooses how two sizes compare.
    pub fn compare(&mut self, x: Size, y: Size) -> Orderings {
        let possible = self.orderings(x, y);
        let mut open =
            [Orderings::LESS, Orderings::EQUAL, Orderings::GREATER].into_iter().filter(|&one| possible.allows(one));
        let chosen = open.nth(self.choose(open.clone().count())).unwrap_or(Orderings::EQUAL);
        self.assume_ordering(x, y, chosen);
        chosen
    }

    /// Chooses the value of an attribute of the inner node in a slot.
    pub fn inner_attribute(&mut self, slot: u8, index: u8, values: usize) -> u8 {
        for memo in &self.memory {
            if let Memo::Attribute(at, which, value) = *memo
                && (at, which) == (slot, index)
            {
                return value;
            }
        }
        let value = self.choose(values) as u8;
        self.memory.push(Memo::Attribute(slot, index, value));
        value
    }

    /// Chooses how a type is held.
    pub fn holding(&mut self, shape: Shape) -> Holding {
        let options = self.universe.classes.holdings(shape).iter().copied();
        self.choose_under(options).unwrap_or(Holding { action: TypeAction::Legal, inner: Type::NONE })
    }

    /// Chooses the value of a type expression.
    pub fn shape(&mut self, ty: &TypeExpr) -> Shape {
        match *ty {
            TypeExpr::Fixed(ty) => Shape::exact(ty),
            TypeExpr::Alias(alias) => {
                let options = self.universe.book.aliases[usize::from(alias)].iter().copied();
                Shape::exact(self.choose_under(options).unwrap_or_default())
            }
            TypeExpr::Of(_) | TypeExpr::MemoryOf(_) => {
                match self.op().info.variables.iter().position(|(shown, _)| shown == ty) {
                    Some(index) => self.variables[index],
                    None => self.unknown(ty),
                }
            }
            TypeExpr::Apply(function, ty) => {
                let shape = self.shape(ty);
                self.apply(function, shape)
            }
            TypeExpr::Like(lane, like) => Shape { lanes: self.shape(like).lanes, ..self.shape(lane) },
        }
    }

    /// Chooses a type that the root's case does not give.
    fn unknown(&mut self, shown: &TypeExpr) -> Shape {
        for memo in &self.memory {
            if let Memo::Unknown(ty, shape) = memo
                && ty == shown
            {
                return *shape;
            }
        }
        let universe = self.universe;
        let shape = match self.rule.and_then(|rule| rule.unknowns.iter().find(|(ty, _)| ty == shown)) {
            None => Shape::exact(Type::NONE),
            Some(&(_, Unknown::Pointer(access))) => {
                self.shape(&universe.book.spaces[usize::from(self.key.spaces[usize::from(access)])].pointer)
            }
            Some(&(_, Unknown::Legal(kind))) => {
                let legal = universe.book.legal.iter().map(|legal| (legal.when, Shape::exact(legal.ty)));
                self.choose_under(legal.filter(|(_, shape)| shape.fits(kind))).unwrap_or(Shape::exact(Type::NONE))
            }
            Some(&(_, Unknown::Any(kind, lanes_of))) => {
                let floats = if kind.float { &Type::FLOATS[..] } else { &[] };
                let lane = match floats.get(self.choose(floats.len() + usize::from(kind.int))) {
                    Some(&float) => Shape::exact(float),
                    None => Shape::int(self.any_size(*shown, Axis::Width)),
                };
                let lanes = match lanes_of {
                    Some(like) => self.shape(&like).lanes,
                    None if kind.vector && (!kind.scalar || self.choose(2) == 1) => self.any_size(*shown, Axis::Lanes),
                    None => Size::exact(0),
                };
                Shape { lanes, ..lane }
            }
        };
        self.memory.push(Memo::Unknown(*shown, shape));
        shape
    }

    fn any_size(&mut self, shown: TypeExpr, axis: Axis) -> Size {
        let size = self.derive(Derivation::Unknown(shown, axis), axis, (1, UNBOUNDED), None, None);
        if self.on_witnesses { self.root_size(size, 0) } else { size }
    }

    fn apply(&mut self, function: TypeFunction, shape: Shape) -> Shape {
        let Shape { width, lanes, .. } = shape;
        let int = |width| Shape { float: None, width, lanes };
        match function {
            TypeFunction::Lo if shape.is_vector() => Shape { lanes: self.half(lanes, Axis::Lanes), ..shape },
            TypeFunction::Hi if shape.is_vector() => Shape { lanes: self.rest(lanes, Axis::Lanes), ..shape },
            TypeFunction::Lo => int(self.half(width, Axis::Width)),
            TypeFunction::Hi => int(self.rest(width, Axis::Width)),
            TypeFunction::Double => {
                let bounds = (2 * width.min, width.max.saturating_mul(2));
                let doubled = Derivation::Double(width.name);
                int(self.derive(doubled, Axis::Width, bounds, Some(width.power), width.shifted(1, true)))
            }
            TypeFunction::Rounded if width.max <= 8 => int(Size::exact(8)),
            TypeFunction::Rounded => int(self.round_up(width, Axis::Width)),
            TypeFunction::Int => int(width),
            TypeFunction::Flat => {
                let bits = self.bits(shape);
                let classified = Derivation::Classified(bits.name);
                let size = self.derive(classified, Axis::Width, (bits.min, bits.max), Some(bits.power), bits.descent);
                Shape::int(if size.value().is_some() { size } else { Size { name: bits.name, ..size } })
            }
            TypeFunction::Lane => Shape { lanes: Size::exact(0), ..shape },
            TypeFunction::Inner => match self.holding(shape) {
                Holding { action: TypeAction::Promote | TypeAction::Widen, inner } if inner != Type::NONE => {
                    Shape::exact(inner)
                }
                Holding { action, .. } => match action {
                    TypeAction::Promote => Shape::int(self.round_up(width, Axis::Width)),
                    TypeAction::Widen => Shape { lanes: self.round_up(lanes, Axis::Lanes), ..shape },
                    TypeAction::Soften | TypeAction::SoftPromote => int(width),
                    TypeAction::Scalarize => self.apply(TypeFunction::Lane, shape),
                    TypeAction::Legal | TypeAction::Expand | TypeAction::Split => shape,
                },
            },
        }
    }

    /// The bits in a whole value. Unlike other sizes, this one may span several classes.
    pub fn bits(&mut self, Shape { width, lanes, .. }: Shape) -> Size {
        if lanes.max <= 1 {
            return width;
        }
        let product = Derivation::Product(width, lanes);
        self.recall(product).unwrap_or_else(|| {
            let (min, max) = (width.min.saturating_mul(lanes.min), width.max.saturating_mul(lanes.max));
            self.remember(product, Size { min, max, power: width.power && lanes.power, name: 0, descent: None })
        })
    }

    fn round_up(&mut self, size: Size, axis: Axis) -> Size {
        if size.power {
            return size;
        }
        let bounds = (size.min, size.max.checked_next_power_of_two().unwrap_or(UNBOUNDED));
        self.derive(Derivation::Rounded(size.name), axis, bounds, Some(true), size.shifted(0, true))
    }

    fn half(&mut self, size: Size, axis: Axis) -> Size {
        let whole = self.round_up(size, axis);
        let bounds = (whole.min / 2, if whole.max == UNBOUNDED { UNBOUNDED } else { whole.max / 2 });
        self.derive(Derivation::Half(whole.name), axis, bounds, Some(true), whole.shifted(-1, true))
    }

    fn rest(&mut self, size: Size, axis: Axis) -> Size {
        let half = self.half(size, axis);
        let bounds = match half.value() {
            _ if size.max <= 1 => return size,
            _ if size.power => return half,
            Some(half) => (size.min.saturating_sub(half).max(1), size.max.min(2 * half - 1).saturating_sub(half)),
            None => (1, half.max),
        };
        self.derive(Derivation::Rest(size.name), axis, bounds, None, size.shifted(-1, false))
    }

    /// Chooses the class of a size that lies within bounds.
    fn derive(
        &mut self,
        derivation: Derivation,
        axis: Axis,
        (min, max): (u32, u32),
        power: Option<bool>,
        descent: Option<Descent>,
    ) -> Size {
        if min >= max {
            return Size::exact(max);
        }
        if let Some(known) = self.recall(derivation) {
            return known;
        }
        let classes = &self.universe.classes;
        let mut open = (if axis == Axis::Width { &classes.widths } else { &classes.lanes }.iter())
            .filter(|class| power.is_none_or(|power| power == class.power))
            .filter_map(|class| Size::between(class.min.max(min), class.max.min(max), class.power));
        let size = open.nth(self.choose(open.clone().count())).unwrap_or(Size::exact(0));
        self.remember(derivation, Size { descent, ..size })
    }

    fn recall(&self, derivation: Derivation) -> Option<Size> {
        self.memory.iter().find_map(|memo| match memo {
            Memo::Size(known, size) if *known == derivation => Some(*size),
            _ => None,
        })
    }

    fn remember(&mut self, derivation: Derivation, size: Size) -> Size {
        let name = (2 * MAX_VARIABLES + 1 + self.memory.len()) as u8;
        let size = size.value().map_or(Size { name, ..size }, Size::exact);
        self.memory.push(Memo::Size(derivation, size));
        size
    }
}
