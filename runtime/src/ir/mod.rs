//! The runtime's input: a module of symbols, and function bodies as graphs of generic ops.

mod body;
mod call;
mod extras;
mod graph;
mod handlers;
mod interface;
mod module;
mod node;

pub use body::*;
pub use call::*;
pub use extras::*;
pub use graph::*;
pub use handlers::*;
pub use interface::*;
pub use module::*;
pub use node::*;

/// Declares `u32` ids for use with dense maps.
macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);

        impl $name {
            /// The id with these bits, in a constant.
            pub const fn from_bits_const(bits: u32) -> $name {
                $name(bits)
            }
        }
    )*};
}
pub(crate) use entities;
