//! Pseudo-instructions, which stand for sequences of real ones.

use girih_tables::{Emit, Opcode, Source};

use super::{Def, Kind, Machine, Sequence, Slots};
use crate::context::Context;
use crate::syntax::{Decl, Part};
use crate::{Code, Diagnostic, Diagnostics, Result};

impl Machine {
    /// Reads the `expands` clause of each of the description's instructions that has one.
    pub(super) fn read_expansions(&mut self, cx: &Context, decls: &[Decl], errors: &mut Diagnostics) {
        let first = Opcode::PSEUDO.len();
        let is_real =
            |opcode: Opcode| opcode.index() >= first && decls[opcode.index() - first].all("expands").next().is_none();
        for (index, decl) in (first..).zip(decls) {
            let Some(clause) = decl.all("expands").next() else { continue };
            if let Some((expansion, size)) = errors.report(self.expansion(cx, &self.defs[index], clause, is_real)) {
                (self.defs[index].info.expansion, self.defs[index].info.size) = (expansion, size);
            }
        }
    }

    fn expansion(
        &self,
        cx: &Context,
        def: &Def,
        clause: &Decl,
        is_real: impl Fn(Opcode) -> bool,
    ) -> Result<(&'static [Emit], u8)> {
        let error = |problem: &str| Diagnostic::new(Code::Operand, clause.span, format!("`{}` {problem}", def.name));
        if !def.info.fixed.is_empty() {
            return Err(error("has both an encoding and an expansion"));
        }
        let body = match (&clause.takes(&[Part::Result])?.head[..], &clause.result) {
            ([], Some(body)) | ([body], None) => body,
            _ => return Err(clause.malformed("expands { (A rd, rs); (B rd, rd); }")),
        };
        let slots = Slots(def.info.operands.iter().map(|operand| (operand.name, Kind::of(self, operand))).collect());
        let mut sequence = Sequence::new(cx, self, &slots);
        sequence.block(body)?;
        let assembled = sequence.finish()?;
        assembled.ensure(cx, def.when)?;
        for Emit { opcode, operands } in assembled.emits {
            if !is_real(*opcode) || self.defs[opcode.index()].info.regroups.is_some() {
                return Err(error(&format!(
                    "expands to `{}`, which is a pseudo-instruction too",
                    self.defs[opcode.index()].name
                )));
            }
            if operands.iter().any(|operand| matches!(operand, Source::Temporary(_))) {
                return Err(error("is expanded after allocation, so it has to name every output")
                    .help("declare a scratch register with `early outs t: Class;`"));
            }
        }
        let size: usize =
            assembled.emits.iter().map(|emit| usize::from(self.defs[emit.opcode.index()].info.size)).sum();
        Ok((assembled.emits, size.try_into().map_err(|_| error("is longer than 255 bytes"))?))
    }
}
