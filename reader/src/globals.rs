//! Builds the module from its declarations, and keeps what bodies need to know about them.

use girih_runtime::debug::NodeId;
use girih_runtime::ir::*;
use girih_runtime::{Error, Place, Result};
use girih_tables::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::attributes::{CallAttributes, Requests};
use crate::constant::{Compound, Kind, Operand, Relocatable};
use crate::intrinsics::Intrinsic;
use crate::layout::Layout;
use crate::policy::Meaning;
use crate::support::Support;
use crate::types::{FunctionType, Pool, Store, Ty};
use crate::{Overrides, data, limits, lossy, matches, policy, support};

/// The operations of `atomicrmw`, in the order of their numbers in bitcode.
#[rustfmt::skip]
pub const UPDATES: [&str; 21] = [
    "xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "fadd", "fsub", "fmax", "fmin",
    "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat", "fmaximum", "fminimum",
];

/// Everything outside the bodies of functions.
pub struct Globals {
    pub module: Module,
    pub layout: Layout,
    pub store: Store,
    pub intrinsics: Vec<Intrinsic>,
    pub overrides: Overrides,
    /// The op for each of [`UPDATES`].
    pub updates: [Option<Op>; UPDATES.len()],
    /// The routine that goes on unwinding, if a function may need it.
    pub resume: Option<SymbolId>,
    prototypes: Vec<Option<Box<Prototype>>>,
}

impl Globals {
    #[inline]
    pub fn prototype(&self, function: SymbolId) -> Option<&Prototype> {
        self.prototypes.get(function.as_u32() as usize)?.as_deref()
    }
}

/// How a function is called.
pub struct Prototype {
    pub ty: FunctionType,
    pub convention: &'static str,
    pub attributes: CallAttributes,
}

impl Prototype {
    fn describe(&self, pool: &Pool) -> Result<girih_runtime::ir::Prototype> {
        let params =
            self.ty.params.iter().enumerate().map(|(index, &ty)| self.attributes.param(index).describe(ty, pool));
        let result = self.attributes.result.describe(self.ty.result, pool)?;
        Ok(girih_runtime::ir::Prototype {
            result,
            params: params.collect::<Result<_>>()?,
            is_variadic: self.ty.variadic,
        })
    }
}

/// A linkage of the input, which says more than the linker needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Linked(Linkage),
    /// Another module has the definition, of which this is a copy.
    AvailableExternally,
    /// One of LLVM's own lists.
    Appending,
}

/// What is said of a function, variable or alias before its contents.
#[derive(Clone)]
pub struct Header {
    /// Empty if it has none.
    pub name: Box<[u8]>,
    pub place: Place,
    /// The type of its address.
    pub pointer: Ty,
    pub binding: Binding,
    pub visibility: Visibility,
    pub dso_local: bool,
    pub unnamed_addr: bool,
    pub thread_local: Option<TlsModel>,
}

impl Header {
    /// The header of an external symbol that has no name or qualifiers yet.
    pub fn new(place: Place, pointer: Ty) -> Header {
        Header {
            name: Box::default(),
            place,
            pointer,
            binding: Binding::Linked(Linkage::External),
            visibility: Visibility::Default,
            dso_local: false,
            unnamed_addr: false,
            thread_local: None,
        }
    }
}

/// Where a function or variable asks to be put.
#[derive(Default)]
pub struct Placement {
    pub section: Option<Box<[u8]>>,
    pub comdat: Option<u32>,
    pub align_log2: Option<u8>,
}

/// The value of a module flag.
pub enum FlagValue {
    Number(i64),
    Text(String),
    /// A node of strings.
    Texts(Vec<String>),
    Other,
}

/// A module in the making. Every symbol is declared before any is defined.
pub struct ModuleBuilder {
    pub module: Module,
    intrinsics: Vec<Intrinsic>,
    prototypes: Vec<Option<Box<Prototype>>>,
    attribute_sets: FxHashMap<FunctionAttributes, u32>,
    data_budget: u64,
    support: Support,
    overrides: Overrides,
}

