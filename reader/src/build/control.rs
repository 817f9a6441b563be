//! Blocks, phis and terminators, and the references that are resolved when the whole function is known.

use girih_runtime::Result;
use girih_runtime::ir::{Block, BlockData, Edge, Node, SymbolId, Value};
use girih_tables::{Op, Type};

use super::{Builder, Phi, Stage, Values, run};
use crate::constant::{Compound, Kind, Operand};
use crate::locate;
use crate::types::Ty;

/// What the numbers in [`Kind::Forward`] and in labels have turned out to stand for.
pub trait Locals {
    fn value(&self, number: u32) -> Result<Operand>;
    fn block(&self, label: u32) -> Result<Block>;
}

impl Builder<'_> {
    /// Whether the last block has its terminator.
    #[inline]
    pub fn is_terminated(&self) -> bool {
        self.stage == Stage::Terminated
    }

    pub fn begin_block(&mut self) -> Block {
        let mut block = BlockData::default();
        block.nodes.start = self.next_value().as_u32();
        self.stage = Stage::Phis;
        self.body.graph.blocks.push(block)
    }

    pub fn current_block(&self) -> Block {
        Block::from_u32(self.body.graph.blocks.len() as u32 - 1)
    }

    /// Says that a symbol stands for the address of a block.
    pub fn label(&mut self, symbol: SymbolId, block: Block) -> Result<()> {
        if block.as_u32() == 0 {
            fail!("the address of the entry block cannot be taken");
        }
        self.body.labels.push((symbol, block));
        Ok(())
    }

    /// Begins a phi, whose operands [`incoming`](Self::incoming) adds.
    pub fn phi(&mut self, ty: Ty) -> Result<Operand> {
        if self.stage != Stage::Phis {
            fail!("a phi must come before the other instructions of its block");
        }
        let (first, leaves) = (self.next_value(), self.leaves_of(ty)?);
        for leaf in &leaves {
            self.push(Node::new(Op::PHI, leaf.ty));
        }
        let (nodes, start) = (first.as_u32()..self.next_value().as_u32(), self.buffers.incoming.len());
        let block = self.current_block();
        self.buffers.phis.push(Phi { nodes, incoming: start..start, block, place: self.place });
        Ok(self.assemble(ty, run(first, leaves.len())))
    }

    /// Adds a value, and the label of the block that it comes from, to the last phi, whose type is `ty`.
    #[inline]
    pub fn incoming(&mut self, ty: Ty, value: Operand, label: u32) -> Result<()> {
        self.buffers.incoming.push((value, label));
        if let Some(phi) = self.buffers.phis.last_mut() {
            phi.incoming.end += 1;
        }
        self.pool.expect(value.ty, ty)
    }

    /// Ends the block. Until the function is finished, its edges lead to labels and not to blocks.
    pub(super) fn terminate(
        &mut self,
        op: Op,
        operands: &[Value],
        labels: impl IntoIterator<Item = u32>,
    ) -> Result<Operand> {
        let last = self.emit(Node::new(op, Type::NONE), operands);
        let (block, graph) = (self.current_block(), &mut self.body.graph);
        graph.blocks[block].nodes.end = last.as_u32() + 1;
        graph.set_edges(block, labels.into_iter().map(|label| Edge { to: Block::from_bits(label), weight: 0 }));
        self.stage = Stage::Terminated;
        Ok(Operand::VOID)
    }

    pub fn jump(&mut self, label: u32) -> Result<Operand> {
        self.terminate(Op::BR, &[], [label])
    }

    pub fn branch(&mut self, test: Operand, labels: [u32; 2]) -> Result<Operand> {
        self.pool.expect(test.ty, Ty::I1)?;
        let test = self.value(test)?;
        self.terminate(Op::BRCOND, &[test], labels)
    }

    pub fn switch(&mut self, scrutinee: Operand, default: u32, cases: &[(Operand, u32)]) -> Result<Operand> {
        if !matches!(scrutinee.ty, Ty::Value(ty) if ty.is_scalar_int()) {
            return Err(self.pool.unexpected(scrutinee.ty, "an integer"));
        }
        let mut keys = Vec::with_capacity(cases.len());
        for &(case, _) in cases {
            self.pool.expect(case.ty, scrutinee.ty)?;
            keys.push(match (case.kind, self.pool.parts(case)) {
                (Kind::Number(number), _) => (number, &[][..]),
                (_, Some(Compound::Words(words))) => (0, &words[..]),
                _ => fail!("the cases of a switch must be integer constants"),
            });
        }
        keys.sort_unstable();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            fail!("a switch has two cases with the same value");
        }
        let operands = std::iter::once(scrutinee).chain(cases.iter().map(|case| case.0));
        let operands = operands.map(|operand| self.value(operand)).collect::<Result<Values>>()?;
        self.terminate(Op::SWITCH, &operands, std::iter::once(default).chain(cases.iter().map(|case| case.1)))
    }

    pub fn jump_indirect(&mut self, target: Operand, labels: impl IntoIterator<Item = u32>) -> Result<Operand> {
        let target = self.code_address(target)?;
        self.terminate(Op::INDIRECT_BR, &[target], labels)
    }

    pub fn unreachable(&mut self) -> Result<Operand> {
        if self.globals.overrides.trap_unreachable {
            let trap = self.op_of("llvm.trap")?;
            self.emit(Node::new(trap, Type::NONE), &[]);
        }
        self.terminate(Op::UNREACHABLE, &[], [])
    }

    /// Fails for an instruction of Windows' or WebAssembly's exceptions.
    pub fn refuse_funclet(&self) -> Result<Operand> {
        fail!("exception handling with funclets (`catchswitch`, `catchpad`, `cleanuppad`) is not supported")
    }

    /// Gives a block's edges their weights, unless there is not one for each.
    pub fn weigh(&mut self, block: Block, weights: &[u32]) {
        let edges = self.body.graph.edges_mut(block);
        if edges.len() == weights.len() {
            edges.iter_mut().zip(weights).for_each(|(edge, &weight)| edge.weight = weight);
        }
    }

    /// Whether the target leaves it to an assembler to unroll loops.
    pub fn takes_loop_hints(&self) -> bool {
        self.pool.layout.tables.object.declarations.is_some()
    }

    /// Notes that the loop which a block ends asks not to be unrolled.
    pub fn keep_rolled(&mut self, block: Block) {
        self.body.rolled.push(block);
    }

    /// Notes the words that lie just before the function, if any do.
    pub fn precede(&mut self, words: Option<[u32; 2]>) {
        self.body.prefix = words;
    }

    /// Resolves labels, the operands of phis, and the uses that came before their definitions.
    pub fn finish(&mut self, locals: &impl Locals) -> Result<()> {
        if !self.is_terminated() {
            fail!("the last block has no terminator");
        }
        self.settle_assignments();
        self.resolve(locals).map_err(|error| locate(error, self.place))
    }

    fn resolve(&mut self, locals: &impl Locals) -> Result<()> {
        let (graph, arrivals) = (&mut self.body.graph, &mut self.buffers.arrivals);
        arrivals.clear();
        arrivals.resize(graph.blocks.len(), Default::default());
        for block in graph.blocks.keys() {
            self.place = graph.places[Value::from_u32(graph.blocks[block].nodes.end - 1)];
            for edge in graph.edges_mut(block) {
                edge.to = locals.block(edge.to.as_bits())?;
                if edge.to.as_u32() == 0 {
                    fail!("a branch cannot lead to the entry block");
                }
                arrivals[edge.to.as_u32() as usize].add(block);
            }
        }
        for index in 0..self.buffers.phis.len() {
            self.fill_phi(index, locals)?;
        }
        if self.buffers.forwards.is_empty() { Ok(()) } else { self.replace_stand_ins(locals) }
    }

    #[inline]
    pub(super) fn definition(&self, operand: Operand, locals: &impl Locals) -> Result<Operand> {
        let Kind::Forward(number) = operand.kind else { return Ok(operand) };
        let definition = locals.value(number)?;
        self.pool.expect(definition.ty, operand.ty).map(|()| definition)
    }

    /// The nodes for constant operands come after all blocks, so they belong to none.
    fn fill_phi(&mut self, index: usize, locals: &impl Locals) -> Result<()> {
        let Phi { ref nodes, ref incoming, place, .. } = self.buffers.phis[index];
        let (nodes, incoming) = (nodes.clone(), incoming.clone());
        self.place = place;
        let mut values = Values::new();
        self.buffers.resolved.clear();
        for index in incoming {
            let (operand, label) = self.buffers.incoming[index];
            self.append(self.definition(operand, locals)?, &mut values)?;
            self.buffers.resolved.push((Value::from_u32(0), locals.block(label)?));
        }
        self.check_phi(index, locals)?;
        let leaves = nodes.len();
        for (leaf, phi) in nodes.map(Value::from_u32).enumerate() {
            for (edge, entry) in self.buffers.resolved.iter_mut().enumerate() {
                entry.0 = values[edge * leaves + leaf];
            }
            let graph = &mut self.body.graph;
            graph[phi] = graph.with_incoming(graph[phi], &self.buffers.resolved);
        }
        Ok(())
    }

    fn replace_stand_ins(&mut self, locals: &impl Locals) -> Result<()> {
        let mut pairs = vec![];
        for index in 0..self.buffers.forwards.len() {
            let forward = &self.buffers.forwards[index];
            let (operand, first) = (forward.operand, forward.first);
            self.place = forward.place;
            let values = self.values(self.definition(operand, locals)?)?;
            pairs.extend(run(first, values.len()).zip(values));
        }
        // A definition may be a stand-in itself. Where they form a cycle, which no reachable code has, one stays
        // as the poison that it is.
        let (graph, replacements) = (&mut self.body.graph, &mut self.buffers.replacements);
        replacements.clear();
        replacements.extend(graph.nodes.keys());
        for (stand_in, definition) in pairs {
            replacements[stand_in.as_u32() as usize] = representative(replacements, definition);
        }
        for value in graph.nodes.keys() {
            for operand in graph.operands_mut(value) {
                *operand = representative(replacements, *operand);
            }
        }
        Ok(())
    }
}

/// Follows replacements to their end, and halves the path on the way.
#[inline]
fn representative(replacements: &mut [Value], mut value: Value) -> Value {
    loop {
        let next = replacements[value.as_u32() as usize];
        if next == value {
            return value;
        }
        let further = replacements[next.as_u32() as usize];
        replacements[value.as_u32() as usize] = further;
        value = further;
    }
}
