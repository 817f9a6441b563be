//! Decides one rule: by the solver, and where that gives up, by tests.

use fastrand::Rng;
use girih_dsl::Compiled;
use girih_dsl::syntax::{Decl, ExprKind, Layer};
use rustc_hash::FxHashSet;

use super::cache::{Cache, Finding};
use super::claim::Claim;
use super::instances::RuleId;
use super::logic::{Answer, Circuit, Model, Solver, SolverError, Term};
use super::search::Search;
use super::world::FeatureSets;
use super::{Counterexample, Doubt, Options, Outcome, Rule, Verdict};
use crate::word::Word;

/// How many samples are tried before the solver is, and how many after it has given up.
const FIRST_SAMPLES: usize = 30;
const LAST_SAMPLES: usize = 2000;

/// Decides rules, one at a time.
pub struct Judge<'a> {
    compiled: &'a Compiled,
    cache: &'a Cache,
    features: FeatureSets,
    search: Search<'a>,
    /// The ops that the prelude does not declare. Not even the simulator knows one that has no `means`.
    own_ops: FxHashSet<&'static str>,
}

impl<'a> Judge<'a> {
    /// Starts a solver.
    pub fn new(compiled: &'a Compiled, options: &'a Options, cache: &'a Cache) -> Result<Judge<'a>, SolverError> {
        let search = Search { solver: Solver::start(&options.z3)?, cache, effort: options.effort };
        let declared = compiled.description.all("op").filter(|decl| decl.layer != Layer::PRELUDE);
        let name = |decl: &Decl| match &decl.head.first()?.kind {
            ExprKind::Call(head, _) => Some(head.name.text),
            _ => None,
        };
        Ok(Judge {
            compiled,
            cache,
            features: FeatureSets::new(compiled),
            search,
            own_ops: declared.filter_map(name).collect(),
        })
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
            let is_new = [Finding::Satisfiable, Finding::Tested]
                .iter()
                .all(|&it| self.cache.get(it, violation.digest()).is_none());
            if is_new
                && !violation.is_false()
                && let Err(model) = claim.test(FIRST_SAMPLES)
            {
                return Ok((self.refuted(claim, &model), claim));
            }
        }
        let (mut proved, mut samples, mut hard, mut bounded) = (0, 0, None, false);
        for (claim, violation) in claims.iter().zip(violations) {
            // Instances come narrow first, so after one that is too hard, the solver would only waste its time.
            let answer = match hard {
                _ if violation.is_false() => Answer::Never,
                _ if self.cache.get(Finding::Satisfiable, violation.digest()) == Some(0) => Answer::Never,
                Some(_) => Answer::Unknown,
                None => self.solve(claim, &violation)?,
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
            return Ok((self.refuted(claim, &model), claim));
        }
        Ok(match hard {
            Some(claim) => (Verdict::Unproved(Doubt::TooHard { proved, samples }), claim),
            None if bounded => (Verdict::Unproved(Doubt::Unbounded), &claims[0]),
            None => {
                let op = claims.iter().flat_map(|claim| &claim.opaque).find(|op| self.own_ops.contains(*op));
                (op.map_or(Verdict::Proved, |op| Verdict::Vacuous(op)), &claims[0])
            }
        })
    }

    /// Whether a formula can hold, or cannot be shown not to.
    fn can_hold(&mut self, formula: &Term) -> Result<bool, SolverError> {
        if let Some(known) = self.cache.get(Finding::Satisfiable, formula.digest()) {
            return Ok(known != 0);
        }
        let (circuit, mut random) = (Circuit::new(formula), Rng::with_seed(0));
        let can_hold = (0..FIRST_SAMPLES).any(|_| circuit.evaluate(&circuit.sample(&mut random)).is_set())
            || match self.search.solve_whole(formula)? {
                Answer::Unknown => return Ok(true),
                answer => matches!(answer, Answer::For(_)),
            };
        self.cache.put(Finding::Satisfiable, formula.digest(), can_hold.into());
        Ok(can_hold)
    }

    /// Looks for values on which a claim is false.
    fn solve(&mut self, claim: &Claim, violation: &Term) -> Result<Answer, SolverError> {
        let (premises, goal) = claim.premises_and_fault();
        let answer = match claim.has_lanes && self.search.rules_out_lanes(&premises, &goal, &claim.constants)? {
            true => Answer::Never,
            false => self.search.solve(violation, &claim.constants, &claim.applies)?,
        };
        if let Answer::Never = answer {
            self.cache.put(Finding::Satisfiable, violation.digest(), 0);
        }
        Ok(answer)
    }

    fn test(&self, claim: &Claim, violation: &Term) -> Result<u64, Model> {
        let count = self.cache.get(Finding::Tested, violation.digest()).map_or_else(|| claim.test(LAST_SAMPLES), Ok)?;
        self.cache.put(Finding::Tested, violation.digest(), count);
        Ok(count)
    }

    /// The verdict on a claim that fails on some values.
    fn refuted(&self, claim: &Claim, model: &Model) -> Verdict {
        if let Some(op) = claim.unexplained {
            return Verdict::Unproved(Doubt::NoMeaning(format!("`{op}` has no meaning")));
        }
        // LLVM does not say how near the library's functions have to come, so a target may build them on its own ops.
        if claim.is_inexact && (claim.is_afn || claim.made.iter().any(|op| self.own_ops.contains(op))) {
            return Verdict::Unproved(Doubt::NoMeaning("it only approximates its function".into()));
        }
        if claim.is_down_to_choice(model) {
            return Verdict::Unproved(Doubt::NoMeaning("its two sides may store different NaNs".into()));
        }
        let (fault, values) = claim.explain(model);
        Verdict::Wrong(Counterexample { features: claim.features.clone(), fault, values })
    }
}
