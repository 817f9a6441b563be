//! The attributes of functions, calls and parameters that the policy does not ignore.

use std::sync::Arc;

use girih_runtime::Result;
use girih_runtime::ir::{
    Extension, FrameExtras, FramePointer, FunctionAttributes, Param, ParamKind, ParamLayout, ParamRole, Protector,
    SharedText, SlotData, StringAttributes,
};
use smallvec::SmallVec;

use crate::layout::align_log2;
use crate::policy::{self, Keyword, Meaning};
use crate::types::{Extent, Pool, Ty};
use crate::{lossy, upgrade};

/// What follows an attribute's keyword.
#[derive(Clone, Copy)]
pub enum Argument {
    None,
    Number(u64),
    Type(Ty),
}

/// The attributes of a parameter, argument or result.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParamAttributes {
    pub extension: Extension,
    pub align_log2: Option<u8>,
    pub is_uniform: bool,
    pub no_alias: bool,
    pub only_reads: bool,
    /// The alignment that it has where it is passed in memory, if that is not its type's.
    pub passed_align_log2: Option<u8>,
    role: Role,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Role {
    #[default]
    Plain,
    ByValue(Ty),
    ByReference(Ty),
    StructReturn,
    Nest,
    /// It has the attribute with this number, which is an error wherever code depends on it.
    Refused(u8),
}

impl ParamAttributes {
    #[inline]
    pub fn add(&mut self, keyword: Keyword, argument: Argument) -> Result<()> {
        match (keyword.meaning, argument) {
            (Meaning::Ignored, _) => {}
            (Meaning::Align, Argument::Number(bytes)) => self.align_log2 = Some(align_log2(bytes)?),
            (Meaning::StackAlign, Argument::Number(bytes)) => self.passed_align_log2 = Some(align_log2(bytes)?),
            (Meaning::ZeroExtend, _) => self.extension = Extension::Zero,
            (Meaning::SignExtend, _) => self.extension = Extension::Sign,
            (Meaning::Uniform, _) => self.is_uniform = true,
            (Meaning::NoAlias, _) => self.no_alias = true,
            (Meaning::OnlyReads, _) => self.only_reads = true,
            (Meaning::Refused, _) => self.role = Role::Refused(keyword.code),
            _ if matches!(self.role, Role::Refused(_)) => {}
            (Meaning::ByValue, Argument::Type(ty)) => self.role = Role::ByValue(ty),
            (Meaning::ByReference, Argument::Type(ty)) => self.role = Role::ByReference(ty),
            (Meaning::StructReturn, _) => self.role = Role::StructReturn,
            (Meaning::Nest, _) => self.role = Role::Nest,
            _ => fail!("the attribute `{}` is not valid on a parameter in this form", lossy(keyword.name)),
        }
        Ok(())
    }

    /// These attributes of an argument, with those of the parameter where they say nothing.
    #[inline]
    pub fn or(self, declared: ParamAttributes) -> ParamAttributes {
        ParamAttributes {
            extension: if self.extension == Extension::Any { declared.extension } else { self.extension },
            align_log2: self.align_log2.or(declared.align_log2),
            passed_align_log2: self.passed_align_log2.or(declared.passed_align_log2),
            role: if self.role == Role::Plain { declared.role } else { self.role },
            is_uniform: self.is_uniform || declared.is_uniform,
            ..self
        }
    }

    pub fn add_string(&mut self, name: &[u8]) {
        self.only_reads |= policy::is_read_only(name);
    }

    /// A parameter of this type, with no parts yet.
    #[inline]
    pub fn describe(self, ty: Ty, pool: &Pool) -> Result<Param> {
        let kind = match ty {
            Ty::Value(ty) | Ty::Pointer { ty, .. } if ty.is_vector() => ParamKind::Vector,
            Ty::Pointer { space, .. } => ParamKind::Pointer { space, align_log2: self.align_log2.unwrap_or(0) },
            Ty::Value(ty) if ty.is_float() => ParamKind::Float,
            Ty::Value(_) => ParamKind::Int,
            _ => ParamKind::Aggregate,
        };
        let extent = if ty == Ty::Void { Extent::default() } else { pool.extent(ty)? };
        let natural = match self.role {
            Role::ByValue(pointee) => pool.extent(pointee)?.align.abi.max(self.align_log2.unwrap_or(0)),
            _ => extent.align.abi,
        };
        if self.passed_align_log2.is_some() && pool.layout.tables.spaces.len() == 1 {
            fail!("the attribute `alignstack` is not supported");
        }
        Ok(Param {
            parts: 0..0,
            extension: self.extension,
            role: self.role(ty, pool)?,
            layout: ParamLayout {
                size: extent.size as u32,
                align_log2: self.passed_align_log2.unwrap_or(natural),
                kind,
            },
            is_uniform: self.is_uniform,
            read_only: self.only_reads && (self.no_alias || matches!(self.role, Role::ByValue(_))),
        })
    }

