//! A function's nodes and blocks.

use std::ops::{Index, IndexMut, Range};

use cranelift_entity::PrimaryMap;
use girih_tables::Op;

use super::{Node, Value, entities};
use crate::Place;

entities! {
    /// A basic block. The first is the entry.
    Block "block";
}

/// A way out of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// Where it leads.
    pub to: Block,
    /// How likely it is beside the block's other edges; zero on all of them if that is not known.
    pub weight: u32,
}

/// A basic block's extent.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Its nodes in order, phis first and a terminator last. Floating nodes may lie among them.
    pub nodes: Range<u32>,
    edges: Range<u32>,
}

/// A function's nodes and blocks, in buffers that are kept from one function to the next.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The nodes.
    pub nodes: PrimaryMap<Value, Node>,
    /// Where each node came from.
    pub places: PrimaryMap<Value, Place>,
    /// The blocks.
    pub blocks: PrimaryMap<Block, BlockData>,
    lists: Vec<Value>,
    edges: Vec<Edge>,
}

impl Graph {
    /// Empties the graph and keeps its memory.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.places.clear();
        self.blocks.clear();
        self.lists.clear();
        self.edges.clear();
    }

    /// Appends a node as it is.
    #[inline]
    pub fn push(&mut self, node: Node, place: Place) -> Value {
        self.places.push(place);
        self.nodes.push(node)
    }

    /// Gives a node that has no payload its operands.
    #[inline]
    pub fn with_operands(&mut self, mut node: Node, operands: &[Value]) -> Node {
        self.attach(&mut node, operands);
        node
    }

    /// The same, in place.
    #[inline(always)]
    pub fn attach(&mut self, node: &mut Node, operands: &[Value]) {
        match *operands {
            [] => {}
            [a] => node.words[0] = a,
            [a, b] => (node.words[0], node.words[1]) = (a, b),
            [a, b, c] => node.words = [a, b, c],
            _ => return *node = self.with_list(*node, operands.iter().copied()),
        }
        node.inline = operands.len() as u8;
    }

    /// Gives a node any number of operands, and keeps its payload.
    pub fn with_list(&mut self, mut node: Node, operands: impl IntoIterator<Item = Value>) -> Node {
        let start = self.lists.len();
        self.lists.extend(operands);
        node.words[0] = Value::from_bits(start as u32);
        node.words[1] = Value::from_bits((self.lists.len() - start) as u32);
        node.inline = Node::LISTED;
        node
    }

    /// Gives a phi its value for each incoming edge.
    pub fn with_incoming(&mut self, node: Node, incoming: &[(Value, Block)]) -> Node {
        let node = self.with_list(node, incoming.iter().map(|&(value, _)| value));
        self.lists.extend(incoming.iter().map(|&(_, block)| Value::from_bits(block.as_bits())));
        node
    }

    /// A node's operands; for a phi, its incoming values.
    #[inline(always)]
    pub fn operands<'a>(&'a self, node: &'a Node) -> &'a [Value] {
        match node.inline {
            Node::LISTED => &self.lists[list_range(node)],
            count => &node.words[..usize::from(count)],
        }
    }

    /// The same, to change.
    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let node = &mut self.nodes[value];
        match node.inline {
            Node::LISTED => &mut self.lists[list_range(node)],
            count => &mut node.words[..usize::from(count)],
        }
    }

    /// A phi's value for each incoming edge.
    pub fn incoming(&self, phi: &Node) -> impl ExactSizeIterator<Item = (Value, Block)> + use<'_> {
        debug_assert_eq!(phi.op, Op::PHI);
        let values = list_range(phi);
        let blocks = &self.lists[values.end..values.end + values.len()];
        self.lists[values].iter().zip(blocks).map(|(&value, block)| (value, Block::from_bits(block.as_bits())))
    }

    /// Sets the ways out of a block, in the order that its terminator gives them: `brcond` takes the first if its
    /// operand is not zero.
    pub fn set_edges(&mut self, block: Block, edges: impl IntoIterator<Item = Edge>) {
        let start = self.edges.len() as u32;
        self.edges.extend(edges);
        self.blocks[block].edges = start..self.edges.len() as u32;
    }

    /// The ways out of a block.
    #[inline]
    pub fn edges(&self, block: Block) -> &[Edge] {
        let Range { start, end } = self.blocks[block].edges;
        &self.edges[start as usize..end as usize]
    }

    /// The same, to change.
    pub fn edges_mut(&mut self, block: Block) -> &mut [Edge] {
        let Range { start, end } = self.blocks[block].edges;
        &mut self.edges[start as usize..end as usize]
    }

    /// The nodes that lie in a block's extent, floating ones included.
    #[inline]
    pub fn values(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.blocks[block].nodes.clone().map(Value::from_u32)
    }
}

fn list_range(node: &Node) -> Range<usize> {
    let start = node.words[0].as_bits() as usize;
    start..start + node.words[1].as_bits() as usize
}

impl Index<Value> for Graph {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl IndexMut<Value> for Graph {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}
