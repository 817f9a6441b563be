//! Writes the final code, with each branch and jump in the shortest form that reaches.
//!
//! Every form starts at its shortest and only grows. That can cascade, so after a few rounds distances are measured
//! with slack that doubles each time. Once that exceeds the longest form, nothing is left to grow.

use std::ops::{Range, RangeInclusive};

use cranelift_entity::EntityRef;
use girih_tables::Opcode;

use super::{Branch, Placed, asm_size};
use crate::frame::{Loan, Plan, Region};
use crate::ir::Block;
use crate::mir::{BlockData, Function, Inst, Operand, slice};
use crate::peephole::{Polish, Writer};
use crate::{Result, Subtarget};

/// The rounds in which distances are exact.
const EXACT_ROUNDS: usize = 6;

/// A way to get somewhere, shortest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    /// What the peepholes make of the plain instruction.
    Short,
    Plain,
    /// The inverse branch, over a jump.
    Inverted,
    /// A far jump through a borrowed register, to a landing that gives it back. A branch is inverted over it.
    Far,
}

/// A run of `Relaxer::code`.
#[derive(Clone, Default)]
struct Code {
    insts: Range<u32>,
    bytes: i64,
}

/// A branch or a jump.
struct Site {
    branch: Option<Branch>,
    target: Block,
    form: Form,
    code: Code,
    /// Where the target may be, from the start of the code.
    reach: RangeInclusive<i64>,
    /// The block that starts after the code, if an inverted branch needs one.
    after: Option<Block>,
    address: i64,
}

/// The code of one placed block, in order.
struct Piece {
    block: Block,
    /// Directives that bring the unwinder from the state of the code before to that of the block.
    transition: Range<u32>,
    body: Code,
    sites: Range<usize>,
}

/// Where far jumps to a block arrive, just before it.
#[derive(Clone)]
struct Landing {
    /// The jump by which the code before passes it.
    bypass: Code,
    block: Block,
    code: Code,
}

#[derive(Default)]
pub(crate) struct Relaxer {
    code: Vec<Inst>,
    lists: Lists,
}

#[derive(Default)]
struct Lists {
    pieces: Vec<Piece>,
    sites: Vec<Site>,
    /// By block.
    addresses: Vec<i64>,
    /// By block; empty until there is one.
    landings: Vec<Option<Landing>>,
}

impl Relaxer {
    pub fn run(
        &mut self,
        subtarget: &Subtarget,
        function: &mut Function,
        placed: &[Placed],
        plan: &Plan,
        region: &Region,
    ) -> Result<()> {
        let lists = &mut self.lists;
        lists.pieces.clear();
        lists.sites.clear();
        lists.landings.clear();
        lists.addresses.resize(function.blocks.len(), 0);
        let writer = Writer::new(subtarget, function, &mut self.code, Polish::Improve);
        let mut pass = Pass { writer, plan, region, lists };
        pass.write_blocks(placed)?;
        pass.relax()?;
        self.assemble(function);
        Ok(())
    }

    fn assemble(&self, function: &mut Function) {
        function.insts.clear();
        function.order.clear();
        function.blocks.values_mut().for_each(|block| block.insts = 0..0);
        let mut splicer = Splicer { code: &self.code, function, pending: 0..0 };
        for piece in &self.lists.pieces {
            splicer.append(&piece.transition);
            if let Some(landing) = self.lists.landing(piece.block) {
                splicer.append(&landing.bypass.insts);
                splicer.begin(landing.block);
                splicer.append(&landing.code.insts);
            }
            splicer.begin(piece.block);
            splicer.append(&piece.body.insts);
            for site in &self.lists.sites[piece.sites.clone()] {
                splicer.append(&site.code.insts);
                site.after.into_iter().for_each(|block| splicer.begin(block));
            }
        }
        splicer.end_block();
        splicer.flush();
    }
}

/// Puts runs of code into a function's blocks. Most runs adjoin the one before, and are copied with it.
struct Splicer<'a> {
    code: &'a [Inst],
    function: &'a mut Function,
    pending: Range<u32>,
}