    /// What the calling convention has to know about a parameter of this type.
    #[inline]
    fn role(self, ty: Ty, pool: &Pool) -> Result<ParamRole> {
        match self.role {
            Role::Plain => Ok(ParamRole::Plain),
            Role::Refused(code) => {
                let name = Keyword::numbered(code.into()).map_or(&[][..], |keyword| keyword.name);
                fail!("the attribute `{}` is not supported", lossy(name))
            }
            _ if !matches!(ty, Ty::Pointer { ty, .. } if !ty.is_vector()) => {
                Err(pool.unexpected(ty, "a pointer for a `byval`, `byref`, `sret` or `nest` parameter"))
            }
            Role::ByValue(pointee) | Role::ByReference(pointee) => {
                let extent = pool.extent(pointee)?;
                let data = SlotData { size: extent.size, align_log2: self.align_log2.unwrap_or(extent.align.abi) };
                Ok(if self.role == Role::ByValue(pointee) {
                    ParamRole::ByValue(data)
                } else {
                    ParamRole::ByReference(data)
                })
            }
            Role::StructReturn => Ok(ParamRole::StructReturn),
            Role::Nest => Ok(ParamRole::Nest),
        }
    }
}

/// The attributes of a function, a call or a variable. Each has its value, or its name if it is refused.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    entries: Vec<(Meaning, Option<Arc<str>>)>,
    strings: StringAttributes,
    pub align_log2: Option<u8>,
    pub returns_twice: bool,
}

impl Requests {
    pub fn add(&mut self, keyword: Keyword, argument: Argument) -> Result<()> {
        match (keyword.meaning, argument) {
            (Meaning::Ignored | Meaning::NoAlias | Meaning::OnlyReads, _) => {}
            (Meaning::ReturnsTwice, _) => self.returns_twice = true,
            (Meaning::Align, Argument::Number(bytes)) => self.align_log2 = Some(align_log2(bytes)?),
            (Meaning::Small, _) => {
                // As a string, it can switch a feature of the target on.
                self.strings.set(&lossy(keyword.name), "");
                self.set(Meaning::Small, None);
            }
            (Meaning::StackAlign, Argument::Number(bytes)) => {
                self.set(Meaning::StackAlign, Some(align_log2(bytes)?.to_string().into()));
            }
            (Meaning::Refused | Meaning::StackAlign, _) => self.set(Meaning::Refused, Some(lossy(keyword.name).into())),
            (meaning, _) => self.set(meaning, None),
        }
        Ok(())
    }

    pub fn add_string(&mut self, name: &[u8], value: &[u8]) {
        let (name, value) = (lossy(name), lossy(value));
        let (name, value) = upgrade::string_attribute(&name, &value);
        match policy::string_attribute(name, value) {
            Meaning::Ignored => {}
            Meaning::Kept => self.strings.set(name, value),
            Meaning::Refused => self.set(Meaning::Refused, Some(format!("\"{name}\"").into())),
            meaning => self.set(meaning, Some(value.into())),
        }
    }

    /// Keeps one entry for each meaning, so a group stays cheap however long it is and however many lists have it.
    fn set(&mut self, meaning: Meaning, value: Option<Arc<str>>) {
        self.entries.retain(|old| old.0 != meaning);
        self.entries.push((meaning, value));
    }

    /// These attributes, and those of some strings that they do not set.
    pub fn with_defaults(self, defaults: &[(String, String)]) -> Requests {
        if defaults.is_empty() {
            return self;
        }
        let mut all = Requests::default();
        defaults.iter().for_each(|(name, value)| all.add_string(name.as_bytes(), value.as_bytes()));
        all.extend(&self);
        all
    }

    pub fn extend(&mut self, other: &Requests) {
        for (meaning, value) in &other.entries {
            self.set(*meaning, value.clone());
        }
        self.strings.extend(&other.strings);
        self.align_log2 = other.align_log2.or(self.align_log2);
        self.returns_twice |= other.returns_twice;
    }

