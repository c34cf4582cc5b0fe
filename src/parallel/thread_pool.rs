//! The thread pool.
//!
//! Waking a thread takes as long as an op on a million elements, so a worker spins while it waits
//! for a job, and parks only after a timeout. A caller never waits for a worker to start: it steals
//! every task that has not been claimed. So no order of calls can deadlock.

use super::affinity;
use crate::unwind;
use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{dangling_mut, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// The bounds of the time for which a thread spins before it sleeps.
const MIN_SPIN_TIMEOUT: Duration = Duration::from_micros(10);
const MAX_SPIN_TIMEOUT: Duration = Duration::from_micros(200);

/// A burst of jobs with less work than this ends before a parked worker would wake.
const MIN_WAKE_WORK: usize = 1 << 18;

/// The argument of `set_num_threads`, or 0 for the default.
static CONFIGURED_THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);

static DEFAULT_THREAD_COUNT: LazyLock<usize> = LazyLock::new(|| {
    let text = std::env::var_os("SHAPEWISE_THREADS").unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" | "0" => affinity::count_cores(),
        count => count.parse().unwrap_or_else(|_| {
            panic!("SHAPEWISE_THREADS must be a number of threads, not {count:?}")
        }),
    }
});

/// The most threads that one op uses, the caller's included.
///
/// It is what [`set_num_threads`] set, or else `SHAPEWISE_THREADS`, or else the number of cores
/// that the process started with.
///
/// # Panics
///
/// If `SHAPEWISE_THREADS` is not a number.
pub fn num_threads() -> usize {
    match CONFIGURED_THREAD_COUNT.load(Relaxed) {
        0 => *DEFAULT_THREAD_COUNT,
        thread_count => thread_count,
    }
}

/// Sets the most threads that one op uses. 0 goes back to the default. Results stay the same.
///
/// ```
/// shapewise::set_num_threads(1);
/// assert_eq!(shapewise::num_threads(), 1);
/// ```
pub fn set_num_threads(count: usize) {
    CONFIGURED_THREAD_COUNT.store(count, Relaxed);
}

/// Gives a value its own cache lines, to prevent false sharing.
#[derive(Default)]
#[repr(align(128))]
struct CachePadded<T>(T);

/// The number of user threads that are inside a parallel op. Each one displaces a worker.
static CALLER_COUNT: CachePadded<AtomicUsize> = CachePadded(AtomicUsize::new(0));

/// Only one caller at a time uses the workers.
static THREAD_POOL: Mutex<ThreadPool> = Mutex::new(ThreadPool {
    workers: Vec::new(),
    cursors: Vec::new(),
    burst_work: 0,
    last_job_end: None,
});

thread_local! {
    /// A nested op runs serially, because the outer op already occupies the threads.
    static IS_IN_PARALLEL_REGION: Cell<bool> = const { Cell::new(false) };
}

struct ThreadPool {
    workers: Vec<(Thread, Arc<CachePadded<Mailbox>>)>,
    cursors: Vec<CachePadded<AtomicUsize>>,
    /// The work of the jobs since the last pause that was long enough for the workers to sleep.
    burst_work: usize,
    last_job_end: Option<Instant>,
}

/// Null, a posted job, or `RUNNING` while the worker runs it.
type Mailbox = AtomicPtr<Job<'static>>;
const RUNNING: *mut Job<'static> = dangling_mut();

/// Each thread starts on a fixed partition of the tasks, so a repeated op finds its data in the
/// same core's cache.
struct Job<'a> {
    body: &'a (dyn Fn(Range<usize>) + Sync),
    task_count: usize,
    /// The next unclaimed task of each partition.
    cursors: &'a [CachePadded<AtomicUsize>],
    caller_core: Option<usize>,
    panic: OnceLock<Mutex<Box<dyn Any + Send>>>,
}

fn is_within_thread_limit(worker_index: usize) -> bool {
    worker_index == 0 || worker_index + CALLER_COUNT.0.load(Relaxed) <= num_threads()
}

impl Job<'_> {
    fn get_partition_start(&self, partition: usize) -> usize {
        let partition_count = self.cursors.len();
        self.task_count / partition_count * partition
            + partition.min(self.task_count % partition_count)
    }

    /// Chunks shrink toward the end of a partition, so that the threads finish together.
    fn claim_tasks(&self, partition: usize) -> Option<Range<usize>> {
        let end = self.get_partition_start(partition + 1);
        let min_len = self.task_count.div_ceil(16 * self.cursors.len());
        let get_chunk_end = |start: usize| end.min(start + min_len.max((end - start) / 2));
        let start = self.cursors[partition]
            .0
            .try_update(Relaxed, Relaxed, |start| {
                (start < end).then(|| get_chunk_end(start))
            });
        start.ok().map(|start| start..get_chunk_end(start))
    }

    /// Runs partition `worker_index`, and then steals from the others. The caller has index 0.
    fn run_tasks(&self, worker_index: usize) {
        let result = catch_unwind(AssertUnwindSafe(|| {
            for partition in (worker_index..self.cursors.len()).chain(0..worker_index) {
                while is_within_thread_limit(worker_index)
                    && let Some(tasks) = self.claim_tasks(partition)
                {
                    (self.body)(tasks);
                }
            }
        }));
        if let Err(panic) = result {
            // Dropping a second payload could panic, and unwind past a job that others still hold.
            std::mem::forget(self.panic.set(Mutex::new(panic)));
        }
    }
}

