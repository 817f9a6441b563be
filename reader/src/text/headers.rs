//! The declarations of functions, variables and aliases.

use girih_runtime::Result;
use girih_runtime::ir::{Linkage, TlsModel, Visibility};

use super::Parser;
use super::cursor::{Cursor, Name};
use super::metadata::Attachments;
use super::outline::{Entity, Sort};
use crate::attributes::{CallAttributes, Requests};
use crate::constant::Operand;
use crate::globals::{Binding, Function, Header, Placement, Prototype, Variable};
use crate::layout::align_log2;
use crate::lossy;
use crate::types::{Pool, Ty};

/// What follows a symbol's header. Symbols are numbered in this order, as bitcode has them.
pub enum Contents<'a> {
    Variable {
        declared: bool,
    },
    /// A function, the names of its parameters, and the words that lie before it.
    Function(Box<Function>, Vec<Option<Name<'a>>>, Option<[u32; 2]>),
    Alias,
    Ifunc,
}

/// A symbol whose header has been read.
pub struct Declared<'a> {
    pub entity: Entity,
    pub name: Name<'a>,
    pub header: Header,
    pub contents: Contents<'a>,
    pub rest: Cursor<'a>,
}

pub fn expect_end(at: Cursor, end: usize) -> Result<()> {
    if at.offset() == end {
        Ok(())
    } else {
        Err(at.expected("an attribute that girih knows, or the end of the entity"))
    }
}

impl Header {
    fn set_name(&mut self, name: &Name) {
        if let Name::Text(text) = name {
            self.name = (**text).into();
        }
    }
}