    fn has(&self, meaning: Meaning) -> bool {
        self.entries.iter().any(|entry| entry.0 == meaning)
    }

    pub fn value(&self, meaning: Meaning) -> Option<&str> {
        self.text(meaning).map(|text| &**text)
    }

    fn text(&self, meaning: Meaning) -> Option<&Arc<str>> {
        self.entries.iter().rfind(|entry| entry.0 == meaning)?.1.as_ref()
    }

    fn number<T: std::str::FromStr>(&self, meaning: Meaning) -> Result<Option<T>> {
        let Some(text) = self.value(meaning) else { return Ok(None) };
        let Ok(number) = text.parse() else {
            fail!("an attribute has the value {text:?}, which is not a number in range")
        };
        Ok(Some(number))
    }

    /// What is asked of the frame, but for the routines to call.
    fn extras(&self) -> Result<FrameExtras> {
        let (patch_before, patch_after) = (self.number(Meaning::PatchBefore)?, self.number(Meaning::PatchAfter)?);
        let extras = FrameExtras {
            naked: self.has(Meaning::Naked),
            patch_before: patch_before.unwrap_or(0),
            patch_after: patch_after.unwrap_or(0),
            ..FrameExtras::default()
        };
        if extras.naked {
            return Ok(extras);
        }
        let protectors = [
            (Meaning::ProtectAlways, Protector::Always),
            (Meaning::ProtectStrongly, Protector::Buffers(0)),
            (Meaning::ProtectBuffers, Protector::Buffers(self.number(Meaning::BufferSize)?.unwrap_or(8))),
        ];
        Ok(FrameExtras {
            protector: protectors.into_iter().find(|&(meaning, _)| self.has(meaning)).map(|(_, protector)| protector),
            probe_bytes: self.has(Meaning::Probe).then_some(self.number(Meaning::ProbeSize)?.unwrap_or(4096)),
            realign_log2: self.number(Meaning::StackAlign)?.or(self.has(Meaning::Realign).then_some(0)),
            ..extras
        })
    }

    /// What code generation is asked for. What is refused is an error only for a definition, as it concerns no other.
    pub fn honour(&self, is_definition: bool) -> Result<FunctionAttributes> {
        let (has, value) = (|meaning| self.has(meaning), |meaning| self.value(meaning).filter(|_| is_definition));
        if let Some(name) = value(Meaning::Refused) {
            fail!("the attribute `{name}` is not supported");
        }
        let mut strings = self.strings.clone();
        if let (Some(mode), None) = (self.strings.get("denormal-fp-math"), self.strings.get("denormal-fp-math-f32")) {
            strings.set("denormal-fp-math-f32", mode);
        }
        Ok(FunctionAttributes {
            cpu: value(Meaning::Cpu).map(String::from),
            features: self.text(Meaning::Features).filter(|_| is_definition).cloned().map(SharedText),
            frame_pointer: match value(Meaning::FramePointer) {
                None | Some("none") => FramePointer::None,
                Some("reserved") => FramePointer::Reserved,
                Some("non-leaf" | "non-leaf-no-reserve") => FramePointer::NonLeaf,
                Some("all") => FramePointer::All,
                Some(other) => fail!("\"frame-pointer\" has the unknown value \"{other}\""),
            },
            unwind_table: has(Meaning::UnwindTable) || !has(Meaning::NoUnwind),
            personality: None,
            small: has(Meaning::Small),
            unoptimized: has(Meaning::Unoptimized),
            extras: if is_definition { self.extras()? } else { FrameExtras::default() },
            no_tail_calls: has(Meaning::NoTailCalls),
            no_jump_tables: has(Meaning::NoJumpTables),
            no_return: has(Meaning::NoReturn),
            cold: has(Meaning::Cold),
            convention: "",
            strings,
        })
    }
}

/// The attributes that concern a function's callers, as it or a call gives them.
#[derive(Clone, Debug, Default)]
pub struct CallAttributes {
    pub result: ParamAttributes,
    /// Those of the first parameters.
    pub params: SmallVec<[ParamAttributes; 6]>,
    pub returns_twice: bool,
}

impl CallAttributes {
    #[inline]
    pub fn param(&self, index: usize) -> ParamAttributes {
        self.params.get(index).copied().unwrap_or_default()
    }
}
