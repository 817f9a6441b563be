//! The names of a function's values and blocks.

use girih_runtime::ir::Block;
use girih_runtime::{Error, Place, Result};
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name};
use crate::build::Locals;
use crate::constant::{Kind, Operand};
use crate::types::Ty;

/// What a name stands for.
#[derive(Clone, Copy)]
pub enum Local {
    /// Nothing yet. It was first used here.
    Unknown(Place),
    Value(Operand),
    Block(Block),
}

/// The text reader's buffers.
#[derive(Default)]
pub struct Buffers {
    /// Each name's meaning, by its id.
    locals: Vec<Local>,
    /// The id of each numbered name.
    numbered: Vec<u32>,
}

const UNSEEN: u32 = u32::MAX;

/// The names in one function, each of which gets an id when it is first seen.
pub struct Names<'a, 'b> {
    pub bytes: &'a [u8],
    buffers: &'b mut Buffers,
    named: FxHashMap<Name<'a>, u32>,
    /// Numbers from this one on are looked up like names, so that a gap in them costs no memory.
    sparse: u32,
    next_number: u32,
}

impl<'a, 'b> Names<'a, 'b> {
    pub fn new(bytes: &'a [u8], body_size: usize, buffers: &'b mut Buffers) -> Self {
        buffers.locals.clear();
        buffers.numbered.clear();
        Names { bytes, buffers, named: FxHashMap::default(), sparse: body_size as u32, next_number: 0 }
    }

    /// The id of a name that appears at this place.
    #[inline(always)]
    pub fn id(&mut self, name: Name<'a>, place: Place) -> u32 {
        match name {
            Name::Number(number) if let Some(id) = self.buffers.numbered.get_mut(number as usize) => {
                first_seen(id, &mut self.buffers.locals, place)
            }
            name => self.other_id(name, place),
        }
    }

    #[inline(never)]
    fn other_id(&mut self, name: Name<'a>, place: Place) -> u32 {
        let Buffers { locals, numbered } = &mut *self.buffers;
        let id = match name {
            Name::Number(number) if number < self.sparse => {
                numbered.resize(number.saturating_add(64).min(self.sparse) as usize, UNSEEN);
                &mut numbered[number as usize]
            }
            name => {
                if self.named.is_empty() {
                    self.named.reserve(self.sparse as usize / 64);
                }
                self.named.entry(name).or_insert(UNSEEN)
            }
        };
        first_seen(id, locals, place)
    }

    /// The value that a name stands for, or will stand for.
    #[inline(always)]
    pub fn operand(&mut self, name: Name<'a>, ty: Ty, place: Place) -> Operand {
        let id = self.id(name, place);
        match self.buffers.locals[id as usize] {
            Local::Value(operand) => operand,
            _ => Operand { ty, kind: Kind::Forward(id) },
        }
    }

    /// Gives a name its meaning. What has no name takes the next number.
    #[inline]
    pub fn define(&mut self, name: Option<Name<'a>>, local: Local, place: Place) -> Result<()> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            if number < self.next_number {
                return Err(Error::at(place, format!("expected the number {} or a higher one", self.next_number)));
            }
            self.next_number = number.saturating_add(1);
        }
        let id = self.id(name, place);
        match std::mem::replace(&mut self.buffers.locals[id as usize], local) {
            Local::Unknown(_) => Ok(()),
            _ => Err(Error::at(place, "this name is defined twice")),
        }
    }

    #[cold]
    fn fault(&self, id: u32, message: &str) -> Error {
        let Local::Unknown(place) = self.buffers.locals[id as usize] else { return Error::new(message) };
        match Cursor::at(self.bytes, place.0 as usize).name(b'%') {
            Ok(name) => Error::at(place, format!("`%{name}` is not defined")),
            Err(_) => Error::at(place, "this block is not defined"),
        }
    }
}

/// A name's id, which it is given here if it has none.
#[inline(always)]
fn first_seen(id: &mut u32, locals: &mut Vec<Local>, place: Place) -> u32 {
    if *id == UNSEEN {
        *id = locals.len() as u32;
        locals.push(Local::Unknown(place));
    }
    *id
}

impl Locals for Names<'_, '_> {
    #[inline]
    fn value(&self, id: u32) -> Result<Operand> {
        match self.buffers.locals[id as usize] {
            Local::Value(operand) => Ok(operand),
            _ => Err(self.fault(id, "a block is used as a value")),
        }
    }

    #[inline]
    fn block(&self, id: u32) -> Result<Block> {
        match self.buffers.locals[id as usize] {
            Local::Block(block) => Ok(block),
            _ => Err(self.fault(id, "a value is used as a block")),
        }
    }
}
