//! Where each argument and result travels.

use girih_tables::{Convention, Passing, Register, Type};
use smallvec::SmallVec;

use crate::Subtarget;
use crate::ir::{Extension, SlotData};

/// Where one register's worth travels.
#[derive(Clone, Copy)]
pub enum Location {
    /// In this register.
    Register(Register),
    /// At this offset from the stack pointer at the call.
    Stack(u32),
}

/// How a scalar or a vector travels.
pub enum Route {
    /// In a register of a bank, as a value of this type.
    Bank(Register, Type),
    /// As words, in the order that they have in memory.
    Words(SmallVec<[Location; 2]>),
    /// As words in memory, whose address travels here.
    Indirect(Location),
    /// Each lane by itself.
    Lanes(Vec<Route>),
    /// As words that each hold several lanes.
    Packed(SmallVec<[Location; 2]>),
}

impl Route {
    pub(super) fn is_in_registers(&self) -> bool {
        match self {
            Route::Bank(..) => true,
            Route::Words(words) | Route::Packed(words) => {
                words.iter().all(|word| matches!(word, Location::Register(_)))
            }
            Route::Indirect(_) => false,
            Route::Lanes(lanes) => lanes.iter().all(Route::is_in_registers),
        }
    }

    /// How many registers and words of the stack it takes.
    pub(super) fn places(&self) -> usize {
        match self {
            Route::Bank(..) | Route::Indirect(_) => 1,
            Route::Words(words) | Route::Packed(words) => words.len(),
            Route::Lanes(lanes) => lanes.iter().map(Route::places).sum(),
        }
    }
}

/// Hands out the registers and the stack of one direction of one call.
#[derive(Clone)]
pub struct Router<'a> {
    subtarget: &'a Subtarget,
    pub(super) convention: &'static Convention,
    passing: &'static Passing,
    /// The type of a word.
    pub word: Type,
    words_taken: usize,
    /// Whether a narrow integer travels as a word, and in no bank.
    takes_words: bool,
    /// Whether the next words ask for registers that every lane shares, and how many of those are taken.
    pub(super) is_uniform: bool,
    uniform_taken: usize,
    taken_of_bank: SmallVec<[usize; 4]>,
    /// Whether some value has not fitted in the registers for words.
    has_overflowed: bool,
    /// How much of the stack has been handed out.
    pub stack_bytes: u32,
}

