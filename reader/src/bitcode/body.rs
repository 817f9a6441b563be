//! The blocks of a function, and the operands of its instructions.

use girih_runtime::Result;
use girih_runtime::ir::{Block, SymbolId};

use super::codes::{block, function};
use super::constants::Constants;
use super::debug::Recent;
use super::metadata::{Metadata, View, WEIGHTS};
use super::stream::{Entry, Record, Span};
use super::{Bodies, Definition, entry, undefined};
use crate::build::{Builder, Locals};
use crate::constant::{Kind, Operand};
use crate::locate;
use crate::policy::{Attachment, COARSE_MEMORY};
use crate::types::{Ty, layered};

/// The bitcode reader's buffers.
#[derive(Default)]
pub struct Buffers {
    fields: Vec<u64>,
    values: Vec<Operand>,
    terminators: Vec<u64>,
    loads: Vec<(u64, Operand)>,
}

/// What the numbers in one function stand for.
pub struct Numbering<'s> {
    module: &'s [Operand],
    /// Its parameters, constants and results.
    own: &'s mut Vec<Operand>,
    block_count: u64,
}

impl Numbering<'_> {
    #[inline]
    pub fn next(&self) -> u32 {
        (self.module.len() + self.own.len()) as u32
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<Operand> {
        layered(self.module, self.own, number).copied()
    }

    pub fn absolute(&self, number: u64) -> Result<Operand> {
        self.get(number).ok_or_else(|| undefined("value", number))
    }

    /// The value that lies this far back, which has the type `ty` if it is not defined yet.
    #[inline]
    pub fn relative(&self, distance: u64, ty: Ty) -> Operand {
        let number = self.next().wrapping_sub(distance as u32);
        self.get(number.into()).unwrap_or(Operand { ty, kind: Kind::Forward(number) })
    }
}

impl Locals for Numbering<'_> {
    fn value(&self, number: u32) -> Result<Operand> {
        self.absolute(number.into())
    }

    #[inline]
    fn block(&self, label: u32) -> Result<Block> {
        if u64::from(label) < self.block_count {
            Ok(Block::from_u32(label))
        } else {
            Err(undefined("block", label.into()))
        }
    }
}

/// Reads one function.
pub struct BodyReader<'s> {
    pub module: &'s Bodies<'s>,
    pub builder: Builder<'s>,
    pub values: Numbering<'s>,
    /// The tag of an operand bundle of the next call.
    pub bundle: Option<&'s str>,
    pub debug: Recent,
    function: SymbolId,
    instruction_count: u64,
    /// The index among the instructions of each block's terminator.
    terminators: &'s mut Vec<u64>,
    /// The index and the result of each load, if the target has a use for what is attached to them.
    loads: &'s mut Vec<(u64, Operand)>,
    metadata_block: Option<Span>,
    /// What that block has, once something has needed it.
    metadata: Option<Metadata<'s>>,
}

impl Bodies<'_> {
    pub fn read<'s>(&'s self, function: SymbolId, builder: Builder<'s>, buffers: &'s mut Buffers) -> Result<()> {
        let Buffers { fields, values, terminators, loads } = buffers;
        loads.clear();
        values.clear();
        terminators.clear();
        let mut reader = BodyReader {
            module: self,
            builder,
            values: Numbering { module: &self.values, own: values, block_count: 0 },
            bundle: None,
            debug: Recent::default(),
            function,
            instruction_count: 0,
            terminators,
            loads,
            metadata_block: None,
            metadata: None,
        };
        reader.body(&self.definitions[&function], fields).map_err(|error| locate(error, reader.builder.place))
    }
}

impl<'s> BodyReader<'s> {
    fn body(&mut self, definition: &Definition, fields: &mut Vec<u64>) -> Result<()> {
        self.builder.parameters(|parameter| {
            self.values.own.push(parameter);
            Ok(())
        })?;
        let mut contents = self.module.stream.open(definition.body);
        while let Some(entry) = contents.next(fields)? {
            match entry {
                Entry::Record(record) => self.record(record)?,
                Entry::Block(span) => self.nested(span, fields)?,
            }
        }
        if self.terminators.len() as u64 != self.values.block_count {
            fail!("the function has {} whole blocks, but declares {}", self.terminators.len(), self.values.block_count);
        }
        for &(symbol, block) in &definition.labels {
            self.builder.label(symbol, self.values.block(label(block))?)?;
        }
        self.builder.finish(&self.values)
    }

    #[inline]
    fn record(&mut self, mut record: Record) -> Result<()> {
        self.builder.place = record.place();
        match record.code {
            function::BLOCK_COUNT => self.values.block_count = record.take()?,
            function::BUNDLE => self.bundle = Some(entry(&self.module.bundle_tags, record.take()?, "bundle tag")?),
            function::BLOCK_ADDRESS_USERS => {}
            function::LOCATION | function::SAME_LOCATION | function::DEBUG_VALUE..=function::LAST_DEBUG_RECORD => {
                if self.builder.has_debug_info() {
                    self.debug_record(record)?;
                }
            }
            _ => {
                if self.builder.is_terminated() {
                    self.builder.begin_block();
                }
                if self.builder.has_debug_info() {
                    self.debug.begin_instruction(record.place());
                }
                let result = self.instruction(&mut record)?;
                if matches!(record.code, function::LOAD | function::UPDATE)
                    && self.builder.pool.layout.tables.spaces.len() > 1
                {
                    self.loads.push((self.instruction_count, result));
                }
                if !matches!(result.ty, Ty::Void) {
                    self.values.own.push(result);
                }
                if self.builder.is_terminated() {
                    self.terminators.push(self.instruction_count);
                }
                self.instruction_count += 1;
            }
        }
        Ok(())
    }

