//! A trace, and the values that belong to it.

use crate::element::ElementType;
use crate::error::{ErrorKind, ShapeError};
use crate::ir::{Builder, BuilderState, DimExpr, GradientRoute, Op, ValueId};
use crate::layout::Sizes;
use crate::runtime::{KernelTable, RunError};
use crate::storage::cache::lock;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

/// A user's gradient rule: from the inputs and the gradient of the result to the gradients of the inputs.
pub(super) type CustomRule = Arc<dyn Fn(Vec<Value>, Value) -> Vec<Value> + Send + Sync>;

/// A function that is being recorded. Ops outside `compile` go to a trace without inputs, from which a later trace
/// imports them.
pub(super) struct Trace {
    id: u64,
    pub builder: Builder,
    /// It is locked after the builder, if both are.
    state: Mutex<TraceState>,
    /// Whether `compile` is recording into it.
    is_active: AtomicBool,
}

#[derive(Default)]
pub(super) struct TraceState {
    pub kernels: KernelTable,
    /// `None` for one that was imported after its own trace had ended.
    pub custom_rules: Vec<Option<CustomRule>>,
    /// The sizes that the traced code has read, with the names of their dims.
    pub read_dims: Vec<(Option<&'static str>, DimExpr)>,
    /// The same for the sizes that have become factors of a product dim.
    pub merged_dims: Vec<(Option<&'static str>, DimExpr)>,
    /// The copy of each value of another trace, by the identifier of that trace.
    imports: FxHashMap<(u64, ValueId), ValueId>,
    failure: Option<RunError>,
}

impl TraceState {
    pub(super) fn add_custom_rule(&mut self, rule: Option<CustomRule>) -> usize {
        self.custom_rules.push(rule);
        self.custom_rules.len() - 1
    }
}

/// The data of a traced tensor.
#[derive(Clone)]
pub struct Value(Arc<ValueData>);

struct ValueData {
    /// `None` for a placeholder: the result of an op that failed, or a tensor that is to be filled in.
    definition: Option<(Arc<Trace>, ValueId)>,
    /// Those of the call that is being traced.
    sizes: Sizes,
    element: &'static ElementType,
}

impl Value {
    pub(super) fn placeholder(sizes: &Sizes, element: &'static ElementType) -> Self {
        Self(Arc::new(ValueData {
            definition: None,
            sizes: *sizes,
            element,
        }))
    }

    pub(super) fn sizes(&self) -> &Sizes {
        &self.0.sizes
    }

    pub(super) fn element(&self) -> &'static ElementType {
        self.0.element
    }

    pub(super) fn get_definition(&self) -> Option<(&Arc<Trace>, ValueId)> {
        self.0.definition.as_ref().map(|(trace, id)| (trace, *id))
    }

    pub(super) fn to_placeholder(&self) -> Self {
        Self::placeholder(self.sizes(), self.element())
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

thread_local! {
    /// The traces that this thread is inside, the innermost last.
    static ACTIVE_TRACES: RefCell<Vec<Arc<Trace>>> = const { RefCell::new(vec![]) };
}

fn generate_id() -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Relaxed)
}

fn get_current_trace() -> Option<Arc<Trace>> {
    ACTIVE_TRACES.with_borrow(|traces| traces.last().cloned())
}

/// Keeps the first error of a trace, so that `try_run` can return it. Outside a trace, it panics.
#[cold]
#[track_caller]
pub(super) fn report(error: ShapeError) {
    let Some(trace) = get_current_trace() else {
        error.raise()
    };
    trace.lock().failure.get_or_insert(RunError {
        error,
        location: Some(Location::caller()),
    });
}

/// This thread records into a trace until it is dropped.
pub(super) struct ActiveTrace(pub Arc<Trace>);

impl ActiveTrace {
    pub(super) fn start() -> Self {
        let trace = Trace::new(true);
        ACTIVE_TRACES.with_borrow_mut(|traces| traces.push(trace.clone()));
        Self(trace)
    }

