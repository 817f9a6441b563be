//! Calling conventions. One declaration gives an entry for each way that the features decide its clauses.

use std::cmp::Reverse;

use girih_tables::{Bank, ByName, Convention, Passing, Register, Type};

use super::Registers;
use crate::bdd::Bdd;
use crate::context::{Context, type_name};
use crate::syntax::{Decl, Expr, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all};

const NUMBERS: [&str; 3] = ["direct_words", "splits_words", "stack_alignment"];
const CLAUSES: &[&str] = &[
    "word",
    "arguments",
    "results",
    "bank",
    "preserves",
    "nest",
    "direct_words",
    "splits_words",
    "variadic_on_stack",
    "stack_alignment",
    "aligns_variadic",
    "byval_by_pointer",
    "routines_extend",
    "kernel",
    "pointers",
    "uniform_arguments",
    "packed_lanes",
    "packs_stack",
    "variadic_buffer",
    "by_name",
];

/// Reads the conventions, those of later layers first.
pub fn conventions(cx: &Context, registers: &Registers) -> Result<&'static [Convention], Diagnostics> {
    let mut decls: Vec<&Decl> = cx.description.all("convention").collect();
    decls.sort_by_key(|decl| Reverse(decl.layer));
    let (mut conventions, mut errors) = (Vec::new(), Diagnostics::default());
    for decl in decls {
        for when in errors.report(cases(cx, decl)).into_iter().flatten() {
            let convention = decided(cx, decl, when).and_then(|decl| Reader { cx, registers, when }.convention(&decl));
            conventions.extend(errors.report(convention));
        }
    }
    errors.checkpoint()?;
    let default = conventions.iter().filter(|convention| convention.names.contains(&"ccc"));
    cx.ensure(Bdd::TRUE, cx.any(default.map(|convention| cx.import(convention.when))), || {
        Diagnostic::new(Code::Missing, cx.description.span(), "the target has no calling convention for C")
            .help(r#"add `convention "ccc" { word …; arguments …; results …; }`"#)
    })?;
    Ok(leak_all(conventions))
}

/// The sets of features within which all of a convention's clauses are decided.
fn cases(cx: &Context, decl: &Decl) -> Result<Vec<Bdd>> {
    let mut cases = vec![cx.when(decl.takes(&[Part::Condition, Part::Clauses])?.only(CLAUSES)?)?];
    for clause in &decl.clauses {
        let mut tests = vec![cx.when(clause)?];
        match clause.keyword.text {
            "word" => tests.extend(cx.types_of(clause.single()?)?.into_iter().map(|(when, _)| when)),
            word if NUMBERS.contains(&word) => {
                tests.extend(cx.variants(clause.single()?)?.into_iter().map(|(when, _)| when))
            }
            _ => {}
        }
        for test in tests {
            let halves = cases.iter().flat_map(|&case| [cx.bdds.and(case, test), cx.bdds.without(case, test)]);
            cases = halves.filter(|&case| cx.is_possible(case)).collect();
        }
    }
    Ok(cases)
}

/// A convention with only the clauses that hold in a case, which lose their conditions.
fn decided(cx: &Context, decl: &Decl, case: Bdd) -> Result<Decl> {
    let mut clauses = Vec::new();
    for clause in &decl.clauses {
        if cx.is_possible(cx.bdds.and(case, cx.when(clause)?)) {
            clauses.push(Decl { conditions: Vec::new(), ..clause.clone() });
        }
    }
    Ok(Decl { clauses, ..decl.clone() })
}

/// Reads one case of a convention.
struct Reader<'a> {
    cx: &'a Context<'a>,
    registers: &'a Registers,
    when: Bdd,
}

