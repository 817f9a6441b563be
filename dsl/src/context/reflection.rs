//! The `reflection` item.

use girih_tables::{Answer, Reflection};

use super::Context;
use crate::syntax::Part;
use crate::{Result, leak_all};

impl Context<'_> {
    pub(super) fn read_reflection(&mut self) -> Result<()> {
        let Some(decl) = self.description.latest("reflection")? else { return Ok(()) };
        let functions =
            decl.takes(&[Part::Clauses])?.only(&["answer", "flag"])?.some()?.iter().map(|name| self.string(name));
        let answers = decl.clauses.iter().map(|clause| {
            let question = self.string(clause.takes(&[Part::Condition, Part::Values])?.single()?)?;
            let answer = match clause.keyword.text {
                "flag" => Answer::Flag(self.string(clause.value()?)?),
                _ => Answer::Number(self.integer(clause.value()?)?),
            };
            Ok((question, self.export(self.when(clause)?), answer))
        });
        self.features.reflection = Reflection {
            functions: leak_all(functions.collect::<Result<Vec<_>>>()?),
            answers: leak_all(answers.collect::<Result<Vec<_>>>()?),
        };
        Ok(())
    }
}
