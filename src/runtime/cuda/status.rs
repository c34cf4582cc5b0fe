//! Errors that kernels find in their operands, such as a bad index.
//!
//! A kernel writes the first such error to a record on the device, and carries on within its bounds. All the runs that
//! a thread queues share one record, until it is read. Each buffer that may depend on them refers to that record, so no
//! thread can read a wrong element, and no thread gets the error of an unrelated one.

use super::Result;
use super::driver::{Address, Gpu};
use super::memory::DeviceMemory;
use crate::cpu::KernelError;
use crate::element::make_division_error;
use crate::ir::Origin;
use crate::layout::Sizes;
use crate::runtime::RunError;
use crate::storage::cache::lock;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::{Arc, Mutex};

/// A check in a kernel.
#[derive(Clone)]
pub(super) struct Check {
    pub op: &'static str,
    pub origin: Origin,
    /// Those of the op's first operand.
    pub sizes: Sizes,
    /// The kernel supplies the invalid value. `None` is a division by zero.
    pub error: Option<KernelError>,
}

/// The checks of a program. The address of each identifies it in a record.
pub(super) type Checks = Arc<[Check]>;

/// The identifier of the check that has failed or 0, and the invalid value.
type Record = [u64; 2];

pub(super) struct Status(Mutex<State>);

enum State {
    Pending {
        record: DeviceMemory,
        checks: FxHashMap<usize, Checks>,
    },
    Complete(Result<(), RunError>),
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Status>>> = const { RefCell::new(None) };
}

impl Check {
    pub(super) fn get_id(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    fn make_error(&self, value: u64) -> RunError {
        let Some(mut error) = self.error else {
            return RunError {
                error: make_division_error(),
                location: Some(self.origin.location),
            };
        };
        match &mut error {
            KernelError::Index { index, .. }
            | KernelError::Range { start: index, .. }
            | KernelError::Token { token: index, .. } => *index = value as i64,
            KernelError::Probability { bits } => *bits = value,
            KernelError::EmptyPadAxis | KernelError::Linalg(_) => {}
        }
        RunError::from_kernel(self.op, self.origin, &self.sizes, error)
    }
}

impl Status {
    pub(super) fn new() -> Result<Arc<Self>> {
        let record = DeviceMemory::new(size_of::<Record>())?;
        // SAFETY: both hold a `Record`.
        unsafe {
            Gpu::get()?.lock()?.upload(
                record.address,
                Record::default().as_ptr().cast(),
                size_of::<Record>(),
            )
        }?;
        Ok(Arc::new(Self(Mutex::new(State::Pending {
            record,
            checks: FxHashMap::default(),
        }))))
    }

    /// This thread's status, unless it has been read.
    pub(super) fn get_current() -> Option<Arc<Self>> {
        CURRENT
            .with_borrow(|current| current.clone())
            .filter(|status| matches!(*lock(&status.0), State::Pending { .. }))
    }

    pub(super) fn start() -> Result<Arc<Self>> {
        let status = Self::new()?;
        CURRENT.set(Some(status.clone()));
        Ok(status)
    }

    /// Calls `queue_work` with the address of the record, or returns `None` if another thread has just read that.
    pub(super) fn record<R>(
        &self,
        new_checks: &Checks,
        queue_work: impl FnOnce(Address) -> R,
    ) -> Option<R> {
        let State::Pending { record, checks } = &mut *lock(&self.0) else {
            return None;
        };
        checks
            .entry(new_checks.as_ptr().addr())
            .or_insert_with(|| new_checks.clone());
        Some(queue_work(record.address))
    }

    /// Waits for the runs that share it, and returns the first error.
    pub(super) fn wait(&self) -> Result<(), RunError> {
        let mut state = lock(&self.0);
        let outcome = match &*state {
            State::Complete(outcome) => return outcome.clone(),
            State::Pending { record, checks } => {
                let mut copy = Record::default();
                // SAFETY: both hold a `Record`.
                unsafe {
                    Gpu::get()?.lock()?.download(
                        copy.as_mut_ptr().cast(),
                        record.address,
                        size_of::<Record>(),
                    )
                }?;
                let [id, value] = copy;
                let mut checks = checks.values().flat_map(|checks| checks.iter());
                (id != 0)
                    .then(|| checks.find(|check| check.get_id() == id))
                    .flatten()
                    .map_or(Ok(()), |check| Err(check.make_error(value)))
            }
        };
        *state = State::Complete(outcome.clone());
        outcome
    }
}

/// Waits for the device, and returns the first error of this thread's runs that has not been read.
pub(crate) fn wait_for_thread() -> Result<(), RunError> {
    Gpu::get()?.synchronize()?;
    Status::get_current().map_or(Ok(()), |status| status.wait())
}
