//! Shares work among threads that each have their own scratch memory.

/// How many instructions make another thread worth its start.
const WORK_PER_THREAD: usize = 4000;

/// How many threads, of at most `allowed`, are worth starting for this many instructions.
pub fn threads_for(instructions: usize, allowed: usize) -> usize {
    allowed.min(instructions / WORK_PER_THREAD).max(1)
}

/// Calls `work` with each of `states` at once, and with the first on this thread.
///
/// The calls must take their work from one queue: if the system has no thread to give, the others do its share.
pub fn on_threads<T: Send>(states: &mut [T], work: impl Fn(&mut T) + Sync) {
    let Some((own, others)) = states.split_first_mut() else { return };
    if others.is_empty() {
        return work(own);
    }
    let work = &work;
    let others = others.iter_mut().map(|state| Box::new(move || work(state)) as Job<'_>).collect();
    run_beside(&mut || work(own), others);
}

type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Not generic, since starting a thread takes much code.
fn run_beside(own: &mut dyn FnMut(), others: Vec<Job<'_>>) {
    std::thread::scope(|scope| {
        let started: Vec<_> =
            others.into_iter().filter_map(|job| std::thread::Builder::new().spawn_scoped(scope, job).ok()).collect();
        own();
        for thread in started {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}
