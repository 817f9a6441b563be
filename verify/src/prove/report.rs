//! Outcomes, as text.

use std::fmt::{self, Write};

use girih_dsl::syntax::count;
use girih_dsl::{Code, Diagnostic};

use super::{Counterexample, Doubt, Outcome, Rule, Verdict};

impl Counterexample {
    /// The error for a rule that is wrong.
    pub fn diagnostic(&self, rule: &Rule, instance: &str) -> Diagnostic {
        let mut error =
            Diagnostic::new(Code::Wrong, rule.right, format!("this `{}` is wrong: {}", rule.kind, self.fault));
        if rule.left != rule.right {
            error = error.related(rule.left, "it has to do what this does");
        }
        let features =
            if self.features.is_empty() { String::new() } else { format!(", with {}", self.features.join(" ")) };
        error.note(self.values.iter().fold(format!("on {instance}{features}"), |text, line| text + "\n" + line))
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Doubt::TooHard { proved, samples } => {
                write!(
                    f,
                    "z3 gave up; proved {}, and passed {}",
                    count(*proved, "instance"),
                    count(*samples as usize, "test")
                )
            }
            Doubt::Unbounded => f.write_str("it is proved only for the first turns of its loop"),
            Doubt::NoMeaning(why) => f.write_str(why),
            Doubt::NeverApplies => f.write_str("it applies to none of the types that were tried"),
        }
    }
}

/// How many rules came to what. Those whose proofs are vacuous are counted apart from all the others.
#[derive(Default)]
pub(super) struct Tally {
    pub rules: usize,
    pub proved: usize,
    tested: usize,
    unchecked: usize,
    pub wrong: usize,
    vacuous: usize,
}

impl Tally {
    pub fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome<'a>>) -> Tally {
        let mut tally = Tally::default();
        for Outcome { verdict, .. } in outcomes {
            *match verdict {
                Verdict::Proved => &mut tally.proved,
                Verdict::Unproved(Doubt::TooHard { .. } | Doubt::Unbounded) => &mut tally.tested,
                Verdict::Unproved(Doubt::NoMeaning(_) | Doubt::NeverApplies) => &mut tally.unchecked,
                Verdict::Wrong(_) => &mut tally.wrong,
                Verdict::Vacuous(_) => &mut tally.vacuous,
            } += 1;
        }
        Tally { rules: tally.proved + tally.tested + tally.unchecked + tally.wrong, ..tally }
    }
}

/// A table of how many rules of each kind came to what.
pub fn summary(outcomes: &[Outcome]) -> String {
    let mut text =
        format!("{:8}{:>10}{:>10}{:>10}{:>10}{:>10}\n", "", "rules", "proved", "tested", "unchecked", "wrong");
    for kind in ["legalize", "combine", "pattern", "peephole", "all"] {
        let Tally { rules, proved, tested, unchecked, wrong, .. } =
            Tally::of(outcomes.iter().filter(|outcome| kind == "all" || outcome.rule.kind == kind));
        _ = writeln!(text, "{kind:8}{rules:10}{proved:10}{tested:10}{unchecked:10}{wrong:10}");
    }
    let Tally { rules, proved, vacuous, .. } = Tally::of(outcomes);
    let share = |rules: usize| format!("{:.1}%", (1000 * proved / rules.max(1)) as f64 / 10.0);
    let instances = outcomes.iter().map(|outcome| outcome.instances).sum();
    _ = write!(text, "{} proved, from {}", share(rules), count(instances, "instance"));
    if vacuous > 0 {
        let (apart, share) = (count(vacuous, "rule"), share(rules + vacuous));
        _ = write!(text, "\ncounted apart: {apart} for ops with no meaning; taken as unproved, they leave {share}");
    }
    text
}
