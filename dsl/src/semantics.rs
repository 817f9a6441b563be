//! What ops, instructions and relocations mean, for the prover and the simulator. The compiler needs none of it, so
//! it stands beside the tables.

use girih_tables::{ClassId, Condition, Expr as Number, Register, RelocationId, Slot, Steps, TypeExpr};

use crate::context::{Context, Scope};
use crate::machine::Machine;
use crate::syntax::{Decl, Expr, Name};
use crate::{Code, Diagnostic, Diagnostics, Result, leak_all};

/// The meanings that a description gives.
#[derive(Clone, Copy, Debug)]
pub struct Semantics {
    /// The `means` of each op. The first program whose condition holds applies; its slots are those of a rewrite.
    pub means: &'static [&'static [Program]],
    /// The `does` of each instruction. For each set of outputs, the first whose condition holds applies.
    pub does: &'static [&'static [Behaviour]],
    /// How each relocation is computed, if the description says.
    pub relocations: &'static [Option<Fixup>],
    /// The classes whose values are padded with ones in a wider register, and what is read where they are not.
    pub boxed: &'static [(ClassId, u128)],
    /// How many low bits of its target an indirect jump ignores.
    pub ignored_jump_bits: u32,
    /// How many threads make up a wave.
    pub wave_lanes: u32,
    /// When a kernel starts with all its thread's ids in one register.
    pub packed_thread_ids: Condition,
    /// When generic ops flush denormals, and so do not mean what they do in the default environment.
    pub flushes_denormals: Condition,
}

/// Steps, and when they apply.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// What has to hold of features, types, attributes and immediates.
    pub condition: Number,
    /// The steps.
    pub body: Steps,
}

/// One `does` of an instruction. `br` and `brcond` go to the operand that is a target.
#[derive(Clone, Copy, Debug)]
pub struct Behaviour {
    /// What it computes. The slot of an operand is its index, and an immediate is an `i64`.
    pub program: Program,
    /// The values that it reads, besides immediates.
    pub inputs: &'static [Port],
    /// Where its results go.
    pub outputs: &'static [Port],
    /// The accesses that the program's are moved from.
    pub accesses: &'static [Access],
}

/// A value that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    /// The index of the operand. The registers of `uses` and then of `clobbers` follow the operands.
    pub slot: Slot,
    /// The register, if it is one of those.
    pub register: Option<Register>,
    /// The class that it is read or written as.
    pub class: ClassId,
    /// The type, which only features decide.
    pub ty: TypeExpr,
    /// Whether it is read without a look at its padding.
    pub raw: bool,
}

/// A way to reach memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The index of the address space.
    pub space: u8,
    /// Whether the address has to be a multiple of the size.
    pub aligned: bool,
}

/// How a relocation is computed.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    /// The whole number that it is about. Its slots are [`Quantity::ALL`].
    pub value: Number,
    /// The operand, from that number in slot 0.
    pub fills: Number,
    /// The relocation that fills the next instruction from the same number.
    pub followed_by: Option<RelocationId>,
}

/// What the `value` of a relocation may mention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// The address of the symbol, with its offset.
    Address,
    /// The address of the instruction.
    Place,
    /// The value of the relocation of the instruction that the symbol labels.
    Paired,
    /// The distance of a thread-local symbol from the thread pointer.
    ThreadOffset,
    /// The address of a word that holds [`Address`](Self::Address).
    GotAddress,
    /// The address of a word that holds [`ThreadOffset`](Self::ThreadOffset).
    GotThreadOffset,
}

impl Quantity {
    /// Each quantity by its slot, and its name.
    pub const ALL: [(Quantity, &str); 6] = [
        (Quantity::Address, "address"),
        (Quantity::Place, "place"),
        (Quantity::Paired, "paired"),
        (Quantity::ThreadOffset, "thread_offset"),
        (Quantity::GotAddress, "got_address"),
        (Quantity::GotThreadOffset, "got_thread_offset"),
    ];
}

impl Semantics {
    /// Adds to the programs what the machine's items say.
    pub(crate) fn read(
        cx: &Context,
        machine: &Machine,
        means: &'static [&'static [Program]],
        does: &'static [&'static [Behaviour]],
    ) -> Result<Semantics, Diagnostics> {
        let mut errors = Diagnostics::default();
        let fixups = cx.description.all("relocation").map(|decl| errors.report(fixup(cx, machine, decl)).flatten());
        let relocations = leak_all(fixups);
        let boxed =
            leak_all(cx.description.all("registers").filter_map(|decl| errors.report(boxed(cx, machine, decl))?));
        let setting = |name: &str| {
            let setting = cx.description.definitions.latest(name);
            setting.map_or(Ok(0), |setting| cx.integer::<u8>(&setting.value)).map(u32::from)
        };
        let (ignored_jump_bits, wave_lanes) = (setting("ignored_jump_bits")?, setting("wave_lanes")?.clamp(1, 64));
        let condition = |name| {
            let setting = cx.description.definitions.latest(name);
            setting.map_or(Ok(Condition::NEVER), |setting| cx.condition(&setting.value).map(|when| cx.export(when)))
        };
        let (packed_thread_ids, flushes_denormals) = (condition("packed_thread_ids")?, condition("flushes_denormals")?);
        errors.finish(Semantics {
            means,
            does,
            relocations,
            boxed,
            ignored_jump_bits,
            wave_lanes,
            packed_thread_ids,
            flushes_denormals,
        })
    }
}

fn boxed(cx: &Context, machine: &Machine, decl: &Decl) -> Result<Option<(ClassId, u128)>> {
    let Some(otherwise) = decl.setting("boxed")? else { return Ok(None) };
    Ok(Some((machine.registers.class(decl.subject()?.0.name()?)?, cx.integer(otherwise)?)))
}

fn fixup(cx: &Context, machine: &Machine, decl: &Decl) -> Result<Option<Fixup>> {
    let Some(value) = decl.setting("value")? else {
        return match decl.all("fills").chain(decl.all("followed_by")).next() {
            Some(clause) => Err(Diagnostic::new(Code::Missing, clause.span, "this relocation has no `value`")),
            None => Ok(None),
        };
    };
    let next = decl.setting("followed_by")?.map(Expr::name);
    Ok(Some(Fixup {
        value: cx.number(value, &Slots(&Quantity::ALL.map(|(_, name)| name)))?,
        fills: decl.setting("fills")?.map_or(Ok(Number::Value(0)), |fills| cx.number(fills, &Slots(&["value"])))?,
        followed_by: next.transpose()?.map(|name| machine.relocation(name)).transpose()?,
    }))
}

/// A scope of numbers, by their slots.
struct Slots<'a>(&'a [&'a str]);

impl Scope for Slots<'_> {
    fn number(&self, _: &Context, expr: &Expr) -> Option<Result<Number>> {
        let Name { text, .. } = expr.name().ok()?;
        self.0.iter().position(|&name| name == text).map(|slot| Ok(Number::Value(slot as Slot)))
    }
}
