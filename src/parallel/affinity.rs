//! CPU affinity of threads.
//!
//! In a virtual machine, Linux often wakes a thread on the core of the waking thread, because an
//! idle virtual core appears busy. The two threads then share that core for many milliseconds.

use std::thread;
pub(crate) use system::*;

/// The number of cores of the process, within its CPU quota, even if the calling thread is pinned.
pub(crate) fn count_cores() -> usize {
    let query_count = || thread::available_parallelism().map_or(1, usize::from);
    if !is_pinned() {
        return query_count();
    }
    let unpinned = thread::Builder::new().spawn(move || {
        reset_affinity();
        query_count()
    });
    unpinned
        .ok()
        .and_then(|thread| thread.join().ok())
        .unwrap_or_else(query_count)
}

#[cfg(target_os = "linux")]
mod system {
    use libc::cpu_set_t;
    use std::sync::OnceLock;

    static INITIAL_AFFINITY: OnceLock<Option<cpu_set_t>> = OnceLock::new();

    /// Linux has an affinity only for each thread, so that of the process is read before `main` can pin one.
    #[used]
    // SAFETY: the loader calls each entry of the section as a C function. This one needs no runtime.
    #[unsafe(link_section = ".init_array")]
    static READ_INITIAL_AFFINITY: extern "C" fn() = {
        extern "C" fn read() {
            INITIAL_AFFINITY.get_or_init(get_affinity);
        }
        read
    };

    fn get_affinity() -> Option<cpu_set_t> {
        // SAFETY: all-zero bits are a valid `cpu_set_t`, and the size argument is that of `cores`.
        unsafe {
            let mut cores = std::mem::zeroed();
            (libc::sched_getaffinity(0, size_of::<cpu_set_t>(), &mut cores) == 0).then_some(cores)
        }
    }

    fn set_affinity(cores: &cpu_set_t) -> bool {
        // SAFETY: the size argument is that of `cores`.
        unsafe { libc::sched_setaffinity(0, size_of::<cpu_set_t>(), cores) == 0 }
    }

    pub fn is_pinned() -> bool {
        let initial = INITIAL_AFFINITY.get_or_init(get_affinity);
        // SAFETY: `CPU_EQUAL` only reads two initialised sets.
        initial
            .zip(get_affinity())
            .is_some_and(|(initial, current)| unsafe { !libc::CPU_EQUAL(&initial, &current) })
    }

    /// Lets this thread run on every core of the process. A new thread inherits its parent's affinity.
    pub fn reset_affinity() {
        INITIAL_AFFINITY
            .get_or_init(get_affinity)
            .as_ref()
            .map(set_affinity);
    }

    pub fn get_current_core() -> Option<usize> {
        // SAFETY: `sched_getcpu` has no preconditions.
        unsafe { libc::sched_getcpu() }.try_into().ok()
    }

    /// Moves this thread to another core if it is running on `core`, and then restores its
    /// affinity.
    pub fn migrate_from(core: Option<usize>) {
        let Some(core) = get_current_core()
            .filter(|&current| Some(current) == core && current < libc::CPU_SETSIZE as usize)
        else {
            return;
        };
        if let Some(allowed) = get_affinity() {
            let mut others = allowed;
            // SAFETY: `core` is below `CPU_SETSIZE`.
            unsafe { libc::CPU_CLR(core, &mut others) };
            if set_affinity(&others) {
                set_affinity(&allowed);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn get_current_core() -> Option<usize> {
        None
    }

    pub fn migrate_from(_: Option<usize>) {}

    pub fn is_pinned() -> bool {
        false
    }

    pub fn reset_affinity() {}
}
