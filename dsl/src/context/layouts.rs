//! The data layouts that front ends have to assume.

use girih_tables::DataLayout;

use super::Context;
use crate::syntax::{Decl, Part};
use crate::{Code, Diagnostic, Result, leak_all};

impl Context<'_> {
    /// The table of data layouts, with those of later layers first.
    pub fn layouts(&self) -> Result<&'static [DataLayout]> {
        let mut decls: Vec<_> = self.description.all("layout").collect();
        decls.sort_by_key(|decl| std::cmp::Reverse(decl.layer));
        Ok(leak_all(decls.into_iter().map(|decl| self.layout(decl)).collect::<Result<Vec<_>>>()?))
    }

    fn layout(&self, decl: &Decl) -> Result<DataLayout> {
        let spelled = decl.takes(&[Part::Condition, Part::Clauses])?.only(&["replaces"])?.single()?;
        let (text, when) = (self.string(spelled)?, self.when(decl)?);
        let mismatch =
            |what| Diagnostic::new(Code::Mismatch, spelled.span, format!("this layout gives another {what}"));
        if text.split('-').any(|entry| entry == "E") != self.big_endian {
            return Err(mismatch("byte order than `endian`"));
        }
        let pointer = text.split('-').find_map(|entry| entry.strip_prefix("p:").or(entry.strip_prefix("p0:")));
        let width = pointer.map_or(Some(64), |numbers| numbers.split(':').next()?.parse().ok());
        let pointers = self.type_variants(self.spaces[0].pointer).unwrap_or_default();
        let agrees = self.any(pointers.into_iter().filter(|(_, ty)| Some(ty.width()) == width).map(|(when, _)| when));
        self.ensure(when, agrees, || mismatch("width of pointers than the first `space`"))?;
        let replaces = decl.all("replaces").map(|clause| self.string(clause.takes(&[])?.single()?));
        Ok(DataLayout { when: self.export(when), text, replaces: leak_all(replaces.collect::<Result<Vec<_>>>()?) })
    }
}
