//! The ways to write an instruction: its own text and encoding under each set of features, and its `form`s.

use std::cell::{Cell, RefCell};

use girih_tables::{
    Binary, Expr as Number, Form, Instruction, OperandInfo, OperandTest, Role, Scatter, Shape, Slot, SyntaxPiece,
};

use super::encoding::Encoding;
use super::{Def, Machine};
use crate::bdd::Bdd;
use crate::context::{Context, binary};
use crate::syntax::{Decl, Expr, Part};
use crate::{Code, Diagnostic, Result, intern, leak_all};

/// The clauses of a `def` whose conditions the features need not settle for all of it.
pub(super) const VARYING: &[&str] = &["asm", "mnemonic", "encoding", "form"];

/// Some sets of features. Asking about a condition narrows it to those that answer alike.
pub(super) struct Region<'a> {
    pub cx: &'a Context<'a>,
    when: Cell<Bdd>,
    rest: RefCell<Vec<Bdd>>,
}

impl<'a> Region<'a> {
    /// What `read` gives for each part of `when` that it tells apart.
    fn each<T>(cx: &'a Context<'a>, when: Bdd, mut read: impl FnMut(&Region) -> Result<T>) -> Result<Vec<T>> {
        let (region, mut results) = (Region { cx, when: when.into(), rest: vec![when].into() }, vec![]);
        let next = || region.rest.borrow_mut().pop();
        while let Some(part) = next() {
            region.when.set(part);
            results.push(read(&region)?);
        }
        Ok(results)
    }

    pub fn when(&self) -> Bdd {
        self.when.get()
    }

    pub fn holds(&self, condition: Bdd) -> bool {
        let (yes, no) = (self.cx.bdds.and(self.when(), condition), self.cx.bdds.without(self.when(), condition));
        let (is_met, is_missed) = (self.cx.is_possible(yes), self.cx.is_possible(no));
        if is_met && is_missed {
            self.when.set(yes);
            self.rest.borrow_mut().push(no);
        }
        is_met || !is_missed
    }

    /// The clauses with a keyword that apply.
    pub fn clauses<'d>(&self, decl: &'d Decl, keyword: &'d str) -> Result<Vec<&'d Decl>> {
        let all = self.cx.clauses(decl, keyword)?.into_iter();
        Ok(all.filter(|&(when, _)| self.holds(when)).map(|(_, clause)| clause).collect())
    }

    /// The expression of the last clause with a keyword that applies.
    fn setting<'d>(&self, decl: &'d Decl, keyword: &'d str) -> Result<Option<&'d Expr>> {
        self.clauses(decl, keyword)?.last().map(|clause| clause.single()).transpose()
    }
}

/// One way to write an instruction.
pub(super) struct Written {
    when: Bdd,
    syntax: Vec<SyntaxPiece>,
    tests: Vec<OperandTest>,
    pub encoding: Option<Encoding>,
}

impl Machine {
    /// Reads the ways to write an instruction: the forms that are shorter than its own, that, and the other forms.
    pub(super) fn read_forms(&self, cx: &Context, def: &Def, decl: &Decl) -> Result<Vec<Written>> {
        if let Some(clause) = decl.all("where").next().filter(|_| !def.unselected) {
            let message = "only an `unselected` instruction can have operands that its own encoding does not take";
            return Err(Diagnostic::new(Code::Operand, clause.span, message));
        }
        let mut all = Region::each(cx, def.when, |region| self.read_form(region, def, decl, None))?;
        let length = |written: &Written| written.encoding.as_ref().map_or(0, |encoding| encoding.bits.len());
        let (general, mut shorter) = (length(&all[0]), 0);
        for form in decl.all("form") {
            form.takes(&[Part::Condition, Part::Clauses])?.only(&["where", "same", "asm", "mnemonic", "encoding"])?;
            let when = cx.bdds.and(def.when, cx.when(form.exactly::<0>().map(|_| form)?)?);
            if !cx.is_possible(when) {
                continue;
            }
            for written in Region::each(cx, when, |region| self.read_form(region, def, decl, Some(form)))? {
                let is_shorter = length(&written) < general;
                all.insert(if is_shorter { shorter } else { all.len() }, written);
                shorter += usize::from(is_shorter);
            }
        }
        Ok(all)
    }