impl Reader<'_> {
    fn convention(&self, decl: &Decl) -> Result<Convention> {
        let Reader { cx, registers, when } = *self;
        let word = decl.required("word")?.takes(&[])?.single()?;
        let word_type = self.pick(cx.types_of(word)?);
        if !word_type.is_scalar_int() {
            return Err(word.expected("an integer type"));
        }
        self.check_held(
            when,
            word_type,
            word,
            &[self.words(decl, "arguments")?, self.words(decl, "results")?].concat(),
        )?;
        let (mut argument_banks, mut result_banks) = (Vec::new(), Vec::new());
        for clause in decl.all("bank") {
            let (arguments, results) = clause.takes(&[Part::Clauses])?.only(&["take"])?.split_at("results");
            for (banks, members) in [(&mut argument_banks, arguments), (&mut result_banks, results)] {
                banks.extend((!members.is_empty()).then(|| self.bank(clause, members)).transpose()?);
            }
        }
        let preserved = decl.all("preserves").map(|clause| {
            let (class, members) = clause.takes(&[])?.subject()?;
            let id = registers.class(class.name()?)?;
            let class = registers.classes[id.index()];
            let members = if members.is_empty() {
                class.members.to_vec()
            } else {
                registers.among(members, (class.name, class.members), clause.span)?
            };
            Ok((id, leak_all(members)))
        });
        let stack_alignment: u16 = self.number(decl, "stack_alignment")?.unwrap_or(word_type.bytes() as u16);
        if !stack_alignment.is_power_of_two() {
            return Err(Diagnostic::new(Code::OutOfRange, decl.span, "the stack's alignment has to be a power of two"));
        }
        self.check_kept(stack_alignment)?;
        Ok(Convention {
            names: leak_all(
                cx.description.splice(decl.some()?)?.iter().map(|name| cx.string(name)).collect::<Result<Vec<_>>>()?,
            ),
            when: cx.export(when),
            word: cx.ty(word, &())?,
            arguments: Passing { banks: leak_all(argument_banks), words: self.words(decl, "arguments")? },
            results: Passing { banks: leak_all(result_banks), words: self.words(decl, "results")? },
            preserved: leak_all(preserved.collect::<Result<Vec<_>>>()?),
            nest: decl.setting("nest")?.map(|name| registers.register(name.name()?)).transpose()?,
            direct_words: self.number(decl, "direct_words")?.unwrap_or(u8::MAX),
            splits_words: self.number(decl, "splits_words")?,
            variadic_on_stack: decl.flag("variadic_on_stack")?,
            stack_alignment,
            aligns_variadic: decl.flag("aligns_variadic")?,
            byval_by_pointer: decl.flag("byval_by_pointer")?,
            uniform_words: self.words(decl, "uniform_arguments")?,
            packed_lanes: self.number(decl, "packed_lanes")?,
            packs_stack: decl.flag("packs_stack")?,
            routines_extend: decl.setting("routines_extend")?.map(|ty| self.fixed_type(ty)).transpose()?,
            is_kernel: decl.flag("kernel")?,
            pointer_space: decl.setting("pointers")?.map_or(Ok(0), |space| cx.space(space.name()?))?,
            variadic_buffer: decl.setting("variadic_buffer")?.map(|bytes| cx.power_of_two(bytes)).transpose()?,
            by_name: decl.optional("by_name")?.map(|clause| self.by_name(clause)).transpose()?,
        })
    }

    /// Checks that the prelude, which moves the stack pointer too, keeps it as aligned as calls need it.
    fn check_kept(&self, at_calls: u16) -> Result<()> {
        let Some(setting) = self.cx.description.definitions.latest("stack_alignment") else { return Ok(()) };
        for (when, kept) in self.cx.variants(&setting.value)? {
            let kept: u16 = setting.value.fit(kept)?;
            if self.cx.is_possible(self.cx.bdds.and(when, self.when)) && !(kept.is_power_of_two() && kept >= at_calls) {
                let message = "`stack_alignment` has to be a power of two, and at least that of calls";
                return Err(Diagnostic::new(Code::OutOfRange, setting.value.span, message));
            }
        }
        Ok(())
    }

    fn by_name(&self, decl: &Decl) -> Result<ByName> {
        decl.takes(&[Part::Clauses])?.only(&["scalar_bytes", "space"])?.exactly::<0>()?;
        Ok(ByName {
            scalar_bytes: decl.setting("scalar_bytes")?.map_or(Ok(1), |bytes| self.cx.power_of_two(bytes))?,
            space: decl.setting("space")?.map_or(Ok(0), |space| self.cx.space(space.name()?))?,
        })
    }

    /// The value that something has throughout this case.
    fn pick<T: Default>(&self, variants: Vec<(Bdd, T)>) -> T {
        let holds = |(when, _): &(Bdd, T)| self.cx.is_possible(self.cx.bdds.and(*when, self.when));
        variants.into_iter().find(holds).map(|(_, value)| value).unwrap_or_default()
    }

    fn number<T: TryFrom<i128>>(&self, decl: &Decl, keyword: &str) -> Result<Option<T>> {
        decl.setting(keyword)?.map(|expr| expr.fit(self.pick(self.cx.variants(expr)?))).transpose()
    }

    fn fixed_type(&self, expr: &Expr) -> Result<Type> {
        match self.cx.types_of(expr)?[..] {
            [(_, ty)] => Ok(ty),
            _ => Err(expr.expected("a type that does not depend on the features")),
        }
    }

    fn words(&self, decl: &Decl, keyword: &str) -> Result<&'static [Register]> {
        let lists = decl.all(keyword).map(|clause| clause.takes(&[])?.some()).collect::<Result<Vec<_>>>()?;
        Ok(leak_all(self.registers.members(lists.into_iter().flatten())?))
    }

    fn bank(&self, decl: &Decl, members: &[Expr]) -> Result<Bank> {
        let (cx, registers, mut types) = (self.cx, leak_all(self.registers.members(members)?), Vec::new());
        for (when, clause) in cx.clauses(decl, "take")? {
            let (taken, carrier) = match clause.split_at("as") {
                ([taken], [carrier]) => (taken, carrier),
                ([taken], []) => (taken, taken),
                _ => return Err(clause.malformed("take f16 as f32;")),
            };
            let (ty, carried_as) = (self.fixed_type(taken)?, self.fixed_type(carrier)?);
            self.check_held(cx.bdds.and(when, self.when), carried_as, carrier, registers)?;
            types.push((cx.export(when), ty, carried_as));
        }
        Ok(Bank { types: leak_all(types), registers })
    }

    /// Checks that wherever `when` holds, the class that holds a type has these registers.
    fn check_held(&self, when: Bdd, ty: Type, written: &Expr, members: &[Register]) -> Result<()> {
        let cx = self.cx;
        let classes =
            self.registers.classes.iter().filter(|class| members.iter().all(|member| class.members.contains(member)));
        let held = classes.flat_map(|class| {
            let types = class.types.iter().filter_map(|&held| cx.type_variants(held)).flatten();
            types.filter(|&(_, held)| held == ty).map(|(when, _)| cx.bdds.and(when, cx.import(class.when)))
        });
        cx.ensure(when, cx.any(held), || {
            let message = format!("no class holds `{}` in the registers that would carry it", type_name(ty));
            Diagnostic::new(Code::Registers, written.span, message)
        })
    }
}
