//! The types of the input, and the pool that holds those types and constants that have parts.

use girih_runtime::{Error, Result};
use girih_tables::Type;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::constant::Compound;
use crate::layout::{Alignment, Layout};
use crate::limits;

/// A type of LLVM IR. Structs with the same fields are the same type, whatever their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// An integer, a float or a vector of them.
    Value(Type),
    /// A pointer or a vector of them, as integers, and the index of the address space.
    Pointer {
        ty: Type,
        space: u8,
    },
    /// A struct or an array, by its index in the pool.
    Aggregate(u32),
    Void,
    Label,
    Metadata,
    Token,
    /// A function type, whose details are kept by whoever read it.
    Function,
    /// A type that may be mentioned, but that no value or variable may have.
    Refused(Refusal),
}

/// Why a type cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    Opaque,
    Scalable,
    LongDouble,
    Target,
    Space,
    TooWide,
    TooLarge,
    TooDeep,
}

impl Refusal {
    fn message(self) -> String {
        match self {
            Refusal::Opaque => "a type that is opaque or has no size cannot be used here".into(),
            Refusal::Scalable => "scalable vectors are not supported; compile for an architecture without them, \
                                  such as -march=rv64gc in place of -march=rv64gcv"
                .into(),
            Refusal::LongDouble => "the types x86_fp80 and ppc_fp128 are not supported".into(),
            Refusal::Target => "target extension types, x86_mmx and x86_amx are not supported".into(),
            Refusal::Space => "the target has no such address space, or gives its pointers another width".into(),
            Refusal::TooWide => {
                format!("a type is beyond the limit of {} bits and {} lanes", Type::MAX_BITS, Type::MAX_LANES)
            }
            Refusal::TooLarge => "a type is larger than any address space".into(),
            Refusal::TooDeep => format!("a type nests beyond the limit of {} levels", limits::NESTING),
        }
    }
}

impl Ty {
    pub const I1: Ty = Ty::Value(Type::I1);
    pub const I8: Ty = Ty::Value(Type::I8);
    pub const I32: Ty = Ty::Value(Type::I32);

    #[inline]
    pub fn int(width: u64) -> Result<Ty> {
        match width {
            0 => fail!("an integer type needs at least one bit"),
            _ if width > Type::MAX_BITS.into() => Ok(Ty::Refused(Refusal::TooWide)),
            _ => Ok(Ty::Value(Type::int(width as u32))),
        }
    }

    pub fn vector(lane: Ty, lanes: u64) -> Result<Ty> {
        match lane.machine() {
            None if matches!(lane, Ty::Refused(_)) => Ok(lane),
            Some(ty) if !ty.is_vector() && lanes != 0 => {
                let fits = lanes <= Type::MAX_LANES.into() && lanes * u64::from(ty.width()) <= Type::MAX_BITS.into();
                Ok(if fits { lane.with_lanes(lanes as u32) } else { Ty::Refused(Refusal::TooWide) })
            }
            _ => fail!("a vector needs one or more lanes that are integers, floats or pointers"),
        }
    }

    /// The runtime's type for a scalar or vector.
    #[inline]
    pub fn machine(self) -> Option<Type> {
        match self {
            Ty::Value(ty) | Ty::Pointer { ty, .. } => Some(ty),
            _ => None,
        }
    }

    /// This type's lane, `lanes` times; zero gives the scalar.
    pub fn with_lanes(self, lanes: u32) -> Ty {
        match self {
            Ty::Value(ty) => Ty::Value(ty.with_lanes(lanes)),
            Ty::Pointer { ty, space } => Ty::Pointer { ty: ty.with_lanes(lanes), space },
            other => other,
        }
    }
}

/// The type of a function or of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionType {
    pub result: Ty,
    pub params: SmallVec<[Ty; 6]>,
    pub variadic: bool,
}

/// What a struct or an array is made of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Shape {
    Array { element: Ty, count: u64 },
    Struct { fields: SmallVec<[Ty; 4]>, packed: bool },
}

/// A field of a struct, or an element of an array or vector.
#[derive(Clone, Copy)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    /// How many leaves come before it in the whole.
    pub first_leaf: u32,
}

/// How much room a type takes.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    /// The distance in bytes between neighbours in an array.
    pub size: u64,
    pub align: Alignment,
    /// The number of scalars and vectors in it, which saturates.
    pub leaves: u32,
    depth: u32,
}

/// A scalar or vector within a value.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub ty: Type,
    pub offset: u64,
}

struct Aggregate {
    shape: Shape,
    extent: Extent,
    fields: Box<[Member]>,
}

/// The aggregate types and compound constants of a module, or those that one function adds.
#[derive(Default)]
pub struct Store {
    aggregates: Vec<Aggregate>,
    by_shape: FxHashMap<Shape, u32>,
    pub compounds: Vec<Compound>,
}

