//! Everything outside the bodies of functions.

use girih_runtime::ir::{Linkage, TlsModel, Visibility};
use girih_runtime::{Error, Place, Result, Subtarget};

use super::codes::{block, constant, metadata, module};
use super::constants::Constants;
use super::metadata::{Metadata, View};
use super::stream::{Entry, Record, Span, bytes_of};
use super::types::Types;
use super::{Bodies, Definition, Outline, alignment, entry, tables, undefined};
use crate::constant::{Kind, Operand};
use crate::globals::{Binding, Function, Globals, Header, ModuleBuilder, Placement, Prototype, Variable};
use crate::layout::Layout;
use crate::types::{Pool, Store, Ty};
use crate::{Overrides, locate, policy};

/// The record of a symbol, which is kept until what it refers to has been read.
struct Saved {
    code: u64,
    fields: Vec<u64>,
    position: u64,
}

/// What follows a symbol's header. Values are given by their numbers.
enum Contents {
    Variable(Variable, Option<u64>),
    /// A function, and the number of its personality.
    Function(Box<Function>, Option<u64>),
    Alias(Option<Ty>, u64),
}

struct ModulePass<'a> {
    bodies: Bodies<'a>,
    module: ModuleBuilder,
    strings: &'a [u8],
    layout: (String, Place),
    sections: Vec<Box<[u8]>>,
    blocks: Vec<Span>,
}

impl<'a> Outline<'a> {
    pub fn read(self, subtarget: &Subtarget, overrides: &Overrides) -> Result<(Globals, Bodies<'a>)> {
        let mut pass = ModulePass {
            module: ModuleBuilder::new(self.stream.bytes.len(), overrides),
            bodies: Bodies {
                stream: self.stream,
                types: Default::default(),
                attributes: vec![],
                values: vec![],
                metadata: Default::default(),
                has_weights: false,
                metadata_kinds: Default::default(),
                scopes: vec![],
                bundle_tags: vec![],
                labels: Default::default(),
                definitions: Default::default(),
            },
            strings: self.strings,
            layout: (String::new(), Place(0)),
            sections: vec![],
            blocks: vec![],
        };
        let symbols = pass.collect(self.module)?;
        let layout = Layout::new(&pass.layout.0, subtarget).map_err(|it| locate(it, pass.layout.1))?;
        let (none, mut store) = (Store::default(), Store::default());
        let mut pool = Pool { layout: &layout, shared: &none, own: &mut store };
        pass.tables(&mut pool)?;
        pass.symbols(&symbols, &mut pool).map_err(|error| locate(error, self.module.place()))?;
        pass.metadata()?;
        Ok((pass.module.finish(layout, store)?, pass.bodies))
    }
}

impl<'a> ModulePass<'a> {
    fn blocks(&self, id: u64) -> std::vec::IntoIter<Span> {
        self.blocks.iter().copied().filter(|span| span.id == id).collect::<Vec<_>>().into_iter()
    }

