//! The plan: for each case of each op, the rule that lowers it. The checker proves it total and terminating.

use crate::{Condition, OpInfo, Outline, Pattern, Rewrite, Type, TypeAction};

table_types! {
    /// The rules, and the map from a node to those that apply to it.
    pub struct Plan {
        /// The partition of all types.
        pub classes: TypeClasses,
        /// From an op's root, add the position along each of its dimensions in turn and look here. The last
        /// lookup gives an index into `cases`.
        pub trie: &'static [u32],
        /// The distinct answers.
        pub cases: &'static [Case],
        /// Legalizations and combines.
        pub rewrites: &'static [Rewrite],
        /// Selection patterns.
        pub patterns: &'static [Pattern],
    }

    /// Finitely many classes of types, such that rules treat the members of each alike.
    ///
    /// Scalar classes are: each of [`Type::FLOATS`]; then, for each power of two from 1 to `widest`, the widths
    /// between it and the one before, and the power itself; then wider widths that are not powers of two, and
    /// those that are. Lane classes are: scalar; then the same scheme over `longest`. Some classes are empty.
    pub struct TypeClasses {
        /// The widest integer with a class of its own: a power of two.
        pub widest: u32,
        /// The most lanes with a class of their own: a power of two.
        pub longest: u32,
        /// What is done with each class. The first entry whose condition holds applies.
        pub actions: &'static [&'static [(Condition, Holding)]],
    }

    /// How values of a class of types are held.
    pub struct Holding {
        /// The action.
        pub action: TypeAction,
        /// For a promoted or widened class, the type that holds it, or [`Type::NONE`] for the next power of two.
        pub inner: Type,
    }

    /// One thing that tells the cases of an op apart.
    pub enum Dimension {
        /// The class of the type variable with this index.
        Type(u8),
        /// The value of the attribute with this index.
        Attribute(u8),
        /// One if the first access is aligned to the size of the type in memory, or else zero.
        Aligned,
        /// The index of the address space of the access with this index.
        Space(u8),
    }

    /// What to do with a node.
    pub struct Case {
        /// Improvements to try first, best first.
        pub combines: &'static [Candidate],
        /// How it is lowered. The first entry whose condition holds applies.
        pub lowering: &'static [(Condition, Lowering)],
        /// The patterns that may select it, best first. Where it is native, one of them cannot fail.
        pub patterns: &'static [Candidate],
    }

    /// How a case is lowered.
    pub enum Lowering {
        /// It stays, and a pattern or the runtime selects it.
        Native,
        /// The rewrite with this index replaces it.
        Rewrite(u16),
        /// It becomes a call to the routine that its op names.
        Call,
        /// It is an error with this message.
        Refuse(&'static str),
    }

    /// A rule that may apply to a case.
    pub struct Candidate {
        /// The index of the rewrite or pattern.
        pub rule: u16,
        /// The features under which it exists.
        pub when: Condition,
        /// The traits with which a node is sure to fail its checks: a quick way to skip it.
        pub excludes: Outline,
    }
}

impl Plan {
    /// The index in `cases` for an op, given a node's position along each of its dimensions.
    #[inline(always)]
    pub fn case_index(&self, op: &OpInfo, position: impl Fn(Dimension) -> usize) -> u16 {
        let mut at = op.root;
        for &dimension in op.dimensions {
            at = self.trie[at as usize + position(dimension)];
        }
        at as u16
    }
}

impl TypeClasses {
    /// The number of classes of scalars.
    pub const fn scalar_count(&self) -> usize {
        Type::FLOATS.len() + size_class(2 * self.widest, self.widest) + 1
    }

    /// The number of classes.
    pub const fn count(&self) -> usize {
        self.scalar_count() * (size_class(2 * self.longest, self.longest) + 2)
    }

    /// The class of a type.
    pub fn of(&self, ty: Type) -> usize {
        let scalar = match ty.is_float() {
            true => Type::FLOATS.iter().position(|&float| float == ty.scalar()).unwrap_or(0),
            false => Type::FLOATS.len() + size_class(ty.width(), self.widest),
        };
        match ty.lanes() {
            0 => scalar,
            lanes => scalar + self.scalar_count() * (1 + size_class(lanes, self.longest)),
        }
    }
}

/// Twice the rounded-up logarithm, plus one for a power of two; all sizes above `largest` share one logarithm.
const fn size_class(size: u32, largest: u32) -> usize {
    let level = if size > largest { 2 * largest } else { size.next_power_of_two() }.trailing_zeros();
    2 * level as usize + size.is_power_of_two() as usize
}

impl Holding {
    /// What a value of type `ty` is held as, if it is held as one other value.
    #[inline]
    pub fn inner_of(self, ty: Type) -> Type {
        match self.action {
            TypeAction::Promote | TypeAction::Widen if self.inner != Type::NONE => self.inner,
            TypeAction::Promote => Type::int(ty.width().next_power_of_two()),
            TypeAction::Widen => ty.with_lanes(ty.lanes().next_power_of_two()),
            TypeAction::Soften | TypeAction::SoftPromote => ty.to_int(),
            TypeAction::Scalarize => ty.scalar(),
            TypeAction::Legal | TypeAction::Expand | TypeAction::Split => ty,
        }
    }
}
