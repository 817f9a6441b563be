//! Parameters and results as a virtual instruction set declares them.

use girih_tables::Convention;
use smallvec::SmallVec;

use super::{Module, Param, ParamKind, ParamRole, SlotData, SymbolId};
use crate::Subtarget;

/// Something that a function declares by name, apart from its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Port {
    /// One of its own parameters.
    Parameter,
    /// Its own result.
    Result,
    /// An argument of the current call.
    Argument,
    /// The result of the current call.
    Returned,
    /// A stack slot.
    Slot,
}

impl Port {
    /// Every sort, in the order of their numbers.
    pub const ALL: [Port; 5] = [Port::Parameter, Port::Result, Port::Argument, Port::Returned, Port::Slot];
}

/// How a function is called, whether or not the module has its body. Its parameters have no parts.
#[derive(Clone, Debug)]
pub struct Prototype {
    /// The result.
    pub result: Param,
    /// The fixed parameters.
    pub params: Vec<Param>,
    /// Whether more may follow.
    pub is_variadic: bool,
}

/// How a parameter or a result is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// As one number of so many bytes.
    Scalar(u8),
    /// As a kernel's pointer.
    Pointer {
        /// Its size.
        bytes: u8,
        /// The index of its address space.
        space: u8,
        /// The logarithm of the alignment that it promises.
        align_log2: u8,
    },
    /// As an array of bytes, which is never empty.
    Bytes(SlotData),
}

/// The declarations of a function's result and parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// Whether they are a kernel's.
    pub is_kernel: bool,
    /// The result, unless it is empty.
    pub result: Option<Shape>,
    /// The fixed parameters, and then the address of any variadic ones.
    pub params: SmallVec<[Shape; 4]>,
}

impl Shape {
    fn of(param: &Param, convention: &Convention, word_bytes: u32) -> Shape {
        let (size, align_log2) = (param.layout.size, param.layout.align_log2);
        let least = convention.by_name.map_or(1, |by_name| by_name.scalar_bytes);
        match (param.role, param.layout.kind) {
            (ParamRole::ByValue(copy), _) => Shape::Bytes(SlotData { size: copy.size.max(1), align_log2 }),
            (_, ParamKind::Pointer { space, align_log2 }) if convention.is_kernel => {
                Shape::Pointer { bytes: size as u8, space, align_log2 }
            }
            (_, ParamKind::Int | ParamKind::Pointer { .. }) if size <= word_bytes => {
                Shape::Scalar(least.max(size.next_power_of_two() as u8))
            }
            (_, ParamKind::Float) if (4..=word_bytes).contains(&size) => Shape::Scalar(size as u8),
            _ => Shape::Bytes(SlotData { size: size.max(1).into(), align_log2 }),
        }
    }
}

impl Interface {
    /// The interface for a result and some fixed parameters, under the convention with an index.
    pub fn new(
        subtarget: &Subtarget,
        convention: u8,
        result: &Param,
        params: &[Param],
        is_variadic: bool,
    ) -> Interface {
        let convention = &subtarget.tables.conventions[usize::from(convention)];
        let word_bytes = subtarget.fixed_type(&convention.word).bytes();
        let shape = |param| Shape::of(param, convention, word_bytes);
        let buffer = is_variadic.then(|| Shape::Scalar(subtarget.pointer(0).bytes() as u8));
        Interface {
            is_kernel: convention.is_kernel,
            result: (result.layout.size != 0).then(|| shape(result)),
            params: params.iter().map(shape).chain(buffer).collect(),
        }
    }

    /// The interface of a function of the module, or of the one that an alias names, if the target can declare it.
    pub fn of(subtarget: &Subtarget, module: &Module, function: SymbolId) -> Option<Interface> {
        let (function, 0) = module.resolve(function) else { return None };
        let Prototype { result, params, is_variadic } = module.prototypes.get(function.as_u32() as usize)?.as_ref()?;
        let convention = subtarget.convention_named(module.attributes_of(function)?.convention)?;
        Some(Interface::new(subtarget, convention, result, params, *is_variadic))
    }
}
