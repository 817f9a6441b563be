//! Machines whose lanes share a program counter. See `docs/divergence.md`.
//!
//! A function is written for one lane, and its blocks and edges are the *logical* graph. The wave follows a *linear*
//! one: it visits the blocks in a fixed order, the [`Course`], and runs each with the lanes that have come to it.
//!
//! 1. `reducible` gives every cycle of the input one entry.
//! 2. `course` orders the blocks of the DAG. `divergence` follows that order once, and finds together which values
//!    differ between lanes and where lanes wait for each other. `escapes` keeps what leaves a divergent loop.
//! 3. After selection, the lanes' own registers are allocated on the logical graph, as if for a machine of one lane.
//! 4. `schedule` decides how each block gets its lanes, and `linear` writes that code and the linear graph.
//! 5. The registers that the lanes share are allocated on that graph.

mod banks;
mod course;
mod divergence;
mod escapes;
mod linear;
mod masks;
mod reducible;
mod schedule;

use girih_tables::{Register, Wave};

pub(crate) use self::banks::Banks;
pub(crate) use self::course::Course;
use self::divergence::Analysis;
use self::linear::Linearizer;
use self::reducible::Reducer;
use crate::dag::Dag;
use crate::ir::Body;
use crate::mir::Function;
use crate::regalloc::{Allocator, Round};
use crate::thrift::Thrift;
use crate::{Context, Result};

/// The passes for a wave, with buffers that are kept from one function to the next.
#[derive(Default)]
pub(crate) struct WavePasses {
    reducer: Reducer,
    analysis: Analysis,
    linearizer: Linearizer,
    reserved: Vec<Register>,
}

impl WavePasses {
    /// Makes a body ready to become a DAG.
    pub fn prepare(&mut self, body: &mut Body) {
        self.reducer.run(&mut body.graph);
    }

    /// Finds a DAG's course, and how the lanes hold each of its values.
    pub fn analyse(&mut self, context: &Context, dag: &mut Dag) {
        dag.course.lay_out(&dag.graph, &dag.cfg, &dag.loops);
        self.analysis.run(context, dag);
    }

    /// Allocates the registers of a function that was selected from a DAG with this course, and makes it linear.
    pub fn allocate(
        &mut self,
        context: &Context,
        wave: &Wave,
        course: &Course,
        allocator: &mut Allocator,
        function: &mut Function,
        reserved: &[Register],
    ) -> Result<()> {
        let (subtarget, verify) = (context.subtarget, context.options.verify);
        allocator.take_tuples_apart(subtarget, function);
        allocator.allocate_round(subtarget, function, reserved, Round::Lanes, verify)?;
        reserved.clone_into(&mut self.reserved);
        self.linearizer.run(subtarget, wave, course, function, &mut self.reserved)?;
        Thrift::for_size(function.insts.len()).release(&mut self.linearizer);
        allocator.allocate_round(subtarget, function, &self.reserved, Round::Shared, verify)
    }
}
