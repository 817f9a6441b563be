//! What is already known of formulas. A formula is all that a rule means, so an entry can never be stale.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::logic::digest;

/// Raised whenever the prover learns a method, since it may then succeed where it gave up.
const METHODS: u32 = 2;

/// What was found out about a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finding {
    /// Whether it can hold, as zero or one.
    Satisfiable,
    /// The most effort with which the solver has failed on it.
    GaveUp,
    /// The same, without taking it case by case.
    GaveUpWhole,
    /// How many samples met its assumptions, none of which satisfied it.
    Tested,
}

/// Numbers by formula, in memory and in a file that only grows, so that a run that is interrupted loses nothing.
#[derive(Default)]
pub struct Cache(Mutex<(FxHashMap<u128, u64>, Option<File>)>);

impl Cache {
    /// Reads a file, which is made if there is none. Damaged lines are passed over.
    pub fn open(path: &Path) -> io::Result<Cache> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::options().create(true).append(true).open(path)?;
        let text = fs::read(path)?;
        if !text.is_empty() && !text.ends_with(b"\n") {
            writeln!(file)?;
        }
        let entry = |line: &str| {
            let (key, value) = line.strip_suffix(';')?.split_once(' ')?;
            Some((u128::from_str_radix(key, 16).ok()?, value.parse().ok()?))
        };
        Ok(Cache(Mutex::new((String::from_utf8_lossy(&text).lines().filter_map(entry).collect(), Some(file)))))
    }

    /// A finding about the formula with this hash.
    pub(super) fn get(&self, finding: Finding, formula: u128) -> Option<u64> {
        self.0.lock().expect("no thread panics with the cache").0.get(&key(finding, formula)).copied()
    }

    /// Records a finding.
    pub(super) fn put(&self, finding: Finding, formula: u128, value: u64) {
        let ((entries, file), key) =
            (&mut *self.0.lock().expect("no thread panics with the cache"), key(finding, formula));
        if entries.insert(key, value) == Some(value) {
            return;
        }
        // An entry that cannot be written only costs its time again.
        _ = file.as_mut().map(|file| file.write_all(format!("{key:x} {value};\n").as_bytes()));
    }
}

fn key(finding: Finding, formula: u128) -> u128 {
    let methods = matches!(finding, Finding::GaveUp | Finding::GaveUpWhole).then_some(METHODS);
    digest((env!("CARGO_PKG_VERSION"), methods, finding, formula))
}
