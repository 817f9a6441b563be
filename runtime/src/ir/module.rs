//! A module's symbols and data.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use girih_tables::{AttributePattern, Type};
use rustc_hash::FxHashMap;

use super::{FrameExtras, Prototype, StackGuard, entities};
use crate::Place;
use crate::debug::ModuleInfo;

entities! {
    /// A function, variable, alias or label of the module.
    SymbolId "symbol";
}

/// Everything in a module but the bodies of its functions.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The name of the source file.
    pub source_name: Box<[u8]>,
    /// The symbols, in the order of the input.
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    /// The distinct sets of attributes that functions have.
    pub attributes: Vec<FunctionAttributes>,
    /// The comdats.
    pub comdats: Vec<Comdat>,
    /// The functions to run before `main`.
    pub constructors: Vec<Structor>,
    /// The functions to run after `main`.
    pub destructors: Vec<Structor>,
    /// The symbols that the linker has to keep.
    pub retained: Vec<SymbolId>,
    /// The variables that it has to drop.
    pub excluded: Vec<SymbolId>,
    /// The variables that it keeps only as long as it keeps another symbol.
    pub associated: FxHashMap<SymbolId, SymbolId>,
    /// Assembly text at module level.
    pub asm: Vec<u8>,
    /// What stack protectors use, if a function has one.
    pub guard: Option<StackGuard>,
    /// What the module's flags ask for.
    pub flags: ModuleFlags,
    /// Its debug information.
    pub debug: ModuleInfo,
    /// The index of each address space that the data layout agrees with the target on, and the type of its pointers.
    pub pointers: Vec<(u8, Type)>,
    /// By symbol, for a target that declares them: how each function is called.
    pub prototypes: Vec<Option<Prototype>>,
    /// The variables that the host shares.
    pub managed: Vec<SymbolId>,
}

/// What a module's flags ask for. The command line overrides each.
#[derive(Clone, Debug, Default)]
pub struct ModuleFlags {
    /// Whether the code is position-independent.
    pub pic: bool,
    /// Whether it is for a position-independent executable.
    pub pie: bool,
    /// The code model's name, as `-code-model` takes it.
    pub code_model: Option<&'static str>,
    /// The ABI's name, as `-target-abi` takes it.
    pub abi: Option<String>,
    /// What assemblers call the features of each module that was linked into this one.
    pub variants: Vec<String>,
    /// The size in bytes of the largest variable that goes to the sections for small data.
    pub small_data: u64,
    /// The flags that only some targets have a use for, and their values.
    pub numbers: Vec<(String, i64)>,
}

/// Something with an address.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// Its name in the output, before any prefix for private symbols. The reader names those that have none.
    pub name: Box<[u8]>,
    /// Where it is declared.
    pub place: Place,
    /// What it is.
    pub kind: SymbolKind,
    /// How the linker treats it.
    pub linkage: Linkage,
    /// Which other modules see it.
    pub visibility: Visibility,
    /// Whether it is known to be in the same executable or library as this module.
    pub dso_local: bool,
    /// Whether its address is of no significance, so that it may be merged with its equals.
    pub unnamed_addr: bool,
    /// For a thread-local symbol, the most general model that it needs.
    pub thread_local: Option<TlsModel>,
    /// The section that the input names.
    pub section: Option<Box<[u8]>>,
    /// Its index in [`Module::comdats`].
    pub comdat: Option<u32>,
    /// The logarithm of its alignment in bytes.
    pub align_log2: u8,
    /// The index of its address space in the tables.
    pub space: u8,
}

/// What a symbol is.
#[derive(Clone, Debug)]
pub enum SymbolKind {
    /// A function.
    Function {
        /// Whether this module has to emit it.
        defined: bool,
        /// Its index in [`Module::attributes`].
        attributes: u32,
    },
    /// A variable.
    Variable {
        /// Its size in bytes.
        size: u64,
        /// Whether it is never written.
        constant: bool,
        /// Its first value, if this module has to emit it.
        initializer: Option<Initializer>,
    },
    /// Another name for an address within a symbol that is not an alias.
    Alias {
        /// That symbol.
        target: SymbolId,
        /// The offset into it.
        offset: i64,
        /// The size in bytes of what it names.
        size: u64,
    },
    /// A function whose address a resolver gives at load time.
    Ifunc {
        /// The resolver.
        resolver: SymbolId,
    },
    /// A block whose address is taken. `Body::labels` of its function says which.
    Label {
        /// The function.
        function: SymbolId,
    },
}

/// How the linker treats a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Other modules may refer to it.
    External,
    /// Another definition may replace it; a declaration may stay undefined.
    Weak,
    /// Zero-filled, and merged with others of its name.
    Common,
    /// Only this module refers to it.
    Internal,
    /// Internal, and left out of the symbol table.
    Private,
}

/// Which other executables and libraries see a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// All, and they may replace it.
    Default,
    /// None.
    Hidden,
    /// All, but they cannot replace it.
    Protected,
}

/// How a thread-local symbol is found, from the most general way to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum TlsModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

/// A variable's first value. What no chunk or address covers is zero.
#[derive(Clone, Debug, Default)]
pub struct Initializer {
    /// Runs of bytes and their offsets, in order. Long runs of zeros are left out.
    pub chunks: Vec<(u64, Vec<u8>)>,
    /// The addresses in it, in order.
    pub addresses: Vec<DataAddress>,
    /// If it is an array of integers that ends at its only zero, their size in bytes.
    pub string_unit: Option<u8>,
    /// Whether it is `undef` or `poison` as a whole, so that any bytes will do.
    pub is_undefined: bool,
}