impl ModuleBuilder {
    pub fn new(input_bytes: usize, overrides: &Overrides) -> ModuleBuilder {
        ModuleBuilder {
            module: Module::default(),
            intrinsics: vec![],
            prototypes: vec![],
            attribute_sets: FxHashMap::default(),
            data_budget: limits::data(input_bytes),
            support: Support::default(),
            overrides: overrides.clone(),
        }
    }

    /// Gives the operand for the address of a function, variable or alias. LLVM's own get no symbol.
    pub fn declare(&mut self, header: &Header, is_function: bool, pool: &mut Pool) -> Result<Operand> {
        let Header { place, pointer: ty, visibility, unnamed_addr, thread_local, .. } = *header;
        let Ty::Pointer { space, .. } = ty else { return Err(pool.unexpected(ty, "a pointer")) };
        if is_function && let Some(intrinsic) = Intrinsic::named(&header.name, pool.layout.tables) {
            self.intrinsics.push(intrinsic);
            return Ok(Operand { ty, kind: Kind::Intrinsic(self.intrinsics.len() as u32 - 1) });
        }
        let linkage = match header.binding {
            Binding::Linked(linkage) => linkage,
            Binding::AvailableExternally => Linkage::External,
            Binding::Appending => {
                return Ok(pool.compound(ty, Compound::Refused("an appending list has no address".into())));
            }
        };
        let symbol = self.module.symbols.push(Symbol {
            name: header.name.strip_prefix(b"\x01").unwrap_or(&header.name).into(),
            place,
            kind: SymbolKind::Variable { size: 0, constant: false, initializer: None },
            linkage,
            visibility,
            dso_local: header.dso_local || matches!(linkage, Linkage::Internal | Linkage::Private),
            unnamed_addr,
            thread_local,
            section: None,
            comdat: None,
            align_log2: 0,
            space,
        });
        Ok(Operand { ty, kind: Kind::Symbol(symbol) })
    }

    /// Gives the operand for the address of a block of a function.
    pub fn declare_label(&mut self, function: Operand) -> Result<Operand> {
        let Kind::Symbol(id) = function.kind else { fail!("a `blockaddress` must name a function") };
        let label = Symbol {
            name: Box::default(),
            kind: SymbolKind::Label { function: id },
            linkage: Linkage::Private,
            visibility: Visibility::Default,
            dso_local: true,
            unnamed_addr: false,
            thread_local: None,
            section: None,
            comdat: None,
            align_log2: 0,
            ..self.module.symbols[id]
        };
        Ok(Operand { kind: Kind::Symbol(self.module.symbols.push(label)), ..function })
    }

    pub fn comdat(&mut self, name: &[u8], selection: &str) -> Result<u32> {
        if !matches!(selection, "any" | "nodeduplicate") {
            fail!("the comdat selection `{selection}` is not supported");
        }
        self.module.comdats.push(Comdat { name: name.into(), deduplicated: selection == "any" });
        Ok(self.module.comdats.len() as u32 - 1)
    }

    fn define(&mut self, id: SymbolId, kind: SymbolKind, placement: Placement) -> Result<()> {
        let symbol = &mut self.module.symbols[id];
        symbol.kind = kind;
        symbol.section = placement.section.filter(|name| !name.is_empty());
        symbol.comdat = placement.comdat;
        symbol.align_log2 = placement.align_log2.unwrap_or(0);
        let may_be_absent = symbol.linkage == Linkage::Weak && !symbol.is_defined();
        symbol.dso_local |= symbol.visibility != Visibility::Default && !may_be_absent;
        if !symbol.is_defined() && !matches!(symbol.linkage, Linkage::External | Linkage::Weak) {
            fail!("a declaration must have external linkage");
        }
        Ok(())
    }

    /// The index in the module of a set of attributes.
    pub fn attribute_set(&mut self, attributes: FunctionAttributes) -> u32 {
        let sets = &mut self.module.attributes;
        *self.attribute_sets.entry(attributes).or_insert_with_key(|attributes| {
            sets.push(attributes.clone());
            sets.len() as u32 - 1
        })
    }

