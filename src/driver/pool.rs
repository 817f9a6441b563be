//! Runs independent jobs on several threads, with a result that does not depend on how many.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crate::heap;

/// The size of each worker's stack.
const STACK_BYTES: usize = 16 << 20;

/// The bytes of input that repay the start of one more thread.
const BYTES_PER_THREAD: usize = 32 << 10;

/// Runs a job for each of `sizes`, with one `State` for each thread, and gives the results in order.
///
/// If jobs fail, the error is that of the first of them in order.
pub(super) fn run<State: Default, T: Send, E: Send>(
    sizes: &[usize],
    threads: Option<NonZeroUsize>,
    job: impl Fn(&mut State, usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let count = thread_count(sizes, threads);
    if count < 2 {
        let mut state = State::default();
        return (0..sizes.len()).map(|index| job(&mut state, index)).collect();
    }

    // With the largest first, no thread is left with a long job at the end.
    let mut queue: Vec<_> = (0..sizes.len()).collect();
    queue.sort_unstable_by_key(|&index| Reverse(sizes[index]));
    let (next, first_failure) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
    let work = |worker: usize| {
        heap::prepare_worker(worker);
        let (mut state, mut done) = (State::default(), vec![]);
        while let Some(&index) = queue.get(next.fetch_add(1, Relaxed)) {
            if index < first_failure.load(Relaxed) {
                let result = job(&mut state, index);
                if result.is_err() {
                    first_failure.fetch_min(index, Relaxed);
                    // A job that stops halfway may leave anything in its buffers.
                    state = State::default();
                }
                done.push((index, result));
            }
        }
        done
    };
    let done = thread::scope(|scope| {
        // Where the system allows no more threads, this one does all the work.
        let spawn =
            |worker| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || work(worker)).ok();
        let others: Vec<_> = (1..count).map_while(spawn).collect();
        let mut done = work(0);
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done
    });
    let mut results: Vec<_> = sizes.iter().map(|_| None).collect();
    for (index, result) in done {
        results[index] = Some(result);
    }
    results.into_iter().flatten().collect()
}

fn thread_count(sizes: &[usize], threads: Option<NonZeroUsize>) -> usize {
    let useful = sizes.len().min(sizes.iter().sum::<usize>() / BYTES_PER_THREAD);
    // Counting the processors reads several files, which a small module should not pay for.
    let allowed = || threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    if useful > 1 { useful.min(allowed()) } else { useful }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_and_the_first_error_do_not_depend_on_threads() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let sizes: Vec<_> = (0..random.usize(0..200)).map(|_| random.usize(0..BYTES_PER_THREAD)).collect();
            let fails: Vec<_> = sizes.iter().map(|_| random.u8(0..100) == 0).collect();
            let job = |_: &mut (), index: usize| if fails[index] { Err(index) } else { Ok(index) };
            let expected: Result<Vec<_>, _> = (0..sizes.len()).map(|index| job(&mut (), index)).collect();
            for threads in [1, 2, 5] {
                assert_eq!(run(&sizes, NonZeroUsize::new(threads), job), expected);
            }
        }
    }
}