impl<'a, 'm> Parser<'a, '_, &mut Pool<'m>> {
    /// Reads the keywords that qualify a symbol, and tells whether they say that it is only declared.
    fn qualifiers(&mut self, header: &mut Header) -> Result<bool> {
        let mut declared = false;
        loop {
            let before = self.at;
            let word = self.at.word();
            declared |= matches!(word, b"external" | b"extern_weak");
            match word {
                b"private" => header.binding = Binding::Linked(Linkage::Private),
                b"internal" => header.binding = Binding::Linked(Linkage::Internal),
                b"common" => header.binding = Binding::Linked(Linkage::Common),
                b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" | b"extern_weak" => {
                    header.binding = Binding::Linked(Linkage::Weak);
                }
                b"available_externally" => header.binding = Binding::AvailableExternally,
                b"appending" => header.binding = Binding::Appending,
                b"hidden" => header.visibility = Visibility::Hidden,
                b"protected" => header.visibility = Visibility::Protected,
                b"dso_local" => header.dso_local = true,
                b"unnamed_addr" => header.unnamed_addr = true,
                b"thread_local" => header.thread_local = Some(self.tls_model()?),
                b"addrspace" => header.pointer = self.host.layout.pointer_into(self.enclosed(|it| it.at.number())?),
                b"external" | b"default" | b"dso_preemptable" | b"dllimport" | b"dllexport" => {}
                b"local_unnamed_addr" | b"externally_initialized" => {}
                _ => {
                    self.at = before;
                    return Ok(declared);
                }
            }
        }
    }

    fn tls_model(&mut self) -> Result<TlsModel> {
        if self.at.peek() != b'(' {
            return Ok(TlsModel::GeneralDynamic);
        }
        self.enclosed(|parser| match parser.at.eat_among(&["localdynamic", "initialexec", "localexec"]) {
            Some(index) => Ok([TlsModel::LocalDynamic, TlsModel::InitialExec, TlsModel::LocalExec][index]),
            None => Err(parser.at.expected("a model of thread-local storage")),
        })
    }

    /// Reads a clause that says where a function or variable goes, if one is next.
    fn placement(&mut self, name: &Name<'a>, placement: &mut Placement) -> Result<bool> {
        if self.at.eat_word("align") {
            placement.align_log2 = Some(align_log2(self.at.number()?)?);
        } else if self.at.eat_word("section") {
            placement.section = Some(self.at.string()?.into());
        } else if self.at.eat_word("comdat") {
            let name = if self.at.peek() == b'(' { &self.enclosed(|it| it.at.name(b'$'))? } else { name };
            let Some(&comdat) = self.scope.comdats.get(name) else { fail!("the comdat `${name}` is not defined") };
            placement.comdat = Some(comdat);
        } else if let word @ (b"gc" | b"partition" | b"code_model" | b"sanitize_memtag") = self.at.peek_word() {
            fail!("`{}` is not supported", lossy(word));
        } else {
            let hints = &["no_sanitize_address", "no_sanitize_hwaddress", "sanitize_address_dyninit"];
            return Ok(self.at.eat_among(hints).is_some());
        }
        Ok(true)
    }

    pub(super) fn global_header(&mut self, entity: Entity) -> Result<Declared<'a>> {
        let (mut header, name) = (Header::new(self.at.place(), self.host.layout.pointer), self.at.name(b'@')?);
        header.set_name(&name);
        self.at.expect(b'=')?;
        let declared = self.qualifiers(&mut header)?;
        let contents = match self.at.peek_word() {
            b"global" | b"constant" => Contents::Variable { declared },
            b"alias" => Contents::Alias,
            b"ifunc" => Contents::Ifunc,
            _ => return Err(self.at.expected("`global`, `constant`, `alias` or `ifunc`")),
        };
        let rest = self.at;
        if !matches!(contents, Contents::Variable { .. }) {
            self.alias_type()?;
            header.pointer = self.aliasee_type()?;
        }
        Ok(Declared { entity, name, header, contents, rest })
    }

    /// Reads a variable, and gives the metadata that is attached to it too.
    pub(super) fn variable(
        &mut self,
        name: &Name<'a>,
        declared: bool,
        end: usize,
    ) -> Result<(Variable, Attachments<'a>)> {
        let (constant, ty) = (self.at.word() == b"constant", self.ty()?);
        let value = if declared { None } else { Some(self.constant(ty)?) };
        let (mut requests, mut placement) = (Requests::default(), Placement::default());
        let mut attached = vec![];
        while self.at.eat(b',') {
            if self.at.peek() == b'!' {
                attached.extend(self.at.global_attachments(end, false)?);
            } else if !self.placement(name, &mut placement)? {
                return Err(self.at.expected("a property of a variable"));
            }
        }
        self.attributes(&mut requests, Requests::extend)?;
        expect_end(self.at, end).map(|()| (Variable { ty, constant, value, requests, placement }, attached))
    }

    fn alias_type(&mut self) -> Result<Ty> {
        self.at.word();
        let ty = self.ty()?;
        self.at.expect(b',').map(|()| ty)
    }

    /// The type of what an alias stands for, which an expression leaves unsaid.
    fn aliasee_type(&mut self) -> Result<Ty> {
        match self.at.peek_word() {
            b"bitcast" | b"getelementptr" | b"addrspacecast" | b"inttoptr" => Ok(self.host.layout.pointer),
            _ => self.ty(),
        }
    }

    /// Reads the type of an alias or ifunc, and what it stands for.
    pub(super) fn aliasee(&mut self) -> Result<(Ty, Operand)> {
        let (ty, pointer) = (self.alias_type()?, self.aliasee_type()?);
        Ok((ty, self.constant(pointer)?))
    }

    pub(super) fn function_header(&mut self, entity: Entity) -> Result<Declared<'a>> {
        let mut header = Header::new(self.at.place(), self.host.layout.pointer);
        header.pointer = self.host.layout.pointer_into(self.host.layout.program_space);
        self.at.word();
        self.at.global_attachments(entity.body, true)?;
        self.qualifiers(&mut header)?;
        let convention = self.convention()?;
        let mut attributes = CallAttributes { result: self.param_attributes()?, ..CallAttributes::default() };
        let (result, name) = (self.ty()?, self.at.name(b'@')?);
        header.set_name(&name);
        self.at.expect(b'(')?;
        let mut parameters = vec![];
        let ty = self.parameter_types(result, |parser| {
            attributes.params.push(parser.param_attributes()?);
            parameters.push(if parser.at.peek() == b'%' { Some(parser.at.name(b'%')?) } else { None });
            Ok(())
        })?;
        self.qualifiers(&mut header)?;
        let (mut requests, mut placement) = (Requests::default(), Placement::default());
        self.attributes(&mut requests, Requests::extend)?;
        while self.placement(&name, &mut placement)? {}
        let rest = self.at;
        if self.at.eat_word("personality") {
            // It is read once every symbol is declared.
            while self.at.offset() < entity.body && self.at.peek() != b'!' {
                self.at.skip_token()?;
            }
        }
        let prefix = self.scope.prefix(&self.at.global_attachments(entity.body, true)?)?;
        expect_end(self.at, entity.body)?;
        let (prototype, has_body) = (Prototype { ty, convention, attributes }, entity.sort == Sort::Definition);
        let contents = Contents::Function(
            Box::new(Function { prototype, requests, placement, has_body, personality: None }),
            parameters,
            prefix,
        );
        Ok(Declared { entity, name, header, contents, rest })
    }
}