    fn read_form(&self, region: &Region, def: &Def, decl: &Decl, form: Option<&Decl>) -> Result<Written> {
        let (cx, name, own) = (region.cx, def.name, form.unwrap_or(decl));
        let (operands, mut tests) = self.narrowed(cx, def.info.operands, own)?;
        let is_same =
            |index: usize| tests.iter().any(|it| matches!(*it, OperandTest::Same(_, at) if at == index as Slot));
        let implied: Vec<bool> = (0..operands.len()).map(is_same).collect();
        let encoding = Encoding::read(region, self, name, &operands, own)?;
        let is_pseudo = decl.optional("expands")?.is_some() || def.info.regroups.is_some();
        let Some(text) = region.setting(own, "asm")? else {
            let missing = Diagnostic::new(Code::Missing, name.span, format!("`{name}` needs `asm` or `expands`"));
            return if is_pseudo {
                Ok(Written { when: region.when(), syntax: vec![], tests, encoding })
            } else {
                Err(missing)
            };
        };
        let default = || Ok(intern(&name.text.to_lowercase().replace('_', ".")));
        let mnemonic =
            region.setting(own, "mnemonic")?.map_or_else(|| region.setting(decl, "mnemonic"), |it| Ok(Some(it)))?;
        let mnemonic = mnemonic.map_or_else(default, |text| cx.string(text))?;
        let syntax = syntax(cx.string(text)?, text, &mnemonic.replace("{self}", &name.text.to_lowercase()), &operands)?;

        for (index, operand) in operands.iter().enumerate().filter(|_| !is_pseudo) {
            let stands_for = |at: u8| {
                let shown = &operands[usize::from(at)];
                shown.name == operand.name || shown.modifiers == Some(index as u8)
            };
            let is_shown = syntax.iter().any(|piece| matches!(*piece, SyntaxPiece::Operand(at) if stands_for(at)));
            let held = encoding.as_ref().map_or(if is_shown { u64::MAX } else { 0 }, |encoding| encoding.held(index));
            let option = operand.immediate.map(|id| self.immediates.list[id.index()]).filter(|it| it.default.is_some());
            let may_be_left_out = implied[index] || form.is_some() && option.is_some();
            if !(is_shown || self.is_fixed(operand) || may_be_left_out && held == 0) {
                let message = format!("the text of `{name}` leaves out `{}`", operand.name);
                return Err(Diagnostic::new(Code::Operand, name.span, message).related(text.span, "its text"));
            }
            if let Some(encoding) = encoding.as_ref().filter(|_| !may_be_left_out) {
                encoding.check_operand(region, &operands, index)?;
            }
            if let Some(kind) = option.filter(|kind| form.is_some() && kind.min < kind.max) {
                let others = i128::from(!(held as i64) & ((kind.max as u64 + 1).next_power_of_two() as i64 - 1));
                let (at, default) = (index as Slot, kind.default.unwrap_or(0));
                let left_out = binary(Binary::And, Number::Value(at), Number::Literal(others));
                let keeps_default = binary(Binary::Eq, left_out, Number::Literal(i128::from(default) & others));
                tests.extend(match held {
                    0 => Some(OperandTest::Number { at, min: default, max: default, step: 1 }),
                    _ => (others != 0).then_some(OperandTest::Guard(keeps_default)),
                });
            }
        }
        Ok(Written { when: region.when(), syntax, tests, encoding })
    }

    /// An instruction's operands as a form's `where` and `same` clauses narrow them, and the tests for that.
    fn narrowed(
        &self,
        cx: &Context,
        declared: &[OperandInfo],
        form: &Decl,
    ) -> Result<(Vec<OperandInfo>, Vec<OperandTest>)> {
        let (mut operands, mut tests) = (declared.to_vec(), vec![]);
        let position = |expr: &Expr| {
            let found = declared.iter().position(|operand| expr.is(operand.name));
            found.map(|index| index as Slot).ok_or_else(|| expr.expected("an operand of the instruction"))
        };
        for clause in form.all("where") {
            for (name, kind) in clause.takes(&[])?.some()?.iter().map(Expr::typed).collect::<Result<Vec<_>>>()? {
                let at = position(&name.into())?;
                let (operand, narrow) = (&mut operands[usize::from(at)], self.operand_kind(cx, kind, Role::Use)?.0);
                if let (Some(own), Some(narrow)) = (operand.immediate, narrow.immediate)
                    && !self.immediates.encodes_alike(narrow, own)
                {
                    let message = format!("a form cannot change how the numbers of `{name}` are encoded");
                    return Err(Diagnostic::new(Code::Encoding, kind.span, message)
                        .help("make it an instruction of its own, and choose that with a `peephole`"));
                }
                (operand.class, operand.also, operand.immediate) = (narrow.class, narrow.also, narrow.immediate);
                tests.push(self.test_for(at, operand));
            }
        }
        for clause in form.all("same") {
            let [first, second] = clause.takes(&[])?.exactly()?;
            tests.push(OperandTest::Same(position(first)?, position(second)?));
        }
        Ok((operands, tests))
    }