    pub(super) fn check(&self) -> Result<(), RunError> {
        self.0.lock().failure.take().map_or(Ok(()), Err)
    }
}

impl Drop for ActiveTrace {
    fn drop(&mut self) {
        ACTIVE_TRACES.with_borrow_mut(Vec::pop);
        self.0.is_active.store(false, Relaxed);
        // A rule may have captured a value of this trace, which would be a cycle.
        let rules = std::mem::take(&mut self.0.lock().custom_rules);
        drop(rules);
    }
}

impl Trace {
    fn new(is_active: bool) -> Arc<Self> {
        Arc::new(Self {
            id: generate_id(),
            builder: Builder::default(),
            state: Mutex::default(),
            is_active: is_active.into(),
        })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, TraceState> {
        lock(&self.state)
    }

    /// The trace that records an op on these operands. A thread that the traced code spawned has no current trace,
    /// so an operand's comes first.
    pub(super) fn choose<'v>(operands: impl Iterator<Item = &'v Value>) -> Arc<Self> {
        let traces = operands.filter_map(|operand| Some(operand.get_definition()?.0));
        match traces.max_by_key(|trace| (trace.is_active.load(Relaxed), trace.id)) {
            Some(trace) if trace.is_active.load(Relaxed) => trace.clone(),
            newest => get_current_trace()
                .or_else(|| newest.cloned())
                .unwrap_or_else(|| Self::new(false)),
        }
    }

    pub(super) fn wrap(self: &Arc<Self>, builder: &BuilderState, id: ValueId) -> Value {
        let sizes = builder
            .get_sizes(id)
            .expect("the front end has checked that the sizes can be counted");
        Value(Arc::new(ValueData {
            definition: Some((self.clone(), id)),
            sizes,
            element: builder.function.get_type(id).element,
        }))
    }

    /// The identifier of a value in this trace, or `None` once an error is reported.
    #[track_caller]
    pub(super) fn import(&self, value: &Value) -> Option<ValueId> {
        let imported = match value.get_definition() {
            Some((source, id)) if source.id == self.id => return Some(id),
            Some((source, id)) => self
                .copy_subgraph(source, id)
                .ok_or("from another trace; pass it as an argument"),
            None => Err("from a trace that failed"),
        };
        // After a first error, placeholders are expected, and that error is the one to keep.
        let location = Some(Location::caller());
        imported
            .map_err(|reason| {
                let error = ShapeError::with_kind(
                    ErrorKind::Trace,
                    format_args!("compile: the function uses a tensor {reason}"),
                );
                self.lock()
                    .failure
                    .get_or_insert(RunError { error, location });
            })
            .ok()
    }

    /// Copies the nodes behind a value of another trace, unless they include an input.
    #[cold]
    fn copy_subgraph(&self, source: &Self, id: ValueId) -> Option<ValueId> {
        if let Some(&copy) = self.lock().imports.get(&(source.id, id)) {
            return Some(copy);
        }
        // The locks of two traces are never held together.
        let (function, symbols) = {
            let builder = source.builder.lock();
            (builder.function.clone(), builder.symbols.clone())
        };
        let (kernels, custom_rules) = {
            let state = source.lock();
            (state.kernels.clone(), state.custom_rules.clone())
        };
        let nodes = Vec::from_iter(
            function
                .find_reachable(&[id], &|node| &node.inputs)
                .into_iter()
                .map(|index| &function.nodes()[index]),
        );
        if nodes.iter().any(|node| matches!(node.op, Op::Input(_))) {
            return None;
        }
        let mut builder = self.builder.lock();
        let mut state = self.lock();
        for node in nodes {
            if state.imports.contains_key(&(source.id, node.output())) {
                continue;
            }
            let mut op = node.op.specialize(&symbols);
            if let Op::Identity(GradientRoute::Custom(rule)) = &mut op {
                *rule = state.add_custom_rule(custom_rules.get(*rule).cloned().flatten());
            }
            let inputs = node
                .inputs
                .iter()
                .map(|&input| state.imports[&(source.id, input)])
                .collect();
            let copy = builder.push(op, inputs, node.origin).clone();
            if let Some(kernel) = kernels.find_registered(&function, node) {
                state
                    .kernels
                    .register(&builder.function, &copy, &mut || kernel.clone());
            }
            state.imports.extend(
                node.outputs()
                    .map(|output| (source.id, output))
                    .zip(copy.outputs()),
            );
        }
        Some(state.imports[&(source.id, id)])
    }
}
