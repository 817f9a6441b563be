//! Decides one rule: by the solver, and where that gives up, by tests.

use fastrand::Rng;
use girih_dsl::Compiled;

use super::cache::{Cache, Finding};
use super::claim::Claim;
use super::instances::RuleId;
use super::logic::{Answer, Circuit, Model, Precision, Solver, SolverError, Term, special_numbers};

use super::world::FeatureSets;
use super::{Counterexample, Doubt, Options, Outcome, Rule, Verdict};
use crate::word::Word;

/// How many samples are tried before the solver is, and how many after it has given up.
const FIRST_SAMPLES: usize = 30;
const LAST_SAMPLES: usize = 2000;

/// Decides rules, one at a time.
pub struct Judge<'a> {
    compiled: &'a Compiled,
    options: &'a Options,
    cache: &'a Cache,
    features: FeatureSets,
    solver: Solver,
}

impl<'a> Judge<'a> {
    /// Starts a solver.
    pub fn new(compiled: &'a Compiled, options: &'a Options, cache: &'a Cache) -> Result<Judge<'a>, SolverError> {
        let (features, solver) = (FeatureSets::new(compiled), Solver::start(&options.z3)?);
        Ok(Judge { compiled, options, cache, features, solver })
    }

    /// What comes of a rule.
    pub fn decide<'r>(&mut self, rule: &'r Rule) -> Result<Outcome<'r>, SolverError> {
        let tables = self.compiled.tables;
        let name = match rule.id {
            RuleId::Peephole(opcode, _) | RuleId::Fusion(opcode, _) => tables.instruction(opcode).name,
            _ => rule.roots.iter().flatten().next().map_or("", |root| tables.op(root.op).name),
        };
        let unproved = |doubt| {
            Ok(Outcome { rule, verdict: Verdict::Unproved(doubt), instance: format!("({name} ..)"), instances: 0 })
        };
        for roots in &rule.roots {
            let claims = match Claim::all(self.compiled, &self.features, rule.id, roots) {
                Ok(claims) => claims,
                Err(why) => return unproved(Doubt::NoMeaning(why)),
            };
            // A rule that never applies is right, but that says nothing.
            for claim in &claims {
                if self.can_hold(&claim.applies)? {
                    let (verdict, decisive) = self.verdict(&claims)?;
                    return Ok(Outcome { rule, verdict, instance: decisive.instance.clone(), instances: claims.len() });
                }
            }
        }
        unproved(Doubt::NeverApplies)
    }

    /// The verdict on some claims, and the one that decided it.
    fn verdict<'c>(&mut self, claims: &'c [Claim]) -> Result<(Verdict, &'c Claim), SolverError> {
        let violations: Vec<_> = claims.iter().map(Claim::violation).collect();
        // Most wrong rules fail on a few samples, which is far sooner than the solver reaches a wide instance.
        for (claim, violation) in claims.iter().zip(&violations) {
            let is_new =
                [Finding::Satisfiable, Finding::Tested].iter().all(|&it| self.cache.get(it, violation).is_none());
            if is_new
                && !violation.is_false()
                && let Err(model) = claim.test(FIRST_SAMPLES)
            {
                return Ok((refuted(claim, &model), claim));
            }
        }
        let (mut proved, mut samples, mut hard, mut bounded) = (0, 0, None, false);
        for (claim, violation) in claims.iter().zip(violations) {
            // Instances come narrow first, so after one that is too hard, the solver would only waste its time.
            let answer = match (hard, self.cache.get(Finding::Satisfiable, &violation)) {
                (Some(_), None) if !violation.is_false() => Answer::Unknown,
                _ => self.solve(&violation, &claim.constants, &claim.applies)?,
            };
            let model = match answer {
                Answer::Never => {
                    let ends = !bounded && hard.is_none() && !self.can_hold(&claim.applies.and(&claim.unfinished))?;
                    let ends = ends || claim.unfinished.is_false();
                    (proved, bounded) = (proved + usize::from(ends), bounded || !ends);
                    continue;
                }
                Answer::For(model) => model,
                Answer::Unknown => match self.test(claim, &violation) {
                    Ok(count) => {
                        (samples, hard) = (samples + count, hard.or(Some(claim)));
                        continue;
                    }
                    Err(model) => model,
                },
            };
            return Ok((refuted(claim, &model), claim));
        }
        Ok(match hard {
            Some(claim) => (Verdict::Unproved(Doubt::TooHard { proved, samples }), claim),
            None if bounded => (Verdict::Unproved(Doubt::Unbounded), &claims[0]),
            None => (Verdict::Proved, &claims[0]),
        })
    }

    /// Whether a formula can hold, or cannot be shown not to.
    fn can_hold(&mut self, formula: &Term) -> Result<bool, SolverError> {
        if let Some(known) = self.cache.get(Finding::Satisfiable, formula) {
            return Ok(known != 0);
        }
        let (circuit, mut random) = (Circuit::new(formula), Rng::with_seed(0));
        let can_hold = (0..FIRST_SAMPLES).any(|_| circuit.evaluate(&circuit.sample(&mut random)).is_set())
            || match self.solve(formula, &[], formula)? {
                Answer::Unknown => return Ok(true),
                answer => matches!(answer, Answer::For(_)),
            };
        self.cache.put(Finding::Satisfiable, formula, can_hold.into());
        Ok(can_hold)
    }

    /// Looks for values that satisfy a formula, which has these variables for constants.
    fn solve(&mut self, formula: &Term, constants: &[Term], applies: &Term) -> Result<Answer, SolverError> {
        let effort = self.options.effort;
        match formula.known() {
            Some(holds) => return Ok(if holds.is_set() { Answer::For(Model::default()) } else { Answer::Never }),
            None if self.cache.get(Finding::Satisfiable, formula) == Some(0) => return Ok(Answer::Never),
            None if self.cache.get(Finding::GaveUp, formula) >= Some(effort) => return Ok(Answer::Unknown),
            None => {}
        }
        let circuit = Circuit::new(formula);
        let mut answer = self.ask(&circuit, effort)?;
        if let Answer::Unknown = answer {
            answer = self.split(&circuit, constants, applies)?;
        }
        match answer {
            Answer::Never => self.cache.put(Finding::Satisfiable, formula, 0),
            Answer::Unknown => self.cache.put(Finding::GaveUp, formula, effort),
            Answer::For(_) => {}
        }
        Ok(answer)
    }

    /// Takes the values of a constant one at a time, if the guards leave it only special ones.
    fn split(&mut self, circuit: &Circuit, constants: &[Term], applies: &Term) -> Result<Answer, SolverError> {
        for constant in constants {
            let values: Vec<_> = special_numbers(constant.width()).into_iter().map(Term::constant).collect();
            let is_other = Term::any(values.iter().map(|value| constant.equals(value))).not();
            if !matches!(self.solve(&applies.and(&is_other), &[], applies)?, Answer::Never) {
                continue;
            }
            let guards = Circuit::new(applies);
            for value in &values {
                let applies = guards.substitute(constant, value);
                if applies.is_false() {
                    continue;
                }
                match self.solve(&circuit.substitute(constant, value), &[], &applies)? {
                    Answer::Never => {}
                    Answer::For(mut model) => {
                        model.extend(value.known().map(|bits| (constant.digest(), bits.clone())));
                        return Ok(Answer::For(model));
                    }
                    Answer::Unknown => return Ok(Answer::Unknown),
                }
            }
            return Ok(Answer::Never);
        }
        Ok(Answer::Unknown)
    }

    /// Asks the solver. The values that it finds count only if they really satisfy the formula.
    fn ask(&mut self, circuit: &Circuit, effort: u64) -> Result<Answer, SolverError> {
        if circuit.can_abstract() {
            match self.solver.solve(circuit, Precision::Abstract, effort)? {
                Answer::For(model) if !circuit.evaluate(&model).is_set() => {}
                answer => return Ok(answer),
            }
        }
        Ok(match self.solver.solve(circuit, Precision::Exact, effort)? {
            Answer::For(model) if !circuit.evaluate(&model).is_set() => Answer::Unknown,
            answer => answer,
        })
    }

    fn test(&self, claim: &Claim, violation: &Term) -> Result<u64, Model> {
        let count = self.cache.get(Finding::Tested, violation).map_or_else(|| claim.test(LAST_SAMPLES), Ok)?;
        self.cache.put(Finding::Tested, violation, count);
        Ok(count)
    }
}

/// The verdict on a claim that fails on some values.
fn refuted(claim: &Claim, model: &Model) -> Verdict {
    if let Some(op) = claim.unexplained {
        return Verdict::Unproved(Doubt::NoMeaning(format!("`{op}` has no meaning")));
    }
    let (fault, values) = claim.explain(model);
    Verdict::Wrong(Counterexample { features: claim.features.clone(), fault, values })
}
