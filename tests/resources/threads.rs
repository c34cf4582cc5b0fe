//! The worker threads. The checks run as one test, because each needs exclusive use of the thread pool.

use crate::run_isolated;
use shapewise::prelude::*;
use shapewise::set_num_threads;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

const LEN: usize = 1 << 17;

fn is_worker() -> bool {
    thread::current()
        .name()
        .is_some_and(|name| name.starts_with("shapewise-"))
}

fn wait_until(timeout_message: &str, mut is_done: impl FnMut() -> bool) {
    let has_timed_out = (0..30_000).all(|_| {
        let is_waiting = !is_done();
        thread::sleep(Duration::from_millis(is_waiting.into()));
        is_waiting
    });
    assert!(!has_timed_out, "{timeout_message}");
}

fn check_worker_panic_reaches_the_caller() {
    let has_worker_run = AtomicBool::new(false);
    let result = catch_unwind(AssertUnwindSafe(|| {
        ones([LEN]).map(|x| {
            if is_worker() {
                has_worker_run.store(true, SeqCst);
                panic!("from the closure");
            }
            wait_until("no worker ran the closure", || has_worker_run.load(SeqCst));
            x
        })
    }));
    assert_eq!(
        result.unwrap_err().downcast_ref(),
        Some(&"from the closure")
    );
}

fn check_nested_op_finishes() {
    let x = arange([LEN]);
    let sums = x.map(|index| {
        if index % 8192.0 == 0.0 {
            ones([LEN]).sum_all().item()
        } else {
            0.0
        }
    });
    assert_eq!(sums.sum_all().item(), (16 * LEN) as f32);
}

fn check_concurrent_callers_finish() {
    thread::scope(|scope| {
        for caller in 0..8 {
            scope.spawn(move || {
                let x = full([LEN], caller as f32);
                (0..50).for_each(|_| {
                    assert_eq!((&x + 1.0).sum_all().item(), ((caller + 1) * LEN) as f32)
                });
            });
        }
    });
}

/// While one caller is inside an op, a second caller occupies the last core, so its op uses no workers.
fn check_callers_displace_workers() {
    let (barrier, worker_call_count) = (Barrier::new(2), AtomicUsize::new(0));
    let is_first = AtomicBool::new(true);
    thread::scope(|scope| {
        scope.spawn(|| {
            ones([LEN]).map(|x| {
                if !is_worker() && is_first.swap(false, SeqCst) {
                    barrier.wait();
                    barrier.wait();
                }
                x
            })
        });
        barrier.wait();
        ones([64 * LEN]).map(|_| worker_call_count.fetch_add(is_worker().into(), SeqCst) as u64);
        barrier.wait();
    });
    assert_eq!(worker_call_count.into_inner(), 0);
}

/// A thread's context switch counts stay constant only if it does not run at all.
#[cfg(target_os = "linux")]
fn check_idle_workers_sleep() {
    let read_scheduler_state = || -> Vec<String> {
        let tasks = std::fs::read_dir("/proc/self/task").unwrap();
        let statuses =
            tasks.filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("status")).ok());
        let workers: Vec<_> = statuses
            .filter(|status| status.contains("Name:\tshapewise-"))
            .collect();
        let lines = workers.iter().flat_map(|status| status.lines());
        lines
            .filter(|line| line.starts_with("State") || line.contains("ctxt_switches"))
            .map(String::from)
            .collect()
    };
    wait_until("an idle worker did not sleep", || {
        let before = read_scheduler_state();
        thread::sleep(Duration::from_millis(100));
        before[0].contains("sleeping") && before == read_scheduler_state()
    });
}

#[test]
fn workers_neither_deadlock_nor_oversubscribe_nor_spin() {
    run_isolated(|| {
        set_num_threads(2);
        check_worker_panic_reaches_the_caller();
        check_nested_op_finishes();
        check_concurrent_callers_finish();
        check_callers_displace_workers();
        #[cfg(target_os = "linux")]
        check_idle_workers_sleep();
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_first_op_on_a_pinned_thread_leaves_the_workers_every_core() {
    run_isolated(|| {
        let count_cores = || thread::available_parallelism().unwrap().get();
        let expected = count_cores();
        // SAFETY: the set is plain bits of the size that is passed.
        unsafe {
            let mut cores: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
        }
        assert_eq!((count_cores(), shapewise::num_threads()), (1, expected));
        set_num_threads(2);
        let worker_core_count = AtomicUsize::new(0);
        ones([LEN]).map(|x| {
            if worker_core_count.load(SeqCst) == 0 && is_worker() {
                worker_core_count.store(count_cores(), SeqCst);
            }
            wait_until("no worker started", || worker_core_count.load(SeqCst) > 0);
            x
        });
        assert_eq!(worker_core_count.into_inner(), expected);
    });
}
