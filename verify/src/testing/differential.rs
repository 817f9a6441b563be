//! Tests that compiled code computes what its source does.

use fastrand::Rng;
use rayon::prelude::*;

use super::bench::{Bench, Slice, Verdict};
use super::program::Program;
use super::random::Sketch;
use super::trial::{Finding, Inputs, Trial};
use crate::sim::Simulator;

/// How many inputs are tried for each run that is asked for, as many have undefined behaviour or give poison.
const PATIENCE: usize = 4;

/// For each run that is asked for, the steps after which a witness gets no more inputs. Those that take so many
/// repeat the code of narrower ones, lane by lane or word by word.
const WITNESS_STEPS: u64 = 256;

impl Bench<'_> {
    /// Compiles witnesses, and runs each on this many inputs. The compiler has to give what the simulator loads.
    pub fn run_witnesses(&self, slice: Slice, runs: usize) -> Vec<Verdict> {
        let simulator = Simulator::new(self.subtarget, &self.catalog.semantics);
        self.with_witnesses(slice, |witness, object, seed| {
            if let Some(reason) = witness.obstacle {
                return Verdict::NotRun(reason.to_owned());
            }
            let outcome = self.try_inputs(&simulator, &witness.program, object, seed, runs, WITNESS_STEPS);
            outcome.unwrap_or_else(|(reason, _)| self.failed(witness.name.clone(), reason, &witness.program, seed))
        })
    }

    /// Compiles and runs the random program with each seed. One that goes wrong is shrunk.
    pub fn run_random_programs(&self, seeds: impl Iterator<Item = u64>, runs: usize) -> Vec<Verdict> {
        let simulator = Simulator::new(self.subtarget, &self.catalog.semantics);
        let verdict = |seed: u64| {
            let sketch = Sketch::new(seed);
            let program = sketch.program();
            let outcome = match self.compile(&program, seed) {
                Ok(object) => self.try_inputs(&simulator, &program, &object, seed, runs, u64::MAX),
                Err(message) if self.is_refusal(&message) => Ok(Verdict::Refused),
                Err(message) => Err((message, None)),
            };
            outcome.unwrap_or_else(|(reason, inputs)| {
                let (reason, small) = self.shrink(&simulator, sketch, seed, reason, inputs);
                self.failed(format!("the random program with seed {seed}"), reason, &small, seed)
            })
        };
        seeds.collect::<Vec<_>>().into_par_iter().with_max_len(1).map(verdict).collect()
    }

    /// Compiles and runs the random control-flow graph with each seed.
    pub fn run_random_graphs(&self, seeds: impl Iterator<Item = u64>, runs: usize) -> Vec<Verdict> {
        let simulator = Simulator::new(self.subtarget, &self.catalog.semantics);
        let verdict = |seed: u64| {
            let program = super::maze::program(seed);
            let object = self.compile(&program, seed).map_err(|message| (message, None));
            let outcome =
                object.and_then(|object| self.try_inputs(&simulator, &program, &object, seed, runs, u64::MAX));
            outcome.unwrap_or_else(|(reason, _)| {
                self.failed(format!("the random graph with seed {seed}"), reason, &program, seed)
            })
        };
        seeds.collect::<Vec<_>>().into_par_iter().with_max_len(1).map(verdict).collect()
    }

    pub(super) fn is_refusal(&self, message: &str) -> bool {
        let mut refusals = self.catalog.examples.iter().flat_map(|example| &example.refusals);
        refusals.any(|&(when, text)| self.subtarget.holds(when) && message.contains(text))
    }

    /// An error says what went wrong, and on which inputs if the program got as far as running.
    fn try_inputs(
        &self,
        simulator: &Simulator,
        program: &Program,
        object: &[u8],
        seed: u64,
        runs: usize,
        steps_per_run: u64,
    ) -> Result<Verdict, (String, Option<Inputs>)> {
        let trial = Trial::new(self, simulator, program, object, seed).map_err(|message| (message, None))?;
        let (mut rng, mut agreed) = (Rng::with_seed(!seed), 0);
        for _ in 0..runs.saturating_mul(PATIENCE) {
            let inputs = trial.inputs(&mut rng);
            match trial.run(&inputs) {
                Finding::Agreed(lanes) => agreed += lanes,
                Finding::Nothing => {}
                Finding::Unrunnable(reason) => return Ok(Verdict::NotRun(reason)),
                Finding::Differs(difference) => return Err((trial.explain(inputs.clone(), difference), Some(inputs))),
            }
            if agreed >= runs || agreed > 0 && trial.steps.get() / runs as u64 > steps_per_run {
                break;
            }
        }
        Ok(match agreed {
            0 => Verdict::NotRun("every input gave poison, any bits or undefined behaviour".to_owned()),
            runs => Verdict::Agreed { runs },
        })
    }

    /// The smallest part of a program that still differs on these inputs, or with none, that still does not compile.
    fn shrink(
        &self,
        simulator: &Simulator,
        sketch: Sketch,
        seed: u64,
        mut reason: String,
        inputs: Option<Inputs>,
    ) -> (String, Program) {
        let fields = sketch.program().fields;
        let goes_wrong = |program: &Program| match (self.compile(program, seed), &inputs) {
            (Ok(object), Some(inputs)) => {
                let kept = fields
                    .iter()
                    .cycle()
                    .zip(inputs)
                    .filter(|(old, _)| program.fields.iter().any(|new| new.name == old.name));
                let inputs: Inputs = kept.map(|(_, value)| value.clone()).collect();
                let trial = Trial::new(self, simulator, program, &object, seed).ok()?;
                let Finding::Differs(difference) = trial.run(&inputs) else { return None };
                Some((difference, Some((object, inputs))))
            }
            (Err(message), None) => Some((message, None)),
            _ => None,
        };
        let small = sketch.shrink(|smaller| goes_wrong(&smaller.program()).is_some()).program();
        match goes_wrong(&small) {
            Some((difference, Some((object, inputs)))) => {
                reason = Trial::new(self, simulator, &small, &object, seed)
                    .map_or(reason, |trial| trial.explain(inputs, difference));
            }
            Some((message, None)) => reason = message,
            None => {}
        }
        (reason, small)
    }
}