impl Store {
    pub fn clear(&mut self) {
        self.aggregates.clear();
        self.by_shape.clear();
        self.compounds.clear();
    }
}

/// A store that threads share, continued by one that may grow.
pub struct Pool<'m> {
    pub layout: &'m Layout,
    pub shared: &'m Store,
    pub own: &'m mut Store,
}

impl<'m> AsMut<Pool<'m>> for Pool<'m> {
    fn as_mut(&mut self) -> &mut Pool<'m> {
        self
    }
}

/// The entry with this index in two lists that follow each other.
#[inline]
pub fn layered<'a, T>(first: &'a [T], second: &'a [T], index: u64) -> Option<&'a T> {
    let index = usize::try_from(index).ok()?;
    first.get(index).or_else(|| second.get(index - first.len()))
}

impl Pool<'_> {
    /// The struct or array type of this shape. It is refused if a member is.
    pub fn aggregate(&mut self, shape: Shape) -> Ty {
        if let Some(&index) = self.shared.by_shape.get(&shape).or_else(|| self.own.by_shape.get(&shape)) {
            return Ty::Aggregate(index);
        }
        match self.lay_out(shape) {
            Ok(aggregate) => {
                let index = (self.shared.aggregates.len() + self.own.aggregates.len()) as u32;
                self.own.by_shape.insert(aggregate.shape.clone(), index);
                self.own.aggregates.push(aggregate);
                Ty::Aggregate(index)
            }
            Err(refusal) => Ty::Refused(refusal),
        }
    }

    fn lay_out(&self, shape: Shape) -> std::result::Result<Aggregate, Refusal> {
        let bounded = |size: Option<u64>| size.filter(|&size| size < 1 << 62).ok_or(Refusal::TooLarge);
        let mut members = vec![];
        let mut whole = Extent::default();
        match shape {
            Shape::Array { element, count } => {
                whole = self.try_extent(element)?;
                whole.size = bounded(whole.size.checked_mul(count))?;
                whole.leaves = whole.leaves.saturating_mul(count.try_into().unwrap_or(u32::MAX));
            }
            Shape::Struct { ref fields, packed } => {
                for &ty in fields {
                    let field = self.try_extent(ty)?;
                    let align = if packed { 0 } else { field.align.abi };
                    let offset = whole.size.next_multiple_of(1 << align);
                    members.push(Member { ty, offset, first_leaf: whole.leaves });
                    whole.size = bounded(offset.checked_add(field.size))?;
                    whole.align.abi = whole.align.abi.max(align);
                    whole.leaves = whole.leaves.saturating_add(field.leaves);
                    whole.depth = whole.depth.max(field.depth);
                }
                whole.align.abi = whole.align.abi.max(if packed { 0 } else { self.layout.structs.abi });
                whole.align.preferred = whole.align.abi.max(self.layout.structs.preferred);
                whole.size = whole.size.next_multiple_of(1 << whole.align.abi);
            }
        }
        whole.depth += 1;
        if whole.depth > limits::NESTING {
            return Err(Refusal::TooDeep);
        }
        Ok(Aggregate { shape, extent: whole, fields: members.into() })
    }

    #[inline]
    fn aggregate_at(&self, index: u32) -> &Aggregate {
        layered(&self.shared.aggregates, &self.own.aggregates, index.into()).expect("a type is used with its own pool")
    }

    #[inline]
    fn try_extent(&self, ty: Ty) -> std::result::Result<Extent, Refusal> {
        let (ty, align) = match ty {
            Ty::Pointer { ty, space } if !ty.is_vector() => (ty, self.layout.pointer_alignment(ty, space)),
            Ty::Value(ty) | Ty::Pointer { ty, .. } => (ty, self.layout.alignment(ty)),
            Ty::Aggregate(index) => return Ok(self.aggregate_at(index).extent),
            Ty::Refused(refusal) => return Err(refusal),
            _ => return Err(Refusal::Opaque),
        };
        let spare = (1 << align.abi) - 1;
        Ok(Extent { size: (u64::from(ty.bytes()) + spare) & !spare, align, leaves: 1, depth: 0 })
    }

    /// How much room a type takes, if it has a size.
    #[inline]
    pub fn extent(&self, ty: Ty) -> Result<Extent> {
        self.try_extent(ty).map_err(|refusal| Error::new(refusal.message()))
    }

    #[inline]
    pub fn shape(&self, ty: Ty) -> Option<&Shape> {
        match ty {
            Ty::Aggregate(index) => Some(&self.aggregate_at(index).shape),
            _ => None,
        }
    }

    /// The number of fields, elements or lanes; zero for other types.
    pub fn member_count(&self, ty: Ty) -> u64 {
        match self.shape(ty) {
            Some(Shape::Array { count, .. }) => *count,
            Some(Shape::Struct { fields, .. }) => fields.len() as u64,
            None => ty.machine().map_or(0, |ty| ty.lanes().into()),
        }
    }

    /// A field, element or lane.
    pub fn member(&self, ty: Ty, index: u64) -> Result<Member> {
        if index >= self.member_count(ty) {
            return Err(self.unexpected(ty, &format!("a type with a member at index {index}")));
        }
        let Ty::Aggregate(id) = ty else {
            let width = ty.machine().map_or(0, Type::width);
            return Ok(Member { ty: ty.with_lanes(0), offset: index * u64::from(width) / 8, first_leaf: 0 });
        };
        let aggregate = self.aggregate_at(id);
        let Shape::Array { element, .. } = aggregate.shape else {
            return Ok(aggregate.fields[index as usize]);
        };
        let Extent { size, leaves, .. } = self.extent(element)?;
        Ok(Member { ty: element, offset: index * size, first_leaf: leaves.saturating_mul(index as u32) })
    }

    /// The number of scalars and vectors that a value of this type is made of.
    #[inline]
    pub fn leaf_count(&self, ty: Ty) -> Result<u32> {
        match ty {
            Ty::Value(_) | Ty::Pointer { .. } => Ok(1),
            Ty::Void => Ok(0),
            Ty::Token => fail!("values of type token are not supported"),
            _ => match self.extent(ty)? {
                Extent { leaves: ..=limits::LEAVES, size: ..=0xffff_ffff, .. } => Ok(self.extent(ty)?.leaves),
                _ => fail!("an aggregate value is beyond the limit of {} scalars; keep it in memory", limits::LEAVES),
            },
        }
    }

    /// Appends the scalars and vectors that a value of this type, which lies at `offset`, is made of.
    pub fn leaves(&self, ty: Ty, offset: u64, leaves: &mut Leaves) -> Result<()> {
        if let Some(ty) = ty.machine() {
            leaves.push(Leaf { ty, offset });
        } else if self.leaf_count(ty)? != 0 {
            for index in 0..self.member_count(ty) {
                let member = self.member(ty, index)?;
                self.leaves(member.ty, offset + member.offset, leaves)?;
            }
        }
        Ok(())
    }

    /// Fails unless the types are the same.
    #[inline]
    pub fn expect(&self, found: Ty, wanted: Ty) -> Result<()> {
        if found == wanted { Ok(()) } else { Err(self.mismatch(found, wanted)) }
    }

    #[cold]
    fn mismatch(&self, found: Ty, wanted: Ty) -> Error {
        let found = if matches!(wanted, Ty::Refused(_)) { wanted } else { found };
        self.unexpected(found, &format!("a value of type {}", self.show(wanted)))
    }

    /// The error for a type that is not what its place needs.
    #[cold]
    pub fn unexpected(&self, found: Ty, wanted: &str) -> Error {
        Error::new(match found {
            Ty::Refused(refusal) => refusal.message(),
            _ => format!("expected {wanted}, found {}", self.show(found)),
        })
    }

    /// A type as LLVM writes it, with the inner parts of large aggregates left out.
    pub fn show(&self, ty: Ty) -> String {
        self.show_to_depth(ty, 2)
    }

    fn show_to_depth(&self, ty: Ty, depth: u32) -> String {
        let inner = |ty| self.show_to_depth(ty, depth - 1);
        match ty {
            Ty::Value(ty) => ty.to_string(),
            Ty::Pointer { ty: lanes, .. } if lanes.is_vector() => {
                format!("<{} x {}>", lanes.lanes(), self.show(ty.with_lanes(0)))
            }
            Ty::Pointer { space: 0, .. } => "ptr".into(),
            Ty::Pointer { space, .. } => {
                format!("ptr addrspace({})", self.layout.tables.spaces[usize::from(space)].number)
            }
            Ty::Aggregate(index) => match &self.aggregate_at(index).shape {
                Shape::Array { element, count } if depth > 0 => format!("[{count} x {}]", inner(*element)),
                Shape::Struct { fields, packed } if depth > 0 && fields.len() <= 8 => {
                    let fields = fields.iter().copied().map(inner).collect::<Vec<_>>().join(", ");
                    if *packed { format!("<{{ {fields} }}>") } else { format!("{{ {fields} }}") }
                }
                Shape::Array { .. } => "[...]".into(),
                Shape::Struct { .. } => "{ ... }".into(),
            },
            Ty::Void => "void".into(),
            Ty::Label => "label".into(),
            Ty::Metadata => "metadata".into(),
            Ty::Token => "token".into(),
            Ty::Function => "a function type".into(),
            Ty::Refused(_) => "an unsupported type".into(),
        }
    }
}

/// The leaves of one value.
pub type Leaves = SmallVec<[Leaf; 2]>;