impl Splicer<'_> {
    #[inline]
    fn append(&mut self, run: &Range<u32>) {
        if run.start != self.pending.end {
            self.flush();
            self.pending.start = run.start;
        }
        self.pending.end = run.end;
    }

    fn flush(&mut self) {
        self.function.insts.extend_from_slice(slice(self.code, &self.pending));
    }

    #[inline]
    fn begin(&mut self, block: Block) {
        self.function.blocks[block].insts.start = self.end_block();
        self.function.order.push(block);
    }

    /// Ends the last block, and gives the index of the next instruction.
    #[inline]
    fn end_block(&mut self) -> u32 {
        let end = (self.function.insts.len() + self.pending.len()) as u32;
        if let Some(&block) = self.function.order.last() {
            self.function.blocks[block].insts.end = end;
        }
        end
    }
}

impl Lists {
    fn landing(&self, block: Block) -> Option<&Landing> {
        self.landings.get(block.index())?.as_ref()
    }

    /// Gives everything an address, with `slack` bytes added for each site and each block.
    fn measure(&mut self, slack: i64) {
        let mut address = 0;
        for piece in &self.pieces {
            address += slack + self.landing(piece.block).map_or(0, |landing| landing.bypass.bytes + landing.code.bytes);
            self.addresses[piece.block.index()] = address;
            address += piece.body.bytes;
            for site in &mut self.sites[piece.sites.clone()] {
                site.address = address;
                address += site.code.bytes + slack;
            }
        }
    }
}

struct Pass<'a> {
    writer: Writer<'a>,
    plan: &'a Plan,
    region: &'a Region,
    lists: &'a mut Lists,
}

