//! Kinds of immediate operand, and whether a computed number is of one.

use girih_tables::{Binary, Expr as Number, Immediate, ImmediateId, RelocationId, Slot, Unary};

use super::{Names, codes};
use crate::bdd::Bdd;
use crate::context::{Context, Scope, binary, choose, unary};
use crate::syntax::{Decl, Expr, ExprKind, Name, Part};
use crate::{Diagnostics, Result, leak_all};

/// The most values of a number on which a guard is tried, to show that it always holds.
const MOST_TRIED: i128 = 64;

/// A target's kinds of immediate operand.
#[derive(Debug)]
pub struct Immediates {
    /// The kinds by [`ImmediateId`].
    pub list: Vec<Immediate>,
    names: Names<u16>,
}

/// The scope of an expression of one `value`.
pub struct ValueScope;

impl Scope for ValueScope {
    fn number(&self, _: &Context, expr: &Expr) -> Option<Result<Number>> {
        expr.is("value").then_some(Ok(Number::Value(0)))
    }
}

impl Immediates {
    /// The kind of a `symbol` operand, which is never a number. Its relocation is `bare`, if the target declares that.
    pub const SYMBOL: ImmediateId = ImmediateId(0);

    pub(super) fn new(cx: &Context, relocations: &Names<u8>) -> Result<Immediates, Diagnostics> {
        let bare = leak_all(relocations.find("bare").map(RelocationId));
        let symbol = Immediate { guard: Some(Number::Literal(0)), relocations: bare, ..plain("symbol", 0, 0) };
        let (mut immediates, mut errors) =
            (Immediates { list: vec![symbol], names: Names::new("immediate") }, Diagnostics::default());
        immediates.names.add(Name { text: symbol.name, span: cx.description.span() })?;
        for decl in cx.description.all("immediate") {
            let named = decl.single().and_then(Expr::name).and_then(|name| immediates.names.add(name).map(|_| name));
            immediates.list.extend(errors.report(named.and_then(|name| read(cx, decl, name, relocations))));
        }
        errors.finish(immediates)
    }

    /// The kind with a name, if there is one.
    pub fn find(&self, name: &str) -> Option<ImmediateId> {
        self.names.find(name).map(ImmediateId)
    }

    /// Whether every number of one kind is of another, as far as their bounds and their codes show.
    pub fn is_within(&self, narrow: ImmediateId, wide: Option<ImmediateId>) -> bool {
        let (Some(wide), narrow) = (wide.map(|id| &self.list[id.index()]), &self.list[narrow.index()]) else {
            return false;
        };
        let has_only_codes = narrow.is_coded() && narrow.literal.is_none();
        has_only_codes && narrow.codes.iter().all(|&(value, _)| wide.accepts(value, |_| false))
            || acceptance(wide, Number::Value(0), &|_| Some(*narrow)) == Number::Literal(1)
    }

    /// Whether the numbers of one kind have the bits that they would have in a wider one.
    pub fn encodes_alike(&self, narrow: ImmediateId, wide: ImmediateId) -> bool {
        let (narrow, wide) = (&self.list[narrow.index()], &self.list[wide.index()]);
        (narrow.bias, narrow.is_coded()) == (wide.bias, wide.is_coded())
            && narrow.codes.iter().all(|code| wide.codes.contains(code))
    }

    /// The kind with a name.
    pub fn get(&self, name: Name) -> Result<ImmediateId> {
        self.names.get(name).map(ImmediateId)
    }
}

fn plain(name: &'static str, min: i64, max: i64) -> Immediate {
    Immediate {
        name,
        min,
        max,
        step: 1,
        guard: None,
        printed: None,
        hexadecimal: None,
        label: None,
        names: &[],
        is_target: false,
        relocations: &[],
        bias: 0,
        default: None,
        codes: &[],
        literal: None,
        modifiers: &[],
    }
}