/// Spins until `is_ready` or the `deadline`, and returns whether it is ready. It periodically
/// yields the core.
fn spin_until(deadline: Instant, is_ready: impl Fn() -> bool) -> bool {
    loop {
        for _ in 0..8 {
            for _ in 0..32 {
                if is_ready() {
                    return true;
                }
                std::hint::spin_loop();
            }
            if Instant::now() > deadline {
                return false;
            }
        }
        thread::yield_now();
    }
}

/// A worker spins for a quarter of the time that the current burst of jobs has lasted. So a loop of ops
/// keeps it awake, and occasional short requests waste little.
fn run_worker(worker_index: usize, mailbox: &Mailbox) {
    affinity::reset_affinity();
    IS_IN_PARALLEL_REGION.set(true);
    let mut burst_start = Instant::now();
    loop {
        let idle_start = Instant::now();
        let timeout = ((idle_start - burst_start) / 4).clamp(MIN_SPIN_TIMEOUT, MAX_SPIN_TIMEOUT);
        spin_until(idle_start + timeout, || {
            !mailbox.load(Relaxed).is_null() || !is_within_thread_limit(worker_index)
        });
        let job = mailbox.load(Relaxed);
        if job.is_null() {
            thread::park();
            if idle_start.elapsed() > MAX_SPIN_TIMEOUT {
                burst_start = Instant::now();
            }
        } else if let Ok(job) = mailbox.compare_exchange(job, RUNNING, Acquire, Relaxed) {
            // SAFETY: the caller keeps the job alive while the mailbox holds `RUNNING`.
            let job = unsafe { &*job };
            affinity::migrate_from(job.caller_core);
            job.run_tasks(worker_index);
            mailbox.store(null_mut(), Release);
        }
    }
}

impl ThreadPool {
    /// Adds a job to the current burst, and returns whether the workers should take part.
    fn extend_burst(&mut self, work: usize) -> bool {
        let continues = self
            .last_job_end
            .is_some_and(|end| end.elapsed() < MAX_SPIN_TIMEOUT);
        self.burst_work = work.saturating_add(if continues { self.burst_work } else { 0 });
        self.burst_work >= MIN_WAKE_WORK
    }

    /// Returns the number of usable threads, which is below `thread_count` if a spawn fails.
    fn spawn_workers(&mut self, thread_count: usize) -> usize {
        for worker_index in self.workers.len() + 1..thread_count {
            let mailbox = Arc::<CachePadded<Mailbox>>::default();
            let worker_mailbox = mailbox.clone();
            let builder = thread::Builder::new().name(format!("shapewise-{worker_index}"));
            // Inside `catch`, a thrown error prints nothing here. The caller reports it.
            let Ok(worker) = builder
                .spawn(move || unwind::catch(|| run_worker(worker_index, &worker_mailbox.0)))
            else {
                break;
            };
            self.workers.push((worker.thread().clone(), mailbox));
        }
        self.cursors
            .resize_with(self.workers.len() + 1, CachePadded::default);
        thread_count.min(self.cursors.len())
    }

    /// Returns the first panic of `body`.
    fn run(
        &mut self,
        thread_count: usize,
        task_count: usize,
        body: &(dyn Fn(Range<usize>) + Sync),
    ) -> Option<Box<dyn Any + Send>> {
        let thread_count = self.spawn_workers(thread_count);
        let job = Job {
            body,
            task_count,
            cursors: &self.cursors[..thread_count],
            caller_core: affinity::get_current_core(),
            panic: OnceLock::new(),
        };
        for (partition, cursor) in job.cursors.iter().enumerate() {
            cursor.0.store(job.get_partition_start(partition), Relaxed);
        }
        let job_pointer = (&raw const job).cast_mut().cast();
        let workers = &self.workers[..thread_count - 1];
        for (thread, mailbox) in workers {
            mailbox.0.store(job_pointer, Release);
            thread.unpark();
        }
        job.run_tasks(0);
        for (_, mailbox) in workers {
            if mailbox
                .0
                .compare_exchange(job_pointer, null_mut(), Acquire, Acquire)
                == Err(RUNNING)
            {
                let is_done = || mailbox.0.load(Acquire).is_null();
                while !is_done() && !spin_until(Instant::now() + MAX_SPIN_TIMEOUT, is_done) {
                    thread::sleep(MAX_SPIN_TIMEOUT);
                }
            }
        }
        job.panic.into_inner()?.into_inner().ok()
    }
}

/// Calls `body` on disjoint ranges that cover `0..task_count`, on at most `thread_count` threads.
pub(crate) fn run(
    thread_count: usize,
    task_count: usize,
    work: usize,
    body: &(dyn Fn(Range<usize>) + Sync),
) {
    if IS_IN_PARALLEL_REGION.replace(true) {
        return body(0..task_count);
    }
    let other_caller_count = CALLER_COUNT.0.fetch_add(1, Relaxed);
    let thread_count = thread_count.min(num_threads().saturating_sub(other_caller_count));
    let run_serially = || catch_unwind(AssertUnwindSafe(|| body(0..task_count))).err();
    let panic = match THREAD_POOL.try_lock() {
        Ok(mut pool) if thread_count > 1 => {
            let panic = match pool.extend_burst(work) {
                true => pool.run(thread_count, task_count, body),
                false => run_serially(),
            };
            pool.last_job_end = Some(Instant::now());
            panic
        }
        unused => {
            drop(unused);
            run_serially()
        }
    };
    CALLER_COUNT.0.fetch_sub(1, Relaxed);
    IS_IN_PARALLEL_REGION.set(false);
    if let Some(panic) = panic {
        unwind::rethrow(panic);
    }
}
