//! The plans of one compiled function, and the memory of the threads that run it.
//!
//! The list of plans is locked only to find or insert one. A run holds a context that no other thread waits for.

use super::binding::{Binding, InputInfo, Key};
use super::instance::{GuardedProgram, Instance, count_retained};
use super::tracer::Tracer;
use crate::error::ErrorKind;
use crate::runtime::{Completion, Options, Plan, Profile, RunError, Workspace};
use crate::storage::cache::lock;
use crate::storage::{UntypedBuffer, clear_caches};

use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

/// The result and the rebuilt arguments of a trace, with placeholders for their tensors.
///
/// Their type is erased, so that users' crates compile none of this file. `Any` would require more of a module than
/// its trait does.
#[derive(Clone)]
pub(super) struct Templates(Arc<dyn Opaque>);

trait Opaque {}

impl<T> Opaque for T {}

// SAFETY: the contract of `new`.
unsafe impl Send for Templates {}
// SAFETY: as above.
unsafe impl Sync for Templates {}

impl Templates {
    /// # Safety
    ///
    /// Every clone must stay inside an owner that has the lifetime and the auto traits of an `RwLock<T>`.
    pub(super) unsafe fn new<T>(templates: T) -> Self {
        let erased: Arc<dyn Opaque + '_> = Arc::new(templates);
        // SAFETY: this only extends a lifetime, which the owner then upholds.
        Self(unsafe { std::mem::transmute::<Arc<dyn Opaque + '_>, Arc<dyn Opaque>>(erased) })
    }

    /// # Safety
    ///
    /// `T` must be the type that `new` was given.
    pub(super) unsafe fn get<T>(&self) -> &T {
        // SAFETY: the allocation holds a `T`.
        unsafe { &*Arc::as_ptr(&self.0).cast() }
    }
}

/// One call of a compiled function, without the types of its arguments.
pub(super) trait Call {
    fn bind<'a>(&'a mut self, binding: &mut Binding<'a>);

    fn trace(&self, tracer: &mut Tracer) -> Templates;

    /// Takes the results of a run, in order.
    ///
    /// # Safety
    ///
    /// The templates must come from `trace` on a call of the same type.
    unsafe fn finish(
        &mut self,
        templates: &Templates,
        get_result: &mut dyn FnMut() -> UntypedBuffer,
    );
}

struct Entry {
    instance: Instance,
    templates: Templates,
}

#[derive(Default)]
struct Context {
    workspace: Workspace,
    /// It is empty between runs, and keeps only its allocations.
    binding: Binding<'static>,
    /// A call with the same key needs no lookup.
    last_entry: Option<Arc<Entry>>,
}

pub(super) struct PlanCache {
    pub options: Options,
    pub capacity: usize,
    /// The one that was looked up last comes first.
    entries: Mutex<Vec<Arc<Entry>>>,
    primary_context: Mutex<Context>,
    /// For the threads that find the primary one in use.
    spare_contexts: Mutex<Vec<Context>>,
}

/// What a call does once it has a plan.
pub(super) enum Mode<'a> {
    Plan,
    Run,
    /// `Run`, which waits for a GPU if a step can fail.
    TryRun,
    Profile(&'a mut Option<Profile>),
}

impl PlanCache {
    pub(super) fn new() -> Self {
        Self {
            options: Options::default(),
            capacity: 64,
            entries: Mutex::default(),
            primary_context: Mutex::default(),
            spare_contexts: Mutex::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.entries).len()
    }

    /// The plan of the last call, which must have succeeded while no other was running.
    pub(super) fn get_last_plan(&mut self) -> &Plan {
        let context = self
            .primary_context
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        &context
            .last_entry
            .as_ref()
            .expect("a call that succeeds leaves its entry")
            .instance
            .plan
    }

    fn try_lock_primary(&self) -> Option<MutexGuard<'_, Context>> {
        match self.primary_context.try_lock() {
            Ok(context) => Some(context),
            // A run starts by resetting what a panic can leave behind.
            Err(TryLockError::Poisoned(context)) => Some(context.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Keeps the `count` most recent plans, and frees the memory of the contexts that are not in use.
    pub(super) fn truncate(&self, count: usize) {
        lock(&self.entries).truncate(count);
        lock(&self.spare_contexts).clear();
        if let Some(mut context) = self.try_lock_primary() {
            *context = Context::default();
        }
    }

    /// # Safety
    ///
    /// Every call to one cache must have the same type.
    #[track_caller]
    pub(super) unsafe fn call(&self, call: &mut dyn Call, mode: Mode) -> Result<(), RunError> {
        let location = Location::caller();
        let outcome = match self.try_lock_primary() {
            Some(mut context) => self.call_in(&mut context, call, mode, location),
            None => {
                let mut context = lock(&self.spare_contexts).pop().unwrap_or_default();
                let outcome = self.call_in(&mut context, call, mode, location);
                lock(&self.spare_contexts).push(context);
                outcome
            }
        };
        if outcome
            .as_ref()
            .is_err_and(|failure| failure.error.kind() == ErrorKind::OutOfMemory)
        {
            self.truncate(0);
            clear_caches();
        }
        outcome
    }

    fn call_in(
        &self,
        context: &mut Context,
        call: &mut dyn Call,
        mut mode: Mode,
        location: &'static Location<'static>,
    ) -> Result<(), RunError> {
        let outcome = crate::unwind::catch(|| self.run(context, call, &mut mode, location))
            .map_err(RunError::from)
            .flatten();
        if let (Ok(()), Mode::Run | Mode::TryRun | Mode::Profile(_), Some(entry)) =
            (&outcome, mode, &context.last_entry)
        {
            let mut indices = 0..;
            // SAFETY: this plan has just run, and succeeded. One function makes all the calls to a cache.
            unsafe {
                call.finish(&entry.templates, &mut || {
                    context
                        .workspace
                        .get_result(&entry.instance.plan, indices.next().unwrap_or_default())
                })
            };
        }
        context.workspace.release();
        outcome
    }

    /// Leaves the call's entry in the context.
    #[inline]
    fn run(
        &self,
        context: &mut Context,
        call: &mut dyn Call,
        mode: &mut Mode,
        location: &'static Location<'static>,
    ) -> Result<(), RunError> {
        let mut planned_states = None;
        loop {
            let mut binding: Binding = std::mem::take(&mut context.binding).recycle();
            call.bind(&mut binding);
            if context
                .last_entry
                .as_ref()
                .is_none_or(|entry| entry.instance.key != binding.key)
            {
                context.last_entry = self.find(&binding.key);
            }
            let Some(entry) = &context.last_entry else {
                // Only another thread that resizes a state is a reason to plan twice.
                let states = Some(binding.collect_state_layouts());
                assert!(
                    states != planned_states,
                    "compile: an argument's settings or sizes changed while the function was traced"
                );
                planned_states = states;
                let key = binding.key.clone();
                let inputs = binding.describe();
                context.binding = binding.recycle();
                context.last_entry = Some(self.insert(call, key, inputs, location)?);
                continue;
            };
            let Instance {
                plan, replacements, ..
            } = &entry.instance;
            let outcome = match mode {
                Mode::Plan => Some(Ok(())),
                _ => binding.reserve_states(replacements).then(|| {
                    let mut times = vec![];
                    let completion = match mode {
                        Mode::Profile(_) => Completion::Profile(&mut times),
                        Mode::TryRun => Completion::Wait,
                        _ => Completion::Defer,
                    };
                    // SAFETY: the inputs have the key that the plan was made for, and one cache serves one device.
                    unsafe { context.workspace.run(plan, &mut binding, completion) }?;
                    for &(result, input) in replacements {
                        // SAFETY: the plan has just run, and succeeded.
                        binding
                            .replace(input, unsafe { context.workspace.get_result(plan, result) });
                    }
                    if let Mode::Profile(profile) = mode {
                        **profile = Some(plan.make_profile(times));
                    }
                    Ok(())
                }),
            };
            context.binding = binding.recycle();
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
    }

    fn find(&self, key: &Key) -> Option<Arc<Entry>> {
        let mut entries = lock(&self.entries);
        let position = entries
            .iter()
            .position(|entry| entry.instance.key == *key)?;
        entries[..=position].rotate_right(1);
        Some(entries[0].clone())
    }

    /// It holds no lock while it traces and plans, so two threads may both do that for one key.
    #[cold]
    fn insert(
        &self,
        call: &dyn Call,
        key: Key,
        inputs: Vec<InputInfo>,
        location: &'static Location<'static>,
    ) -> Result<Arc<Entry>, RunError> {
        let known = lock(&self.entries).clone();
        let instances = Vec::from_iter(known.iter().map(|entry| &entry.instance));
        let reusable = known
            .iter()
            .find_map(|entry| Some((entry, entry.instance.guarded.bind(&key, &inputs)?)));
        let (guarded, symbols, templates) = match reusable {
            Some((entry, symbols)) => (
                entry.instance.guarded.clone(),
                symbols,
                entry.templates.clone(),
            ),
            None => {
                let mut tracer = Tracer::new(inputs.clone(), location);
                let templates = call.trace(&mut tracer);
                let recording = tracer.finish()?;
                let symbols = recording.symbols.clone();
                (
                    GuardedProgram::new(recording, &key, &inputs, &instances),
                    symbols,
                    templates,
                )
            }
        };
        let entry = Arc::new(Entry {
            instance: Instance::new(guarded, &symbols, key, &inputs, &instances, self.options)?,
            templates,
        });
        let mut entries = lock(&self.entries);
        entries.retain(|other| other.instance.key != entry.instance.key);
        entries.insert(0, entry.clone());
        let retained_count =
            count_retained(&Vec::from_iter(entries.iter().map(|entry| &entry.instance)));
        entries.truncate(retained_count.min(self.capacity));
        Ok(entry)
    }
}
