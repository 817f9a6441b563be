//! Makes a program smaller for as long as it stays interesting.

use super::{Sketch, Statement};

impl Sketch {
    /// Drops statements, results and inputs, and replaces statements by their arms, until no one such step is left.
    pub fn shrink(mut self, mut is_interesting: impl FnMut(&Sketch) -> bool) -> Sketch {
        let (mut step, mut progressed) = (0, false);
        loop {
            let mut smaller = self.clone();
            if smaller.take_step(step) {
                match is_interesting(&smaller) {
                    true => (self, progressed) = (smaller, true),
                    false => step += 1,
                }
            } else if std::mem::take(&mut progressed) {
                step = 0;
            } else {
                return self;
            }
        }
    }

    /// Takes the step with this index, if there are that many.
    fn take_step(&mut self, mut step: usize) -> bool {
        fn remove<T>(list: &mut Vec<T>, step: &mut usize) -> bool {
            match step.checked_sub(list.len()) {
                Some(rest) => *step = rest,
                None => return (list.remove(*step), true).1,
            }
            false
        }
        remove(&mut self.functions[0].results, &mut step)
            || self.functions.iter_mut().any(|function| simplify(&mut function.body, &mut step))
            || remove(&mut self.functions[0].parameters, &mut step)
    }
}

/// Replaces a statement by nothing or by one of its arms, counting down the steps that it passes over.
fn simplify(block: &mut Vec<Statement>, step: &mut usize) -> bool {
    for index in 0..block.len() {
        let replacement = [vec![]].iter().chain(block[index].arms()).nth(*step).cloned();
        if let Some(replacement) = replacement {
            block.splice(index..=index, replacement);
            return true;
        }
        *step -= 1 + block[index].arms().len();
        if block[index].arms_mut().iter_mut().any(|arm| simplify(arm, step)) {
            return true;
        }
    }
    false
}
