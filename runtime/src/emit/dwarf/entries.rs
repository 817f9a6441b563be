//! Gives types, namespaces, subprograms and variables their entries.

use gimli::write::{AttributeValue, Expression, UnitId};
use gimli::{DwAccess, DwAt, DwAte, DwTag, constants as dw};

use super::scopes::{MAX_DEPTH, too_deep};
use super::units::{Entry, Units};
use crate::Result;
use crate::debug::{Field, Flags, Key, Kind, Node, NodeId, SubprogramFlags};
use crate::emit::encode::append_unsigned;

/// The flags that are each an attribute.
const FLAGS: [(Flags, DwAt); 8] = [
    (Flags::FWD_DECL, dw::DW_AT_declaration),
    (Flags::ARTIFICIAL, dw::DW_AT_artificial),
    (Flags::EXPLICIT, dw::DW_AT_explicit),
    (Flags::PROTOTYPED, dw::DW_AT_prototyped),
    (Flags::VECTOR, dw::DW_AT_GNU_vector),
    (Flags::EXPORT_SYMBOLS, dw::DW_AT_export_symbols),
    (Flags::NO_RETURN, dw::DW_AT_noreturn),
    (Flags::ENUM_CLASS, dw::DW_AT_enum_class),
];

/// The tag of a node's entry, if it gets one.
fn tag_of(node: &Node) -> Option<DwTag> {
    let own = u16::try_from(node.number(Key::Tag)).ok().filter(|&tag| tag != 0).map(DwTag);
    Some(match node.kind {
        Kind::DerivedType | Kind::CompositeType | Kind::ImportedEntity => own?,
        Kind::BasicType => own.unwrap_or(dw::DW_TAG_base_type),
        Kind::TemplateValueParameter => own.unwrap_or(dw::DW_TAG_template_value_parameter),
        Kind::TemplateTypeParameter => dw::DW_TAG_template_type_parameter,
        Kind::SubroutineType => dw::DW_TAG_subroutine_type,
        Kind::Subrange => dw::DW_TAG_subrange_type,
        Kind::Enumerator => dw::DW_TAG_enumerator,
        Kind::Namespace => dw::DW_TAG_namespace,
        Kind::Module => dw::DW_TAG_module,
        Kind::Subprogram => dw::DW_TAG_subprogram,
        Kind::LexicalBlock => dw::DW_TAG_lexical_block,
        Kind::LocalVariable if node.number(Key::Arg) != 0 => dw::DW_TAG_formal_parameter,
        Kind::LocalVariable | Kind::GlobalVariable => dw::DW_TAG_variable,
        _ => return None,
    })
}

