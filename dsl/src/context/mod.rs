//! What every phase needs: the features, the address spaces, and the meaning of numbers and types.

mod features;
mod inline;
mod layouts;
mod numbers;
mod reflection;
mod spaces;
mod types;

use std::cell::{Cell, RefCell};

use girih_tables::{self as tables, AddressSpace, Condition, Type, TypeExpr};
use rustc_hash::FxHashMap;

use crate::bdd::{Bdd, Bdds};
use crate::listing::Listing;
use crate::syntax::{Decl, Description, Expr, ExprKind, Part};
use crate::{Diagnostic, Diagnostics, Result, Sources, leak_all};

pub use numbers::{binary, choose, unary};
pub use types::{type_name, type_named};

/// The top-level keywords that the context reads.
pub const KEYWORDS: &[&str] = &[
    "feature",
    "features",
    "default",
    "require",
    "architecture",
    "platform",
    "processor",
    "abi",
    "float_abi",
    "attribute",
    "reflection",
    "ignore",
    "endian",
    "space",
    "layout",
];

/// A value that depends on the features: choices whose conditions exclude each other and cover all valid features.
pub type Variants<T> = Vec<(Bdd, T)>;

/// Names and functions that only some expressions have, such as the operands of a rule.
///
/// A scope sees every subexpression first, after the arguments of any `fn` have replaced its parameters.
pub trait Scope {
    /// The meaning of an expression, if it is a number that this scope knows.
    fn number(&self, _: &Context, _: &Expr) -> Option<Result<tables::Expr>> {
        None
    }

    /// The meaning of an expression, if it is a type that this scope knows.
    fn ty(&self, _: &Context, _: &Expr) -> Option<Result<TypeExpr>> {
        None
    }
}

/// The scope with no names of its own.
impl Scope for () {}

/// A description whose features and address spaces are known.
pub struct Context<'a> {
    /// The description.
    pub description: &'a Description,
    /// Its files.
    pub sources: &'a Sources,
    /// The store of all conditions on features.
    pub bdds: Bdds,
    /// Holds for the combinations of features that a user can ask for. Every check covers them all.
    pub valid: Bdd,
    /// The address spaces, the default first.
    pub spaces: Vec<AddressSpace>,
    /// Whether the most significant byte of a value comes first in memory.
    pub big_endian: bool,
    /// Whether that of an instruction does.
    pub big_endian_code: bool,
    /// The features' table, without its decisions.
    pub features: tables::Features,
    /// How the rules that are in the tables so far were written.
    pub listing: RefCell<Listing>,
    exported: RefCell<FxHashMap<Condition, Bdd>>,
    aliases: RefCell<Vec<Variants<Type>>>,
    /// How many definitions are being inlined within each other, and how many the outermost has led to.
    inlining: Cell<(u32, u32)>,
}

impl<'a> Context<'a> {
    /// Reads the features and the address spaces.
    pub fn new(description: &'a Description, sources: &'a Sources) -> Result<Self, Diagnostics> {
        let mut context = Context {
            description,
            sources,
            bdds: Bdds::default(),
            valid: Bdd::TRUE,
            spaces: Vec::new(),
            big_endian: false,
            big_endian_code: false,
            features: girih_tables::Features::NONE,
            listing: RefCell::default(),
            exported: RefCell::default(),
            aliases: RefCell::default(),
            inlining: Cell::default(),
        };
        context.read_byte_order()?;
        context.read_features()?;
        context.read_spaces()?;
        context.read_reflection()?;
        Ok(context)
    }

    fn read_byte_order(&mut self) -> Result<()> {
        let Some(decl) = self.description.latest("endian")? else { return Ok(()) };
        let is_big = |order: &Expr| match order.kind {
            ExprKind::Name(word @ ("big" | "little")) => Ok(word == "big"),
            _ => Err(order.expected("`little` or `big`")),
        };
        self.big_endian = is_big(decl.takes(&[Part::Clauses])?.only(&["instructions"])?.single()?)?;
        self.big_endian_code = decl.setting("instructions")?.map_or(Ok(self.big_endian), is_big)?;
        Ok(())
    }

    /// Where all the conditions of a declaration hold.
    pub fn when(&self, decl: &Decl) -> Result<Bdd> {
        decl.conditions.iter().try_fold(Bdd::TRUE, |all, next| Ok(self.bdds.and(all, self.condition(next)?)))
    }

    /// Where a condition on features holds.
    pub fn condition(&self, expr: &Expr) -> Result<Bdd> {
        Ok(self.any(self.variants(expr)?.into_iter().filter(|&(_, value)| value != 0).map(|(when, _)| when)))
    }

    /// Where any of the conditions holds.
    pub fn any(&self, conditions: impl IntoIterator<Item = Bdd>) -> Bdd {
        conditions.into_iter().fold(Bdd::FALSE, |any, next| self.bdds.or(any, next))
    }

    /// Whether some valid features satisfy a condition.
    pub fn is_possible(&self, condition: Bdd) -> bool {
        self.bdds.overlap(condition, self.valid)
    }

