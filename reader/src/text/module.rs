//! Everything outside the bodies of functions.

use girih_runtime::ir::SymbolId;
use girih_runtime::{Error, Place, Result, Subtarget};
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name};
use super::headers::{Contents, Declared, expect_end};
use super::outline::{Entity, Outline, Sort};
use super::{Bodies, Definition, Parser, Scope};
use crate::attributes::Requests;
use crate::constant::{Kind, Operand};
use crate::globals::{Function, Globals, ModuleBuilder};
use crate::layout::Layout;
use crate::types::{Pool, Store};
use crate::{Overrides, locate, lossy};

struct ModulePass<'a, 'm> {
    bytes: &'a [u8],
    pool: Pool<'m>,
    scope: Scope<'a>,
    module: ModuleBuilder,
    definitions: FxHashMap<SymbolId, Definition<'a>>,
}

impl<'a> Outline<'a> {
    pub fn read(self, subtarget: &Subtarget, overrides: &Overrides) -> Result<(Globals, Bodies<'a>)> {
        let Outline { bytes, layout: (layout, offset), entities, metadata, block_addresses, .. } = self;
        let layout = Layout::new(&layout, subtarget).map_err(|it| locate(it, Place(offset as u32)))?;
        let (none, mut store) = (Store::default(), Store::default());
        let mut pass = ModulePass {
            bytes,
            pool: Pool { layout: &layout, shared: &none, own: &mut store },
            scope: Scope { metadata, ..Scope::default() },
            module: ModuleBuilder::new(bytes.len(), overrides),
            definitions: FxHashMap::default(),
        };
        pass.types(&entities)?;
        for entity in &entities {
            pass.setting(entity).map_err(at_offset(entity.start))?;
        }
        pass.symbols(&entities, &block_addresses)?;
        for entity in entities.iter().filter(|entity| entity.sort == Sort::NamedMetadata) {
            let at = Cursor::at(bytes, entity.start);
            pass.scope.annotations(at, &mut pass.module).map_err(at_offset(entity.start))?;
        }
        let ModulePass { scope, module, definitions, .. } = pass;
        Ok((module.finish(layout, store)?, Bodies { bytes, scope, definitions }))
    }
}

fn at_offset(offset: usize) -> impl Fn(Error) -> Error {
    move |error| locate(error, Place(offset as u32))
}