impl<'a> Units<'_, 'a> {
    fn known(&self, unit: UnitId, id: NodeId) -> Option<Entry> {
        self.entries.get(&(id, None)).or_else(|| self.entries.get(&(id, Some(unit)))).copied()
    }

    /// The entry of a node, if it gets one. A new one goes within that of its scope, or else in this unit.
    pub fn entry(&mut self, mut unit: UnitId, id: NodeId) -> Result<Option<Entry>> {
        let (mut missing, mut next, mut parent) = (Vec::<(NodeId, Node)>::new(), Some(id), None);
        while let Some(id) = next {
            parent = self.known(unit, id);
            if parent.is_some() {
                break;
            }
            let node = self.scopes.node(id)?;
            if missing.len() == MAX_DEPTH {
                return Err(too_deep(node.place));
            }
            unit = node.link(Key::Unit).and_then(|own| self.by_node.get(&own).copied()).unwrap_or(unit);
            // A definition refers to its declaration, and only that is in the scope.
            next = node.link(Key::Scope).filter(|_| node.link(Key::Declaration).is_none());
            missing.push((id, node));
        }
        for (id, node) in missing.into_iter().rev() {
            let own = node.link(Key::Unit).and_then(|own| self.by_node.get(&own).copied());
            let around = parent.filter(|parent| own.is_none_or(|own| own == parent.unit));
            let around = around.unwrap_or(self.root(own.unwrap_or(unit)));
            parent =
                if node.kind == Kind::LexicalBlockFile { Some(around) } else { self.remembered(around, id, node)? };
        }
        Ok(parent)
    }

    /// Adds the entry that all references to a node will find.
    fn remembered(&mut self, parent: Entry, id: NodeId, node: Node<'a>) -> Result<Option<Entry>> {
        let unit = matches!(node.kind, Kind::Namespace | Kind::Module).then_some(parent.unit);
        let entry = self.child(parent, node)?;
        self.entries.extend(entry.map(|entry| ((id, unit), entry)));
        Ok(entry)
    }

    fn child(&mut self, parent: Entry, node: Node<'a>) -> Result<Option<Entry>> {
        let entry = tag_of(&node).map(|tag| self.add(parent, tag, node.place)).transpose()?;
        self.pending.extend(entry.map(|entry| (entry, node)));
        Ok(entry)
    }

    /// Refers to the entry of a node, if there is one.
    pub fn link(&mut self, entry: Entry, name: DwAt, id: Option<NodeId>) -> Result<()> {
        if let Some(target) = id.map(|id| self.entry(entry.unit, id)).transpose()?.flatten() {
            self.set_reference(entry, name, target);
        }
        Ok(())
    }

    /// Gives each new entry its attributes and children. Types refer to each other too deeply for recursion.
    pub fn fill_pending(&mut self) -> Result<()> {
        while let Some((entry, node)) = self.pending.pop() {
            self.fill(entry, &node)?;
        }
        Ok(())
    }

    fn fill(&mut self, entry: Entry, node: &Node<'a>) -> Result<()> {
        self.set_text(entry, dw::DW_AT_linkage_name, node.text(Key::LinkageName));
        if node.number(Key::Line) != 0 {
            self.set_file(entry, dw::DW_AT_decl_file, node.link(Key::File))?;
            self.set_number(entry, dw::DW_AT_decl_line, node.number(Key::Line));
        }
        self.members(entry, node, Key::TemplateParams)?;
        if node.link(Key::Declaration).is_some() {
            return self.link(entry, dw::DW_AT_specification, node.link(Key::Declaration));
        }
        self.set_text(entry, dw::DW_AT_name, node.text(Key::Name));
        FLAGS.iter().for_each(|&(flag, name)| self.set_flag(entry, name, node.flags().contains(flag)));
        if let access @ 1.. = (node.flags() & Flags::PUBLIC).bits() {
            // LLVM counts from private, and DWARF from public.
            self.set(entry, dw::DW_AT_accessibility, AttributeValue::Accessibility(DwAccess(4 - access as u8)));
        }
        self.set_number(entry, dw::DW_AT_alignment, node.number(Key::Align) / 8);
        if node.kind != Kind::Subprogram {
            let name = if tag_of(node) == Some(dw::DW_TAG_friend) { dw::DW_AT_friend } else { dw::DW_AT_type };
            self.link(entry, name, node.link(Key::Type).or(node.link(Key::BaseType)))?;
        }
        match node.kind {
            Kind::BasicType if tag_of(node) == Some(dw::DW_TAG_base_type) => {
                self.set(entry, dw::DW_AT_encoding, AttributeValue::Encoding(DwAte(node.number(Key::Encoding) as u8)));
                self.set(entry, dw::DW_AT_byte_size, AttributeValue::Udata(node.number(Key::Size).div_ceil(8)));
            }
            Kind::DerivedType => self.derived(entry, node)?,
            Kind::CompositeType => self.composite(entry, node)?,
            Kind::SubroutineType => {
                self.set_flag(entry, dw::DW_AT_prototyped, true);
                self.signature(entry, node, true)?;
            }
            Kind::Subprogram => self.subprogram(entry, node)?,
            Kind::Subrange => self.bounds(entry, node)?,
            Kind::Enumerator => self.set_constant(entry, dw::DW_AT_const_value, node.field(Key::Value), None)?,
            Kind::TemplateValueParameter => {
                self.set_constant(entry, dw::DW_AT_const_value, node.field(Key::Value), node.link(Key::Type))?;
                self.set_text(entry, dw::DW_AT_GNU_template_name, node.text(Key::Value));
                self.members(entry, node, Key::Value)?;
            }
            Kind::Namespace => self.set_flag(entry, dw::DW_AT_export_symbols, node.number(Key::ExportSymbols) != 0),
            Kind::ImportedEntity => self.link(entry, dw::DW_AT_import, node.link(Key::Entity))?,
            Kind::GlobalVariable => {
                self.set_flag(entry, dw::DW_AT_external, node.number(Key::IsLocal) == 0);
                self.set_flag(entry, dw::DW_AT_declaration, node.number(Key::IsDefinition) == 0);
            }
            _ => {}
        }
        Ok(())
    }

    fn derived(&mut self, entry: Entry, node: &Node) -> Result<()> {
        let (flags, offset) = (node.flags(), node.number(Key::Offset));
        match tag_of(node).unwrap_or(dw::DW_TAG_null) {
            _ if flags.contains(Flags::STATIC_MEMBER) => {
                self.set_flag(entry, dw::DW_AT_external, true);
                self.set_flag(entry, dw::DW_AT_declaration, true);
                self.set_constant(entry, dw::DW_AT_const_value, node.field(Key::ExtraData), node.link(Key::BaseType))?;
            }
            dw::DW_TAG_member if flags.contains(Flags::BIT_FIELD) => {
                self.set(entry, dw::DW_AT_bit_size, AttributeValue::Udata(node.number(Key::Size)));
                self.set(entry, dw::DW_AT_data_bit_offset, AttributeValue::Udata(offset));
            }
            dw::DW_TAG_inheritance if flags.contains(Flags::VIRTUAL) => {
                // The distance to a virtual base lies this many bytes before what the object's first word points to.
                let mut location = Expression::new();
                [dw::DW_OP_dup, dw::DW_OP_deref].into_iter().for_each(|op| location.op(op));
                location.op_constu(offset);
                [dw::DW_OP_minus, dw::DW_OP_deref, dw::DW_OP_plus].into_iter().for_each(|op| location.op(op));
                self.set(entry, dw::DW_AT_data_member_location, AttributeValue::Exprloc(location));
                self.set(entry, dw::DW_AT_virtuality, AttributeValue::Virtuality(dw::DW_VIRTUALITY_virtual));
            }
            dw::DW_TAG_member | dw::DW_TAG_inheritance => {
                self.set(entry, dw::DW_AT_data_member_location, AttributeValue::Udata(offset / 8));
            }
            dw::DW_TAG_ptr_to_member_type => self.link(entry, dw::DW_AT_containing_type, node.link(Key::ExtraData))?,
            _ => self.set_number(entry, dw::DW_AT_byte_size, node.number(Key::Size) / 8),
        }
        Ok(())
    }

    fn composite(&mut self, entry: Entry, node: &Node) -> Result<()> {
        let (flags, tag) = (node.flags(), tag_of(node));
        if tag == Some(dw::DW_TAG_variant_part) {
            return self.variants(entry, node);
        }
        if !flags.contains(Flags::FWD_DECL) && (tag != Some(dw::DW_TAG_array_type) || flags.contains(Flags::VECTOR)) {
            self.set(entry, dw::DW_AT_byte_size, AttributeValue::Udata(node.number(Key::Size).div_ceil(8)));
        }
        let passing = [
            (Flags::TYPE_PASS_BY_VALUE, dw::DW_CC_pass_by_value),
            (Flags::TYPE_PASS_BY_REFERENCE, dw::DW_CC_pass_by_reference),
        ];
        for (_, convention) in passing.into_iter().filter(|&(flag, _)| flags.contains(flag)) {
            self.set(entry, dw::DW_AT_calling_convention, AttributeValue::CallingConvention(convention));
        }
        self.link(entry, dw::DW_AT_containing_type, node.link(Key::VtableHolder))?;
        self.members(entry, node, Key::Elements)
    }

    /// Adds the children that a field lists.
    fn members(&mut self, entry: Entry, node: &Node, key: Key) -> Result<()> {
        for id in self.scopes.list(node, key)?.into_iter().flatten() {
            let member = self.scopes.node(id)?;
            // Many lists may share a member that has no scope, and each needs a copy. Those copies cannot nest.
            let is_copied = match member.kind {
                Kind::Subrange | Kind::Enumerator | Kind::TemplateTypeParameter => true,
                Kind::TemplateValueParameter => key != Key::Value || member.link(Key::Value).is_none(),
                Kind::DerivedType => !member.flags().contains(Flags::STATIC_MEMBER),
                _ => false,
            };
            if is_copied {
                self.child(entry, member)?;
            } else if self.known(entry.unit, id).is_none() {
                self.remembered(entry, id, member)?;
            }
        }
        Ok(())
    }

    /// Adds the variants of a sum type, and the member that tells which is there.
    fn variants(&mut self, entry: Entry, node: &Node) -> Result<()> {
        let discriminator = node.link(Key::Discriminator).map(|id| self.scopes.node(id)).transpose()?;
        let discriminator = discriminator.filter(|member| member.kind == Kind::DerivedType);
        let ty = discriminator.as_ref().and_then(|member| member.link(Key::BaseType));
        if let Some(member) = discriminator.map(|member| self.child(entry, member)).transpose()?.flatten() {
            self.set_reference(entry, dw::DW_AT_discr, member);
        }
        for id in self.scopes.list(node, Key::Elements)?.into_iter().flatten() {
            let member = self.scopes.node(id)?;
            if member.kind == Kind::DerivedType {
                let variant = self.add(entry, dw::DW_TAG_variant, member.place)?;
                self.set_constant(variant, dw::DW_AT_discr_value, member.field(Key::ExtraData), ty)?;
                self.child(variant, member)?;
            }
        }
        Ok(())
    }

    fn bounds(&mut self, entry: Entry, node: &Node) -> Result<()> {
        for (key, name) in [
            (Key::LowerBound, dw::DW_AT_lower_bound),
            (Key::UpperBound, dw::DW_AT_upper_bound),
            (Key::Count, dw::DW_AT_count),
        ] {
            self.link(entry, name, node.link(key))?;
            // A count of -1 is unknown.
            if let Some(number) = node.field(key).number().filter(|&number| key != Key::Count || number >= 0) {
                self.set_constant(entry, name, &Field::Number(number), None)?;
            }
        }
        Ok(())
    }

    fn subprogram(&mut self, entry: Entry, node: &Node) -> Result<()> {
        let flags = node.subprogram_flags();
        let is_declaration = !flags.contains(SubprogramFlags::DEFINITION);
        self.set_flag(entry, dw::DW_AT_declaration, is_declaration);
        self.set_flag(entry, dw::DW_AT_external, !flags.contains(SubprogramFlags::LOCAL_TO_UNIT));
        self.set_flag(entry, dw::DW_AT_main_subprogram, flags.contains(SubprogramFlags::MAIN_SUBPROGRAM));
        if let virtuality @ 1.. = (flags & (SubprogramFlags::VIRTUAL | SubprogramFlags::PURE_VIRTUAL)).bits() {
            self.set(entry, dw::DW_AT_virtuality, AttributeValue::Virtuality(gimli::DwVirtuality(virtuality as u8)));
            // gdb knows no shorter form of this number.
            let mut slot = vec![dw::DW_OP_constu.0];
            append_unsigned(&mut slot, node.number(Key::VirtualIndex));
            self.set(entry, dw::DW_AT_vtable_elem_location, AttributeValue::Exprloc(Expression::raw(slot)));
            self.link(entry, dw::DW_AT_containing_type, node.link(Key::ContainingType))?;
        }
        let ty = node.link(Key::Type).map(|id| self.scopes.node(id)).transpose()?;
        ty.map_or(Ok(()), |ty| self.signature(entry, &ty, is_declaration))
    }

    /// Adds a function's result, and its parameters unless its variables stand for those.
    fn signature(&mut self, entry: Entry, ty: &Node, has_parameters: bool) -> Result<()> {
        let types = self.scopes.list(ty, Key::Types)?;
        self.link(entry, dw::DW_AT_type, types.first().copied().flatten())?;
        for &parameter in types.iter().skip(1) {
            match parameter {
                None => _ = self.add(entry, dw::DW_TAG_unspecified_parameters, ty.place)?,
                Some(id) if has_parameters => {
                    let child = self.add(entry, dw::DW_TAG_formal_parameter, ty.place)?;
                    self.link(child, dw::DW_AT_type, parameter)?;
                    let is_artificial = self.scopes.node(id)?.flags().contains(Flags::ARTIFICIAL);
                    self.set_flag(child, dw::DW_AT_artificial, is_artificial);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Sets a number, or a constant whose sign this type decides.
    fn set_constant(&mut self, entry: Entry, name: DwAt, field: &Field, ty: Option<NodeId>) -> Result<()> {
        let number = match *field {
            Field::Constant(bits, width @ 1..128) if !self.is_signed(ty)? => i128::from(bits) & !(-1 << width),
            _ => match field.number() {
                Some(number) => number,
                None => return Ok(()),
            },
        };
        let value = match (u64::try_from(number), i64::try_from(number)) {
            (Ok(number), _) => AttributeValue::Udata(number),
            (_, Ok(number)) => AttributeValue::Sdata(number),
            _ if self.emitter.subtarget.tables.big_endian => AttributeValue::Block(number.to_be_bytes().into()),
            _ => AttributeValue::Block(number.to_le_bytes().into()),
        };
        self.set(entry, name, value);
        Ok(())
    }

    fn is_signed(&mut self, mut ty: Option<NodeId>) -> Result<bool> {
        for _ in 0..MAX_DEPTH {
            let Some(node) = ty.map(|id| self.scopes.node(id)).transpose()? else { break };
            if node.kind == Kind::BasicType {
                return Ok(matches!(
                    DwAte(node.number(Key::Encoding) as u8),
                    dw::DW_ATE_signed | dw::DW_ATE_signed_char
                ));
            }
            ty = node.link(Key::BaseType);
        }
        Ok(false)
    }
}
