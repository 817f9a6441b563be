//! The partition of all types into classes, and how each class is held.

use girih_tables::{Binary, Expr, Holding, Measure, Type, TypeAction, TypeClasses, TypeExpr, TypeKind};

use super::size::{Shape, Size};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::rules::form::{Held, RuleKind, Rulebook, walk, walk_types};
use crate::{Code, Diagnostic, Diagnostics, leak_all};

/// The widest integer and the longest vector that may have classes of their own.
const LIMITS: (u32, u32) = (1 << 12, 1 << 7);
const ACTIONS: usize = TypeAction::Split as usize + 1;

/// The index of a class of types.
pub type ClassIndex = u16;

/// Every class of types.
pub struct Classes {
    /// The partition, without its actions.
    pub partition: TypeClasses,
    /// The classes of integer widths.
    pub widths: Vec<Size>,
    /// The classes of lane counts, without the scalars.
    pub lanes: Vec<Size>,
    list: Vec<Option<Class>>,
}

struct Class {
    shape: Shape,
    /// Under disjoint features.
    holdings: Vec<(Bdd, Holding)>,
    actions: [Bdd; ACTIONS],
}

impl Classes {
    /// Draws the classes finely enough for all that the description mentions.
    pub fn new(cx: &Context, book: &Rulebook) -> Result<Classes, Diagnostics> {
        let partition = partition(book);
        let (widths, lanes) = (Size::classes(partition.widest), Size::classes(partition.longest));
        let mut list: Vec<_> = (0..partition.count()).map(|_| None).collect();
        for lane in Type::FLOATS.into_iter().map(Shape::exact).chain(widths.iter().copied().map(Shape::int)) {
            for &lanes in [Size::exact(0)].iter().chain(&lanes) {
                let shape = Shape { lanes, ..lane };
                list[partition.of(shape.least())] = Some(Class::new(cx, book, shape));
            }
        }
        let classes = Classes { partition, widths, lanes, list };

        let mut errors = Diagnostics::default();
        for held in book.legal.iter().chain(book.actions.iter().map(|(held, _)| held)) {
            if !classes.shape(classes.of(Shape::exact(held.ty))).is_exact() {
                let error = Diagnostic::new(Code::Limit, held.span, format!("`{}` has no class of its own", held.ty));
                errors.push(error.note("widths and lane counts are told apart only at 3 and at powers of two"));
            }
        }
        let ints = book.legal.iter().filter(|legal| legal.ty.is_scalar_int());
        let without = ints.fold(cx.valid, |left, legal| cx.bdds.without(left, legal.when));
        if without.is_possible() {
            let error = Diagnostic::new(Code::Missing, cx.description.span(), "no register class holds an integer");
            errors.push(super::report::under(error, cx, without));
        }
        errors.finish(classes)
    }

    /// The class of a type that lies within one.
    pub fn of(&self, shape: Shape) -> ClassIndex {
        self.partition.of(shape.least()) as ClassIndex
    }

    /// All that the members of a class have in common.
    pub fn shape(&self, class: ClassIndex) -> Shape {
        self.list[usize::from(class)].as_ref().map_or(Shape::exact(Type::NONE), |class| class.shape)
    }

    /// The classes that a type variable ranges over: scalars first, and narrow before wide.
    pub fn of_kind(&self, kind: TypeKind) -> Vec<ClassIndex> {
        (0..self.list.len() as ClassIndex).filter(|&class| self.shape(class).fits(kind)).collect()
    }

    fn class(&self, shape: Shape) -> Option<&Class> {
        self.list[usize::from(self.of(shape))].as_ref()
    }

    /// How a type is held, under disjoint features.
    pub fn holdings(&self, shape: Shape) -> &[(Bdd, Holding)] {
        self.class(shape).map_or(&[], |class| &class.holdings)
    }

    /// The features under which a type has an action.
    pub fn has_action(&self, shape: Shape, action: TypeAction) -> Bdd {
        self.class(shape).map_or(Bdd::FALSE, |class| class.actions[action as usize])
    }