    fn name(&self, record: &mut Record) -> Result<&'a [u8]> {
        let (offset, size) = (record.take()?, record.take()?);
        let name = self.strings.get(offset as usize..).and_then(|rest| rest.get(..size as usize));
        name.ok_or_else(|| undefined("the name at offset", offset))
    }

    /// Notes the module's blocks, reads the records that stand alone, and gives those of its symbols.
    fn collect(&mut self, span: Span) -> Result<Vec<Saved>> {
        let stream = super::Stream::new(self.bodies.stream.bytes);
        let (mut contents, mut fields, mut symbols) = (stream.open(span), vec![], vec![]);
        while let Some(entry) = contents.next(&mut fields)? {
            match entry {
                Entry::Block(span) if span.id == block::SHARED_ABBREVIATIONS => {
                    self.bodies.stream.share_abbreviations(span)?;
                }
                Entry::Block(span) => self.blocks.push(span),
                Entry::Record(Record { code, fields, position, .. })
                    if matches!(code, module::VARIABLE | module::FUNCTION | module::ALIAS | module::IFUNC) =>
                {
                    symbols.push(Saved { code, fields: fields.to_vec(), position });
                }
                Entry::Record(record) => self.setting(record).map_err(|error| locate(error, record.place()))?,
            }
        }
        Ok(symbols)
    }

    fn setting(&mut self, mut record: Record) -> Result<()> {
        match record.code {
            module::VERSION if record.fields == [2] => {}
            module::VERSION => fail!("this version of bitcode is not supported"),
            module::LAYOUT => self.layout = (record.text(), record.place()),
            module::ASM => self.module.append_asm(&bytes_of(record.fields)),
            module::SECTION => self.sections.push(bytes_of(record.fields).into()),
            module::SOURCE_NAME => self.module.module.source_name = bytes_of(record.fields).into(),
            module::COMDAT => {
                let (name, selections) =
                    (self.name(&mut record)?, ["any", "exactmatch", "largest", "nodeduplicate", "samesize"]);
                self.module.comdat(name, entry(&selections, record.take()?.wrapping_sub(1), "comdat selection")?)?;
            }
            module::TRIPLE | module::GC | module::SYMBOLS_OFFSET | module::HASH => {}
            code => fail!("a record of the module has the unknown code {code}; it may come from a newer LLVM than 22"),
        }
        Ok(())
    }

    fn tables(&mut self, pool: &mut Pool) -> Result<()> {
        let (groups, lists) = (self.blocks(block::ATTRIBUTE_GROUPS).next(), self.blocks(block::ATTRIBUTE_LISTS).next());
        let (bodies, fields) = (&mut self.bodies, &mut vec![]);
        for &span in &self.blocks {
            if span.id == block::TYPES {
                bodies.types = Types::read(&bodies.stream, span, pool)?;
            } else if let block::SCOPES | block::BUNDLE_TAGS | block::METADATA_KINDS = span.id {
                bodies.stream.records(span, fields, |mut record| {
                    match span.id {
                        block::SCOPES => bodies.scopes.push(policy::scope(&record.text())),
                        block::BUNDLE_TAGS => bodies.bundle_tags.push(record.text()),
                        _ => drop(bodies.metadata_kinds.insert(record.take()?, record.text())),
                    }
                    Ok(())
                })?;
            }
        }
        bodies.attributes = tables::attribute_lists(&bodies.stream, groups, lists, &bodies.types)?;
        Ok(())
    }

    fn symbols(&mut self, records: &[Saved], pool: &mut Pool) -> Result<()> {
        let (mut declared, mut bodies) = (Vec::with_capacity(records.len()), self.blocks(block::FUNCTION));
        for &Saved { code, ref fields, position } in records {
            let record = Record { code, fields, blob: &[], position };
            declared.push(self.declare(record, &mut bodies, pool).map_err(|error| locate(error, record.place()))?);
        }
        self.constants(pool)?;
        for (index, (header, contents)) in declared.into_iter().enumerate() {
            self.define(self.bodies.values[index], &header, contents, pool)
                .map_err(|error| locate(error, header.place))?;
        }
        Ok(())
    }

    fn declare(
        &mut self,
        mut record: Record,
        bodies: &mut impl Iterator<Item = Span>,
        pool: &mut Pool,
    ) -> Result<(Header, Contents)> {
        let mut header = Header::new(record.place(), pool.layout.pointer);
        header.name = self.name(&mut record)?.into();
        let contents = match record.code {
            module::VARIABLE => self.variable(record, &mut header, pool.layout)?,
            module::FUNCTION => self.function(record, &mut header, pool.layout)?,
            _ => self.alias(record, &mut header, pool.layout)?,
        };
        let address = self.module.declare(&header, matches!(contents, Contents::Function(..)), pool)?;
        if let (Contents::Function(function, _), Kind::Symbol(id)) = (&contents, address.kind)
            && function.has_body
        {
            let body = bodies.next().ok_or_else(|| Error::new("the body of this function is missing"))?;
            self.bodies.definitions.insert(id, Definition { body, labels: vec![] });
        }
        self.bodies.values.push(address);
        Ok((header, contents))
    }

    fn placement(&self, align: u64, section: u64, comdat: u64) -> Result<Placement> {
        let comdat = comdat.checked_sub(1);
        comdat.map(|index| entry(&self.module.module.comdats, index, "comdat")).transpose()?;
        let section =
            section.checked_sub(1).map(|index| entry(&self.sections, index, "section").cloned()).transpose()?;
        Ok(Placement { section, comdat: comdat.map(|index| index as u32), align_log2: alignment(align)? })
    }

    fn variable(&self, mut record: Record, header: &mut Header, layout: &Layout) -> Result<Contents> {
        const MEMORY_TAGGING: u64 = 4;
        let [ty, bits, value, linkage, align, section, visibility, tls, unnamed] = record.padded();
        let [_, _, comdat, attributes, dso_local, _, partition, sanitizers, code_model] = record.padded();
        header.qualify([linkage, visibility, tls, unnamed, dso_local], layout.pointer_into(bits >> 2))?;
        refuse(&[
            ("partition", partition),
            ("sanitize_memtag", sanitizers & MEMORY_TAGGING),
            ("code_model", code_model),
        ])?;
        let variable = Variable {
            ty: self.bodies.types.get(ty)?,
            constant: bits & 1 != 0,
            value: None,
            requests: entry(&self.bodies.attributes, attributes, "attribute list")?.requests.clone(),
            placement: self.placement(align, section, comdat)?,
        };
        Ok(Contents::Variable(variable, value.checked_sub(1)))
    }

    fn function(&self, mut record: Record, header: &mut Header, layout: &Layout) -> Result<Contents> {
        let [ty, convention, is_declaration, linkage, attributes, align, section, visibility, gc] = record.padded();
        let [unnamed, prologue, _, comdat, prefix, personality, dso_local, space, _, partition] = record.padded();
        header.qualify([linkage, visibility, 0, unnamed, dso_local], layout.pointer_into(space))?;
        refuse(&[("gc", gc), ("prologue", prologue), ("prefix", prefix), ("partition", partition)])?;
        let list = entry(&self.bodies.attributes, attributes, "attribute list")?;
        let (ty, convention) = (self.bodies.types.function(ty)?.clone(), policy::convention(convention)?);
        Ok(Contents::Function(
            Box::new(Function {
                prototype: Prototype { ty, convention, attributes: list.call.clone() },
                requests: list.requests.clone(),
                placement: self.placement(align, section, comdat)?,
                has_body: is_declaration == 0,
                personality: None,
            }),
            personality.checked_sub(1),
        ))
    }

    fn alias(&self, mut record: Record, header: &mut Header, layout: &Layout) -> Result<Contents> {
        let is_alias = record.code == module::ALIAS;
        let [ty, space, target, linkage, visibility] = record.padded();
        let [_, tls, unnamed] = if is_alias { record.padded() } else { [0; 3] };
        let [dso_local, _, partition] = record.padded();
        header.qualify([linkage, visibility, tls, unnamed, dso_local], layout.pointer_into(space))?;
        refuse(&[("partition", partition)])?;
        Ok(Contents::Alias(is_alias.then_some(self.bodies.types.get(ty)?), target))
    }

    /// Reads the module's constants, and finds the addresses of blocks among those of its functions too.
    fn constants(&mut self, pool: &mut Pool) -> Result<()> {
        let (outer, functions) = (self.blocks(block::CONSTANTS), self.blocks(block::FUNCTION));
        let Bodies { stream, types, values: symbols, labels, definitions, .. } = &mut self.bodies;
        let (mut values, mut fields) = (vec![], vec![]);
        let mut label = |number: u64, block: u64| {
            if let Some(&address) = labels.get(&(number, block)) {
                return Ok(address);
            }
            let function = *entry(symbols, number, "function")?;
            let address = self.module.declare_label(function)?;
            if let (Kind::Symbol(function), Kind::Symbol(label)) = (function.kind, address.kind)
                && let Some(definition) = definitions.get_mut(&function)
            {
                definition.labels.push((label, block));
            }
            labels.insert((number, block), address);
            Ok(address)
        };
        for span in outer {
            Constants { types, pool, outer: symbols, values: &mut values, label: &mut label }.read(
                stream,
                span,
                &mut fields,
            )?;
        }
        for span in functions {
            // A function's constants follow the record that counts its blocks.
            let mut function = stream.open(span);
            function.next(&mut fields)?;
            if let Some(Entry::Block(span @ Span { id: block::CONSTANTS, .. })) = function.next(&mut fields)? {
                stream.records(span, &mut fields, |record| match (record.code, record.fields) {
                    (constant::BLOCK_ADDRESS, &[_, function, block]) => label(function, block).map(drop),
                    _ => Ok(()),
                })?;
            }
        }
        symbols.append(&mut values);
        Ok(())
    }

    fn define(&mut self, address: Operand, header: &Header, contents: Contents, pool: &Pool) -> Result<()> {
        let value = |number| entry(&self.bodies.values, number, "value").copied();
        match contents {
            Contents::Function(function, number) => {
                let function = Function { personality: number.map(value).transpose()?, ..*function };
                self.module.define_function(address, header, function, pool)
            }
            Contents::Alias(ty, target) => self.module.define_alias(address, header, ty, value(target)?, pool),
            Contents::Variable(variable, number) => {
                let variable = Variable { value: number.map(value).transpose()?, ..variable };
                self.module.define_variable(address, header, variable, pool)
            }
        }
    }

    fn metadata(&mut self) -> Result<()> {
        let Some(span) = self.blocks(block::METADATA).next() else { return Ok(()) };
        let (mut name, mut named, mut attached) = (String::new(), vec![], vec![]);
        self.bodies.metadata = Metadata::read(&self.bodies.stream, span, |record| {
            match record.code {
                metadata::NAME => name = record.text(),
                metadata::NAMED_NODE => named.push((std::mem::take(&mut name), record.fields.to_vec(), record.place())),
                _ => {
                    let Some((&symbol, pairs)) = record.fields.split_first() else { return Ok(()) };
                    let address = *entry(&self.bodies.values, symbol, "value")?;
                    let is_variable =
                        matches!(address.kind, Kind::Symbol(id) if self.module.module.attributes_of(id).is_none());
                    let all = self.bodies.global_attachments(pairs, !is_variable)?;
                    attached.extend(all.into_iter().map(|(meaning, node)| (address, meaning, node)));
                }
            }
            Ok(())
        })?;
        self.bodies.has_weights = self.bodies.metadata.has_weights();
        let view = View { module: &self.bodies, local: &Metadata::default(), function: None };
        for (address, meaning, node) in attached {
            view.attach(address, meaning, node, &mut self.module).map_err(|error| locate(error, span.place()))?;
        }
        for (name, nodes, place) in named {
            view.named(&name, &nodes, &mut self.module).map_err(|error| locate(error, place))?;
        }
        Ok(())
    }
}

