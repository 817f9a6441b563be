//! Cases: which there are, and which a node that a rule makes falls into.

use girih_tables::{AccessExpr, Dimension, Expr, Op, Type, TypeExpr};

use super::classes::ClassIndex;
use super::size::{Orderings, Shape};
use super::universe::Universe;
use super::world::World;
use crate::bdd::Bdd;
use crate::rules::form::{MAX_ACCESSES, MAX_ATTRIBUTES, MAX_VARIABLES, Need};

/// A case. What is not one of its op's dimensions is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// The op.
    pub op: Op,
    /// The class of each type variable.
    pub types: [ClassIndex; MAX_VARIABLES],
    /// The value of each attribute.
    pub attributes: [u8; MAX_ATTRIBUTES],
    /// Whether the first access is aligned.
    pub aligned: bool,
    /// The address space of each access.
    pub spaces: [u8; MAX_ACCESSES],
}

impl Key {
    /// An attribute that has no value yet.
    pub const OPEN: u8 = u8::MAX;

    /// The first position along each of an op's dimensions.
    pub fn new(op: Op) -> Key {
        Key {
            op,
            types: Default::default(),
            attributes: Default::default(),
            aligned: false,
            spaces: Default::default(),
        }
    }

    /// Its position along a dimension.
    pub fn position(self, dimension: Dimension) -> usize {
        match dimension {
            Dimension::Type(index) => self.types[usize::from(index)].into(),
            Dimension::Attribute(index) => self.attributes[usize::from(index)].into(),
            Dimension::Aligned => self.aligned.into(),
            Dimension::Space(index) => self.spaces[usize::from(index)].into(),
        }
    }

    fn moved(mut self, dimension: Dimension, position: usize) -> Key {
        match dimension {
            Dimension::Type(index) => self.types[usize::from(index)] = position as ClassIndex,
            Dimension::Attribute(index) => self.attributes[usize::from(index)] = position as u8,
            Dimension::Aligned => self.aligned = position != 0,
            Dimension::Space(index) => self.spaces[usize::from(index)] = position as u8,
        }
        self
    }
}

/// What comes of making a node.
pub enum Made {
    /// A node of this case, with these type variables.
    Node(Key, [Shape; MAX_VARIABLES]),
    /// Nothing, as when a cast has nothing to do.
    Nothing,
    /// Its types or attributes are not of the kinds that its op takes.
    Invalid,
}

/// The cases of an op in the order of their positions, and the features under which each exists.
pub fn enumerate(universe: &Universe, op: Op) -> Vec<(Key, Bdd)> {
    let decl = universe.op(op);
    let mut world = World::new(universe);
    let mut exists = |key: Key| world.possibly(|world| world.enter(key));
    let dimensions = universe.dimensions(op);
    let (types, others) = dimensions.split_at(decl.info.variables.len());

    let mut keys = vec![Key { aligned: decl.has_memory_type(), ..Key::new(op) }];
    for (index, &(dimension, _)) in types.iter().enumerate() {
        let classes = universe.classes.of_kind(decl.info.variables[index].1);
        let lanes = |key: &Key, index: u8| universe.classes.shape(key.types[usize::from(index)]).lanes;
        keys = (keys.iter())
            .flat_map(|key| classes.iter().map(move |&class| key.moved(dimension, class.into())))
            .filter(|key| {
                decl.same_lanes.is_none_or(|(x, y)| usize::from(y) != index || lanes(key, x) == lanes(key, y))
            })
            .collect();
    }
    if !others.is_empty() {
        keys.retain(|&key| exists(Key { attributes: [Key::OPEN; MAX_ATTRIBUTES], ..key }).is_possible());
    }
    for &(dimension, count) in others {
        keys = keys.iter().flat_map(|key| (0..count).map(move |position| key.moved(dimension, position))).collect();
    }
    keys.into_iter().map(|key| (key, exists(key))).filter(|&(_, when)| universe.is_feasible(when)).collect()
}

