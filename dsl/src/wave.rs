//! The `wave` item: the instructions that switch lanes on and off, and that move an `i1` between banks.

use girih_tables::{ClassId, Control, Instruction, Opcode, Register, RegisterBank, Role, Wave};

use crate::bdd::Bdd;
use crate::context::Context;
use crate::machine::Machine;
use crate::syntax::{Decl, Expr, Part};
use crate::{Code, Diagnostic, Result, leak_all};

/// The top-level keywords that this phase reads.
pub const KEYWORDS: &[&str] = &["wave"];

const CLAUSES: &[&str] = &["none", "both", "either", "except", "narrow", "narrow_except", "skip", "conversions"];

/// Reads the `wave` item, which a target has if and only if it has an execution mask.
pub fn lower(cx: &Context, machine: &Machine) -> Result<Option<Wave>> {
    let registers = &machine.registers;
    let active = registers.list.iter().position(|register| register.masks_execution).map(|at| Register(at as u16));
    let Some(decl) = cx.description.latest("wave")? else {
        let is_compiled_for = cx.description.all("convention").next().is_some();
        let missing =
            Diagnostic::new(Code::Missing, cx.description.span(), "the target has an execution mask but no `wave`")
                .help("add `wave { … }`, which says how to switch lanes on and off");
        return if active.is_some() && is_compiled_for { Err(missing) } else { Ok(None) };
    };
    decl.takes(&[Part::Clauses])?.only(CLAUSES)?.exactly::<0>()?;
    let lacks = |what: &str| Diagnostic::new(Code::Missing, decl.span, format!("a wave needs {what}"));
    let active = active.ok_or_else(|| lacks("an `execution_mask`"))?;
    let masks = registers.classes.iter().find(|class| class.lane_mask && class.members.contains(&active));
    let masks = masks.ok_or_else(|| lacks("a `lane_mask` class that has the execution mask"))?.root;

    let reader = Reader { cx, machine, decl, masks };
    let none = reader.on_masks("none", 0)?;
    if !reader.info(none).implicit_defs.is_empty() {
        return Err(reader.setting("none")?.expected("an instruction that changes nothing but its output"));
    }
    Ok(Some(Wave {
        active,
        masks,
        none,
        both: reader.on_masks("both", 2)?,
        either: reader.on_masks("either", 2)?,
        except: reader.on_masks("except", 2)?,
        narrow: reader.on_masks("narrow", 1)?,
        narrow_except: reader.on_masks("narrow_except", 1)?,
        skip: reader.instruction(reader.setting("skip")?, "a branch with no operand but its target", |info| {
            info.control == Control::Branches && info.operands.len() == 1
        })?,
        conversions: reader.conversions()?,
    }))
}

struct Reader<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    decl: &'a Decl,
    masks: ClassId,
}

impl Reader<'_> {
    fn info(&self, opcode: Opcode) -> &Instruction {
        &self.machine.defs[opcode.index()].info
    }

    fn setting(&self, keyword: &str) -> Result<&Expr> {
        self.decl.required(keyword)?.takes(&[])?.single()
    }

    /// An instruction that always exists, and that has the right form.
    fn instruction(&self, name: &Expr, form: &str, fits: impl Fn(&Instruction) -> bool) -> Result<Opcode> {
        let opcode = self.machine.opcode(name.name()?)?;
        let def = &self.machine.defs[opcode.index()];
        self.cx.ensure(Bdd::TRUE, def.when, || name.expected("an instruction that always exists"))?;
        if fits(&def.info) { Ok(opcode) } else { Err(name.expected(form)) }
    }

    fn on_masks(&self, keyword: &str, inputs: usize) -> Result<Opcode> {
        let form = format!("an instruction that makes one lane mask of {inputs}");
        self.instruction(self.setting(keyword)?, &form, |info| {
            let roles = [Role::Def].into_iter().chain(std::iter::repeat_n(Role::Use, inputs));
            info.operands.iter().map(|it| (it.role, it.class)).eq(roles.map(|role| (role, Some(self.masks))))
        })
    }

    /// Selection holds an `i1` as a mask, in a lane's register or in a flag, and has to get it from one to another.
    fn conversions(&self) -> Result<&'static [Opcode]> {
        let classes = &self.machine.registers.classes;
        let ends = |info: &Instruction| match *info.operands {
            [to, from] if (to.role, from.role) == (Role::Def, Role::Use) => {
                Some([classes[to.class?.index()].bank(), classes[from.class?.index()].bank()])
            }
            _ => None,
        };
        let clause = self.decl.required("conversions")?.takes(&[])?;
        let read =
            |name| self.instruction(name, "an instruction from one register to another", |it| ends(it).is_some());
        let conversions = clause.some()?.iter().map(read).collect::<Result<Vec<_>>>()?;
        let has_flags = classes.iter().any(|class| class.bank() == RegisterBank::Flag && !class.types.is_empty());
        for (other, name) in [(RegisterBank::Lane, "a lane's register"), (RegisterBank::Flag, "a flag")] {
            for (pair, way) in [([RegisterBank::Mask, other], "from"), ([other, RegisterBank::Mask], "to")] {
                let exists = conversions.iter().any(|&opcode| ends(self.info(opcode)) == Some(pair));
                if !exists && (other == RegisterBank::Lane || has_flags) {
                    let message = format!("nothing converts a lane mask {way} {name}");
                    return Err(Diagnostic::new(Code::Hole, clause.span, message));
                }
            }
        }
        Ok(leak_all(conversions))
    }
}
