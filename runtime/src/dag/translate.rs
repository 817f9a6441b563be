//! The walk over the input.

use cranelift_entity::EntityRef;
use girih_tables::{Op, Reach, Type};

use super::blocks::{BlockState, edge};
use super::builder::Values;
use super::survey::NOWHERE;
use super::{Builder, Facts, NO_VALUE};
use crate::ir::{Block, BlockData, Linkage, Node, Reference, StackSlot, Symbol, TlsModel, Value, Visibility};
use crate::links::lies_in_block_memory;
use crate::mir::Slot;
use crate::{CodeModel, Error, Result};

impl Builder<'_> {
    pub(super) fn translate(mut self) -> Result<()> {
        self.prepare()?;
        let visiting = std::mem::take(&mut self.scratch.visiting);
        for &block in &visiting {
            let (cfg, states) = (&self.scratch.input_cfg, &self.scratch.blocks);
            let above = self.scratch.path.iter().rposition(|piece| cfg.dominates(states[piece.index()].origin, block));
            self.retreat(above.map_or(0, |depth| depth + 1));
            self.translate_block(block);
            if self.error.is_some() {
                break;
            }
        }
        self.scratch.visiting = visiting;
        if let Some(error) = self.error {
            return Err(error);
        }
        self.finish()
    }

    fn prepare(&mut self) -> Result<()> {
        let (graph, scratch) = (&self.body.graph, &mut *self.scratch);
        scratch.input_cfg.compute(graph);
        if !scratch.input_cfg.predecessors(Block::new(0)).is_empty() {
            return Err(Error::at(self.place, "the entry block of a function cannot be the target of a branch"));
        }
        scratch.input_cfg.dominator_preorder(&mut scratch.visiting);
        scratch.rolled.clear();
        for &latch in self.body.rolled.iter().filter(|&&latch| scratch.input_cfg.is_reachable(latch)) {
            let successors = graph.edges(latch).iter().map(|edge| edge.to);
            scratch.rolled.extend(successors.filter(|&header| scratch.input_cfg.dominates(header, latch)));
        }
        scratch.survey.take(self.body);
        scratch.translated.clear();
        scratch.translated.resize(graph.nodes.len(), NO_VALUE);
        scratch.path.clear();
        scratch.landings.clear();
        scratch.blocks.clear();
        for origin in graph.blocks.keys() {
            scratch.blocks.push(BlockState { origin, dominates: false });
            self.dag.graph.blocks.push(BlockData::default());
        }
        for &slot in self.body.slots.values() {
            self.function.slots.push(Slot::Local(slot));
        }
        self.index_phis();
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        if let Some(value) = self.outgoing_bytes {
            let bytes = self.function.needs.outgoing_bytes.into();
            let node = Node::constant(self.dag.ty(value), bytes);
            self.dag.graph[value] = node;
            self.dag.notes[value].case = self.matcher().case_of(&node, &[]);
            self.dag.notes[value].facts = Facts::of_constant(node.ty.width(), bytes);
        }
        self.close_entry();
        self.split_critical_edges();
        self.dag.cfg.compute(&self.dag.graph);
        self.check_forbidden()?;
        self.complete_phis()?;
        self.complete_landings()?;
        self.dag.loops.compute(&self.dag.cfg);
        self.weigh_edges();
        self.dag.loops.estimate_frequencies(&self.dag.cfg, &self.dag.graph);
        if self.dag.graph.blocks.len() > 1 {
            self.dag.settle_phi_facts(self.tables, &mut self.scratch.passing);
        }
        Ok(())
    }

    fn translate_block(&mut self, block: Block) {
        let graph = &self.body.graph;
        self.open(block);
        if block.index() == 0 {
            self.receive_parameters();
            self.begin_extras();
        }
        let translated = if self.scratch.rolled.contains(block) { self.begin_rolled_loop(block) } else { 0 };
        for value in graph.values(block).skip(translated) {
            let node = &graph[value];
            if node.floats() || matches!(node.op, Op::PARAM | Op::RESULT) {
                continue;
            }
            (self.source, self.place) = (value, graph.places[value]);
            match node.op {
                Op::BR | Op::BRCOND | Op::SWITCH | Op::INDIRECT_BR | Op::RET | Op::UNREACHABLE => {
                    self.send_to_phis(block);
                    self.terminate(block, node);
                }
                Op::CALL => {
                    if self.call(block, value) {
                        return;
                    }
                }
                Op::INLINE_ASM => {
                    if self.inline_asm(value) {
                        return;
                    }
                }
                Op::LANDING_PAD => self.land(value),
                _ => {
                    let result = self.translate_node(value);
                    self.define(value, result);
                }
            }
        }
    }

    /// Begins the header of a loop that asks not to be unrolled, and says how many of its nodes that has taken.
    fn begin_rolled_loop(&mut self, block: Block) -> usize {
        let graph = &self.body.graph;
        let count =
            graph.values(block).take_while(|&value| graph[value].floats() || graph[value].op == Op::PHI).count();
        for phi in graph.values(block).take(count).filter(|&value| graph[value].op == Op::PHI) {
            self.place = graph.places[phi];
            let result = self.new_phi(graph[phi].ty);
            self.define(phi, result);
        }
        self.apply(Op::KEEP_ROLLED, Type::NONE, &[]);
        count
    }

    #[inline]
    fn translate_node(&mut self, value: Value) -> Value {
        let node = &self.body.graph[value];
        if node.op == Op::PHI {
            return self.new_phi(node.ty);
        }
        if node.op == Op::RECEIVE {
            return self.receive_part_of(node);
        }
        let (few, many);
        let operands: &[Value] = match *self.body.graph.operands(node) {
            [x] => &[self.operand(x)],
            [x, y] => {
                few = [self.operand(x), self.operand(y)];
                &few
            }
            ref operands => {
                many = self.operands(operands);
                &many
            }
        };
        match node.op {
            Op::VECTOR => self.vector(node.ty, operands),
            Op::SHUFFLE => self.shuffle(node.ty, operands),
            Op::VA_START => self.start_va_list(operands[0]),
            _ => {
                self.leaning = self.scratch.survey.of(value).leaning;
                let result = self.make(Node { inline: 0, words: Node::new(node.op, node.ty).words, ..*node }, operands);
                if self.tables.op(node.op).results.len() > 1 {
                    for (index, further) in std::mem::take(&mut self.further_results).into_iter().enumerate() {
                        self.define(Value::new(value.index() + 1 + index), further);
                    }
                }
                result
            }
        }
    }

    /// Records what a value of the input became.
    #[inline]
    pub(super) fn define(&mut self, value: Value, result: Value) {
        self.scratch.translated[value.index()] = result;
        if let Some(note) = self.dag.notes.get_mut(result) {
            note.uses = note.uses.saturating_add(self.scratch.survey.of(value).uses);
        }
    }

    pub(super) fn operands(&mut self, operands: &[Value]) -> Values {
        operands.iter().map(|&operand| self.operand(operand)).collect()
    }

    /// What a value of the input is at the current point.
    #[inline(always)]
    pub(super) fn operand(&mut self, value: Value) -> Value {
        let (known, home) = (self.scratch.translated[value.index()], self.scratch.survey.of(value).block);
        if known != NO_VALUE && (home == NOWHERE || self.scratch.blocks[home.index()].dominates) {
            return known;
        }
        self.unplaced_operand(value, home)
    }

    fn unplaced_operand(&mut self, value: Value, home: Block) -> Value {
        let node = &self.body.graph[value];
        let constant = match node.op {
            _ if home != NOWHERE => {
                self.refuse("this uses a value whose definition does not dominate it");
                return self.constant(node.ty, 0);
            }
            Op::CONST => self.constant(node.ty, node.number().into()),
            Op::WIDE_CONST => {
                let words = &self.body.words[node.payload() as usize..][..node.ty.width().div_ceil(64) as usize];
                return self.wide_constant(node.ty, words);
            }
            Op::SLOT => match self.slot_address(StackSlot::from_u32(node.payload())) {
                address if self.dag.graph[address].floats() => address,
                computed => return computed,
            },
            Op::SYMBOL => return self.address_of(node),
            // Only its first user's block uses a merged load.
            Op::LOAD => self.translate_node(value),
            // These may have put nodes in the current block, so they are not remembered for others.
            _ => return self.translate_node(value),
        };
        self.scratch.translated[value.index()] = constant;
        constant
    }

    /// A symbol's address. The offset is added afterwards, so that its fields share one base.
    pub(super) fn address_of(&mut self, node: &Node) -> Value {
        let reference = node.reference();
        let reach = match reference {
            Reference::Global(symbol)
                if let Some(launch) = &self.tables.launch
                    && lies_in_block_memory(self.tables, &self.context.module.symbols[symbol]) =>
            {
                let base = self.block_address(launch, symbol, node.ty);
                return self.apply_constant(Op::ADD, base, node.number().into());
            }
            Reference::Global(symbol) => self.reach_of(&self.context.module.symbols[symbol]),
            _ => Reach::Relative,
        };
        let symbol = self.symbol(reference, 0);
        let base = self.make(
            Node { attributes: [reach as u8, 0], ..Node::new(Op::ADDRESS, self.subtarget.pointer(0)) },
            &[symbol],
        );
        let base = self.apply(Op::ZEXT, node.ty, &[base]);
        if node.number() == 0 { base } else { self.apply_constant(Op::ADD, base, node.number().into()) }
    }

    pub(super) fn reach_of(&self, symbol: &Symbol) -> Reach {
        let options = self.context.options;
        let is_local = symbol.dso_local
            || matches!(symbol.linkage, Linkage::Internal | Linkage::Private)
            || symbol.visibility != Visibility::Default;
        let in_executable = !options.pic || options.pie;
        match symbol.thread_local {
            Some(model) if model == TlsModel::LocalExec || (in_executable && is_local) => Reach::LocalExec,
            Some(model) if model == TlsModel::InitialExec || in_executable => Reach::InitialExec,
            Some(_) => Reach::Dynamic,
            None if !options.pic && options.code_model == CodeModel::Small => Reach::Absolute,
            None if symbol.may_be_absent() || (options.pic && !is_local) => Reach::Got,
            None => Reach::Relative,
        }
    }

    fn terminate(&mut self, block: Block, node: &Node) {
        let (operands, edges) = (self.body.graph.operands(node), self.body.graph.edges(block));
        match node.op {
            Op::BR => self.jump(edges[0].to),
            Op::BRCOND => self.branch_on(operands[0], edges[0], edges[1]),
            Op::SWITCH => self.switch(operands, edges),
            Op::RET => {
                let results = self.operands(operands);
                self.end_extras();
                self.give_back(&results);
                self.close([]);
            }
            Op::INDIRECT_BR if !edges.is_empty() => {
                let target = self.operand(operands[0]);
                self.apply(Op::INDIRECT_BR, Type::NONE, &[target]);
                let mut targets: Vec<Block> = edges.iter().map(|edge| edge.to).collect();
                targets.sort_unstable();
                targets.dedup();
                self.close(targets.into_iter().map(edge));
            }
            _ => {
                self.place_new(Node::new(Op::UNREACHABLE, Type::NONE));
                self.close([]);
            }
        }
    }
}