impl<'a, 'm> ModulePass<'a, 'm> {
    fn parser(&mut self, offset: usize) -> Parser<'a, '_, &mut Pool<'m>> {
        Parser::new(Cursor::at(self.bytes, offset), &self.scope, &mut self.pool)
    }

    /// Reads each named type after those that it contains.
    fn types(&mut self, entities: &[Entity]) -> Result<()> {
        let (mut bodies, mut pending) = (FxHashMap::default(), vec![]);
        for entity in entities.iter().filter(|entity| entity.sort == Sort::Type) {
            let mut at = Cursor::at(self.bytes, entity.start);
            let name = at.name(b'%')?;
            at.expect(b'=')?;
            at.expect_word("type")?;
            if self.scope.types.insert(name.clone(), None).is_some() {
                return Err(Error::at(Place(entity.start as u32), format!("the type `%{name}` is defined twice")));
            }
            bodies.insert(name.clone(), (at.offset()..entity.end, false));
            pending.push(name);
        }
        pending.reverse();
        while let Some(name) = pending.pop() {
            let Some((extent, tried)) = bodies.get_mut(&name).filter(|_| self.scope.types[&name].is_none()) else {
                continue;
            };
            let mut parser = self.parser(extent.start);
            let ty = parser.ty().map_err(at_offset(extent.start))?;
            expect_end(parser.at, extent.end)?;
            let missing = parser.missing;
            if missing.is_empty() {
                self.scope.types.insert(name, Some(ty));
            } else if std::mem::replace(tried, true) {
                return Err(Error::at(Place(extent.start as u32), format!("the type `%{name}` contains itself")));
            } else {
                pending.push(name);
                pending.extend(missing);
            }
        }
        Ok(())
    }

    /// Reads an entity that depends on no symbol.
    fn setting(&mut self, entity: &Entity) -> Result<()> {
        let mut at = Cursor::at(self.bytes, entity.start);
        match entity.sort {
            Sort::Comdat => {
                let name = at.name(b'$')?;
                at.expect(b'=')?;
                at.expect_word("comdat")?;
                let text = if let Name::Text(text) = &name { text.to_vec() } else { name.to_string().into_bytes() };
                self.scope.comdats.insert(name, self.module.comdat(&text, &lossy(at.word()))?);
            }
            Sort::Attributes => {
                at.word();
                at.expect(b'#')?;
                let (number, mut requests) = (at.number()?, Requests::default());
                at.expect(b'=')?;
                at.expect(b'{')?;
                let mut parser = self.parser(at.offset());
                parser.attributes(&mut requests, Requests::extend)?;
                at = parser.at;
                if !at.eat(b'}') {
                    return Err(at.expected("an attribute that girih knows"));
                }
                self.scope.attribute_groups.entry(number).or_default().extend(&requests);
            }
            Sort::Asm => {
                at.word();
                at.expect_word("asm")?;
                // The processor and features that it may name are those of the module's functions.
                if at.peek() == b'(' {
                    at.skip_group()?;
                }
                self.module.append_asm(&at.string()?);
                while at.peek() == b'"' {
                    self.module.append_asm(&at.string()?);
                }
            }
            Sort::SourceName => {
                at.word();
                at.expect(b'=')?;
                self.module.module.source_name = at.string()?.into();
            }
            Sort::NamedMetadata => self.scope.named_metadata(&mut at, &mut self.module)?,
            _ => return Ok(()),
        }
        expect_end(at, entity.end)
    }

    fn symbols(&mut self, entities: &[Entity], block_addresses: &[usize]) -> Result<()> {
        let mut symbols = vec![];
        for &entity in entities {
            let mut parser = self.parser(entity.start);
            let symbol = match entity.sort {
                Sort::Global => parser.global_header(entity),
                Sort::Declaration | Sort::Definition => parser.function_header(entity),
                _ => continue,
            };
            symbols.push(symbol.map_err(at_offset(entity.start))?);
        }
        symbols.sort_by_cached_key(|symbol| match symbol.contents {
            Contents::Variable { .. } => 0,
            Contents::Function(..) => 1,
            Contents::Alias => 2,
            Contents::Ifunc => 3,
        });
        self.scope.globals.reserve(symbols.len());
        let declare = |symbol: &mut Declared<'a>| self.declare(symbol).map_err(at_offset(symbol.entity.start));
        let addresses = symbols.iter_mut().map(declare).collect::<Result<Vec<_>>>()?;
        for &offset in block_addresses {
            self.label(offset).map_err(at_offset(offset))?;
        }
        for (symbol, address) in symbols.into_iter().zip(addresses) {
            let start = symbol.entity.start;
            self.define(symbol, address).map_err(at_offset(start))?;
        }
        Ok(())
    }

    fn declare(&mut self, symbol: &mut Declared<'a>) -> Result<Operand> {
        let is_function = matches!(symbol.contents, Contents::Function(..));
        let address = self.module.declare(&symbol.header, is_function, &mut self.pool)?;
        if self.scope.globals.insert(symbol.name.clone(), address).is_some() {
            fail!("`@{}` is defined twice", symbol.name);
        }
        if let (Contents::Function(function, parameters, prefix), Kind::Symbol(id)) =
            (&mut symbol.contents, address.kind)
            && function.has_body
        {
            let (body, parameters) = (symbol.entity.body..symbol.entity.end, std::mem::take(parameters));
            self.definitions.insert(id, Definition { body, parameters, prefix: *prefix, labels: vec![] });
        }
        Ok(address)
    }

    fn label(&mut self, offset: usize) -> Result<()> {
        let names = Cursor::at(self.bytes, offset).block_address()?;
        if self.scope.labels.contains_key(&names) {
            return Ok(());
        }
        let Some(&function) = self.scope.globals.get(&names.0) else { fail!("`@{}` is not defined", names.0) };
        let address = self.module.declare_label(function)?;
        if let (Kind::Symbol(function), Kind::Symbol(label)) = (function.kind, address.kind)
            && let Some(definition) = self.definitions.get_mut(&function)
        {
            definition.labels.push((label, names.1.clone(), offset));
        }
        self.scope.labels.insert(names, address);
        Ok(())
    }

    fn define(&mut self, symbol: Declared<'a>, address: Operand) -> Result<()> {
        let Declared { entity, name, header, contents, rest } = symbol;
        let kept = self.pool.own.compounds.len();
        let mut parser = self.parser(rest.offset());
        match contents {
            Contents::Function(function, ..) => {
                let personality = parser.at.eat_word("personality").then(|| parser.typed_constant()).transpose()?;
                self.module.define_function(address, &header, Function { personality, ..*function }, &self.pool)
            }
            Contents::Variable { declared } => {
                let (variable, attached) = parser.variable(&name, declared, entity.end)?;
                self.module.define_variable(address, &header, variable, &self.pool)?;
                self.scope.attach(address, attached, &mut self.module)?;
                self.pool.own.compounds.truncate(kept);
                Ok(())
            }
            Contents::Alias | Contents::Ifunc => {
                let (ty, target) = parser.aliasee()?;
                expect_end(parser.at, entity.end)?;
                self.module.define_alias(
                    address,
                    &header,
                    matches!(contents, Contents::Alias).then_some(ty),
                    target,
                    &self.pool,
                )
            }
        }
    }
}

impl<'a> Cursor<'a> {
    /// Reads what follows `blockaddress`: the names of a function and of a block.
    pub(super) fn block_address(&mut self) -> Result<(Name<'a>, Name<'a>)> {
        self.expect(b'(')?;
        let function = self.name(b'@')?;
        self.expect(b',')?;
        let block = self.name(b'%')?;
        self.expect(b')').map(|()| (function, block))
    }
}
