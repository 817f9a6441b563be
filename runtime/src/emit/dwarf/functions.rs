//! Describes a function's code: its scopes, the calls that were inlined in it, and its variables.
//!
//! A subprogram that is never inlined has one entry, and so do its blocks and variables. Any other has an abstract
//! one, which each copy of its code refers to.

use gimli::constants as dw;
use gimli::write::{self, AttributeValue, Expression, UnitId};

use super::Function;
use super::scopes::Region;
use super::units::{Entry, Units};
use crate::debug::{Instance, Key, Kind, Node, NodeId, Variable};
use crate::{Place, Result};

/// A variable that a function has code in the scope of.
struct Local<'v> {
    variable: &'v Variable,
    region: usize,
    /// Parameters come first, in their order.
    rank: u64,
}

fn rank(variable: &Node) -> u64 {
    variable.number(Key::Arg).wrapping_sub(1)
}

impl Units<'_, '_> {
    pub fn function(&mut self, unit: UnitId, function: &Function) -> Result<()> {
        let (regions, locals) = (&function.tree.regions, self.locals(function)?);
        let place = self.emitter.module.symbols[function.fragment.function].place;
        let has_one_entry = !self.inlined.contains(&regions[0].instance.node);
        let is_direct = |region: &Region| has_one_entry && region.instance.inlined_at.is_none();
        let mut has_variables = vec![false; regions.len()];
        locals.iter().for_each(|local| has_variables[local.region] = true);

        let mut entries: Vec<Entry> = Vec::with_capacity(regions.len());
        for (region, has_variables) in regions.iter().zip(has_variables) {
            let parent = entries.get(region.parent).copied().unwrap_or(self.root(unit));
            if region.is_block && !has_variables {
                entries.push(parent);
                continue;
            }
            let origin = self.entry(unit, region.instance.node)?.unwrap_or(parent);
            let entry = if is_direct(region) && origin.unit == unit {
                origin
            } else {
                self.copy(parent, origin, region, place)?
            };
            if !region.is_block {
                self.declare_retained(origin, region.instance.node, is_direct(region).then_some(function))?;
            }
            self.set_code(entry, function, region);
            entries.push(entry);
        }
        if self.emitter.subtarget.tables.object.return_column.is_some() {
            let mut base = Expression::new();
            base.op(dw::DW_OP_call_frame_cfa);
            self.set(entries[0], dw::DW_AT_frame_base, AttributeValue::Exprloc(base));
        }

        for Local { variable, region, rank } in locals {
            let Some(mut entry) = self.entry(unit, variable.instance.node)? else { continue };
            if !is_direct(&regions[region]) {
                let tag = if rank == u64::MAX { dw::DW_TAG_variable } else { dw::DW_TAG_formal_parameter };
                let origin = std::mem::replace(&mut entry, self.add(entries[region], tag, place)?);
                self.set_reference(entry, dw::DW_AT_abstract_origin, origin);
            }
            self.set_location(entry, function, &variable.pieces);
        }
        self.fill_pending()
    }

    fn locals<'v>(&mut self, function: &Function<'v>) -> Result<Vec<Local<'v>>> {
        let mut locals = vec![];
        for variable in &function.mapped.map.variables {
            let node = self.scopes.node(variable.instance.node)?;
            let region = self.region_of(function, &node, variable.instance.inlined_at)?;
            locals.extend(region.map(|region| Local { variable, region, rank: rank(&node) }));
        }
        locals.sort_by_key(|local| local.rank);
        Ok(locals)
    }

    /// The region of a variable's scope, if the function has code of that.
    fn region_of(&mut self, function: &Function, variable: &Node, inlined_at: Option<NodeId>) -> Result<Option<usize>> {
        let Some(scope) = variable.link(Key::Scope).filter(|_| variable.kind == Kind::LocalVariable) else {
            return Ok(None);
        };
        Ok(function.tree.indices.get(&Instance { node: self.scopes.scope(scope)?.block, inlined_at }).copied())
    }

    /// Adds the entry for one copy of a scope's code.
    fn copy(&mut self, parent: Entry, origin: Entry, region: &Region, place: Place) -> Result<Entry> {
        let tag = match region.call {
            _ if region.is_block => dw::DW_TAG_lexical_block,
            Some(_) => dw::DW_TAG_inlined_subroutine,
            None => dw::DW_TAG_subprogram,
        };
        let entry = self.add(parent, tag, place)?;
        self.set_reference(entry, dw::DW_AT_abstract_origin, origin);
        if let Some(call) = region.call {
            let file = self.scopes.scope(call.scope.node)?.file;
            self.set_file(entry, dw::DW_AT_call_file, file)?;
            self.set(entry, dw::DW_AT_call_line, AttributeValue::Udata(call.line.into()));
            self.set_number(entry, dw::DW_AT_call_column, call.column.into());
        }
        Ok(entry)
    }

    /// Gives entries to what a subprogram keeps whatever was optimized away. If all its code is that of one
    /// function, a variable that no code is in the scope of is left out.
    fn declare_retained(&mut self, entry: Entry, subprogram: NodeId, only: Option<&Function>) -> Result<()> {
        if !self.declared.insert(subprogram) {
            return Ok(());
        }
        if only.is_none() {
            self.set(entry, dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
        }
        let (node, mut retained) = (self.scopes.node(subprogram)?, vec![]);
        for id in self.scopes.list(&node, Key::RetainedNodes)?.into_iter().flatten() {
            let member = self.scopes.node(id)?;
            match only.filter(|_| member.kind == Kind::LocalVariable) {
                Some(function) if self.region_of(function, &member, None)? != Some(0) => {}
                _ => retained.push((rank(&member), id)),
            }
        }
        retained.sort_by_key(|&(rank, _)| rank);
        retained.into_iter().try_for_each(|(_, id)| self.entry(entry.unit, id).map(drop))
    }

    fn set_code(&mut self, entry: Entry, function: &Function, region: &Region) {
        let ranges: Vec<_> = region.ranges.iter().map(|indices| self.range(function, indices.clone())).collect();
        let (begin, end) = match ranges[..] {
            [write::Range::StartLength { begin, length }] if self.encoding.version >= 4 => {
                (begin, AttributeValue::Udata(length))
            }
            [write::Range::StartEnd { begin, end }] => (begin, AttributeValue::Address(end)),
            _ => return self.set_ranges(entry, ranges),
        };
        self.set(entry, dw::DW_AT_low_pc, AttributeValue::Address(begin));
        self.set(entry, dw::DW_AT_high_pc, end);
    }
}