/// An address in a variable: `symbol - base + addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataAddress {
    /// Where in the variable it lies.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u8,
    /// The symbol.
    pub symbol: SymbolId,
    /// The symbol to subtract.
    pub base: Option<SymbolId>,
    /// The number to add.
    pub addend: i64,
    /// Whether it is cast from the symbol's address space to the default one.
    pub is_cast: bool,
}

/// Sections that the linker keeps or drops together.
#[derive(Clone, Debug)]
pub struct Comdat {
    /// The name by which copies are recognized.
    pub name: Box<[u8]>,
    /// Whether the linker keeps only one copy.
    pub deduplicated: bool,
}

/// A function that runs before or after `main`.
#[derive(Clone, Copy, Debug)]
pub struct Structor {
    /// Lower constructors run first, and lower destructors last.
    pub priority: u32,
    /// The function.
    pub function: SymbolId,
    /// The symbol whose comdat it belongs to.
    pub key: Option<SymbolId>,
}

/// The attributes of a function that code generation honours.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FunctionAttributes {
    /// `"target-cpu"`.
    pub cpu: Option<String>,
    /// `"target-features"`.
    pub features: Option<SharedText>,
    /// `"frame-pointer"`.
    pub frame_pointer: FramePointer,
    /// Whether it needs call-frame information: it may unwind, or has `uwtable`.
    pub unwind_table: bool,
    /// The routine that reads its table of landing pads.
    pub personality: Option<SymbolId>,
    /// `optsize` or `minsize`.
    pub small: bool,
    /// `optnone`.
    pub unoptimized: bool,
    /// What it asks of its prologue and epilogues.
    pub extras: FrameExtras,
    /// `"disable-tail-calls"`.
    pub no_tail_calls: bool,
    /// `"no-jump-tables"`.
    pub no_jump_tables: bool,
    /// `noreturn`.
    pub no_return: bool,
    /// `cold`.
    pub cold: bool,
    /// The name of its calling convention, such as `ccc`.
    pub convention: &'static str,
    /// The string attributes that only some targets have a use for. A declaration has them too.
    pub strings: StringAttributes,
}

/// A long text that many functions have. Two are equal only if one is a clone of the other, which is quick to tell.
#[derive(Clone, Debug)]
pub struct SharedText(pub Arc<str>);

impl PartialEq for SharedText {
    fn eq(&self, other: &SharedText) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedText {}

impl Hash for SharedText {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

/// Attributes of the form `"name"="value"`, which are cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StringAttributes(Option<Arc<Vec<(String, String)>>>);

impl StringAttributes {
    /// Adds an attribute, which hides any earlier one of its name.
    pub fn set(&mut self, name: &str, value: &str) {
        Arc::make_mut(self.0.get_or_insert_default()).push((name.into(), value.into()));
    }

    /// Adds all of another's.
    pub fn extend(&mut self, other: &StringAttributes) {
        match &other.0 {
            Some(_) if self.0.is_none() => *self = other.clone(),
            Some(more) => more.iter().for_each(|(name, value)| self.set(name, value)),
            None => {}
        }
    }

    /// The value of an attribute, if it fits a pattern.
    pub fn matching(&self, pattern: AttributePattern) -> Option<&str> {
        self.get(pattern.name).filter(|value| value.starts_with(pattern.prefix))
    }

    /// The value of an attribute, which is empty if it was given none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.as_ref()?.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// Which functions keep a frame pointer even if they could do without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FramePointer {
    /// None.
    #[default]
    None,
    /// None, but its register is not used for anything else.
    Reserved,
    /// Those that make calls.
    NonLeaf,
    /// All.
    All,
}

impl Module {
    /// The symbol that an alias names and the offset into it, or else the symbol itself.
    pub fn resolve(&self, id: SymbolId) -> (SymbolId, i64) {
        if let SymbolKind::Alias { target, offset, .. } = self.symbols[id].kind { (target, offset) } else { (id, 0) }
    }

    /// The attributes of a symbol, if it is a function.
    pub fn attributes_of(&self, id: SymbolId) -> Option<&FunctionAttributes> {
        match self.symbols[id].kind {
            SymbolKind::Function { attributes, .. } => Some(&self.attributes[attributes as usize]),
            _ => None,
        }
    }
}

impl Symbol {
    /// A symbol that another module defines, and of which nothing else is known.
    pub fn external(name: &[u8]) -> Symbol {
        Symbol {
            name: name.into(),
            place: Place::default(),
            kind: SymbolKind::Variable { size: 0, constant: false, initializer: None },
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            unnamed_addr: false,
            thread_local: None,
            section: None,
            comdat: None,
            align_log2: 0,
            space: 0,
        }
    }

    /// Whether the linker may leave it null, which no distance from the code can be sure to reach.
    pub fn may_be_absent(&self) -> bool {
        self.linkage == Linkage::Weak && !self.is_defined()
    }

    /// Whether this module defines it.
    pub fn is_defined(&self) -> bool {
        match &self.kind {
            SymbolKind::Function { defined, .. } => *defined,
            SymbolKind::Variable { initializer, .. } => initializer.is_some(),
            SymbolKind::Alias { .. } | SymbolKind::Ifunc { .. } | SymbolKind::Label { .. } => true,
        }
    }
}
