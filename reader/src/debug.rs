//! The kinds of debug metadata, and how text and bitcode spell their fields.

use girih_runtime::debug::{Key, Kind};

/// The named metadata that lists the compile units.
pub const UNITS: &str = "llvm.dbg.cu";

/// One kind of node.
pub struct Schema {
    pub kind: Kind,
    /// Its name in text.
    pub name: &'static str,
    /// The code of its records in bitcode.
    pub code: u64,
    pub fields: &'static [FieldSchema],
}

/// A field's key, its name in text, and its index and form in a record.
pub type FieldSchema = (Key, &'static str, usize, Form);

/// How a record holds a field.
#[derive(Clone, Copy)]
pub enum Form {
    Int,
    /// As one bit of a number.
    Bit(u32),
    /// As the number of a node, which may not be null.
    Direct,
    /// As one more than the number of a node or string.
    Ref,
    /// The same, or of a constant.
    Any,
    /// As `Any` if this bit of the record's first field is set, and otherwise as `Int`.
    Size(u32),
    /// As the words of a signed number, which is unsigned if bit 1 of the record's first field is set.
    Wide,
}

macro_rules! schemas {
    ($($kind:ident $code:literal { $($index:literal $name:ident $key:ident $form:ident $(($bit:literal))?),* $(,)? })*) => {
        &[$(Schema {
            kind: Kind::$kind,
            name: concat!("DI", stringify!($kind)),
            code: $code,
            fields: &[$((Key::$key, stringify!($name), $index, Form::$form $(($bit))?)),*],
        }),*]
    };
}

/// The commonest come first.
pub const SCHEMAS: &[Schema] = schemas! {
    Location 7 { 1 line Line Int, 2 column Column Int, 3 scope Scope Direct, 4 inlinedAt InlinedAt Ref }
    Expression 29 {}
    LocalVariable 28 {
        1 scope Scope Ref, 2 name Name Ref, 3 file File Ref, 4 line Line Int, 5 type Type Ref, 6 arg Arg Int,
        7 flags Flags Int, 8 align Align Int,
    }
    LexicalBlock 22 { 1 scope Scope Ref, 2 file File Ref }
    DerivedType 17 {
        1 tag Tag Int, 2 name Name Ref, 3 file File Ref, 4 line Line Int, 5 scope Scope Ref, 6 baseType BaseType Ref,
        7 size Size Size(1), 8 align Align Int, 9 offset Offset Size(1), 10 flags Flags Int, 11 extraData ExtraData Any,
    }
    Subprogram 21 {
        1 scope Scope Ref, 2 name Name Ref, 3 linkageName LinkageName Ref, 4 file File Ref, 5 line Line Int,
        6 type Type Ref, 7 scopeLine ScopeLine Int, 8 containingType ContainingType Ref, 9 spFlags SpFlags Int,
        10 virtualIndex VirtualIndex Int, 11 flags Flags Int, 12 unit Unit Ref, 13 templateParams TemplateParams Ref,
        14 declaration Declaration Ref, 15 retainedNodes RetainedNodes Ref,
    }
    SubroutineType 19 { 2 types Types Ref }
    CompositeType 18 {
        1 tag Tag Int, 2 name Name Ref, 3 file File Ref, 4 line Line Int, 5 scope Scope Ref, 6 baseType BaseType Ref,
        7 size Size Size(2), 8 align Align Int, 10 flags Flags Int, 11 elements Elements Ref,
        13 vtableHolder VtableHolder Ref, 14 templateParams TemplateParams Ref, 16 discriminator Discriminator Ref,
    }
    BasicType 15 { 1 tag Tag Int, 2 name Name Ref, 3 size Size Size(1), 5 encoding Encoding Int }
    Subrange 13 { 1 count Count Any, 2 lowerBound LowerBound Any, 3 upperBound UpperBound Any }
    Enumerator 14 { 2 name Name Ref, 3 value Value Wide }
    LexicalBlockFile 23 { 1 scope Scope Ref, 2 file File Ref }
    Namespace 24 { 0 exportSymbols ExportSymbols Bit(1), 1 scope Scope Ref, 2 name Name Ref }
    TemplateTypeParameter 25 { 1 name Name Ref, 2 type Type Ref }
    TemplateValueParameter 26 { 1 tag Tag Int, 2 name Name Ref, 3 type Type Ref, 5 value Value Any }
    GlobalVariable 27 {
        1 scope Scope Ref, 2 name Name Ref, 3 linkageName LinkageName Ref, 4 file File Ref, 5 line Line Int,
        6 type Type Ref, 7 isLocal IsLocal Int, 8 isDefinition IsDefinition Int, 9 declaration Declaration Ref,
        10 templateParams TemplateParams Ref, 11 align Align Int,
    }
    GlobalVariableExpression 37 { 1 var Var Ref, 2 expr Expr Ref }
    ImportedEntity 31 { 1 tag Tag Int, 2 scope Scope Ref, 3 entity Entity Ref, 4 line Line Int, 5 name Name Ref, 6 file File Ref }
    Module 32 { 2 scope Scope Ref, 3 name Name Ref }
    File 16 { 1 filename Filename Ref, 2 directory Directory Ref }
    CompileUnit 20 {
        1 language Language Int, 2 file File Ref, 3 producer Producer Ref, 8 emissionKind EmissionKind Int,
        9 enums Enums Ref, 10 retainedTypes RetainedTypes Ref, 12 globals Globals Ref, 13 imports Imports Ref,
    }
};
