//! A record of what the passes did: how long each took, and the code that it left.

mod account;
mod listing;

use std::fmt::Write;
use std::time::{Duration, Instant};

pub use account::{Account, Origins};
pub use listing::{Code, Listing};

use crate::Context;
use crate::ir::SymbolId;

/// The steps that a trace tells apart, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Reading everything outside functions.
    Module,
    /// Reading a function.
    Read,
    /// Combining and legalizing.
    Dag,
    /// Selecting instructions.
    Select,
    /// Allocating registers.
    Allocate,
    /// The frame, the order of blocks, peepholes and relaxation.
    Finish,
    /// Writing text or bytes.
    Emit,
}

impl Pass {
    /// Every pass, and its name.
    pub const ALL: [(Pass, &str); 7] = [
        (Pass::Module, "module"),
        (Pass::Read, "read"),
        (Pass::Dag, "dag"),
        (Pass::Select, "select"),
        (Pass::Allocate, "regalloc"),
        (Pass::Finish, "finish"),
        (Pass::Emit, "emit"),
    ];
}

/// A record of what the passes did. The default records nothing.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// When the last pass ended, if anything is recorded.
    clock: Option<Instant>,
    times: [Duration; Pass::ALL.len()],
    listed: Vec<Pass>,
    functions: Vec<String>,
    listings: String,
    /// An account of each function, if that is asked for.
    pub accounts: Option<Vec<Account>>,
}

impl Trace {
    /// Starts the clock. After each of `listed`, the functions with these names are listed; with no names, all are.
    pub fn start(listed: Vec<Pass>, functions: Vec<String>) -> Trace {
        Trace { clock: Some(Instant::now()), listed, functions, ..Trace::default() }
    }

    /// Whether anything is recorded.
    pub fn is_on(&self) -> bool {
        self.clock.is_some()
    }

    /// Counts the time since the last pass ended as this one's.
    #[inline]
    pub fn lap(&mut self, pass: Pass) {
        if let Some(clock) = &mut self.clock {
            let start = std::mem::replace(clock, Instant::now());
            self.times[pass as usize] += *clock - start;
        }
    }

    /// Ends a pass that has left a function's code in this form.
    #[inline]
    pub fn after(&mut self, pass: Pass, context: &Context, function: SymbolId, code: Code) {
        if self.is_on() {
            self.record(pass, context, function, code);
        }
    }

    #[cold]
    fn record(&mut self, pass: Pass, context: &Context, function: SymbolId, code: Code) {
        self.lap(pass);
        let name = &context.module.symbols[function].name;
        let is_chosen = self.functions.is_empty() || self.functions.iter().any(|chosen| chosen.as_bytes() == &**name);
        if let Some(accounts) = self.accounts.as_mut().filter(|_| is_chosen && pass as u8 <= Pass::Select as u8) {
            accounts.extend(
                (pass == Pass::Read)
                    .then(|| Account { name: String::from_utf8_lossy(name).into(), ..Account::default() }),
            );
            let prefix = format!("{}{}", Pass::ALL[pass as usize].1, function.as_u32());
            accounts.last_mut().into_iter().for_each(|account| account.add(context, code, &prefix));
        }
        if is_chosen && self.listed.contains(&pass) {
            let (pass, name) = (Pass::ALL[pass as usize].1, String::from_utf8_lossy(name));
            _ = writeln!(self.listings, "; `{}` after {pass}\n{}", name.escape_debug(), Listing { context, code });
            self.clock = Some(Instant::now());
        }
    }

    /// The code after the passes that were asked for.
    pub fn listings(&self) -> &str {
        &self.listings
    }

    /// A table of the time that each pass took.
    pub fn times(&self) -> String {
        let total: Duration = self.times.iter().sum();
        let rows = Pass::ALL.iter().map(|&(pass, name)| (name, self.times[pass as usize])).chain([("total", total)]);
        let row = |(name, time): (&str, Duration)| {
            let share = 100.0 * time.as_secs_f64() / total.as_secs_f64().max(f64::MIN_POSITIVE);
            format!("{name:<10}{:>10.3} ms{share:>7.1}%\n", 1e3 * time.as_secs_f64())
        };
        rows.map(row).fold("Time in each pass\n".to_owned(), |table, row| table + &row)
    }
}
