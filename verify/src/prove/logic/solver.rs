//! A z3 process.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;
use std::{fmt, thread};

use num_bigint::BigInt;

use super::{Circuit, Model, Precision};
use crate::word::{Bits, Word};

/// How long z3 may take beyond its work, on a machine that is busy.
const PATIENCE: Duration = Duration::from_secs(60);
/// What z3 prints after each reply.
const END: &str = "end of reply";

/// Whether a formula can hold.
#[derive(Debug)]
pub enum Answer {
    /// It cannot.
    Never,
    /// It does for these values.
    For(Model),
    /// The solver gave up.
    Unknown,
}

/// Why z3 gave no answer.
#[derive(Debug)]
pub struct SolverError(String);

impl fmt::Display for SolverError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SolverError {}

/// Decides formulas, one at a time.
pub struct Solver {
    program: PathBuf,
    child: Child,
    lines: Receiver<String>,
}

impl Solver {
    /// Starts z3, and makes sure that it answers.
    pub fn start(program: &Path) -> Result<Solver, SolverError> {
        let mut command = Command::new(program);
        command
            .args(["-in", "-memory:4096", "rewriter.hi_fp_unspecified=true"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| {
            let advice = "install z3 (`apt install z3`, `brew install z3`), or name it with --z3";
            SolverError(format!("cannot run `{}`: {error}; {advice}", program.display()))
        })?;
        let (output, (sender, lines)) = (child.stdout.take().expect("its output is piped"), channel());
        thread::spawn(move || {
            BufReader::new(output).lines().map_while(io::Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut solver = Solver { program: program.into(), child, lines };
        match solver.ask("(get-info :name)", PATIENCE) {
            Some(name) if name.contains("Z3") => Ok(solver),
            _ => Err(SolverError(format!("`{}` does not answer as z3 does", program.display()))),
        }
    }

    /// Looks for values on which a truth value holds.
    pub fn solve(&mut self, circuit: &Circuit, precision: Precision, effort: u64) -> Result<Answer, SolverError> {
        // z3's own strategy for bit vectors takes many times as long on these formulas.
        let floats = if circuit.has_floats(precision) { "simplify fpa2bv" } else { "" };
        let (formula, limit) = (circuit.to_smt(precision), effort.saturating_mul(1_000_000).min(u32::MAX.into()));
        let check = format!(
            "(set-option :rlimit {limit})(check-sat-using (then {floats} simplify bit-blast sat))(set-option :rlimit 0)"
        );
        // z3 does not count its steps in every phase.
        let answer = match self
            .ask(&format!("(push){formula}{check}"), PATIENCE + Duration::from_secs(limit / 1_000_000))
            .as_deref()
        {
            Some("unsat") => Answer::Never,
            Some("sat") => Answer::For(self.model(circuit)?),
            Some("unknown") => Answer::Unknown,
            Some(error) if !["memory", "canceled", "resource limit"].iter().any(|cause| error.contains(cause)) => {
                return Err(SolverError(format!("z3 did not accept a query: {error}")));
            }
            _ => {
                *self = Solver::start(&self.program)?;
                return Ok(Answer::Unknown);
            }
        };
        self.ask("(pop)", PATIENCE);
        Ok(answer)
    }

    fn model(&mut self, circuit: &Circuit) -> Result<Model, SolverError> {
        let query: String = circuit.variables().map(|(at, _)| format!("(eval t{at} :completion true)")).collect();
        let reply = self.ask(&query, PATIENCE).unwrap_or_default();
        let mut values = reply.split('#').skip(1).map(|text| {
            let (base, digits) = text.trim().split_at_checked(1)?;
            BigInt::parse_bytes(digits.as_bytes(), if base == "x" { 16 } else { 2 })
        });
        let model =
            circuit.variables().map(|(_, term)| Some((term.digest(), Bits::from_big(term.width(), values.next()??))));
        model.collect::<Option<_>>().ok_or_else(|| SolverError(format!("z3 gave values that cannot be read: {reply}")))
    }

    /// The reply to some commands, or `None` if z3 stops or takes too long.
    fn ask(&mut self, commands: &str, patience: Duration) -> Option<String> {
        let input = self.child.stdin.as_mut().expect("its input is piped");
        if input.write_all(format!("{commands}\n(echo \"{END}\")\n").as_bytes()).is_err() {
            return None;
        }
        let mut reply = String::new();
        loop {
            match self.lines.recv_timeout(patience) {
                Ok(line) if line.contains(END) => return Some(reply),
                Ok(line) => reply += &line,
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return None,
            }
        }
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        // It may have stopped by itself.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
