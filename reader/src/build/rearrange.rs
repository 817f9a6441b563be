//! The intrinsics that only move lanes between vectors.

use girih_runtime::Result;
use girih_runtime::ir::Flags;
use girih_tables::{Op, Type};

use super::{Builder, CallSite, Values};
use crate::constant::{Kind, Operand};
use crate::intrinsics::Rearrangement;

impl Builder<'_> {
    /// Numbers the lanes of all the vector arguments in one row, and picks each lane of each result from it.
    pub(super) fn rearrange(&mut self, how: Rearrangement, name: &str, site: &CallSite) -> Result<Operand> {
        let results = self.leaves_of(site.ty.result)?;
        let (mut row, mut lengths, mut offset) = (Values::new(), Vec::new(), 0);
        for &argument in site.arguments {
            match (argument.ty.machine().filter(|ty| ty.is_vector()), argument.kind) {
                (Some(ty), _) if results.iter().all(|result| result.ty.scalar() == ty.scalar()) => {
                    self.spend(ty.lanes() as usize)?;
                    let vector = self.value(argument)?;
                    for lane in 0..ty.lanes() {
                        let index = self.constant(Type::I32, lane.into());
                        row.push(self.op(Op::EXTRACT_LANE, ty.scalar(), Flags::default(), &[vector, index]));
                    }
                    lengths.push(i128::from(ty.lanes()));
                }
                (None, Kind::Number(number)) => offset = i128::from(number),
                _ => fail!("`{name}` takes vectors with the lanes of its result, and a constant position"),
            }
        }
        let (Some(&first), Some(&last)) = (lengths.first(), lengths.last()) else { fail!("`{name}` takes a vector") };
        let (inputs, outputs) = (lengths.len() as i128, results.len() as i128);
        let source = |result: i128, lane: i128| match how {
            Rearrangement::Reverse => first - 1 - lane,
            Rearrangement::Insert if (offset..offset + last).contains(&lane) => first + lane - offset,
            Rearrangement::Insert => lane,
            Rearrangement::From if offset < 0 => first + offset + lane,
            Rearrangement::From => offset + lane,
            Rearrangement::Before => first - offset + lane,
            Rearrangement::Interleave => lane % inputs * first + lane / inputs,
            Rearrangement::Deinterleave => lane * outputs + result,
        };
        let mut vectors = Values::new();
        for (index, result) in (0..).zip(&results) {
            let pick = |lane: u32| row.get(usize::try_from(source(index, lane.into())).ok()?).copied();
            match (0..result.ty.lanes()).map(pick).collect::<Option<Values>>() {
                Some(lanes) if !lanes.is_empty() => {
                    vectors.push(self.op(Op::VECTOR, result.ty, Flags::default(), &lanes))
                }
                _ => fail!("`{name}` asks for lanes that its arguments do not have"),
            }
        }
        Ok(self.assemble(site.ty.result, vectors))
    }
}
