//! The `launch` item. `docs/kernels.md` describes it.

use girih_tables::{BitField, Input, InputSource, Launch, Need, Op, OpInfo};

use crate::context::Context;
use crate::frame::{register, unconditional};
use crate::machine::Machine;
use crate::syntax::{BinaryOp, Decl, Expr, ExprKind, Part};
use crate::{Code, Diagnostic, Result, leak_all};

/// The top-level keywords that this phase reads.
pub const KEYWORDS: &[&str] = &["launch"];

const CLAUSES: &[&str] = &["alignment", "row", "parameters", "block_memory", "input", "start", "end"];
const SOURCES: [&str; 4] = ["row", "arrives", "after_parameters", "block_bytes"];
const NEEDS: [&str; 4] = ["always", "padded_to", "for_stack_addresses", "for_stack"];

/// Reads the item, if there is one.
pub fn lower(cx: &Context, machine: &Machine, ops: &[OpInfo]) -> Result<Option<Launch>> {
    let Some(decl) = cx.description.latest("launch")? else { return Ok(None) };
    decl.takes(&[Part::Clauses])?.only(CLAUSES)?.exactly::<0>()?;
    let reader = Reader { cx, machine, ops };
    let inputs = decl.all("input").map(|clause| reader.input(clause)).collect::<Result<Vec<_>>>()?;
    if let Some(extra) = decl.all("input").nth(u64::BITS as usize) {
        return Err(Diagnostic::new(Code::Limit, extra.span, "too many inputs"));
    }
    let mut row = decl.all("input").zip(&inputs).filter(|(_, input)| matches!(input.source, InputSource::Row(_)));
    if let Some((late, _)) = row.find(|(_, input)| input.need == Need::Stack).and_then(|_| row.next()) {
        return Err(Diagnostic::new(Code::Malformed, late.span, "an input that is `for_stack` has to end the row"));
    }
    let in_row = |expr: &Expr| {
        let found = (0..).zip(&inputs).find_map(|(index, input)| match input.source {
            InputSource::Row(class) if expr.is(input.name) => Some((index, class, cx.import(input.when))),
            _ => None,
        });
        found.ok_or_else(|| expr.expected("an input of the row"))
    };

    let start = |clause: &Decl| {
        let given = clause.head.iter().map(in_row).collect::<Result<Vec<_>>>()?;
        let kinds: Vec<_> = given.iter().map(|&(_, class, _)| register(class)).collect();
        let when = given.iter().fold(cx.when(clause)?, |all, &(.., when)| cx.bdds.and(all, when));
        Ok((leak_all(given.iter().map(|&(index, ..)| index)), unconditional(cx, machine, clause, &kinds, when)?))
    };
    let setting = |keyword| decl.required(keyword)?.takes(&[])?.single();
    let [pointer, parameter_space] = decl.required("parameters")?.takes(&[])?.exactly()?;
    let [block_space, block_bytes] = decl.required("block_memory")?.takes(&[])?.exactly()?;
    let prelude_op = |name: &str| {
        reader.op(name).ok_or_else(|| Diagnostic::new(Code::Missing, decl.span, format!("there is no op `{name}`")))
    };
    Ok(Some(Launch {
        alignment: reader.power_of_two(setting("alignment")?)?,
        row: machine.registers.register(setting("row")?.name()?)?,
        parameters: (in_row(pointer)?.0, cx.space(parameter_space.name()?)?),
        block_memory: (cx.space(block_space.name()?)?, cx.integer(block_bytes)?),
        starts: leak_all(decl.all("start").map(start).collect::<Result<Vec<_>>>()?),
        end: unconditional(cx, machine, decl.required("end")?, &[], cx.valid)?,
        read_first_lane: prelude_op("read_first_lane")?,
        trap: prelude_op("trap")?,
        inputs: leak_all(inputs),
    }))
}

struct Reader<'a> {
    cx: &'a Context<'a>,
    machine: &'a Machine,
    ops: &'a [OpInfo],
}

impl Reader<'_> {
    fn input(&self, decl: &Decl) -> Result<Input> {
        let Reader { cx, machine, .. } = *self;
        decl.takes(&[Part::Condition, Part::Clauses])?
            .only(&[&SOURCES[..], &NEEDS, &["passed", "bits", "unneeded"]].concat())?;
        let one_of = |keywords: [&str; 4]| {
            let mut clauses = decl.clauses.iter().filter(|clause| keywords.contains(&clause.keyword.text));
            match (clauses.next(), clauses.next()) {
                (_, Some(second)) => Err(Diagnostic::new(
                    Code::Duplicate,
                    second.span,
                    format!("only one of {} fits", keywords.join(", ")),
                )),
                (first, None) => first.map(|clause| Ok((clause.keyword.text, clause.takes(&[])?))).transpose(),
            }
        };
        let name = decl.single()?.name()?;
        let op = self.op(name.text);
        if op.is_some_and(|op| !self.ops[op.index()].operands.is_empty() || self.ops[op.index()].results.len() != 1) {
            return Err(decl.single()?.expected("an op with no operands and one result"));
        }
        Ok(Input {
            name: name.text,
            when: cx.export(cx.when(decl)?),
            op,
            source: match one_of(SOURCES)? {
                None => InputSource::Zero,
                Some(("row", clause)) => InputSource::Row(machine.registers.class(clause.single()?.name()?)?),
                Some(("arrives", clause)) => InputSource::Field(self.field(clause.single()?)?),
                Some(("after_parameters", clause)) => {
                    InputSource::AfterParameters(self.power_of_two(clause.single()?)?)
                }
                Some((_, clause)) => clause.exactly::<0>().map(|_| InputSource::BlockBytes)?,
            },
            need: match one_of(NEEDS)? {
                None => Need::Never,
                Some(("padded_to", clause)) => Need::Padded(cx.integer(clause.single()?)?),
                Some((keyword, clause)) => clause.exactly::<0>().map(|_| match keyword {
                    "always" => Need::Always,
                    "for_stack" => Need::Stack,
                    _ => Need::StackAddresses,
                })?,
            },
            passed: decl.setting("passed")?.map(|place| self.field(place)).transpose()?,
            bits: decl.setting("bits")?.map(|bits| cx.integer(bits)).transpose()?,
            unneeded: decl.setting("unneeded")?.map(|attribute| cx.string(attribute)).transpose()?,
        })
    }

    /// Reads `v0` or `v0 >> 10`.
    fn field(&self, expr: &Expr) -> Result<BitField> {
        let (register, shift) = match &expr.kind {
            ExprKind::Binary(BinaryOp::Shr, register, shift) => (&**register, self.cx.integer(shift)?),
            _ => (expr, 0),
        };
        Ok(BitField { register: self.machine.registers.register(register.name()?)?, shift })
    }

    fn op(&self, name: &str) -> Option<Op> {
        self.ops.iter().position(|op| op.name == name).map(|index| Op(index as u16))
    }

    fn power_of_two(&self, expr: &Expr) -> Result<u32> {
        Some(self.cx.integer::<u32>(expr)?)
            .filter(|it| it.is_power_of_two())
            .ok_or_else(|| expr.expected("a power of two"))
    }
}
