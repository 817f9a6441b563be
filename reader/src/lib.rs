//! Reads LLVM IR, as text or bitcode, into the module form of the runtime.
//!
//! [`Source::read`] makes one light pass over the module. [`Reader::read_body`] then decodes functions on demand.
//!
//! The `text` and `bitcode` modules know only syntax. What the input means is decided once, by the modules that they
//! share: `types` and `layout`, `constant` and `data`, `policy` and `attributes`, `globals`, and `build`.

/// Returns an error that has no place yet; [`locate`] gives it the place of what was being read.
macro_rules! fail {
    ($($message:tt)*) => {
        return Err(girih_runtime::Error::new(format!($($message)*)))
    };
}

mod annotations;
mod attributes;
mod bitcode;
mod build;
mod constant;
mod data;
mod debug;
mod expression;
mod globals;
mod intrinsics;
mod layout;
pub mod limits;
mod location;
mod overrides;
mod policy;
mod support;
mod text;
mod types;
mod upgrade;

use std::borrow::Cow;

use girih_runtime::debug::{Metadata, Node, NodeId};
use girih_runtime::ir::{Body, Module, SymbolId};
use girih_runtime::{Error, Place, Result, Subtarget};

use globals::Globals;
pub use location::{Location, describe};
pub use overrides::{Contraction, Overrides};

/// Something that is held in one way for text and in another for bitcode.
enum Form<T, B> {
    Text(T),
    Bitcode(B),
}

/// An input whose form and target are known, and that has not been read yet.
pub struct Source<'a>(Form<text::Outline<'a>, bitcode::Outline<'a>>);

impl<'a> Source<'a> {
    /// Tells text from bitcode, and finds the triple.
    pub fn open(bytes: &'a [u8]) -> Result<Source<'a>> {
        if bytes.len() > limits::INPUT_BYTES {
            return Err(Error::at(Place(0), "the input is larger than the limit of 2 GiB"));
        }
        let mistaken = match bytes {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("the input is in UTF-16; save it as UTF-8"),
            [0x7f, b'E', b'L', b'F', ..] => Some("the input is an ELF file, not LLVM IR; pass -emit-llvm to clang"),
            _ => None,
        };
        mistaken.map_or(Ok(()), |message| Err(Error::at(Place(0), message)))?;
        Ok(Source(match bitcode::is_bitcode(bytes) {
            true => Form::Bitcode(bitcode::Outline::scan(bytes)?),
            false => Form::Text(text::Outline::scan(bytes)?),
        }))
    }

    /// The target triple that the module names.
    pub fn triple(&self) -> Option<&str> {
        let triple = match &self.0 {
            Form::Text(outline) => &outline.triple,
            Form::Bitcode(outline) => &outline.triple,
        };
        Some(triple.as_str()).filter(|triple| !triple.is_empty())
    }

    /// Reads everything but the bodies of functions, for a variant of a target.
    pub fn read(self, subtarget: &Subtarget) -> Result<Reader<'a>> {
        self.read_with(subtarget, &Overrides::default())
    }

    /// Does the same, and changes the module on the way.
    pub fn read_with(self, subtarget: &Subtarget, overrides: &Overrides) -> Result<Reader<'a>> {
        Ok(match self.0 {
            Form::Text(outline) => {
                let (globals, bodies) = outline.read(subtarget, overrides)?;
                Reader { globals, bodies: Form::Text(bodies) }
            }
            Form::Bitcode(outline) => {
                let (globals, bodies) = outline.read(subtarget, overrides)?;
                Reader { globals, bodies: Form::Bitcode(bodies) }
            }
        })
    }
}

/// A module whose function bodies can be decoded, in any order and from many threads.
pub struct Reader<'a> {
    globals: Globals,
    bodies: Form<text::Bodies<'a>, bitcode::Bodies<'a>>,
}

/// One thread's buffers, which are kept from one function to the next.
#[derive(Default)]
pub struct Scratch {
    builder: build::Buffers,
    store: types::Store,
    text: text::Buffers,
    bitcode: bitcode::Buffers,
}

impl Reader<'_> {
    /// Everything but the bodies of functions.
    pub fn module(&self) -> &Module {
        &self.globals.module
    }

    /// Its debug metadata.
    pub fn metadata(&self) -> impl Metadata<'_> {
        Nodes { bodies: &self.bodies, blocks: bitcode::Blocks::default() }
    }

    /// The size in bytes of a function's body in the input, or zero if it has none.
    pub fn body_size(&self, function: SymbolId) -> usize {
        match &self.bodies {
            Form::Text(bodies) => bodies.size(function),
            Form::Bitcode(bodies) => bodies.size(function),
        }
    }

    /// Replaces the contents of `body` with the code of a function that the module defines.
    pub fn read_body(&self, function: SymbolId, scratch: &mut Scratch, body: &mut Body) -> Result<()> {
        let size = self.body_size(function);
        let Some(prototype) = self.globals.prototype(function).filter(|_| size != 0) else {
            fail!("the module has no body for {function}");
        };
        let mut builder =
            build::Builder::new(&self.globals, prototype, size, &mut scratch.store, &mut scratch.builder, body);
        builder.place = self.globals.module.symbols[function].place;
        match &self.bodies {
            Form::Text(bodies) => bodies.read(function, builder, &mut scratch.text),
            Form::Bitcode(bodies) => bodies.read(function, builder, &mut scratch.bitcode),
        }?;
        self.globals.overrides.contraction.apply(&mut body.graph);
        Ok(())
    }
}

struct Nodes<'a> {
    bodies: &'a Form<text::Bodies<'a>, bitcode::Bodies<'a>>,
    blocks: bitcode::Blocks<'a>,
}

impl<'a> Metadata<'a> for Nodes<'a> {
    fn node(&mut self, id: NodeId) -> Result<Node<'a>> {
        match self.bodies {
            Form::Text(bodies) => bodies.debug_node(id),
            Form::Bitcode(bodies) => self.blocks.debug_node(bodies, id),
        }
    }
}

/// Gives an error this place, unless it has one.
#[cold]
fn locate(error: Error, place: Place) -> Error {
    if error.place().is_some() { error } else { Error::at(place, error.message()) }
}

/// Bytes of the input, as text for a message or an option.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Whether a name is the pattern, in which a final `*` matches any ending.
fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}
