//! Decides one formula: from the cache, by algebra, by the solver, or case by case.

use super::cache::{Cache, Finding};
use super::logic::{Answer, Circuit, Model, Precision, Solver, SolverError, Term, special_numbers};
use crate::word::{Bits, Word};

/// The most bits that the solver is given before cases are tried. It does not count the work of reading them.
const MOST_BITS: u64 = 200_000;
/// The most parts that a condition may have to count as a guard.
const GUARD_GATES: usize = 100;
/// The least and the most counts of bits that a variable is taken through.
const COUNTS: (u32, u32) = (128, 512);

type Result<T> = std::result::Result<T, SolverError>;

/// A variable, and all the values that it can have.
type Range = (Term, Vec<Term>);

/// Looks for values that satisfy formulas.
pub struct Search<'a> {
    pub solver: Solver,
    pub cache: &'a Cache,
    /// How much work the solver may do on one formula.
    pub effort: u64,
}

impl Search<'_> {
    /// Decides a formula that has these variables for constants, and that implies `premises`.
    pub fn solve(&mut self, formula: &Term, constants: &[Term], premises: &Term) -> Result<Answer> {
        self.cached(formula, Finding::GaveUp, |search, circuit| {
            let is_large = circuit.bits() > MOST_BITS;
            let mut answer = if is_large { Answer::Unknown } else { search.ask(circuit)? };
            if let Answer::Unknown = answer {
                answer = search.by_values(circuit, constants, premises)?;
            }
            match answer {
                Answer::Unknown if is_large => search.ask(circuit),
                Answer::Unknown => search.by_nans(circuit),
                answer => Ok(answer),
            }
        })
    }

    /// Whether `goal` is shown never to hold with `premises`, by taking alike lanes of a vector for one.
    pub fn rules_out_lanes(&mut self, premises: &Term, goal: &Term, constants: &[Term]) -> Result<bool> {
        let slices = Term::slices(premises, goal);
        let mut kinds: Vec<_> = slices.iter().map(|slice| (Circuit::new(slice).structure(), slice)).collect();
        kinds.sort_by_key(|&(structure, _)| structure);
        kinds.dedup_by_key(|&mut (structure, _)| structure);
        if 2 * kinds.len() > slices.len() {
            return Ok(false);
        }
        for (_, slice) in kinds {
            if !matches!(self.solve(slice, constants, &Term::truth(true))?, Answer::Never) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Decides a formula as it stands.
    pub fn solve_whole(&mut self, formula: &Term) -> Result<Answer> {
        self.cached(formula, Finding::GaveUpWhole, Search::ask)
    }

    /// Runs a way to decide a formula, unless the answer is known. Its failure is recorded as `failure`.
    fn cached(
        &mut self,
        formula: &Term,
        failure: Finding,
        decide: impl FnOnce(&mut Self, &Circuit) -> Result<Answer>,
    ) -> Result<Answer> {
        if let Some(holds) = formula.known() {
            return Ok(if holds.is_set() { Answer::For(Model::default()) } else { Answer::Never });
        }
        let circuit = Circuit::new(formula);
        let name = circuit.structure();
        if self.cache.get(Finding::Satisfiable, name) == Some(0) {
            return Ok(Answer::Never);
        } else if self.cache.get(failure, name) >= Some(self.effort) {
            return Ok(Answer::Unknown);
        }
        let answer = decide(self, &circuit)?;
        match answer {
            Answer::Never => self.cache.put(Finding::Satisfiable, name, 0),
            Answer::Unknown => self.cache.put(failure, name, self.effort),
            Answer::For(_) => {}
        }
        Ok(answer)
    }

    /// Asks the solver. The values that it finds count only if they really satisfy the formula.
    fn ask(&mut self, circuit: &Circuit) -> Result<Answer> {
        let merged = circuit.has_products().then(|| Circuit::new(&circuit.with_equals_merged()));
        let circuit = merged.as_ref().unwrap_or(circuit);
        if circuit.term().is_false() {
            return Ok(Answer::Never);
        }
        if circuit.can_abstract() {
            match self.solver.solve(circuit, Precision::Abstract, self.effort)? {
                Answer::For(model) if !circuit.evaluate(&model).is_set() => {}
                answer => return Ok(answer),
            }
        }
        Ok(match self.solver.solve(circuit, Precision::Exact, self.effort)? {
            Answer::For(model) if !circuit.evaluate(&model).is_set() => Answer::Unknown,
            answer => answer,
        })
    }

    /// Takes a constant or a count one value at a time, if the guards leave it only a few.
    fn by_values(&mut self, circuit: &Circuit, constants: &[Term], premises: &Term) -> Result<Answer> {
        let small = circuit.term().conjuncts().into_iter().filter(|it| Circuit::new(it).size() <= GUARD_GATES);
        let (guards, mut ranges) = (premises.and(&Term::all(small)), vec![]);
        let counts = circuit.counts().into_iter().filter(|count| !constants.contains(count));
        for variable in constants.iter().cloned().chain(counts) {
            if ranges.len() < 2 {
                ranges.extend(self.range(&guards, &variable, constants.contains(&variable))?);
            }
        }
        let Some((variable, values)) = ranges.first() else { return Ok(Answer::Unknown) };
        let guards = Circuit::new(&guards);
        for value in values.iter().filter(|value| !guards.substitute(variable, value).is_false()) {
            let case = circuit.substitute(variable, value);
            // Two counts that are both known often leave nothing for the solver to do.
            let is_settled = ranges.get(1).is_some_and(|(other, values)| {
                let case = Circuit::new(&case);
                values.iter().all(|value| case.substitute(other, value).is_false())
            });
            match if is_settled { Answer::Never } else { self.solve_whole(&case)? } {
                Answer::Never => {}
                Answer::For(mut model) => {
                    model.extend(value.known().map(|bits| (variable.digest(), bits.clone())));
                    return Ok(Answer::For(model));
                }
                Answer::Unknown => return Ok(Answer::Unknown),
            }
        }
        Ok(Answer::Never)
    }

    /// The values of a variable, if guards leave it only counts of bits, or a constant only special numbers.
    fn range(&mut self, guards: &Term, variable: &Term, is_constant: bool) -> Result<Option<Range>> {
        let (width, limit) = (variable.width(), variable.width().clamp(COUNTS.0, COUNTS.1));
        if let Answer::Never = self.solve_whole(&guards.and(&variable.is_below(limit + 1).not()))? {
            let counts = (0..=limit).filter(|count| count.unbounded_shr(width) == 0);
            return Ok(Some((
                variable.clone(),
                counts.map(|it| Term::constant(Bits::new(width, it.into()))).collect(),
            )));
        } else if !is_constant {
            return Ok(None);
        }
        let values: Vec<_> = special_numbers(width).into_iter().map(Term::constant).collect();
        let is_other = Term::any(values.iter().map(|value| variable.equals(value))).not();
        Ok(matches!(self.solve_whole(&guards.and(&is_other))?, Answer::Never).then(|| (variable.clone(), values)))
    }

    /// Takes apart the case in which a result is a NaN. In the other, the two sides often become the same term.
    fn by_nans(&mut self, circuit: &Circuit) -> Result<Answer> {
        let [test] = &circuit.nan_tests()[..] else { return Ok(Answer::Unknown) };
        for holds in [false, true] {
            let case = circuit.substitute(test, &Term::truth(holds)).and(&test.is(holds.into()));
            match self.solve_whole(&case)? {
                Answer::Never => {}
                answer => return Ok(answer),
            }
        }
        Ok(Answer::Never)
    }
}