    pub fn prototype_mut(&mut self, function: SymbolId) -> Option<&mut Prototype> {
        self.prototypes.get_mut(function.as_u32() as usize)?.as_deref_mut()
    }

    pub fn define_function(
        &mut self,
        address: Operand,
        header: &Header,
        function: Function,
        pool: &Pool,
    ) -> Result<()> {
        let Function { mut prototype, requests, mut placement, has_body, personality } = function;
        let Kind::Symbol(id) = address.kind else {
            if has_body || header.binding == Binding::Appending {
                fail!("`{}` cannot be defined as a function", lossy(&header.name));
            }
            if let Kind::Intrinsic(index) = address.kind {
                self.intrinsics[index as usize].declared = Some(prototype.ty);
            }
            return Ok(());
        };
        let defined = has_body && header.binding != Binding::AvailableExternally;
        let requests = requests.with_defaults(&self.overrides.attributes);
        let mut attributes = FunctionAttributes { convention: prototype.convention, ..requests.honour(defined)? };
        attributes.personality = personality.and_then(|routine| pool.evaluate(routine)?.symbol);
        attributes.unwind_table |= attributes.personality.is_some();
        self.support.may_resume |= personality.is_some();
        if defined && !attributes.extras.naked {
            let mut tracer = |meaning| requests.value(meaning).map(|name| self.support.tracer(&mut self.module, name));
            (attributes.extras.on_entry, attributes.extras.on_exit) =
                (tracer(Meaning::TraceEntry), tracer(Meaning::TraceExit));
        }
        if defined && attributes.strings.get("interrupt").is_some() {
            if prototype.ty.result != Ty::Void || !prototype.ty.params.is_empty() || prototype.ty.variadic {
                fail!("the handler of an interrupt cannot have parameters or a result");
            }
            (prototype.convention, attributes.convention) = ("interrupt", "interrupt");
        }
        let attributes = self.attribute_set(attributes);
        prototype.attributes.returns_twice = requests.returns_twice;
        placement.align_log2 = placement.align_log2.or(requests.align_log2);
        self.prototypes.resize_with(self.module.symbols.len(), || None);
        self.prototypes[id.as_u32() as usize] = Some(Box::new(prototype));
        self.define(id, SymbolKind::Function { defined, attributes }, placement)
    }

    pub fn define_variable(
        &mut self,
        address: Operand,
        header: &Header,
        variable: Variable,
        pool: &Pool,
    ) -> Result<()> {
        let Variable { ty, constant, value, requests, mut placement } = variable;
        if let Some(value) = value {
            pool.expect(value.ty, ty)?;
        }
        let Kind::Symbol(id) = address.kind else {
            return value.map_or(Ok(()), |list| self.special_list(&header.name, list, pool));
        };
        let is_annotation = placement.section.as_deref() == Some(b"llvm.metadata");
        if is_annotation {
            self.module.symbols[id].linkage = Linkage::External;
        }
        let value = value.filter(|_| header.binding != Binding::AvailableExternally && !is_annotation);
        requests.honour(value.is_some())?;
        let extent = if value.is_some() { pool.extent(ty)? } else { pool.extent(ty).unwrap_or_default() };
        // Optimizers rely on the alignment that LLVM gives a definition that asks for none.
        let given = if extent.size > 16 { extent.align.preferred.max(4) } else { extent.align.preferred };
        placement.align_log2.get_or_insert(if value.is_some() { given } else { extent.align.abi });
        let initializer = value.map(|value| data::lay_out(pool, value, &mut self.data_budget)).transpose()?;
        self.define(id, SymbolKind::Variable { size: extent.size, constant, initializer }, placement)
    }

