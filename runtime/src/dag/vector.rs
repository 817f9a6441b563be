//! Vectors from their lanes, and back.

use girih_tables::{Op, Type};

use super::builder::Values;
use super::held::Shape;
use super::{Builder, NO_VALUE};
use crate::ir::Value;

impl Builder<'_> {
    /// A vector of these lanes. Any that are missing at the end are poison.
    pub(super) fn vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        match self.shape(ty) {
            _ if lanes.is_empty() => self.apply(Op::POISON, ty, &[]),
            Shape::Wrapped(inner) => {
                let inner = if inner.is_vector() { self.vector(inner, lanes) } else { lanes[0] };
                self.wrap(ty, inner)
            }
            Shape::Paired(low, high) => {
                let (below, above) = lanes.split_at(lanes.len().min(low.lanes() as usize));
                let (low, high) = (self.vector(low, below), self.vector(high, above));
                self.pair(ty, low, high)
            }
            Shape::Whole => {
                let mut vector = self.apply(Op::SPLAT, ty, &lanes[..1]);
                for (index, &lane) in lanes.iter().enumerate().filter(|&(_, &lane)| lane != lanes[0]) {
                    let index = self.constant(Type::I32, index as i128);
                    vector = self.apply(Op::INSERT_LANE, ty, &[vector, lane, index]);
                }
                vector
            }
        }
    }

    /// Notes what a rule has made of a `pair`, so that taking that apart again costs nothing.
    pub(super) fn remember_halves(&mut self, pair: Value, whole: Value) {
        // The halves are at hand wherever the whole is, if that has just been made in this block.
        if whole > pair && self.dag.ty(pair).is_vector() && self.dag.notes[whole].home == self.block {
            self.scratch.halves.insert(whole, [0, 1].map(|half| self.dag.operands(pair)[half]));
        }
    }

    /// The lane at a known position, if the vector is held as its lanes or as its halves.
    pub(super) fn held_lane(&mut self, whole: Value, index: i64) -> Option<Value> {
        let (mut vector, mut index) = (whole, u32::try_from(index).ok().filter(|&it| it < self.dag.ty(whole).lanes())?);
        loop {
            match self.dag.notes[vector].parts {
                [lane, NO_VALUE] if lane != NO_VALUE && !self.dag.ty(lane).is_vector() => return Some(lane),
                [_, NO_VALUE] if vector == whole => return None,
                [_, NO_VALUE] => break,
                [low, _] if index < self.dag.ty(low).lanes() => vector = low,
                [low, high] => (vector, index) = (high, index - self.dag.ty(low).lanes()),
            }
        }
        let index = self.constant(Type::I32, index.into());
        Some(self.apply(Op::EXTRACT_LANE, self.dag.ty(vector).scalar(), &[vector, index]))
    }

    /// Appends a vector's lanes.
    pub(super) fn lanes(&mut self, vector: Value, lanes: &mut Values) {
        let (ty, [low, high]) = (self.dag.ty(vector), self.dag.notes[vector].parts);
        if high != NO_VALUE {
            self.lanes(low, lanes);
            return self.lanes(high, lanes);
        }
        if let Some(lane) = self.held_lane(vector, 0) {
            return lanes.push(lane);
        }
        for index in 0..ty.lanes() {
            let index = self.constant(Type::I32, index.into());
            lanes.push(self.apply(Op::EXTRACT_LANE, ty.scalar(), &[vector, index]));
        }
    }

    /// A `shuffle` of two vectors by the indices that follow them.
    pub(super) fn shuffle(&mut self, ty: Type, operands: &[Value]) -> Value {
        let mut sources = Values::new();
        self.lanes(operands[0], &mut sources);
        self.lanes(operands[1], &mut sources);
        let poison = self.apply(Op::POISON, ty.scalar(), &[]);
        let chosen = |&index: &Value| self.dag.constant(index).and_then(|index| sources.get(index as usize)).copied();
        let lanes: Values = operands[2..].iter().map(|index| chosen(index).unwrap_or(poison)).collect();
        self.vector(ty, &lanes)
    }
}
