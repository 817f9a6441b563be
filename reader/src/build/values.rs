//! Operands as nodes: constants are expanded, and aggregates are taken apart.

use girih_runtime::Result;
use girih_runtime::ir::{Flags, Node, Reference, Value};
use girih_tables::{Op, Type};

use super::{Builder, Forward, Values, node, run};
use crate::constant::{Compound, Kind, Operand, Relocatable};
use crate::expression::Expression;
use crate::limits;
use crate::types::Ty;

impl Builder<'_> {
    /// The node for a scalar or vector.
    #[inline]
    pub(super) fn value(&mut self, operand: Operand) -> Result<Value> {
        match (operand.kind, operand.ty.machine()) {
            (Kind::Node(value), _) => Ok(value),
            (Kind::Number(bits), Some(ty)) => Ok(self.constant(ty, bits)),
            (_, Some(ty)) => self.expand(operand, ty),
            (_, None) => Err(self.pool.unexpected(operand.ty, "a scalar or vector")),
        }
    }

    fn expand(&mut self, operand: Operand, ty: Type) -> Result<Value> {
        match operand.kind {
            Kind::Poison => Ok(self.push(Node::new(Op::POISON, ty))),
            Kind::Symbol(symbol) => Ok(self.push(Node::symbol(ty, Reference::Global(symbol), 0))),
            Kind::Forward(_) => self.stand_in(operand),
            Kind::Intrinsic(_) => fail!("an intrinsic has no address"),
            _ => {
                self.spend(1)?;
                self.depth += 1;
                if self.depth > limits::NESTING {
                    fail!("a constant nests beyond the limit of {} levels", limits::NESTING);
                }
                let value = self.compound(operand, ty);
                self.depth -= 1;
                value
            }
        }
    }

    fn compound(&mut self, operand: Operand, ty: Type) -> Result<Value> {
        match self.pool.evaluate(operand) {
            Some(Relocatable { symbol: None, base: None, addend, .. }) => return Ok(self.constant(ty, addend)),
            Some(Relocatable { symbol: Some(symbol), base: None, addend, is_cast: false })
                if self.is_address(operand.ty, ty) =>
            {
                return Ok(self.push(Node::symbol(ty, Reference::Global(symbol), addend)));
            }
            _ => {}
        }
        let result = match self.pool.parts(operand) {
            Some(Compound::Words(words)) => {
                let (start, count) = (self.body.words.len() as u32, words.len());
                self.body.words.extend_from_slice(words);
                self.spend(count)?;
                return Ok(self.push(Node::new(Op::WIDE_CONST, ty).with_payload(start)));
            }
            Some(Compound::Members(_)) => return self.vector(operand, ty),
            Some(&Compound::Cast(cast, from)) => self.cast(cast, Flags::default(), from, operand.ty)?,
            Some(&Compound::Binary(op, [x, y])) => self.binary(op, Flags::default(), x, y)?,
            Some(Compound::Offset(source, operands)) => {
                let (source, operands) = (*source, operands.clone());
                self.spend(operands.len())?;
                self.offset(source, Flags::default(), &operands)?
            }
            Some(Compound::Expression(expression, operands)) => self.expression(*expression, &operands.clone())?,
            Some(Compound::Refused(message)) => fail!("{message}"),
            _ => fail!("this constant cannot be used as a value"),
        };
        self.pool.expect(result.ty, operand.ty)?;
        self.value(result)
    }

    fn expression(&mut self, expression: Expression, operands: &[Operand]) -> Result<Operand> {
        let flags = Flags::default();
        match (expression, operands) {
            (Expression::Select, &[test, x, y]) => self.select(flags, test, x, y),
            (Expression::Compare(predicate), &[x, y]) => self.compare(predicate, flags, x, y),
            (Expression::Negate, &[x]) => self.negate(flags, x),
            (Expression::ExtractLane, &[vector, index]) => self.extract_lane(vector, index),
            (Expression::InsertLane, &[vector, lane, index]) => self.insert_lane(vector, lane, index),
            (Expression::Shuffle, &[x, y, mask]) => self.shuffle(x, y, mask),
            _ => fail!("a constant expression has the wrong number of operands"),
        }
    }

    /// Whether an expression that evaluates to an address has all of its bits, and no more.
    fn is_address(&self, ty: Ty, machine: Type) -> bool {
        let is_pointer = matches!(ty, Ty::Pointer { .. });
        self.pool.layout.pointer.machine() == Some(machine) || is_pointer && self.pool.layout.tables.spaces.len() > 1
    }

    fn vector(&mut self, operand: Operand, ty: Type) -> Result<Value> {
        self.spend(ty.lanes() as usize)?;
        let lanes = (0..ty.lanes()).map(|index| self.pool.element(operand, index.into()));
        let lanes = lanes.collect::<Result<smallvec::SmallVec<[Operand; 8]>>>()?;
        if lanes.iter().all(|lane| *lane == lanes[0]) {
            let lane = self.value(lanes[0])?;
            return Ok(self.broadcast(lane, ty));
        }
        let lanes = lanes.into_iter().map(|lane| self.value(lane)).collect::<Result<Values>>()?;
        Ok(self.op(Op::VECTOR, ty, Flags::default(), &lanes))
    }

    /// Makes a node for each leaf of a value that is not defined yet, and gives the first.
    fn stand_in(&mut self, operand: Operand) -> Result<Value> {
        let first = self.next_value();
        for leaf in self.leaves_of(operand.ty)? {
            self.push(Node::new(Op::POISON, leaf.ty));
        }
        self.buffers.forwards.push(Forward { operand, first, place: self.place });
        Ok(first)
    }

    /// Appends the nodes for the leaves of a value of any type.
    #[inline]
    pub(super) fn append(&mut self, operand: Operand, values: &mut Values) -> Result<()> {
        if operand.ty.machine().is_none() {
            return self.append_aggregate(operand, values);
        }
        values.push(self.value(operand)?);
        Ok(())
    }

    fn append_aggregate(&mut self, operand: Operand, values: &mut Values) -> Result<()> {
        let count = self.pool.leaf_count(operand.ty)? as usize;
        self.spend(count)?;
        match operand.kind {
            Kind::Leaves(start) => values.extend_from_slice(&self.buffers.leaves[start as usize..][..count]),
            Kind::Forward(_) => values.extend(run(self.stand_in(operand)?, count)),
            _ if count == 0 => {}
            _ => {
                for index in 0..self.pool.member_count(operand.ty) {
                    self.append(self.pool.element(operand, index)?, values)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn values(&mut self, operand: Operand) -> Result<Values> {
        let mut values = Values::new();
        self.append(operand, &mut values)?;
        Ok(values)
    }

    /// The type of the member that `indices` lead to, and the number of leaves before it.
    fn path(&self, mut ty: Ty, indices: &[u64]) -> Result<(Ty, usize)> {
        self.pool.leaf_count(ty)?;
        if indices.is_empty() {
            fail!("expected an index");
        }
        let mut first = 0;
        for &index in indices {
            if !matches!(ty, Ty::Aggregate(_)) {
                return Err(self.pool.unexpected(ty, "a struct or array"));
            }
            let member = self.pool.member(ty, index)?;
            (ty, first) = (member.ty, first + member.first_leaf as usize);
        }
        Ok((ty, first))
    }

    pub fn extract_value(&mut self, whole: Operand, indices: &[u64]) -> Result<Operand> {
        if let Kind::Stored(copy) = whole.kind {
            return self.extract_bulk(whole.ty, copy, indices);
        }
        let (ty, first) = self.path(whole.ty, indices)?;
        let start = match whole.kind {
            Kind::Leaves(start) => start as usize,
            _ => {
                let (values, start) = (self.values(whole)?, self.buffers.leaves.len());
                self.buffers.leaves.extend(values);
                start
            }
        };
        Ok(match ty {
            Ty::Aggregate(_) => Operand { ty, kind: Kind::Leaves((start + first) as u32) },
            _ => node(ty, self.buffers.leaves[start + first]),
        })
    }

    pub fn insert_value(&mut self, whole: Operand, member: Operand, indices: &[u64]) -> Result<Operand> {
        let (ty, first) = self.path(whole.ty, indices)?;
        self.pool.expect(member.ty, ty)?;
        let (mut values, inserted) = (self.values(whole)?, self.values(member)?);
        values[first..][..inserted.len()].copy_from_slice(&inserted);
        Ok(self.assemble(whole.ty, values))
    }
}