fn read(cx: &Context, decl: &Decl, name: Name, relocations: &Names<u8>) -> Result<Immediate> {
    // A `foreach` leaves conditions that its variables settle.
    let mut decl = decl.clone();
    decl.clauses.retain(|clause| cx.when(clause).ok() != Some(Bdd::FALSE));
    decl.clauses
        .iter_mut()
        .filter(|clause| cx.when(clause).ok() == Some(Bdd::TRUE))
        .for_each(|it| it.conditions.clear());
    let decl = &decl;
    decl.takes(&[Part::Values, Part::Clauses, Part::Condition])?;
    decl.only(&[
        "step",
        "only",
        "printed",
        "hexadecimal",
        "labelled",
        "names",
        "target",
        "relocations",
        "bias",
        "default",
        "code",
        "literal",
        "modifier",
    ])?;
    let (min, max) = range(cx, decl.value()?)?;
    let mut immediate = Immediate { is_target: decl.flag("target")?, ..plain(name.text, min, max) };
    if let Some(step) = decl.setting("step")? {
        immediate.step = cx.integer(step)?;
        let mask = i64::from(immediate.step) - 1;
        if !immediate.step.is_power_of_two() || min & mask != 0 {
            return Err(step.expected("a power of two that divides the least value"));
        }
        immediate.max &= !mask;
    }
    for clause in decl.all("only") {
        let guard = cx.number(clause.takes(&[])?.single()?, &ValueScope)?;
        immediate.guard = Some(immediate.guard.map_or(guard, |earlier| binary(Binary::Both, earlier, guard)));
    }
    immediate.printed = decl.setting("printed")?.map(|printed| cx.number(printed, &ValueScope)).transpose()?;
    immediate.label = decl.setting("labelled")?.map(|label| cx.string(label)).transpose()?;
    immediate.hexadecimal = decl.setting("hexadecimal")?.map(|prefix| cx.string(prefix)).transpose()?;
    immediate.bias = decl.setting("bias")?.map_or(Ok(0), |bias| cx.integer(bias))?;
    codes::read_codes(cx, decl, &mut immediate)?;
    codes::read_modifiers(cx, decl, &mut immediate)?;
    if let Some(default) = decl.setting("default")? {
        let value = Some(cx.integer(default)?).filter(|&value| immediate.accepts(value, |_| true));
        immediate.default = Some(value.ok_or_else(|| default.expected(&format!("a value of `{name}`")))?);
    }
    let mut names = vec![];
    for clause in decl.all("names") {
        let pairs = clause.takes(&[Part::Values])?.pairs()?.into_iter().map(|(word, value)| {
            let (word, number) = (word.string().or_else(|_| word.name().map(|name| name.text))?, cx.integer(value)?);
            let accepted = immediate.accepts(number, |condition| cx.is_possible(cx.import(condition)));
            if accepted { Ok((number, word)) } else { Err(value.expected(&format!("a value of `{name}`"))) }
        });
        names.extend(pairs.collect::<Result<Vec<_>>>()?);
    }
    immediate.names = leak_all(names);
    if let Some((_, clause)) = cx.clauses(decl, "relocations")?.into_iter().find(|&(when, _)| cx.is_possible(when)) {
        let ids = clause.some()?.iter().map(|name| relocations.get(name.name()?).map(RelocationId));
        immediate.relocations = leak_all(ids.collect::<Result<Vec<_>>>()?);
    }
    Ok(immediate)
}

fn range(cx: &Context, expr: &Expr) -> Result<(i64, i64)> {
    let (min, max): (i128, i128) = match &expr.kind {
        ExprKind::Range(min, max) => (cx.integer(min)?, cx.integer(max)?),
        ExprKind::Call(head, arguments) if arguments.len() == 1 => {
            match (head.name.text, cx.integer::<u8>(&arguments[0])?) {
                ("signed", bits @ 1..=64) => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
                ("unsigned", bits @ 1..=63) => (0, (1 << bits) - 1),
                _ => (1, 0),
            }
        }
        _ => (1, 0),
    };
    if min > max {
        return Err(expr.expected("`signed(1)` to `signed(64)`, `unsigned(1)` to `unsigned(63)`, or `least..greatest`"));
    }
    Ok((expr.fit(min)?, expr.fit(max)?))
}

/// The condition for a number to be a value of an immediate, without the tests that it cannot fail.
///
/// `kind_of` gives the kind of immediate that a slot is known to hold.
pub fn acceptance(immediate: &Immediate, number: Number, kind_of: &dyn Fn(Slot) -> Option<Immediate>) -> Number {
    let known = Bounds::of(&number, kind_of);
    let (min, max, step) = (i128::from(immediate.min), i128::from(immediate.max), i128::from(immediate.step));
    let low_bits = binary(Binary::And, number, Number::Literal(step - 1));
    let has_guard =
        matches!(number, Number::Value(slot) if kind_of(slot).is_some_and(|kind| kind.guard == immediate.guard));
    let passes_always = |guard: &Number| {
        let passes =
            |value| matches!(with_value(guard, Number::Literal(value)), Number::Literal(answer) if answer != 0);
        known.max.saturating_sub(known.min) < MOST_TRIED && (known.min..=known.max).all(passes)
    };
    let tests = [
        (known.min < min).then(|| binary(Binary::Le, Number::Literal(min), number)),
        (known.max > max).then(|| binary(Binary::Le, number, Number::Literal(max))),
        (known.zeros < step.trailing_zeros()).then(|| unary(Unary::Not, low_bits)),
        immediate.guard.filter(|guard| !has_guard && !passes_always(guard)).map(|guard| with_value(&guard, number)),
    ];
    tests.into_iter().flatten().reduce(|all, test| binary(Binary::Both, all, test)).unwrap_or(Number::Literal(1))
}

