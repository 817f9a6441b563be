//! Ops that move bits and lanes, and those that work across the lanes of a vector.

use girih_tables::Type;

use super::{Freedom, Lane, Node, Value};
use crate::word::Word;

/// Each lane of a vector as a scalar.
pub(super) fn scalars<W: Word>(vector: &Value<W>) -> impl Iterator<Item = Value<W>> {
    vector.lanes.iter().map(|lane| Value::splat(vector.ty.scalar(), lane.clone()))
}

impl<W: Word> Node<'_, W> {
    pub(super) fn moving(&mut self, name: &str, operands: &[Value<W>]) -> Option<Value<W>> {
        let (ty, width) = (self.ty, self.ty.width());
        let positions = 0..i128::from(ty.lanes());
        Some(match (name, operands) {
            ("select" | "fork", [test, x, y]) => {
                let lanes = test.lanes.iter().cycle().zip(x.lanes.iter().zip(&y.lanes));
                Value::new(ty, lanes.map(|(test, (x, y))| Lane::choose(&test.bits.is(0), y, x).poisoned(&test.poison)))
            }
            ("poison", []) => Value::poison(ty),
            ("freeze", [x]) => {
                Value::new(ty, x.lanes.iter().map(|x| Lane::new(self.pick(&x.poison, Freedom::Any, x.bits.clone()))))
            }
            ("bitcast", [x]) => x.bitcast(ty, self.environment.big_endian()),
            ("to_carrier", [x]) if width > x.ty.width() => {
                Value::splat(ty, x.lane().map(|x| W::number(width - x.width(), -1).concat(x)))
            }
            ("to_carrier" | "from_carrier", [x]) => Value::splat(ty, x.lane().map(|x| x.zext(width))),
            ("lo", [x]) if x.ty.is_vector() => Value::new(ty, x.lanes[..ty.lanes() as usize].iter().cloned()),
            ("hi", [x]) if x.ty.is_vector() => Value::new(ty, x.lanes[x.ty.lo().lanes() as usize..].iter().cloned()),
            ("pair", [low, high]) if ty.is_vector() => Value::new(ty, low.lanes.iter().chain(&high.lanes).cloned()),
            ("lo", [x]) => Value::splat(ty, x.lane().map(|x| x.zext(width))),
            ("hi", [x]) => Value::splat(ty, x.lane().map(|x| x.extract(x.width() - width, width))),
            ("pair", [low, high]) => {
                Value::splat(ty, high.lane().map(|x| x.concat(low.bits())).poisoned(&low.lane().poison))
            }

            ("splat", [x]) => Value::splat(ty, x.lane().clone()),
            ("extract_lane", [vector, index]) => {
                let found = (0..).zip(&vector.lanes).fold(Value::poison(ty).lane().clone(), |other, (at, lane)| {
                    Lane::choose(&index.bits().is(at), lane, &other)
                });
                Value::splat(ty, found.poisoned(&index.lane().poison))
            }
            ("insert_lane" | "insert_lane_or_keep", [vector, x, index]) => {
                let beyond = index.bits().is_below(ty.lanes()).not().and(&W::truth(name == "insert_lane"));
                let lanes =
                    positions.zip(&vector.lanes).map(|(at, old)| Lane::choose(&index.bits().is(at), x.lane(), old));
                Value::new(ty, lanes.map(|lane| lane.poisoned(&beyond).poisoned(&index.lane().poison)))
            }
            ("last_active_lane", [vector, mask, fallback]) => {
                let lanes = vector.lanes.iter().zip(&mask.lanes);
                let last =
                    lanes.fold(fallback.lane().clone(), |last, (lane, set)| Lane::choose(&set.bits, lane, &last));
                Value::splat(ty, mask.lanes.iter().fold(last, |last, set| last.poisoned(&set.poison)))
            }
            ("step_vector", []) => Value::new(ty, positions.map(|at| Lane::new(W::number(width, at)))),
            ("lanes_below", [base, limit]) => {
                let wide = |x: &Value<W>| x.bits().zext(x.ty.width() + 32);
                let active = |at| base.lane().map(|_| wide(base).add(&wide(base).like(at)).below(&wide(limit)));
                Value::new(ty, positions.map(|at| active(at).poisoned(&limit.lane().poison)))
            }
            ("first_set_lane" | "count_lanes", [vector, rest @ ..]) => {
                let set = W::join(&vector.lanes.iter().map(|lane| lane.bits.is(0).not()).collect::<Vec<_>>());
                let count = if name == "count_lanes" { set.ones() } else { set.trailing_zeros() };
                let none = rest.first().map_or(W::truth(false), |flag| flag.bits().is(0).not().and(&set.is(0)));
                let result = Lane { bits: count.zext(width), poison: none };
                Value::splat(ty, vector.lanes.iter().fold(result, |result, lane| result.poisoned(&lane.poison)))
            }

            (
                "thread_local_address"
                | "launder"
                | "strip_group"
                | "ssa_copy"
                | "expect"
                | "expect_probably"
                | "annotation"
                | "pointer_annotation"
                | "arithmetic_fence",
                [x, ..],
            ) => x.clone(),
            ("is_constant" | "allow_check" | "allow_ubsan_check" | "widenable_condition", _) => {
                Value::of(Type::I1, self.pick(&W::truth(true), Freedom::Any, W::truth(false)))
            }
            ("object_size", [_, least, _, _]) => Value::of(ty, least.bits().is(0).sext(width)),

            _ => {
                let step = match name.strip_prefix("reduce_")? {
                    "fmin" => "fminnum",
                    "fmax" => "fmaxnum",
                    step => step,
                };
                let mut lanes = operands.iter().flat_map(scalars);
                let first = lanes.next()?;
                lanes.try_fold(first, |sum, lane| self.part(step, ty, &[sum, lane]))?
            }
        })
    }
}