impl<'a> Router<'a> {
    /// A router for the arguments of a call, by the index of its convention.
    pub fn for_arguments(subtarget: &'a Subtarget, convention: u8) -> Router<'a> {
        let convention = &subtarget.tables.conventions[usize::from(convention)];
        Router::new(subtarget, convention, &convention.arguments)
    }

    /// The same, for a function that may be variadic.
    pub fn for_signature(subtarget: &'a Subtarget, convention: u8, is_variadic: bool) -> Router<'a> {
        let router = Router::for_arguments(subtarget, convention);
        match is_variadic && router.convention.variadic_on_stack {
            true => Router::new(subtarget, router.convention, &Passing { banks: &[], words: &[] }),
            false => router,
        }
    }

    /// A router for the results of the same call.
    pub(super) fn for_results(&self) -> Router<'a> {
        Router::new(self.subtarget, self.convention, &self.convention.results)
    }

    fn new(subtarget: &'a Subtarget, convention: &'static Convention, passing: &'static Passing) -> Router<'a> {
        let (word, taken_of_bank) =
            (subtarget.fixed_type(&convention.word), SmallVec::from_elem(0, passing.banks.len()));
        let in_banks = || passing.banks.iter().flat_map(|bank| bank.types);
        Router {
            subtarget,
            convention,
            passing,
            word,
            words_taken: 0,
            takes_words: convention.direct_words > 0 && !in_banks().any(|&(_, ty, _)| ty.is_scalar_int()),
            is_uniform: false,
            uniform_taken: 0,
            taken_of_bank,
            has_overflowed: false,
            stack_bytes: 0,
        }
    }

    /// The registers for words that nothing has taken.
    pub(super) fn spare_words(&self) -> &'static [Register] {
        self.passing.words.get(self.words_taken..).unwrap_or_default()
    }

    /// How many words a value is, with each lane taking whole words.
    pub(super) fn words_in(&self, ty: Type) -> u32 {
        ty.width().div_ceil(self.word.width()) * ty.lanes().max(1)
    }

    /// The first bank that takes a type, and the type that carries it there.
    fn bank_for(&self, ty: Type) -> Option<(usize, Type)> {
        self.passing.banks.iter().enumerate().find_map(|(index, bank)| {
            let taken = bank.types.iter().find(|&&(when, taken, _)| taken == ty && self.subtarget.holds(when));
            taken.map(|&(.., carrier)| (index, carrier))
        })
    }

    /// Whether lanes of this type travel one by one however many they are. LLVM gathers only integers in memory,
    /// and the floats that it holds as integers.
    fn keeps_apart(&self, lane: Type) -> bool {
        self.bank_for(lane).is_some() || (lane.is_float() && self.subtarget.class_of(lane).is_some())
    }

    /// How library routines extend a value of a type.
    pub fn routine_extension(&self, ty: Type) -> Extension {
        match ty {
            _ if Some(ty) == self.convention.routines_extend => Extension::Sign,
            _ if ty.is_int() && ty.width() < 32 => Extension::Zero,
            _ => Extension::Any,
        }
    }

    /// The route of the next value.
    #[inline]
    pub fn route(&mut self, ty: Type, is_variadic: bool) -> Route {
        // Most values are integers that find a register for a word.
        if ty.is_scalar_int() && ty.width() <= self.word.width() && self.takes_words && !self.spare_words().is_empty() {
            return Route::Words(SmallVec::from_buf_and_len([self.next_word(); 2], 1));
        }
        self.route_any(ty, is_variadic)
    }

    fn route_any(&mut self, ty: Type, is_variadic: bool) -> Route {
        if let Some((bank, carrier)) = self.bank_for(ty).filter(|_| !is_variadic)
            && let Some(&register) = self.passing.banks[bank].registers.get(self.taken_of_bank[bank])
        {
            self.taken_of_bank[bank] += 1;
            return Route::Bank(register, carrier);
        }
        if ty.lanes() > 1 && self.convention.packed_lanes.map(u32::from) == Some(ty.width()) {
            return Route::Packed((0..ty.bits().div_ceil(self.word.width())).map(|_| self.next_word()).collect());
        }
        let count = self.words_in(ty);
        if ty.is_vector() && self.keeps_apart(ty.scalar()) {
            return self.route_lanes(ty, is_variadic);
        }
        if count > self.convention.direct_words.into() && self.convention.direct_words != u8::MAX {
            return Route::Indirect(self.next_word());
        }
        let size = if ty.is_vector() { ty.bytes() } else { count * self.word.bytes() };
        let alignment = size.next_power_of_two().min(self.convention.stack_alignment.into());
        if is_variadic && self.convention.aligns_variadic {
            self.words_taken = self.words_taken.next_multiple_of(alignment.div_ceil(self.word.bytes()) as usize);
        }
        let overflows = count as usize > self.spare_words().len() && !ty.is_vector();
        let stays_whole = |most| overflows && (count > u32::from(most) || self.has_overflowed);
        let on_stack = self.convention.splits_words.is_some_and(stays_whole);
        self.has_overflowed |= overflows;
        if (on_stack || self.spare_words().is_empty()) && !self.convention.packs_stack {
            self.stack_bytes = self.stack_bytes.next_multiple_of(alignment);
        }
        if ty.is_vector() {
            return self.route_lanes(ty, is_variadic);
        }
        Route::Words((0..count).map(|_| if on_stack { self.stack_word() } else { self.next_word() }).collect())
    }

    fn route_lanes(&mut self, ty: Type, is_variadic: bool) -> Route {
        Route::Lanes((0..ty.lanes()).map(|_| self.route(ty.scalar(), is_variadic)).collect())
    }

    pub(super) fn next_word(&mut self) -> Location {
        if self.is_uniform
            && let Some(&register) = self.convention.uniform_words.get(self.uniform_taken)
        {
            self.uniform_taken += 1;
            return Location::Register(register);
        }
        if let Some(&register) = self.spare_words().first() {
            self.words_taken += 1;
            return Location::Register(register);
        }
        self.stack_word()
    }

    fn stack_word(&mut self) -> Location {
        Location::Stack(self.reserve_stack(SlotData { size: self.word.bytes().into(), align_log2: 0 }))
    }

    /// Takes whole words of the stack, and gives their offset.
    pub(super) fn reserve_stack(&mut self, data: SlotData) -> u32 {
        let offset =
            self.stack_bytes.next_multiple_of(self.convention.stack_alignment.min(1 << data.align_log2.min(15)).into());
        self.stack_bytes = offset.saturating_add((data.size as u32).next_multiple_of(self.word.bytes()));
        offset
    }
}
