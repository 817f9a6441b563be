//! Finds the tree of scopes that a function's code is in.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Mapped;
use crate::debug::{Instance, Key, Kind, Location, Metadata, Node, NodeId};
use crate::{Error, Place, Result};

/// How deeply scopes may nest, inlined ones included. It also ends the search of a cycle.
pub(super) const MAX_DEPTH: usize = 1000;

#[cold]
pub(super) fn too_deep(place: Place) -> Error {
    Error::at(place, format!("scopes of debug information nest beyond the limit of {MAX_DEPTH} levels"))
}

/// What is needed of a scope within a function.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub file: Option<NodeId>,
    place: Place,
    /// The block or subprogram that it is, or in which it changes the file.
    pub block: NodeId,
    /// The scope around that, unless that is a subprogram.
    parent: Option<NodeId>,
}

/// Decodes metadata, and remembers scopes.
pub(super) struct Scopes<'m, 'a> {
    metadata: &'m mut dyn Metadata<'a>,
    known: FxHashMap<NodeId, Scope>,
}

/// The blocks and subprograms that a function has code of.
pub(super) struct Tree {
    /// Its own subprogram is first, and each comes after the one around it.
    pub regions: Vec<Region>,
    pub indices: FxHashMap<Instance, usize>,
    pub unit: Option<NodeId>,
    /// Where its body begins in the source.
    pub start: Location,
}

pub(super) struct Region {
    pub instance: Instance,
    pub parent: usize,
    depth: usize,
    pub is_block: bool,
    /// The call that it replaced, if it is an inlined subprogram.
    pub call: Option<Location>,
    /// The indices of its instructions.
    pub ranges: SmallVec<[Range<u32>; 1]>,
}

impl<'m, 'a> Scopes<'m, 'a> {
    pub fn new(metadata: &'m mut dyn Metadata<'a>) -> Self {
        Scopes { metadata, known: FxHashMap::default() }
    }

    pub fn node(&mut self, id: NodeId) -> Result<Node<'a>> {
        self.metadata.node(id)
    }

    /// The members of the tuple in a field.
    pub fn list(&mut self, node: &Node, key: Key) -> Result<Vec<Option<NodeId>>> {
        let tuple = node.link(key).map(|id| self.node(id)).transpose()?.filter(|tuple| tuple.kind == Kind::Tuple);
        Ok(tuple.iter().flat_map(|tuple| &tuple.fields).map(|(_, member)| member.node()).collect())
    }

    pub fn scope(&mut self, id: NodeId) -> Result<Scope> {
        if let Some(&scope) = self.known.get(&id) {
            return Ok(scope);
        }
        let (mut block, mut node) = (id, self.node(id)?);
        let (file, place) = (node.link(Key::File), node.place);
        for _ in 0..MAX_DEPTH {
            let parent = match (node.kind, node.link(Key::Scope)) {
                (Kind::LexicalBlockFile, Some(parent)) => {
                    (block, node) = (parent, self.node(parent)?);
                    continue;
                }
                (Kind::LexicalBlock, Some(parent)) => Some(parent),
                (Kind::Subprogram, _) => None,
                _ => return Err(Error::at(node.place, "expected a subprogram, or a block within one")),
            };
            return Ok(*self.known.entry(id).or_insert(Scope { file, place, block, parent }));
        }
        Err(too_deep(place))
    }

    pub fn tree(&mut self, mapped: &Mapped) -> Result<Tree> {
        let rows = &mapped.map.rows;
        let mut tree = Tree { regions: vec![], indices: FxHashMap::default(), unit: None, start: rows[0].1 };
        let mut current = 0;
        for run in rows.chunk_by(|(_, first), (_, second)| first.scope == second.scope) {
            let region = self.region(&mut tree, run[0].1.scope)?;
            tree.switch(std::mem::replace(&mut current, region), region, run[0].0..mapped.end);
        }
        tree.regions[0].ranges.push(0..mapped.end);
        let scope = tree.regions[0].instance;
        let subprogram = self.node(scope.node)?;
        let line = [Key::ScopeLine, Key::Line].map(|key| subprogram.number(key) as u32).into_iter().find(|&it| it != 0);
        Ok(Tree {
            unit: subprogram.link(Key::Unit),
            start: Location { line: line.unwrap_or(0), column: 0, scope },
            ..tree
        })
    }

    /// The index of a scope's region, which is added if it is new, after those around it.
    fn region(&mut self, tree: &mut Tree, scope: Instance) -> Result<usize> {
        let (mut missing, mut next, mut known) = (SmallVec::<[_; 4]>::new(), Some(scope), None);
        while let Some(Instance { node, inlined_at }) = next {
            let scope = self.scope(node)?;
            let instance = Instance { node: scope.block, inlined_at };
            known = tree.indices.get(&instance).copied();
            if known.is_some() {
                break;
            }
            let call = inlined_at
                .filter(|_| scope.parent.is_none())
                .map(|call| Location::of(&self.node(call)?))
                .transpose()?;
            next = scope.parent.map(|node| Instance { node, inlined_at }).or(call.map(|call| call.scope));
            if next.is_none() && !tree.regions.is_empty() {
                return Err(Error::at(
                    scope.place,
                    "a function has code of this subprogram and another, and neither is inlined",
                ));
            }
            if missing.len() == MAX_DEPTH {
                return Err(too_deep(scope.place));
            }
            missing.push((instance, scope, call));
        }
        for (instance, scope, call) in missing.into_iter().rev() {
            let (parent, depth) = known.map_or((0, 0), |parent| (parent, tree.regions[parent].depth + 1));
            if depth > MAX_DEPTH {
                return Err(too_deep(scope.place));
            }
            known = Some(tree.regions.len());
            tree.indices.insert(instance, tree.regions.len());
            let is_block = scope.parent.is_some();
            tree.regions.push(Region { instance, parent, depth, is_block, call, ranges: SmallVec::new() });
        }
        Ok(known.unwrap_or(0))
    }
}

impl Tree {
    /// Ends the regions that code leaves as it goes from one to another, and gives those that it enters a range.
    fn switch(&mut self, mut from: usize, mut to: usize, rest: Range<u32>) {
        while from != to {
            if self.regions[from].depth >= self.regions[to].depth {
                self.regions[from].ranges.last_mut().into_iter().for_each(|range| range.end = rest.start);
                from = self.regions[from].parent;
            } else {
                self.regions[to].ranges.push(rest.clone());
                to = self.regions[to].parent;
            }
        }
    }
}