    fn nested(&mut self, span: Span, fields: &mut Vec<u64>) -> Result<()> {
        let module = self.module;
        match span.id {
            block::METADATA => self.metadata_block = Some(span),
            block::ATTACHMENTS => self.attachments(span, fields)?,
            block::CONSTANTS => {
                let label = &mut |function, block| {
                    module.labels.get(&(function, block)).copied().ok_or_else(|| undefined("block", block))
                };
                let (pool, values) = (&mut self.builder.pool, &mut *self.values.own);
                Constants { types: &module.types, pool, outer: &module.values, values, label }.read(
                    &module.stream,
                    span,
                    fields,
                )?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads what is attached to the function, which comes first, and goes on only if anything else may matter.
    fn attachments(&mut self, span: Span, fields: &mut Vec<u64>) -> Result<()> {
        const PROFILE: u64 = 2;
        const ASSIGNMENT: u64 = 38;
        const INVARIANT_LOAD: u64 = 6;
        const LOOP: u64 = 18;
        let module = self.module;
        let own = self.metadata_block.unwrap_or_default().contents(module.stream.bytes);
        let has_weights = module.has_weights || memchr::memmem::find(own, WEIGHTS).is_some();
        let mut contents = module.stream.open(span);
        while let Some(Entry::Record(record)) = contents.next(fields)? {
            self.builder.place = record.place();
            // Each attachment is a kind and a node. Those of an instruction follow its index.
            match record.fields.as_rchunks() {
                ([], _) => {
                    let all = module.global_attachments(record.fields, true)?;
                    let node = all.into_iter().find(|&(meaning, _)| meaning == Attachment::Prefix);
                    let words = node.map(|(_, node)| self.metadata()?.prefix(node)).transpose()?;
                    self.builder.precede(words);
                }
                ([instruction, ..], pairs)
                    if has_weights
                        || !self.loads.is_empty()
                        || self.builder.takes_loop_hints()
                        || self.builder.has_debug_info() =>
                {
                    if let Some(&[_, node]) = pairs.iter().find(|pair| pair[0] == ASSIGNMENT)
                        && let Some(&place) = self.debug.places.get(*instruction as usize)
                    {
                        let id = self.metadata()?.node_id(node);
                        self.builder.identify(place, id);
                    }
                    if let Some(&[_, node]) =
                        pairs.iter().find(|pair| pair[0] == LOOP && self.builder.takes_loop_hints())
                        && let Ok(block) = self.terminators.binary_search(instruction)
                        && self.metadata()?.forbids_unrolling(node as u32)?
                    {
                        self.builder.keep_rolled(Block::from_u32(block as u32));
                    }
                    if let Ok(index) = self.loads.binary_search_by_key(instruction, |load| load.0) {
                        for &[kind, _] in pairs {
                            if kind == INVARIANT_LOAD {
                                self.builder.mark_invariant(self.loads[index].1);
                            } else if module.metadata_kinds.get(&kind).is_some_and(|name| name == COARSE_MEMORY) {
                                self.builder.mark_coarse(self.loads[index].1);
                            }
                        }
                    }
                    if let Some(&[_, node]) = pairs.iter().find(|pair| pair[0] == PROFILE)
                        && let Ok(block) = self.terminators.binary_search(instruction)
                    {
                        let weights = self.metadata()?.branch_weights(node as u32)?;
                        self.builder.weigh(Block::from_u32(block as u32), &weights);
                    }
                }
                _ => break,
            }
        }
        Ok(())
    }

    pub fn metadata(&mut self) -> Result<View<'s, '_>> {
        if let (None, Some(span)) = (&self.metadata, self.metadata_block) {
            self.metadata = Some(Metadata::read(&self.module.stream, span, |_| Ok(()))?);
        }
        Ok(View { module: self.module, local: self.metadata.get_or_insert_default(), function: Some(self.function) })
    }

    #[inline]
    pub fn ty(&self, record: &mut Record) -> Result<Ty> {
        self.module.types.get(record.take()?)
    }

    /// A value whose type is known from elsewhere.
    #[inline]
    pub fn operand(&self, record: &mut Record, ty: Ty) -> Result<Operand> {
        Ok(self.values.relative(record.take()?, ty))
    }

    /// A value, which is followed by its type if it is not defined yet.
    #[inline(always)]
    pub fn typed(&self, record: &mut Record) -> Result<Operand> {
        let mut operand = self.operand(record, Ty::Void)?;
        if let Kind::Forward(_) = operand.kind {
            operand.ty = self.ty(record)?;
        }
        Ok(operand)
    }
}

/// The label of the block with this number. One that is too large stays so.
#[inline]
pub fn label(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