/// Whether a number has a code of its own, whatever it turns out to be.
pub(super) fn is_inline(immediate: &Immediate, number: &Number) -> bool {
    let Bounds { min, max, .. } = Bounds::of(number, &|_| None);
    max.saturating_sub(min) < immediate.codes.len() as i128
        && (min..=max).all(|value| immediate.code_of(value as i64).is_some())
}

/// A guard's value for a number.
fn with_value(guard: &Number, value: Number) -> Number {
    match *guard {
        Number::Value(_) => value,
        Number::Unary(function, x) => unary(function, with_value(x, value)),
        Number::Binary(function, x, y) => binary(function, with_value(x, value), with_value(y, value)),
        Number::Choose(test, yes, no) => choose(with_value(test, value), with_value(yes, value), with_value(no, value)),
        leaf => leaf,
    }
}

/// What is known of a number: its least and greatest values, and how many of its low bits are zero.
#[derive(Clone, Copy)]
struct Bounds {
    min: i128,
    max: i128,
    zeros: u32,
}

impl Bounds {
    const ANY: Bounds = Bounds { min: i128::MIN, max: i128::MAX, zeros: 0 };

    const SLOT: Bounds = Bounds { min: i64::MIN as i128, max: i64::MAX as i128, zeros: 0 };

    fn of(number: &Number, kind_of: &dyn Fn(Slot) -> Option<Immediate>) -> Bounds {
        let of = |number| Bounds::of(number, kind_of);
        match *number {
            Number::Literal(value) => Bounds { min: value, max: value, zeros: value.trailing_zeros() },
            Number::Value(slot) => kind_of(slot).map_or(Bounds::SLOT, |kind| Bounds {
                min: kind.min.into(),
                max: kind.max.into(),
                zeros: kind.step.trailing_zeros(),
            }),
            Number::Unary(Unary::Negate, x) => of(&Number::Literal(0)).apply(Binary::Sub, of(x)).unwrap_or(Bounds::ANY),
            Number::Binary(function, x, y) => of(x).apply(function, of(y)).unwrap_or(Bounds::ANY),
            Number::Choose(_, yes, no) => {
                let (x, y) = (of(yes), of(no));
                Bounds { min: x.min.min(y.min), max: x.max.max(y.max), zeros: x.zeros.min(y.zeros) }
            }
            _ => Bounds::ANY,
        }
    }

    fn apply(self, function: Binary, y: Bounds) -> Option<Bounds> {
        let (x, both) = (self, self.zeros.min(y.zeros));
        let count = u32::try_from(y.min).ok().filter(|&count| y.min == y.max && count < 127);
        let (min, max, zeros) = match function {
            Binary::Add => (x.min.checked_add(y.min)?, x.max.checked_add(y.max)?, both),
            Binary::Sub => (x.min.checked_sub(y.max)?, x.max.checked_sub(y.min)?, both),
            Binary::And => (0, [x, y].iter().filter(|it| it.min >= 0).map(|it| it.max).min()?, x.zeros.max(y.zeros)),
            Binary::Shl => (x.min.checked_mul(1 << count?)?, x.max.checked_mul(1 << count?)?, x.zeros + count?),
            Binary::Shr => (x.min >> count?, x.max >> count?, x.zeros.saturating_sub(count?)),
            Binary::Min => (x.min.min(y.min), x.max.min(y.max), both),
            Binary::Max => (x.min.max(y.min), x.max.max(y.max), both),
            Binary::SignExtend => (-1 << count?.checked_sub(1)?, (1 << (count? - 1)) - 1, x.zeros),
            Binary::ZeroExtend => (0, (1 << count?) - 1, x.zeros),
            _ => return None,
        };
        Some(Bounds { min, max, zeros })
    }
}
