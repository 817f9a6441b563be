//! An instruction's operands, and what each may be.

use girih_tables::{ClassId, ImmediateId, Instruction, OperandInfo, OperandTest, Role, Slot, Source, Type, TypeExpr};

use super::immediates::is_inline;
use super::{Def, Machine};
use crate::context::Context;
use crate::frame::register_set;
use crate::syntax::{BinaryOp, Decl, Expr, ExprKind, Name};
use crate::{Code, Diagnostic, Result, Span, intern};

impl Machine {
    /// The outputs, then the inputs, then the options, which include one for each operand that has modifiers.
    pub(super) fn operands(&self, cx: &Context, decl: &Decl) -> Result<Vec<OperandInfo>> {
        let mut declared: Vec<(Name, OperandInfo, Option<ImmediateId>)> = Vec::new();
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
                let (mut operand, modifiers) = self.operand_kind(cx, kind, role)?;
                if let Some(literals) = operand.class.and_then(|class| self.registers.literals(class))
                    && role == Role::Use
                {
                    operand.immediate.get_or_insert(self.immediates.get(literals)?);
                }
                declared.push((name, OperandInfo { name: name.text, ..operand }, modifiers));
            }
        }
        if let Some((name, ..)) = declared.get(usize::from(u8::MAX / 2)) {
            return Err(Diagnostic::new(Code::Limit, name.span, "too many operands"));
        }
        declared.sort_by_key(|(_, operand, _)| (operand.role == Role::Use, self.default_of(operand).is_some()));
        let (mut operands, mut added): (Vec<OperandInfo>, _) = (vec![], vec![]);
        for &(name, mut operand, modifiers) in &declared {
            if let Some(at) = operands.iter().position(|earlier| earlier.name == name.text) {
                if operands[at].role != Role::Def || operand.role != Role::Use {
                    return Err(Diagnostic::duplicate("operand", name.text, name.span, declared[at].0.span));
                }
                if (operands[at].class, None, None) != (operand.class, operand.also, operand.immediate) {
                    return Err(Diagnostic::new(Code::Operand, name.span, "tied operands have to be of one class")
                        .related(declared[at].0.span, "this output has the same name"));
                }
                operands[at].role = Role::TiedDef(operands.len() as u8);
            }
            if modifiers.is_some() {
                operand.modifiers = Some((declared.len() + added.len()) as u8);
                let name = intern(&format!("{name}_modifiers"));
                added.push(OperandInfo { name, immediate: modifiers, ..OperandInfo::BLANK });
            }
            operands.push(operand);
        }
        Ok([operands, added].concat())
    }

    /// What an operand is where a rule leaves it out, if it is an option.
    pub fn default_of(&self, operand: &OperandInfo) -> Option<i64> {
        self.immediates.list[operand.immediate.filter(|_| operand.class.is_none())?.index()].default
    }

    /// How many of an instruction's operands come before its options.
    pub fn required_operands(&self, instruction: &Instruction) -> usize {
        instruction.operands.iter().take_while(|operand| self.default_of(operand).is_none()).count()
    }

    /// Splits the operands that a rule writes into those in order, and the value of each option that it names.
    pub fn settings<'e>(&self, def: &Def, written: &'e [Expr]) -> Result<(&'e [Expr], Vec<Option<&'e Expr>>)> {
        let options = &def.info.operands[self.required_operands(&def.info)..];
        let ordered = written.iter().take_while(|expr| !matches!(expr.kind, ExprKind::Assign(..))).count();
        let mut settings = vec![None; options.len()];
        for expr in &written[ordered..] {
            let ExprKind::Assign(name, value) = &expr.kind else { return Err(expr.expected("`option = value`")) };
            let (name, known) = (name.name()?, options.iter().map(|option| option.name));
            let at = known.clone().position(|option| option == name.text);
            settings[at.ok_or_else(|| Diagnostic::unknown("option", name.text, name.span, known))?] = Some(&**value);
        }
        Ok((&written[..ordered], settings))
    }

    /// Checks that the numbers and registers that a rule gives an instruction are within its limits.
    pub(super) fn check_reads(&self, def: &Def, sources: &[Source], span: Span) -> Result<()> {
        let (mut literals, mut scalars) = (vec![], vec![]);
        for (operand, source) in def.info.operands.iter().zip(sources).filter(|(it, _)| it.role == Role::Use) {
            let kind = operand.immediate.map(|id| &self.immediates.list[id.index()]).filter(|it| it.literal.is_some());
            let is_shared =
                |class: Option<ClassId>| class.is_some_and(|it| self.registers.classes[it.index()].per_wave);
            let list = match *source {
                Source::Immediate(ref number) if kind.is_none_or(|kind| is_inline(kind, number)) => continue,
                Source::Immediate(_) | Source::Symbol(..) | Source::Label(..) if kind.is_some() => &mut literals,
                Source::Slot(_) | Source::Temporary(_) | Source::Register(_) if is_shared(operand.class) => {
                    &mut scalars
                }
                _ => continue,
            };
            list.extend((!list.contains(&source)).then_some(source));
        }
        let problem = match def.info.scalar_reads {
            _ if literals.len() > 1 => "one literal".to_owned(),
            most if literals.len() + scalars.len() > most.into() => {
                format!("{most} of literals and `per_wave` registers")
            }
            _ => return Ok(()),
        };
        Err(Diagnostic::new(Code::Operand, span, format!("`{}` can read at most {problem}", def.name)))
    }

    /// Reads `GPR`, `SImm12`, or a union such as `f32 | VGPR | SGPR | Literal | Signs`. Also gives its modifiers.
    pub fn operand_kind(&self, cx: &Context, kind: &Expr, role: Role) -> Result<(OperandInfo, Option<ImmediateId>)> {
        let mut found = (OperandInfo { role, ..OperandInfo::BLANK }, None);
        self.add_kind(cx, &mut found, kind)?;
        let operand = found.0;
        let holds = |class: ClassId| self.registers.types_of(class).contains(&TypeExpr::Fixed(operand.ty));
        let problem = match operand.class {
            None if operand.immediate.is_none() => "a register class or a kind of immediate",
            _ if operand.ty == Type::NONE && found.1.is_some() => "a type for the modifiers to work on",
            _ if operand.ty != Type::NONE && found.1.is_none() && !operand.class.is_some_and(holds) => {
                "a class that holds this type"
            }
            _ => return Ok(found),
        };
        Err(kind.expected(problem))
    }

    fn add_kind(&self, cx: &Context, found: &mut (OperandInfo, Option<ImmediateId>), kind: &Expr) -> Result<()> {
        if let ExprKind::Binary(BinaryOp::Or, first, second) = &kind.kind {
            return self.add_kind(cx, found, first).and_then(|()| self.add_kind(cx, found, second));
        }
        let (name, (operand, modifiers)) = (kind.name().map_or("", |name| name.text), &mut *found);
        let error = |message: &str| Err(Diagnostic::new(Code::Operand, kind.span, message));
        match (self.registers.find_class(name), self.immediates.find(name)) {
            (Some(_), _) if operand.also.is_some() => return error("an operand has at most two register classes"),
            (Some(class), _) if self.registers.classes[class.index()].types.is_empty() => {
                return error("an operand's class has to hold some type");
            }
            (Some(class), _) if operand.class.is_some() => operand.also = Some(class),
            (Some(class), _) => operand.class = Some(class),
            (_, Some(id)) if !self.immediates.list[id.index()].modifiers.is_empty() => *modifiers = Some(id),
            (_, Some(_)) if operand.role != Role::Use => return error("an output is a register"),
            (_, Some(_)) if operand.immediate.is_some() => {
                return error("an operand has at most one kind of immediate");
            }
            (_, Some(immediate)) => operand.immediate = Some(immediate),
            (None, None) => {
                if let Some(inlined) = cx.inline(kind, |body| self.add_kind(cx, found, body))? {
                    return inlined;
                }
                let Some(Ok(TypeExpr::Fixed(ty))) = cx.try_type(kind, &()) else {
                    let known = self.registers.class_names().chain(self.immediates.list.iter().map(|kind| kind.name));
                    return Err(Diagnostic::unknown(
                        "register class or immediate",
                        kind.name()?.text,
                        kind.span,
                        known,
                    ));
                };
                found.0.ty = ty;
            }
        }
        Ok(())
    }

    /// The test that a slot holds something that an operand may be.
    pub fn test_for(&self, at: Slot, operand: &OperandInfo) -> OperandTest {
        let set = register_set(&self.registers.of_operand(operand).collect::<Vec<_>>());
        operand.immediate.map_or(OperandTest::Among(at, set), |kind| OperandTest::Either(at, set, kind))
    }
}
