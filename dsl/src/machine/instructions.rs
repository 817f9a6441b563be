//! Instructions: their operands and their text.

use girih_tables::{Control, Effect, Instruction, Opcode, Register};

use super::forms::VARYING;
use super::inherit::Classes;
use super::{Def, Machine, overlap};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::syntax::{Decl, Expr, Layer, Name, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all};

impl Machine {
    pub(super) fn read_defs(&mut self, cx: &Context) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::default();
        let (mut defs, mut decls, mut encodings, mut shapes) = (vec![], vec![], vec![], vec![]);
        let classes = Classes::new(cx, self)?;
        for decl in cx.description.all("def") {
            let read = classes.resolve(decl, &mut Vec::new()).and_then(|mut resolved| {
                let mut def = self.read_def(cx, decl.subject()?.0.name()?, &mut resolved)?;
                let forms = self.read_forms(cx, &def, &resolved)?;
                self.store_forms(cx, &mut def.info, &forms, &mut shapes);
                encodings
                    .extend(forms.into_iter().filter_map(|form| form.encoding).filter(|_| !def.info.is_directive()));
                defs.push(def);
                decls.push(resolved);
                Ok(())
            });
            errors.report(read);
        }
        for def in (0..).map(Opcode).zip(Opcode::PSEUDO).map(|(opcode, name)| built_in(cx, opcode, name)).chain(defs) {
            errors.report(self.opcodes.add(def.name));
            self.defs.push(def);
        }
        self.shapes = shapes;
        errors.checkpoint()?;

        for (index, decl) in (Opcode::PSEUDO.len()..).zip(&decls) {
            let Def { name, info, .. } = self.defs[index];
            if decl.all("expands").next().is_none()
                && info.regroups.is_none()
                && info.fixed.is_empty()
                && !encodings.is_empty()
            {
                let error =
                    Diagnostic::new(Code::Encoding, name.span, format!("`{name}` has no encoding, and others have"));
                errors.push(error.help("add `encoding`, or `expands` if it stands for other instructions"));
            }
        }
        self.read_expansions(cx, &decls, &mut errors);
        overlap::check(cx, &encodings, &mut errors);
        errors.finish(())
    }

    /// Reads all but the text, the encoding and the expansion, and drops the clauses whose conditions fail.
    fn read_def(&self, cx: &Context, name: Name, decl: &mut Decl) -> Result<Def> {
        let when = cx.when(decl)?;
        decl.clauses = std::mem::take(&mut decl.clauses)
            .into_iter()
            .filter_map(|clause| decide(cx, when, clause).transpose())
            .collect::<Result<_>>()?;
        let operands = leak_all(self.operands(cx, decl)?);
        let implicit = |keyword| -> Result<&'static [Register]> {
            let lists = decl.all(keyword).map(|clause| clause.takes(&[])?.some()).collect::<Result<Vec<_>>>()?;
            Ok(leak_all(self.registers.members(lists.into_iter().flatten())?))
        };
        let mut info = Instruction { name: name.text, when: cx.export(when), operands, ..Instruction::BLANK };
        (info.implicit_uses, info.implicit_defs) = (implicit("uses")?, implicit("clobbers")?);
        info.unmasked = decl.flag("unmasked")?;
        info.regroups = self.regrouping(cx, decl, operands)?;
        info.scalar_reads = decl.setting("scalar_reads")?.map_or(Ok(u8::MAX), |most| cx.integer(most))?;
        let (does, unselected) = (decl.all("does").cloned().collect(), decl.flag("unselected")?);
        let mut chosen = vec![];
        for clause in decl.all("choose") {
            for (input, value) in clause.takes(&[Part::Values])?.pairs()? {
                if !operands.iter().any(|operand| input.is(operand.name) && operand.class.is_none()) {
                    return Err(input.expected("an input that is an immediate"));
                }
                chosen.push((input.name()?, value.clone()));
            }
        }
        let names = |keyword| -> Result<Vec<Name>> {
            let lists = decl.all(keyword).map(|clause| clause.takes(&[])?.some()).collect::<Result<Vec<_>>>()?;
            let names = lists.into_iter().flatten().map(Expr::name).collect::<Result<Vec<_>>>()?;
            match names.iter().find(|name| operands.iter().all(|operand| operand.name != name.text)) {
                Some(name) => {
                    Err(Diagnostic::unknown("operand", name.text, name.span, operands.iter().map(|it| it.name)))
                }
                None => Ok(names),
            }
        };
        Ok(Def {
            name,
            layer: decl.layer,
            when,
            info,
            does,
            chosen,
            unselected,
            raw: names("raw")?,
            ignored: names("ignores")?,
        })
    }
}

/// One of the runtime's own instructions.
fn built_in(cx: &Context, opcode: Opcode, name: &'static str) -> Def {
    let effect = match opcode {
        Opcode::COPY | Opcode::UNDEFINED => Effect::Pure,
        Opcode::RELOAD => Effect::Reads,
        _ => Effect::Writes,
    };
    let control = if opcode == Opcode::DIVERGE { Control::Branches } else { Control::Continues };
    let (info, name) =
        (Instruction { name, effect, control, ..Instruction::BLANK }, Name { text: name, span: cx.description.span() });
    Def {
        name,
        layer: Layer::PRELUDE,
        when: Bdd::TRUE,
        info,
        does: Vec::new(),
        chosen: vec![],
        unselected: true,
        raw: vec![],
        ignored: vec![],
    }
}

/// The clause if its condition holds wherever its instruction exists, and nothing if it never does.
fn decide(cx: &Context, exists: Bdd, mut clause: Decl) -> Result<Option<Decl>> {
    if clause.keyword.text == "does" || VARYING.contains(&clause.keyword.text) || clause.conditions.is_empty() {
        return Ok(Some(clause));
    }
    let when = cx.when(&clause)?;
    if !cx.is_possible(cx.bdds.and(exists, when)) {
        return Ok(None);
    }
    if cx.is_possible(cx.bdds.without(exists, when)) {
        clause.takes(&[Part::Result]).map_err(|error| error.help("write one `def` for each case"))?;
    }
    clause.conditions.clear();
    Ok(Some(clause))
}