impl Pass<'_> {
    fn write_blocks(&mut self, placed: &[Placed]) -> Result<()> {
        let mut framed = false;
        for placed in placed {
            let start = self.writer.position();
            if framed != self.region.is_framed_before(placed.block) {
                self.plan.describe(&mut self.writer, !framed);
            }
            let transition = start..self.writer.position();
            framed = !placed.leaves && self.region.is_framed_after(placed.tail.unwrap_or(placed.block));

            self.writer.polish = Polish::Improve;
            for block in [placed.block].into_iter().chain(placed.tail) {
                for index in self.writer.function.blocks[block].insts.clone() {
                    self.writer.push(self.writer.function.insts[index as usize]);
                }
            }
            let body = self.code_since(transition.end);

            let first_site = self.lists.sites.len();
            let branch = placed.branch.map(|branch| (Some(branch), branch.target));
            for (branch, target) in branch.into_iter().chain(placed.jump.map(|target| (None, target))) {
                let (form, code) = (Form::Short, Code::default());
                self.lists.sites.push(Site { branch, target, form, code, reach: 0..=0, after: None, address: 0 });
                self.write_site(self.lists.sites.len() - 1)?;
            }
            let sites = first_site..self.lists.sites.len();
            self.lists.pieces.push(Piece { block: placed.block, transition, body, sites });
        }
        Ok(())
    }

    fn relax(&mut self) -> Result<()> {
        let mut round = 0;
        while self.grow(0)? {
            round += 1;
            if round > EXACT_ROUNDS {
                self.grow(1 << (round - EXACT_ROUNDS))?;
            }
        }
        Ok(())
    }

    /// Grows each site until it reaches, and says whether any had to.
    fn grow(&mut self, slack: i64) -> Result<bool> {
        self.lists.measure(slack);
        let mut grew = false;
        for index in 0..self.lists.sites.len() {
            loop {
                let site = &mut self.lists.sites[index];
                let distance = self.lists.addresses[site.target.index()] - site.address;
                if site.form == Form::Far || site.reach.contains(&distance) {
                    break;
                }
                site.form = match site.form {
                    Form::Short => Form::Plain,
                    Form::Plain if site.branch.is_some() => Form::Inverted,
                    _ if self.writer.subtarget.tables.frame.far_jump.is_empty() => break,
                    _ => Form::Far,
                };
                self.write_site(index)?;
                grew = true;
            }
        }
        Ok(grew)
    }

    /// Writes a site's code in its present form.
    fn write_site(&mut self, index: usize) -> Result<()> {
        let Site { branch, target, form, after, .. } = self.lists.sites[index];
        // A far jump with registers of its own borrows none, and so needs no landing.
        let recipe = self.writer.subtarget.tables.frame.far_jump;
        let borrows = form == Form::Far && recipe.iter().any(|arm| arm.uses(1));
        let landing = if borrows { Some(self.landing_for(target)?) } else { None };
        let start = self.writer.position();
        self.writer.polish = if form == Form::Short { Polish::Improve } else { Polish::Expand };
        match branch {
            Some(branch) if form <= Form::Plain => branch.write(&mut self.writer)?,
            _ => {
                if let Some(branch) = branch {
                    let after = after.unwrap_or_else(|| self.writer.function.blocks.push(BlockData::default()));
                    self.lists.sites[index].after = Some(after);
                    Branch { inverted: !branch.inverted, target: after, ..branch }.write(&mut self.writer)?;
                }
                match landing {
                    Some(landing) => self.write_far_jump(target, landing)?,
                    None if form == Form::Far => self.writer.follow(recipe, &[Operand::Block(target)], |_| None)?,
                    None => self.write_jump(target)?,
                }
            }
        }
        let code = self.code_since(start);
        let site = &mut self.lists.sites[index];
        site.reach = reach(&self.writer, &code, target);
        site.code = code;
        Ok(())
    }

    fn write_jump(&mut self, target: Block) -> Result<()> {
        self.writer.follow(self.writer.subtarget.tables.frame.jump, &[Operand::Block(target)], |_| None)
    }

    fn loan_for(&self, target: Block) -> Result<Loan> {
        self.plan.loan(&self.writer, self.plan.unwind_depth(self.region.is_framed_before(target)), |_| true)
    }

    fn write_far_jump(&mut self, target: Block, landing: Block) -> Result<()> {
        let loan = self.loan_for(target)?;
        loan.push(&mut self.writer)?;
        let recipe = self.writer.subtarget.tables.frame.far_jump;
        self.writer.follow(recipe, &[Operand::Block(landing)], |_| Some(loan.register))?;
        loan.describe(&mut self.writer, false);
        Ok(())
    }

    /// The block that far jumps to `target` go to.
    fn landing_for(&mut self, target: Block) -> Result<Block> {
        if let Some(landing) = self.lists.landing(target) {
            return Ok(landing.block);
        }
        let loan = self.loan_for(target)?;
        let start = self.writer.position();
        self.writer.polish = Polish::Expand;
        self.write_jump(target)?;
        let bypass = self.code_since(start);
        loan.describe(&mut self.writer, true);
        loan.pop(&mut self.writer)?;
        let code = self.code_since(bypass.insts.end);
        let block = self.writer.function.blocks.push(BlockData::default());
        self.lists.landings.resize(self.lists.addresses.len(), None);
        self.lists.landings[target.index()] = Some(Landing { bypass, block, code });
        Ok(block)
    }

    fn code_since(&self, start: u32) -> Code {
        let insts = start..self.writer.position();
        let bytes = slice(self.writer.out, &insts).iter().map(|&inst| size(&self.writer, inst)).sum();
        Code { insts, bytes }
    }
}

#[inline]
fn size(writer: &Writer, inst: Inst) -> i64 {
    let tables = writer.subtarget.tables;
    if inst.opcode == Opcode::INLINE_ASM
        && let &[Operand::Immediate(index), ..] = writer.function.operands_of(inst)
    {
        return asm_size::estimate(&writer.function.asms[index as usize], tables.frame.statement_bytes) as i64;
    }
    tables.instruction(inst.opcode).size.into()
}

/// Where `target` may be from the start of some code, going by the operand that names it.
fn reach(writer: &Writer, code: &Code, target: Block) -> RangeInclusive<i64> {
    let tables = writer.subtarget.tables;
    let mut offset = 0;
    for &inst in slice(writer.out, &code.insts) {
        let instruction = tables.instruction(inst.opcode);
        let mut operands = writer.function.operands_of(inst).iter().zip(instruction.operands);
        if let Some((_, declared)) = operands.find(|(operand, _)| **operand == Operand::Block(target))
            && let Some(kind) = declared.immediate
        {
            let range = &tables.immediates[kind.index()];
            return range.min.saturating_add(offset)..=range.max.saturating_add(offset);
        }
        offset += i64::from(instruction.size);
    }
    i64::MIN..=i64::MAX
}
