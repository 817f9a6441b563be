//! What the machine half asks of the planner: how types are held, and the ops that conventions and spaces need.

use girih_tables::{Binary, Convention, Expr as Number, Holding, Op, Query, Type, TypeAction, TypeExpr, TypeFunction};

use super::form::{FALSE, Held, Input, Need, both, either};
use crate::bdd::Bdd;
use crate::context::{Context, binary, type_name};
use crate::syntax::{Decl, Part};
use crate::{Code, Diagnostic, Result, leak};

const ACTIONS: [(&str, TypeAction); 7] = [
    ("promote", TypeAction::Promote),
    ("expand", TypeAction::Expand),
    ("soft_promote", TypeAction::SoftPromote),
    ("soften", TypeAction::Soften),
    ("scalarize", TypeAction::Scalarize),
    ("widen", TypeAction::Widen),
    ("split", TypeAction::Split),
];

/// Reads `type i8 promote i32 if condition;`.
pub fn action(cx: &Context, decl: &Decl) -> Result<Vec<(Held, Holding)>> {
    let (ty, word, inner) = match &decl.takes(&[Part::Condition])?.head[..] {
        [ty, word] => (ty, word.name()?, None),
        [ty, word, inner] => (ty, word.name()?, Some(inner)),
        _ => return Err(decl.malformed("type i8 promote i32;")),
    };
    let unknown = || Diagnostic::unknown("action", word.text, word.span, ACTIONS.map(|(name, _)| name));
    let &(_, action) = ACTIONS.iter().find(|(name, _)| *name == word.text).ok_or_else(unknown)?;
    let inners = inner.map_or(Ok(vec![(Bdd::TRUE, Type::NONE)]), |inner| cx.types_of(inner))?;
    let mut actions = vec![];
    for (type_when, ty) in cx.types_of(ty)? {
        for &(inner_when, inner) in &inners {
            let when = cx.bdds.and(cx.when(decl)?, cx.bdds.and(type_when, inner_when));
            let holding = Holding { action, inner };
            if cx.is_possible(when) && !suits(holding, ty) {
                let to = if inner == Type::NONE { String::new() } else { format!(" to {}", type_name(inner)) };
                return Err(Diagnostic::new(Code::Mismatch, decl.span, format!("cannot {word} {}{to}", type_name(ty))));
            }
            actions.push((Held { ty, when, span: decl.span }, holding));
        }
    }
    Ok(actions)
}

fn suits(holding: Holding, ty: Type) -> bool {
    let inner = holding.inner_of(ty);
    match holding.action {
        TypeAction::Promote => ty.is_scalar_int() && inner.is_scalar_int() && inner.width() > ty.width(),
        TypeAction::Widen => ty.is_vector() && inner.scalar() == ty.scalar() && inner.lanes() > ty.lanes(),
        _ if holding.inner != Type::NONE => false,
        TypeAction::Expand => ty.is_scalar_int() && ty.width() > 1,
        TypeAction::Soften | TypeAction::SoftPromote => ty.is_float() && !ty.is_vector(),
        TypeAction::Scalarize => ty.lanes() == 1,
        TypeAction::Split => ty.lanes() > 1,
        TypeAction::Legal => false,
    }
}

/// The conversions that each `take A as B` needs, and the transfers of a convention that passes by name.
pub fn carriers(cx: &Context, conventions: &[Convention]) -> Vec<(Bdd, Need)> {
    let span = cx.description.all("convention").last().map_or(cx.description.span(), |decl| decl.span);
    let mut needs = vec![];
    for convention in conventions {
        let banks = convention.arguments.banks.iter().chain(convention.results.banks);
        for &(when, ty, carrier) in banks.flat_map(|bank| bank.types).filter(|(_, ty, carrier)| ty != carrier) {
            let when = cx.bdds.and(cx.import(convention.when), cx.import(when));
            needs.push((when, Need::plain(Op::TO_CARRIER, [carrier, ty].map(TypeExpr::Fixed), span)));
            needs.push((when, Need::plain(Op::FROM_CARRIER, [ty, carrier].map(TypeExpr::Fixed), span)));
        }
        for (when, word) in
            cx.type_variants(convention.word).filter(|_| convention.by_name.is_some()).unwrap_or_default()
        {
            let when = cx.bdds.and(cx.import(convention.when), when);
            for piece in (3..=word.bits().ilog2()).map(|log2| TypeExpr::Fixed(Type::int(1 << log2))) {
                needs.extend([Op::SEND, Op::RECEIVE].map(|op| (when, Need::plain(op, [piece], span))));
            }
        }
    }
    needs
}

/// What every cast between spaces keeps to: both its types are those of addresses. That leaves far fewer cases.
pub fn casts_addresses(cx: &Context) -> Number {
    let is_address = |slot| {
        let lane = TypeExpr::Apply(TypeFunction::Lane, leak(TypeExpr::Of(slot)));
        cx.spaces.iter().map(|space| Number::SameType(lane, space.pointer)).fold(FALSE, either)
    };
    both(is_address(0), is_address(1))
}

/// The casts between two different address spaces, each with the type of its addresses.
pub fn space_casts(cx: &Context) -> Input {
    let space = |access| Number::Query(Query::Space(access), 0);
    let points_into = |access, slot| {
        let lane = TypeExpr::Apply(TypeFunction::Lane, leak(TypeExpr::Of(slot)));
        let is_in = |(index, declared): (i128, &girih_tables::AddressSpace)| {
            both(binary(Binary::Eq, space(access), Number::Literal(index)), Number::SameType(lane, declared.pointer))
        };
        (0..).zip(&cx.spaces).map(is_in).fold(FALSE, either)
    };
    let condition = both(binary(Binary::Ne, space(0), space(1)), both(points_into(0, 1), points_into(1, 0)));
    Input { condition, example: "an `addrspacecast` between the two spaces".to_owned(), intrinsic: None }
}