    /// Checks that `needed` holds wherever `when` does. The error gets a note with features for which it does not.
    pub fn ensure(&self, when: Bdd, needed: Bdd, error: impl FnOnce() -> Diagnostic) -> Result<()> {
        let failing = self.bdds.without(when, needed);
        if !self.is_possible(failing) {
            return Ok(());
        }
        match self.describe(failing) {
            features if features.is_empty() => Err(error()),
            features => Err(error().note(format!("this happens {features}"))),
        }
    }

    /// The name in the tables of a condition, which only has to be right for valid features.
    pub fn export(&self, condition: Bdd) -> Condition {
        let simple = if self.is_possible(condition) { self.bdds.simplify(condition, self.valid) } else { Bdd::FALSE };
        let exported = self.bdds.export(simple);
        self.exported.borrow_mut().insert(exported, simple);
        exported
    }

    /// What was [exported](Self::export) under this name.
    pub fn import(&self, condition: Condition) -> Bdd {
        match condition {
            Condition::NEVER => Bdd::FALSE,
            Condition::ALWAYS => Bdd::TRUE,
            _ => self.exported.borrow()[&condition],
        }
    }

    /// Few features that make a condition hold, each with whether it has to be on.
    pub fn settings_for(&self, condition: Bdd) -> Vec<(&'static str, bool)> {
        let mut settings = self.bdds.example(self.bdds.and(condition, self.valid)).unwrap_or_default();
        for index in (0..settings.len()).rev() {
            let setting = settings.remove(index);
            if !self.bdds.implies(self.bdds.and(self.bdds.cube(&settings), self.valid), condition) {
                settings.insert(index, setting);
            }
        }
        settings.into_iter().map(|(feature, on)| (self.features.list[feature.index()].name, on)).collect()
    }

    /// The same in words, such as "with RV64 and without M"; empty if it needs none.
    pub fn describe(&self, condition: Bdd) -> String {
        let settings = self.settings_for(condition);
        let phrase = |(word, wanted)| {
            let names: Vec<_> = settings.iter().filter(|(_, on)| *on == wanted).map(|&(name, _)| name).collect();
            (!names.is_empty()).then(|| format!("{word} {}", names.join(", ")))
        };
        [("with", true), ("without", false)].into_iter().filter_map(phrase).collect::<Vec<_>>().join(" and ")
    }

    /// The choices, as the tables hold them.
    pub fn export_all<T>(&self, variants: Variants<T>) -> &'static [(Condition, T)] {
        leak_all(variants.into_iter().map(|(when, value)| (self.export(when), value)))
    }

    /// Adds a choice, joining it to an equal one.
    fn add_variant<T: PartialEq>(&self, variants: &mut Variants<T>, when: Bdd, value: T) {
        match variants.iter_mut().find(|(_, old)| *old == value) {
            Some((old, _)) => *old = self.bdds.or(*old, when),
            None if self.is_possible(when) => variants.push((when, value)),
            None => {}
        }
    }

    /// A function of two values that depend on the features.
    fn combine<A: Copy, B: Copy, T: PartialEq>(
        &self,
        xs: &[(Bdd, A)],
        ys: &[(Bdd, B)],
        f: impl Fn(A, B) -> T,
    ) -> Variants<T> {
        let mut variants = Vec::new();
        for (&(x_when, x), &(y_when, y)) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
            self.add_variant(&mut variants, self.bdds.and(x_when, y_when), f(x, y));
        }
        variants
    }

    /// A function of a value that depends on the features.
    fn map<A: Copy, T: PartialEq>(&self, xs: &[(Bdd, A)], f: impl Fn(A) -> T) -> Variants<T> {
        self.combine(xs, &[(Bdd::TRUE, ())], |x, ()| f(x))
    }

    /// `yes` where the test is not zero, and elsewhere `no`.
    fn select<T: Copy + PartialEq>(&self, test: &[(Bdd, i128)], yes: &[(Bdd, T)], no: &[(Bdd, T)]) -> Variants<T> {
        let chosen = self.combine(test, yes, |test, yes| (test != 0).then_some(yes));
        self.combine(&chosen, no, Option::unwrap_or)
    }

    /// The clauses of a declaration that have a keyword and may have a condition, each with where that holds.
    pub fn clauses<'d>(&self, decl: &'d Decl, keyword: &'d str) -> Result<Vec<(Bdd, &'d Decl)>> {
        decl.all(keyword).map(|clause| Ok((self.when(clause.takes(&[Part::Condition])?)?, clause))).collect()
    }

    /// The tables of features and of type aliases. They cover what has been exported, so ask for them last.
    pub fn finish(self) -> (tables::Features, &'static [&'static [(Condition, Type)]]) {
        let aliases = leak_all(self.aliases.take().into_iter().map(|variants| self.export_all(variants)));
        (tables::Features { decisions: leak_all(self.bdds.decisions()), ..self.features }, aliases)
    }
}