    fn special_list(&mut self, name: &[u8], list: Operand, pool: &Pool) -> Result<()> {
        let symbol = |operand| pool.evaluate(operand).and_then(|address| address.symbol);
        let count = if pool.parts(list).is_some() { pool.member_count(list.ty) } else { 0 };
        let structors = match name {
            b"llvm.global_ctors" => &mut self.module.constructors,
            b"llvm.global_dtors" => &mut self.module.destructors,
            b"llvm.used" => {
                for index in 0..count {
                    self.module.retained.extend(symbol(pool.element(list, index)?));
                }
                return Ok(());
            }
            b"llvm.compiler.used" | b"llvm.global.annotations" => return Ok(()),
            _ => fail!("`{}` has appending linkage, which only LLVM's own lists may have", lossy(name)),
        };
        for index in 0..count {
            let entry = pool.element(list, index)?;
            let Kind::Number(priority) = pool.element(entry, 0)?.kind else { fail!("a priority must be a number") };
            let Some(function) = symbol(pool.element(entry, 1)?) else { break };
            let key = pool.element(entry, 2).ok().and_then(symbol);
            structors.push(Structor { priority: (priority as u32).min(65535), function, key });
        }
        Ok(())
    }

    /// Defines an alias of this type, or with no type an ifunc.
    pub fn define_alias(
        &mut self,
        address: Operand,
        header: &Header,
        ty: Option<Ty>,
        target: Operand,
        pool: &Pool,
    ) -> Result<()> {
        if header.binding == Binding::AvailableExternally {
            return Ok(());
        }
        let (Kind::Symbol(id), Some(Relocatable { symbol: Some(target), base: None, addend: offset, is_cast: false })) =
            (address.kind, pool.evaluate(target))
        else {
            fail!("an alias or ifunc must be a symbol that stands for an address within another");
        };
        let kind = match ty {
            Some(ty) => SymbolKind::Alias { target, offset, size: pool.extent(ty).unwrap_or_default().size },
            None => SymbolKind::Ifunc { resolver: target },
        };
        self.define(id, kind, Placement::default())
    }

    pub fn append_asm(&mut self, text: &[u8]) {
        self.module.asm.extend_from_slice(text);
        if self.module.asm.last().is_some_and(|&last| last != b'\n') {
            self.module.asm.push(b'\n');
        }
    }

    /// Notes a `DIGlobalVariableExpression` that is attached to a variable.
    pub fn describe(&mut self, address: Operand, node: NodeId) {
        if let Kind::Symbol(id) = address.kind
            && matches!(self.module.symbols[id].kind, SymbolKind::Variable { .. })
        {
            self.module.debug.variables.push((node, id));
        }
    }

    /// Has the linker keep a variable only as long as it keeps another symbol.
    pub fn associate(&mut self, address: Operand, other: Operand) {
        if let (Kind::Symbol(id), Kind::Symbol(other)) = (address.kind, other.kind) {
            self.module.associated.insert(id, other);
        }
    }

    /// Has the linker drop a variable.
    pub fn exclude(&mut self, address: Operand) {
        if let Kind::Symbol(id) = address.kind {
            self.module.excluded.push(id);
        }
    }

    pub fn flag(&mut self, name: &str, value: FlagValue) -> Result<()> {
        let flags = &mut self.module.flags;
        match (name, value) {
            ("PIC Level", FlagValue::Number(level)) => flags.pic = level != 0,
            ("PIE Level", FlagValue::Number(level)) => flags.pie = level != 0,
            ("Code Model", FlagValue::Number(model @ 0..5)) => {
                flags.code_model = Some(policy::CODE_MODELS[model as usize])
            }
            ("Dwarf Version", FlagValue::Number(version @ 2..=5)) => self.module.debug.version = Some(version as u16),
            ("Debug Info Version", FlagValue::Number(version)) => self.module.debug.is_current = version == 3,
            ("target-abi", FlagValue::Text(abi)) => flags.abi = Some(abi).filter(|abi| !abi.is_empty()),
            ("SmallDataLimit", FlagValue::Number(bytes)) => flags.small_data = bytes.try_into().unwrap_or(0),
            (_, value) if let Some(ending) = name.strip_prefix("stack-protector-guard") => {
                self.support.describe_guard(ending, value)?;
            }
            (_, FlagValue::Number(value)) if policy::KEPT_FLAGS.contains(&name) => {
                flags.numbers.push((name.into(), value))
            }
            ("riscv-isa", FlagValue::Texts(names)) => flags.variants = names,
            (_, FlagValue::Number(0)) => {}
            _ if policy::IGNORED_FLAGS.iter().any(|pattern| matches(pattern, name)) => {}
            _ => fail!("the module flag \"{name}\" is not supported"),
        }
        Ok(())
    }