/// Fails if any of these properties of a symbol is present.
fn refuse(properties: &[(&str, u64)]) -> Result<()> {
    match properties.iter().find(|property| property.1 != 0) {
        Some((name, _)) => fail!("`{name}` is not supported"),
        None => Ok(()),
    }
}

impl Header {
    fn qualify(&mut self, fields: [u64; 5], pointer: Ty) -> Result<()> {
        use TlsModel::*;
        let [linkage, visibility, tls, unnamed, dso_local] = fields;
        self.pointer = pointer;
        self.binding = match linkage {
            0 => Binding::Linked(Linkage::External),
            2 => Binding::Appending,
            3 => Binding::Linked(Linkage::Internal),
            7 | 16..=19 => Binding::Linked(Linkage::Weak),
            8 => Binding::Linked(Linkage::Common),
            9 => Binding::Linked(Linkage::Private),
            12 => Binding::AvailableExternally,
            _ => return Err(undefined("linkage", linkage)),
        };
        self.visibility =
            *entry(&[Visibility::Default, Visibility::Hidden, Visibility::Protected], visibility, "visibility")?;
        let models = [None, Some(GeneralDynamic), Some(LocalDynamic), Some(InitialExec), Some(LocalExec)];
        self.thread_local = *entry(&models, tls, "thread-local model")?;
        self.unnamed_addr = unnamed == 1;
        self.dso_local = dso_local != 0;
        Ok(())
    }
}