    /// Whether an operand can be only one thing.
    fn is_fixed(&self, operand: &OperandInfo) -> bool {
        match (operand.class, operand.immediate.map(|id| self.immediates.list[id.index()])) {
            (Some(_), None) => self.registers.of_operand(operand).count() == 1,
            (None, Some(kind)) => kind.min == kind.max && kind.guard.is_none() && kind.relocations.is_empty(),
            _ => false,
        }
    }

    /// Puts an instruction's forms in its entry. One that has only one way to be written needs none.
    pub(super) fn store_forms(&self, cx: &Context, info: &mut Instruction, forms: &[Written], shapes: &mut Vec<Shape>) {
        let kinds =
            || info.operands.iter().filter_map(|operand| Some(self.immediates.list[operand.immediate?.index()]));
        let is_plain = forms.len() == 1 && !kinds().any(|kind| kind.is_coded() && info.expansion.is_empty());
        let literal_size = kinds().filter_map(|kind| Some(kind.literal?.size)).max().unwrap_or(0);
        let mut stored = vec![];
        for Written { when, syntax, tests, encoding } in forms {
            let (fixed, fields, literals) = encoding.as_ref().map_or((&[][..], &[][..], &[][..]), Encoding::parts);
            if fixed.len() >= info.fixed.len() {
                (info.fixed, info.size) = (fixed, fixed.len() as u8 + if fixed.is_empty() { 0 } else { literal_size });
            }
            if is_plain || tests.is_empty() && fixed.is_empty() && info.syntax.is_empty() {
                (info.syntax, info.fields) = (leak_all(syntax.iter().copied()), fields);
                info.scatters = leak_all(Scatter::of(fields));
            }
            let (opening, syntax) = match syntax[..] {
                [SyntaxPiece::Text(opening), ref rest @ ..] => (opening, rest),
                _ => ("", &syntax[..]),
            };
            let is_known =
                |it: &Shape| (it.fields, it.syntax, it.tests, it.literals) == (fields, syntax, tests, literals);
            if !is_plain {
                let shape = shapes.iter().position(is_known).unwrap_or_else(|| {
                    let (tests, syntax) = (leak_all(tests.iter().copied()), leak_all(syntax.iter().copied()));
                    shapes.push(Shape { tests, syntax, fields, scatters: leak_all(Scatter::of(fields)), literals });
                    shapes.len() - 1
                });
                stored.push(Form { when: cx.export(*when), opening, fixed, shape: shape as u16 });
            }
        }
        info.forms = leak_all(stored);
    }
}

/// Splits text at its `{operands}`. Doubled braces stand for themselves.
fn syntax(mut text: &str, at: &Expr, mnemonic: &str, operands: &[OperandInfo]) -> Result<Vec<SyntaxPiece>> {
    let (mut pieces, mut literal) = (Vec::new(), String::new());
    let flush =
        |literal: &mut String| (!literal.is_empty()).then(|| SyntaxPiece::Text(intern(&std::mem::take(literal))));
    while let Some(brace) = text.find(['{', '}']) {
        let (before, rest) = text.split_at(brace);
        literal.push_str(before);
        if rest.starts_with("{{") || rest.starts_with("}}") {
            literal.push_str(&rest[..1]);
            text = &rest[2..];
            continue;
        }
        let unmatched =
            || Diagnostic::new(Code::Syntax, at.span, "unmatched brace").help("write `{{` or `}}` for a brace");
        let name;
        (name, text) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).ok_or_else(unmatched)?;
        match operands.iter().position(|operand| operand.name == name) {
            Some(index) => pieces.extend(flush(&mut literal).into_iter().chain([SyntaxPiece::Operand(index as u8)])),
            None if name == "mnemonic" => literal.push_str(mnemonic),
            None if let Some(hole) = girih_tables::CALL_HOLES.iter().find(|hole| hole[1..hole.len() - 1] == *name) => {
                pieces.extend(flush(&mut literal).into_iter().chain([SyntaxPiece::Text(hole)]));
            }
            None => {
                return Err(Diagnostic::unknown("operand", name, at.span, operands.iter().map(|operand| operand.name)));
            }
        }
    }
    literal.push_str(text);
    pieces.extend(flush(&mut literal));
    Ok(pieces)
}
