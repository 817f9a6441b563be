//! Checks that each phi has one value for each edge that enters its block.

use girih_runtime::Result;
use girih_runtime::ir::{Block, Graph, Value};

use super::{Builder, Locals};
use crate::constant::Kind;

/// A digest of the blocks that some edges come from, which does not depend on their order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Digest(u64);

impl Digest {
    #[inline]
    fn add(&mut self, from: Block) {
        let mixed = (u64::from(from.as_u32()) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = self.0.wrapping_add((mixed ^ mixed >> 29).wrapping_mul(mixed | 1));
    }
}

/// The edges that enter one block.
#[derive(Clone, Copy, Default)]
pub struct Arrivals {
    sources: Digest,
    latest: Option<Block>,
    /// Whether some block sends several.
    has_repeats: bool,
}

impl Arrivals {
    /// Notes an edge. Those of one block have to follow each other.
    #[inline]
    pub fn add(&mut self, from: Block) {
        self.sources.add(from);
        self.has_repeats |= self.latest.replace(from) == Some(from);
    }
}

impl Builder<'_> {
    /// Checks a phi whose incoming blocks have just been resolved.
    #[inline]
    pub(super) fn check_phi(&self, index: usize, locals: &impl Locals) -> Result<()> {
        let (phi, resolved) = (&self.buffers.phis[index], &self.buffers.resolved);
        let (arrivals, mut sources) = (self.buffers.arrivals[phi.block.as_u32() as usize], Digest::default());
        resolved.iter().for_each(|&(_, from)| sources.add(from));
        if sources != arrivals.sources {
            return explain(&self.body.graph, phi.block, resolved);
        }
        if arrivals.has_repeats {
            let mut entries = Vec::with_capacity(resolved.len());
            for (&(value, _), &(_, from)) in self.buffers.incoming[phi.incoming.clone()].iter().zip(resolved) {
                entries.push((from, self.definition(value, locals)?.kind));
            }
            entries.sort_by_key(|&(from, _)| from);
            // Equal expressions need not be the same entry of the pool.
            let differ = |x, y| x != y && !matches!((x, y), (Kind::Compound(_), _) | (_, Kind::Compound(_)));
            if entries.array_windows().any(|[x, y]| x.0 == y.0 && differ(x.1, y.1)) {
                fail!("this phi has different values for the same predecessor");
            }
        }
        Ok(())
    }
}

#[cold]
fn explain(graph: &Graph, block: Block, incoming: &[(Value, Block)]) -> Result<()> {
    let mut edges: Vec<usize> =
        graph.blocks.keys().map(|from| graph.edges(from).iter().filter(|edge| edge.to == block).count()).collect();
    if let Some(entry) = incoming.iter().position(|(_, from)| edges[from.as_u32() as usize] == 0) {
        fail!("the block in entry {} of this phi is not a predecessor of the phi's own", entry + 1);
    }
    incoming.iter().for_each(|(_, from)| edges[from.as_u32() as usize] = 0);
    if edges.iter().any(|&count| count != 0) {
        fail!("this phi has no value for one of its block's predecessors");
    }
    fail!("this phi needs as many entries for a predecessor as there are edges from it")
}
