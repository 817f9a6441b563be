//! The order in which a module's functions are compiled: all at once, unless callers have to wait for their callees.

use std::num::NonZeroUsize;

use girih_reader::{Reader, Scratch};
use girih_runtime::ir::{Body, SymbolId};
use girih_runtime::{Links, Mentions, Subtarget};

use super::error::Fault;
use super::pool;

/// A function, and the variant that it is compiled for.
type Function<'a> = (SymbolId, &'a Subtarget);

/// What the functions have to know of each other, which takes a pass over their bodies if there is anything.
pub(super) fn links(
    reader: &Reader,
    subtarget: &Subtarget,
    functions: &[Function],
    threads: Option<NonZeroUsize>,
) -> Result<Links, Fault> {
    if !Links::are_wanted(subtarget, reader.module()) {
        return Ok(Links::default());
    }
    let mentions =
        run(reader, &Links::default(), functions, threads, |(scratch, body): &mut (Scratch, Body), id, _| {
            reader.read_body(id, scratch, body)?;
            Ok((id, Mentions::of(body)))
        })?;
    Links::new(subtarget, reader.module(), &mentions).map_err(Fault::compiling)
}

/// Runs a job on each function, stage by stage, and gives the results in the order of the functions.
pub(super) fn run<State: Default, T: Send>(
    reader: &Reader,
    links: &Links,
    functions: &[Function],
    threads: Option<NonZeroUsize>,
    job: impl Fn(&mut State, SymbolId, &Subtarget) -> Result<T, Fault> + Sync,
) -> Result<Vec<T>, Fault> {
    let stage_of = |&index: &usize| links.stage(functions[index].0);
    let mut order: Vec<_> = (0..functions.len()).collect();
    order.sort_by_key(stage_of);
    let mut results: Vec<_> = functions.iter().map(|_| None).collect();
    for stage in order.chunk_by(|first, second| stage_of(first) == stage_of(second)) {
        let sizes: Vec<_> = stage.iter().map(|&index| reader.body_size(functions[index].0)).collect();
        let done = pool::run(&sizes, threads, |state, position| {
            let (id, subtarget) = functions[stage[position]];
            job(state, id, subtarget).map_err(|fault| fault.within(&reader.module().symbols[id]))
        })?;
        stage.iter().zip(done).for_each(|(&index, result)| results[index] = Some(result));
    }
    Ok(results.into_iter().flatten().collect())
}
