//! Assembly syntax, relocations and the object format.

table_ids! {
    /// A way for an operand to refer to a symbol.
    RelocationId(u8);
}

table_types! {
    /// How the target's output is written.
    pub struct ObjectFormat {
        /// Relocations by [`RelocationId`].
        pub relocations: &'static [Relocation],
    }

    /// A way for an operand to refer to a symbol.
    pub struct Relocation {
        /// Its name in the description.
        pub name: &'static str,
    }
}