impl World<'_> {
    /// Takes it that the root is a node that can exist. Gives false if it cannot.
    pub(super) fn is_admitted(&mut self) -> bool {
        let op = self.op();
        let [result, operand, _] = self.variables;
        self.assume(&op.constraint)
            && (self.key.aligned || !op.has_memory_type() || !self.is_one_byte(&op.info.memory))
            && !(self.key.op == Op::BITCAST && self.is_idle_bitcast(result, operand))
    }

    fn is_one_byte(&mut self, ty: &TypeExpr) -> bool {
        let shape = self.shape(ty);
        self.bits(shape).max <= 8
    }

    /// Whether two types, which have the same number of bits, are the same.
    fn is_idle_bitcast(&mut self, x: Shape, y: Shape) -> bool {
        let may_be_equal = |x, y| self.orderings(x, y).allows(Orderings::EQUAL);
        x.float == y.float
            && may_be_equal(x.lanes, y.lanes)
            && may_be_equal(x.width, y.width)
            && (self.orderings(x.lanes, y.lanes) == Orderings::EQUAL
                || self.compare(x.width, y.width) == Orderings::EQUAL)
    }

    /// The case with these types and attributes, aligned and in the default space.
    pub fn key_of(&mut self, op: Op, types: &[TypeExpr], attributes: &[Expr]) -> Option<(Key, [Shape; MAX_VARIABLES])> {
        let decl = self.universe.op(op);
        let mut key = Key { aligned: decl.has_memory_type(), ..Key::new(op) };
        let mut shapes = [Shape::exact(Type::NONE); MAX_VARIABLES];
        for (index, (ty, &(_, kind))) in types.iter().zip(decl.info.variables).enumerate() {
            shapes[index] = Some(self.shape(ty)).filter(|shape| shape.fits(kind))?;
            key.types[index] = self.universe.classes.of(shapes[index]);
        }
        for (index, (value, names)) in attributes.iter().zip(decl.info.attributes).enumerate() {
            if self.universe.is_decisive(op, index) {
                let value = self.number(value);
                let (min, max) = (value.min.max(0), value.max.min(names.len() as i128 - 1));
                let options = usize::try_from(max.checked_sub(min)?).ok()? + 1;
                key.attributes[index] = min as u8 + self.choose(options) as u8;
            }
        }
        Some((key, shapes))
    }

    /// Chooses what comes of making a node. Its op's `where` is left to the caller.
    pub fn make(&mut self, need: &Need) -> Made {
        if need.only_for_vectors && !self.shape(&need.types[0]).is_vector() {
            return Made::Nothing;
        }
        let Some((mut key, shapes)) = self.key_of(need.op, &need.types, need.attributes) else { return Made::Invalid };
        let [result, operand, _] = shapes;
        let same_lanes = self.orderings(result.lanes, operand.lanes).allows(Orderings::EQUAL);
        match need.op {
            Op::ZEXT | Op::SEXT | Op::ANYEXT | Op::TRUNC if same_lanes => {
                match self.compare(result.width, operand.width) {
                    Orderings::EQUAL => return Made::Nothing,
                    Orderings::LESS => key.op = Op::TRUNC,
                    _ if need.op == Op::TRUNC => key.op = Op::ANYEXT,
                    _ => {}
                }
            }
            Op::FPEXT | Op::FPTRUNC if same_lanes && result.float == operand.float => return Made::Nothing,
            Op::BITCAST if self.is_idle_bitcast(result, operand) => return Made::Nothing,
            _ => {}
        }
        self.place(&mut key, shapes, need.accesses);
        Made::Node(key, shapes)
    }

    /// Chooses the address spaces and the alignment of a node.
    pub fn place(&mut self, key: &mut Key, shapes: [Shape; MAX_VARIABLES], accesses: &[AccessExpr]) {
        let decl = self.universe.op(key.op);
        for index in 0..usize::from(decl.info.accesses) {
            key.spaces[index] = match accesses.get(index) {
                Some(&AccessExpr::Moved(from, _) | &AccessExpr::Around(from)) => self.key.spaces[usize::from(from)],
                Some(&AccessExpr::Own(space)) => space,
                None => self.choose(self.universe.book.spaces.len()) as u8,
            };
        }
        if !decl.has_memory_type() {
            return;
        }
        let memory = self.as_root(*key, shapes, |world| world.shape(&decl.info.memory));
        let bits = self.bits(memory);
        let known = match accesses.first() {
            _ if bits.max <= 8 => Some(true),
            Some(AccessExpr::Own(_) | AccessExpr::Around(_)) => Some(true),
            Some(AccessExpr::Moved(0, Expr::Literal(0))) if self.op().has_memory_type() => {
                let before = self.shape(&self.op().info.memory);
                let before = self.bits(before);
                let orderings = self.orderings(bits, before);
                match self.key.aligned {
                    true => orderings.within(Orderings::AT_MOST) || bits.max.div_ceil(8) <= before.min.div_ceil(8),
                    false => orderings.within(Orderings::AT_LEAST),
                }
                .then_some(self.key.aligned)
            }
            _ => None,
        };
        key.aligned = known.unwrap_or_else(|| self.choose(2) == 1);
    }

    /// Takes it that a node meets its op's `where`. Gives false if it cannot.
    pub fn admits(&mut self, key: Key, shapes: [Shape; MAX_VARIABLES]) -> bool {
        self.as_root(key, shapes, World::is_admitted)
    }

    /// Runs a computation with another node as the root.
    pub(super) fn as_root<T>(
        &mut self,
        key: Key,
        shapes: [Shape; MAX_VARIABLES],
        run: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let root = (self.key, self.variables);
        (self.key, self.variables) = (key, shapes);
        let result = run(self);
        (self.key, self.variables) = root;
        result
    }
}
