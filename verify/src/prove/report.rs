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

/// A table of how many rules of each kind came to what.
pub fn summary(outcomes: &[Outcome]) -> String {
    let column = |outcome: &Outcome| match outcome.verdict {
        Verdict::Proved => 1,
        Verdict::Unproved(Doubt::TooHard { .. } | Doubt::Unbounded) => 2,
        Verdict::Unproved(Doubt::NoMeaning(_) | Doubt::NeverApplies) => 3,
        Verdict::Wrong(_) => 4,
    };
    let mut text =
        format!("{:8}{:>10}{:>10}{:>10}{:>10}{:>10}\n", "", "rules", "proved", "tested", "unchecked", "wrong");
    let mut counts = [0; 5];
    for kind in ["legalize", "combine", "pattern", "peephole", "all"] {
        counts = [0; 5];
        for outcome in outcomes.iter().filter(|outcome| kind == "all" || outcome.rule.kind == kind) {
            counts[0] += 1;
            counts[column(outcome)] += 1;
        }
        _ = writeln!(text, "{kind:8}{}", counts.map(|count| format!("{count:10}")).concat());
    }
    let (share, instances) =
        (1000 * counts[1] / counts[0].max(1), outcomes.iter().map(|outcome| outcome.instances).sum());
    text + &format!("{}.{}% proved, from {}", share / 10, share % 10, count(instances, "instance"))
}
