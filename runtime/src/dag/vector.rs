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

    /// Appends a vector's lanes.
    pub(super) fn lanes(&mut self, vector: Value, lanes: &mut Values) {
        let (ty, [low, high]) = (self.dag.ty(vector), self.dag.notes[vector].parts);
        if high != NO_VALUE {
            self.lanes(low, lanes);
            return self.lanes(high, lanes);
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