    pub fn finish(mut self, layout: Layout, store: Store) -> Result<Globals> {
        for (name, value) in std::mem::take(&mut self.overrides.flags) {
            self.module.flags.numbers.retain(|(own, _)| *own != name);
            self.flag(&name, FlagValue::Number(value))?;
        }
        self.name_the_unnamed();
        self.module.pointers = layout.pointers();
        for id in self.module.symbols.keys() {
            self.check_target(id).map_err(|message| Error::at(self.module.symbols[id].place, message))?;
        }
        let mut updates = [None; UPDATES.len()];
        for (op, info) in layout.tables.ops.iter().enumerate() {
            let name = info.name.strip_prefix("atomic_");
            if let Some(index) = name.and_then(|name| UPDATES.iter().position(|&update| update == name)) {
                updates[index] = Some(Op(op as u16));
            }
        }
        self.module.guard = self.support.guard(&mut self.module)?;
        let unwinds = self.support.may_resume && layout.tables.object.exception_registers.is_some();
        let resume = unwinds.then(|| support::symbol(&mut self.module, b"_Unwind_Resume"));
        if layout.tables.object.declarations.is_some() {
            let pool = Pool { layout: &layout, shared: &store, own: &mut Store::default() };
            self.module.prototypes = self.prototypes.iter().map(|it| it.as_ref()?.describe(&pool).ok()).collect();
        }
        let ModuleBuilder { module, intrinsics, overrides, prototypes, .. } = self;
        Ok(Globals { module, layout, store, intrinsics, overrides, updates, resume, prototypes })
    }

    fn name_the_unnamed(&mut self) {
        const PREFIX: &str = "__unnamed_";
        let symbols = &mut self.module.symbols;
        let names = symbols.values().map(|symbol| &symbol.name);
        let taken: FxHashSet<_> = names.filter(|name| name.starts_with(PREFIX.as_bytes())).cloned().collect();
        let fresh = (1u32..).map(|number| format!("{PREFIX}{number}").into_bytes().into_boxed_slice());
        let unnamed = symbols.values_mut().filter(|symbol| symbol.name.is_empty());
        for (symbol, name) in unnamed.zip(fresh.filter(|name| !taken.contains(name))) {
            symbol.name = name;
        }
    }

    /// Checks what a label or alias refers to, and makes an alias of an alias refer to the end of the chain.
    fn check_target(&mut self, id: SymbolId) -> std::result::Result<(), &'static str> {
        let symbols = &mut self.module.symbols;
        match symbols[id].kind {
            SymbolKind::Label { function } => match symbols[function].kind {
                SymbolKind::Function { defined: true, .. } => Ok(()),
                _ => Err("a `blockaddress` must name a function that the module defines"),
            },
            SymbolKind::Alias { mut target, mut offset, size } => {
                for _ in 0..limits::NESTING {
                    let SymbolKind::Alias { target: next, offset: more, .. } = symbols[target].kind else {
                        symbols[id].kind = SymbolKind::Alias { target, offset, size };
                        return symbols[target].is_defined().then_some(()).ok_or("an alias must refer to a definition");
                    };
                    (target, offset) = (next, offset.wrapping_add(more));
                }
                Err("aliases form a cycle, or a chain beyond the limit on nesting")
            }
            _ => Ok(()),
        }
    }
}

/// What follows the header of a function.
pub struct Function {
    pub prototype: Prototype,
    pub requests: Requests,
    pub placement: Placement,
    pub has_body: bool,
    pub personality: Option<Operand>,
}

/// What follows the header of a variable.
pub struct Variable {
    pub ty: Ty,
    pub constant: bool,
    pub value: Option<Operand>,
    pub requests: Requests,
    pub placement: Placement,
}