    /// The partition with its actions.
    pub fn table(&self, cx: &Context) -> TypeClasses {
        let holdings = self.list.iter().map(|class| class.as_ref().map_or(&[][..], |class| &class.holdings));
        TypeClasses {
            actions: leak_all(holdings.map(|list| super::tables::first_that_holds(cx, list))),
            ..self.partition
        }
    }
}

impl Class {
    fn new(cx: &Context, book: &Rulebook, shape: Shape) -> Class {
        let plain = |action| Holding { action, inner: Type::NONE };
        let is_own = |held: &Held| Shape::exact(held.ty) == shape;
        let legal = book.legal.iter().filter(|legal| is_own(legal)).map(|legal| (legal.when, plain(TypeAction::Legal)));
        let chosen = book.actions.iter().filter(|(held, _)| is_own(held)).map(|&(held, holding)| (held.when, holding));

        let mut wider: Vec<&Held> = (book.legal.iter())
            .filter(|legal| {
                shape.least().is_scalar_int() && legal.ty.is_scalar_int() && legal.ty.width() > shape.width.max
            })
            .collect();
        wider.sort_by_key(|legal| legal.ty.width());
        let promoted = wider.iter().map(|legal| (legal.when, Holding { action: TypeAction::Promote, inner: legal.ty }));

        let default = match (shape.lanes.value(), shape.float) {
            (Some(0), Some(Type::F16 | Type::BF16)) => TypeAction::SoftPromote,
            (Some(0), Some(_)) => TypeAction::Soften,
            (Some(0), None) if shape.width.power => TypeAction::Expand,
            (Some(0), None) => TypeAction::Promote,
            (Some(1), _) => TypeAction::Scalarize,
            _ => TypeAction::Split,
        };

        let mut class = Class { shape, holdings: vec![], actions: [Bdd::FALSE; ACTIONS] };
        let mut left = Bdd::TRUE;
        for (when, holding) in legal.chain(chosen).chain(promoted).chain([(Bdd::TRUE, plain(default))]) {
            let when = cx.bdds.and(when, left);
            left = cx.bdds.without(left, when);
            if when.is_possible() {
                class.holdings.push((when, holding));
                class.actions[holding.action as usize] = cx.bdds.or(class.actions[holding.action as usize], when);
            }
        }
        class
    }
}

/// The coarsest partition in which each type and threshold of the description falls on the edge of a class.
fn partition(book: &Rulebook) -> TypeClasses {
    let mut types: Vec<Type> = book.legal.iter().map(|legal| legal.ty).collect();
    types.extend(book.actions.iter().flat_map(|(held, holding)| [held.ty, holding.inner]));
    let (mut widest, mut longest) = (128, 1);

    let rules = book.rules.iter().filter(|rule| rule.kind != RuleKind::Combine);
    let guards = rules.flat_map(|rule| rule.guards.iter().chain(rule.arms.iter().flat_map(|arm| &arm.guards)));
    let clauses = book
        .ops
        .iter()
        .flat_map(|op| op.inputs.iter().map(|input| &input.condition).chain([&op.constraint, &op.builtin]));
    for condition in guards.map(|guard| &guard.test).chain(clauses) {
        walk_types(condition, &mut |leaf| {
            if let TypeExpr::Fixed(ty) = leaf {
                types.push(ty);
            }
        });
        walk(condition, &mut |part| {
            if let Expr::Binary(Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le, x, y) = *part
                && let (&Expr::Measure(measure, _), &Expr::Literal(bound))
                | (&Expr::Literal(bound), &Expr::Measure(measure, _)) = (x, y)
            {
                let bound = bound.clamp(0, u16::MAX.into()) as u32;
                match measure {
                    Measure::Width | Measure::Bits => widest = bound.max(widest),
                    Measure::Bytes => widest = (8 * bound).max(widest),
                    Measure::Lanes => longest = bound.max(longest),
                    Measure::Fraction => {}
                }
            }
        });
    }
    let largest = |least: u32, size: fn(Type) -> u32, limit: u32| {
        types.iter().map(|&ty| size(ty)).fold(least, u32::max).next_power_of_two().min(limit)
    };
    TypeClasses {
        widest: largest(widest, Type::width, LIMITS.0),
        longest: largest(longest, Type::lanes, LIMITS.1),
        actions: &[],
    }
}
