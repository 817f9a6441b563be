//! Address spaces.

use girih_tables::{AddressSpace, Sharing};

use super::Context;
use crate::syntax::{Decl, Expr, ExprKind, Name, Part};
use crate::{Code, Diagnostic, Result};

const CLAUSES: &[&str] = &["per_block", "per_thread", "within", "stack", "variables", "merges"];

impl Context<'_> {
    pub(super) fn read_spaces(&mut self) -> Result<()> {
        let mut decls: Vec<&Decl> = Vec::new();
        for decl in self.description.all("space") {
            let space = self.read_space(decl)?;
            let clashes = |old: &AddressSpace| old.name == space.name || old.number == space.number;
            if let Some(first) = self.spaces.iter().position(clashes) {
                return Err(Diagnostic::duplicate("address space", space.name, decl.span, decls[first].span));
            }
            for keyword in ["stack", "variables"] {
                if let [first, second] =
                    decls.iter().chain([&decl]).flat_map(|it| it.all(keyword)).collect::<Vec<_>>()[..]
                {
                    return Err(Diagnostic::duplicate("clause", keyword, second.span, first.span));
                }
            }
            self.spaces.push(space);
            decls.push(decl);
        }
        if self.spaces.is_empty() {
            let error = Diagnostic::new(Code::Missing, self.description.span(), "the target has no address space");
            return Err(error.help("add `space generic 0: i64;`, with the type of its addresses"));
        }
        Ok(())
    }

    fn read_space(&self, decl: &Decl) -> Result<AddressSpace> {
        let [name, Expr { kind: ExprKind::Typed(number, pointer), .. }] = &decl.head[..] else {
            return Err(decl.malformed("space generic 0: i64;"));
        };
        decl.takes(&[Part::Clauses])?.only(CLAUSES)?;
        if !self.types_of(pointer)?.iter().all(|(_, ty)| ty.is_scalar_int()) {
            return Err(pointer.expected("an integer type"));
        }
        let within = decl.setting("within")?;
        if let Some(outer) = within.filter(|outer| self.spaces.first().is_none_or(|first| !outer.is(first.name))) {
            return Err(outer.expected("the name of the first space"));
        }
        Ok(AddressSpace {
            name: name.name()?.text,
            number: self.integer(number)?,
            pointer: self.ty(pointer, &())?,
            sharing: match (decl.flag("per_block")?, decl.flag("per_thread")?) {
                (false, false) => Sharing::Device,
                (true, false) => Sharing::Block,
                (false, true) => Sharing::Thread,
                (true, true) => return Err(decl.malformed("space shared 3: i32 { per_block; }")),
            },
            within_default: within.is_some(),
            has_stack: decl.flag("stack")?,
            has_variables: decl.flag("variables")?,
            merged_bytes: decl.setting("merges")?.map_or(Ok(0), |bytes| self.power_of_two(bytes))?,
        })
    }

    /// A size in bytes that is a small power of two.
    pub fn power_of_two(&self, expr: &Expr) -> Result<u8> {
        Some(self.integer::<u8>(expr)?).filter(|it| it.is_power_of_two()).ok_or_else(|| expr.expected("a power of two"))
    }

    /// The index of the address space with a name.
    pub fn space(&self, name: Name) -> Result<u8> {
        let names = self.spaces.iter().map(|space| space.name);
        let index = names.clone().position(|known| known == name.text);
        index.map(|index| index as u8).ok_or_else(|| Diagnostic::unknown("address space", name.text, name.span, names))
    }

    /// The index of the space that a word stands for as an access: `own`, `plain` or the space's name.
    pub fn space_of_access(&self, word: &str) -> Option<u8> {
        match word {
            "own" => Some(AddressSpace::first(&self.spaces, |space| space.has_stack)),
            "plain" => Some(0),
            _ => self.spaces.iter().position(|space| space.name == word).map(|index| index as u8),
        }
    }
}
