//! Instructions: their operands and their text.

use girih_tables::{Control, Effect, Instruction, Opcode, OperandInfo, Register, Role, SyntaxPiece};

use super::encoding::Encoding;
use super::inherit::Classes;
use super::{Def, Machine, overlap};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::syntax::{BinaryOp, Decl, Expr, ExprKind, Layer, Name, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, intern, leak_all};

impl Machine {
    pub(super) fn read_defs(&mut self, cx: &Context) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::default();
        let (mut defs, mut decls, mut encodings) = (Vec::new(), Vec::new(), Vec::new());
        let classes = Classes::new(cx, self)?;
        for decl in cx.description.all("def") {
            let read = classes.resolve(decl, &mut Vec::new()).and_then(|mut resolved| {
                let mut def = self.read_def(cx, decl.subject()?.0.name()?, &mut resolved)?;
                let encoding = Encoding::read(cx, self, &def, &resolved)?;
                encoding.iter().for_each(|encoding| encoding.store(&mut def.info));
                encodings.extend(encoding);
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

    /// Reads all but the encoding and the expansion, and drops the clauses whose conditions fail.
    fn read_def(&self, cx: &Context, name: Name, decl: &mut Decl) -> Result<Def> {
        let when = cx.when(decl)?;
        decl.clauses = std::mem::take(&mut decl.clauses)
            .into_iter()
            .filter_map(|clause| decide(cx, when, clause).transpose())
            .collect::<Result<_>>()?;
        let operands = leak_all(self.operands(decl)?);
        let implicit = |keyword| -> Result<&'static [Register]> {
            let lists = decl.all(keyword).map(|clause| clause.takes(&[])?.some()).collect::<Result<Vec<_>>>()?;
            Ok(leak_all(self.registers.members(lists.into_iter().flatten())?))
        };
        let mut info = Instruction { name: name.text, when: cx.export(when), operands, ..Instruction::BLANK };
        (info.implicit_uses, info.implicit_defs) = (implicit("uses")?, implicit("clobbers")?);
        info.unmasked = decl.flag("unmasked")?;
        info.regroups = self.regrouping(cx, decl, operands)?;
        let is_pseudo = decl.optional("expands")?.is_some() || info.regroups.is_some();
        if let Some(text) = decl.setting("asm")? {
            let default = || Ok(intern(&name.text.to_lowercase().replace('_', ".")));
            let mnemonic = decl.setting("mnemonic")?.map_or_else(default, |text| cx.string(text))?;
            info.syntax = leak_all(syntax(cx.string(text)?, text, mnemonic, operands)?);
            let is_shown = |operand: &OperandInfo| {
                let shown = |piece: &_| matches!(*piece, SyntaxPiece::Operand(at) if operands[usize::from(at)].name == operand.name);
                info.syntax.iter().any(shown) || self.is_fixed(operand)
            };
            if let Some(hidden) = operands.iter().find(|operand| !is_pseudo && !is_shown(operand)) {
                let message = format!("the text of `{name}` leaves out `{}`", hidden.name);
                return Err(Diagnostic::new(Code::Operand, name.span, message).related(text.span, "its text"));
            }
        } else if !is_pseudo {
            return Err(Diagnostic::new(Code::Missing, name.span, format!("`{name}` needs `asm` or `expands`")));
        }
        let (does, unselected) = (decl.all("does").cloned().collect(), decl.flag("unselected")?);
        let raw = decl.all("raw").map(|clause| clause.takes(&[])?.some()).collect::<Result<Vec<_>>>()?;
        let raw = raw.into_iter().flatten().map(Expr::name).collect::<Result<_>>()?;
        let mut chosen = vec![];
        for clause in decl.all("choose") {
            for (input, value) in clause.takes(&[Part::Values])?.pairs()? {
                if !operands.iter().any(|operand| input.is(operand.name) && operand.class.is_none()) {
                    return Err(input.expected("an input that is an immediate"));
                }
                chosen.push((input.name()?, value.clone()));
            }
        }
        Ok(Def { name, layer: decl.layer, when, info, does, chosen, unselected, raw })
    }

    /// Whether an operand can be only one thing.
    fn is_fixed(&self, operand: &OperandInfo) -> bool {
        match (operand.class, operand.immediate.map(|id| self.immediates.list[id.index()])) {
            (Some(class), None) => self.registers.classes[class.index()].members.len() == 1,
            (None, Some(kind)) => kind.min == kind.max && kind.guard.is_none() && kind.relocations.is_empty(),
            _ => false,
        }
    }

    fn operands(&self, decl: &Decl) -> Result<Vec<OperandInfo>> {
        let mut declared: Vec<(Name, OperandInfo)> = Vec::new();
        for clause in &decl.clauses {
            let (role, list) = match (clause.keyword.text, &clause.head[..]) {
                ("ins", list) => (Role::Use, list),
                ("outs", list) => (Role::Def, list),
                ("early", [word, list @ ..]) if word.is("outs") => (Role::EarlyDef, list),
                ("early", _) => return Err(clause.malformed("early outs t: GPR;")),
                _ => continue,
            };
            clause.takes(&[])?;
            for (name, kind) in list.iter().map(Expr::typed).collect::<Result<Vec<_>>>()? {
                let mut operand = OperandInfo { name: name.text, role, class: None, immediate: None };
                self.add_kind(&mut operand, kind)?;
                if let Some(literals) = operand.class.and_then(|class| self.registers.literals(class))
                    && role == Role::Use
                {
                    operand.immediate.get_or_insert(self.immediates.get(literals)?);
                }
                declared.push((name, operand));
            }
        }
        if let Some((name, _)) = declared.get(usize::from(u8::MAX)) {
            return Err(Diagnostic::new(Code::Limit, name.span, "too many operands"));
        }
        declared.sort_by_key(|(_, operand)| operand.role == Role::Use);
        let mut operands: Vec<OperandInfo> = Vec::new();
        for &(name, operand) in &declared {
            if let Some(at) = operands.iter().position(|earlier| earlier.name == name.text) {
                if operands[at].role != Role::Def || operand.role != Role::Use {
                    return Err(Diagnostic::duplicate("operand", name.text, name.span, declared[at].0.span));
                }
                if (operands[at].class, None) != (operand.class, operand.immediate) {
                    return Err(Diagnostic::new(Code::Operand, name.span, "tied operands have to be of one class")
                        .related(declared[at].0.span, "this output has the same name"));
                }
                operands[at].role = Role::TiedDef(operands.len() as u8);
            }
            operands.push(operand);
        }
        Ok(operands)
    }

    /// Reads `GPR`, `SImm12` or `GPR | SImm12`.
    fn add_kind(&self, operand: &mut OperandInfo, kind: &Expr) -> Result<()> {
        if let ExprKind::Binary(BinaryOp::Or, first, second) = &kind.kind {
            return self.add_kind(operand, first).and_then(|()| self.add_kind(operand, second));
        }
        let name = kind.name()?;
        let error = |message: &str| Err(Diagnostic::new(Code::Operand, name.span, message));
        match (self.registers.find_class(name.text), self.immediates.find(name.text)) {
            (Some(_), _) if operand.class.is_some() => return error("an operand has at most one register class"),
            (Some(class), _) if self.registers.classes[class.index()].types.is_empty() => {
                return error("an operand's class has to hold some type");
            }
            (Some(class), _) => operand.class = Some(class),
            (_, Some(_)) if operand.role != Role::Use => return error("an output is a register"),
            (_, Some(_)) if operand.immediate.is_some() => {
                return error("an operand has at most one kind of immediate");
            }
            (_, Some(immediate)) => operand.immediate = Some(immediate),
            (None, None) => {
                let known = self.registers.class_names().chain(self.immediates.list.iter().map(|kind| kind.name));
                return Err(Diagnostic::unknown("register class or immediate", name.text, name.span, known));
            }
        }
        Ok(())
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
        chosen: Vec::new(),
        unselected: true,
        raw: Vec::new(),
    }
}

/// The clause if its condition holds wherever its instruction exists, and nothing if it never does.
fn decide(cx: &Context, exists: Bdd, mut clause: Decl) -> Result<Option<Decl>> {
    if clause.keyword.text == "does" || clause.conditions.is_empty() {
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
            None => {
                return Err(Diagnostic::unknown("operand", name, at.span, operands.iter().map(|operand| operand.name)));
            }
        }
    }
    literal.push_str(text);
    pieces.extend(flush(&mut literal));
    Ok(pieces)
}
