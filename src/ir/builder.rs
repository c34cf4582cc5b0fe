//! Appends nodes to a function, and collects the guards that they need.

use super::infer::infer_types;
use super::{DimExpr, Dims, Function, Guard, Node, Op, Origin, TensorType, ValueId, evaluate_dims};
use crate::element::DType;
use crate::layout::Sizes;
use crate::storage::cache::lock;
use rustc_hash::FxHashSet;
use std::panic::Location;
use std::sync::{Mutex, MutexGuard};

/// It is shared, since traced code may use threads and a user's gradient rule runs inside a transform.
#[derive(Default)]
pub(crate) struct Builder(Mutex<BuilderState>);

#[derive(Default)]
pub(crate) struct BuilderState {
    pub function: Function,
    /// The values of the symbols in the call that is being traced. Every guard holds for them.
    pub symbols: Vec<i64>,
    pub guards: FxHashSet<Guard>,
    /// The symbolic sizes that were read as numbers, and where.
    pub reads: Vec<(DimExpr, &'static Location<'static>)>,
}

/// A value of the function that is being built. Nodes that are made from it get its `location`.
#[derive(Clone, Copy)]
pub(crate) struct Var<'a> {
    pub builder: &'a Builder,
    pub id: ValueId,
    pub location: &'static Location<'static>,
}

impl BuilderState {
    pub(crate) fn require(&mut self, guard: Guard) {
        assert!(
            guard.holds(&self.symbols),
            "{guard:?} fails for the traced sizes {:?}",
            self.symbols
        );
        if !guard.is_trivial() {
            self.guards.insert(guard);
        }
    }

    /// Infers the types of a node, and appends it.
    pub(crate) fn push(&mut self, op: Op, inputs: Vec<ValueId>, origin: Origin) -> &Node {
        let mut guards = vec![];
        let input_types = Vec::from_iter(inputs.iter().map(|&input| self.function.get_type(input)));
        let types = infer_types(&op, &input_types, &mut guards);
        guards.into_iter().for_each(|guard| self.require(guard));
        self.function.push(op, inputs, types, origin)
    }

    /// The traced value of a size. The result must not affect the function: use `read_size` for that.
    pub(crate) fn get_hint(&self, dim: &DimExpr) -> usize {
        dim.evaluate_size(&self.symbols).unwrap_or(usize::MAX)
    }

    /// The traced sizes of a value, if they can be counted.
    pub(crate) fn get_sizes(&self, value: ValueId) -> Option<Sizes> {
        evaluate_dims(&self.function.get_type(value).dims, &self.symbols)
    }

    /// The traced value of a size, with a guard that limits the function to it.
    pub(crate) fn read_size(
        &mut self,
        dim: &DimExpr,
        location: &'static Location<'static>,
    ) -> usize {
        let size = self.get_hint(dim);
        if !dim.is_constant() && self.reads.iter().all(|(known, _)| known != dim) {
            self.guards.insert(Guard::Equal(dim.clone(), size.into()));
            self.reads.push((dim.clone(), location));
        }
        size
    }
}

impl Builder {
    pub(crate) fn new(symbols: &[i64]) -> Self {
        Self(Mutex::new(BuilderState {
            symbols: symbols.to_vec(),
            ..BuilderState::default()
        }))
    }

    /// No method of the builder or of a `Var` may be called until the guard is dropped.
    pub(crate) fn lock(&self) -> MutexGuard<'_, BuilderState> {
        lock(&self.0)
    }
}

impl<'a> Var<'a> {
    /// Another value of the same function.
    pub(crate) fn with_id(self, id: ValueId) -> Self {
        Self { id, ..self }
    }

    /// Appends a node with these operands, which need not include `self`, and returns its first result.
    pub(crate) fn emit(self, op: Op, inputs: &[Self]) -> Self {
        let inputs = inputs.iter().map(|input| input.id).collect();
        let id = self
            .builder
            .lock()
            .push(op, inputs, self.location.into())
            .output();
        self.with_id(id)
    }

    /// Appends a node whose first operand is `self`.
    pub(crate) fn apply(self, op: impl Into<Op>, others: &[Self]) -> Self {
        self.emit_with_first(op.into(), others)
    }

    fn emit_with_first(self, op: Op, others: &[Self]) -> Self {
        self.emit(op, &[&[self], others].concat())
    }

    /// The result of the same node that comes `offset` after this one.
    pub(crate) fn get_result(self, offset: usize) -> Self {
        self.with_id(ValueId(self.id.0 + offset as u32))
    }

    pub(crate) fn get_definition(self) -> Node {
        self.builder.lock().function.get_definition(self.id).clone()
    }

    pub(crate) fn get_type(self) -> TensorType {
        self.builder.lock().function.get_type(self.id).clone()
    }

    pub(crate) fn dims(self) -> Dims {
        self.get_type().dims
    }

    pub(crate) fn dim(self, axis: usize) -> DimExpr {
        self.dims()[axis].clone()
    }

    pub(crate) fn rank(self) -> usize {
        self.dims().len()
    }

    /// Transforms do not compute with custom numbers.
    pub(crate) fn dtype(self) -> DType {
        self.get_type()
            .element
            .dtype
            .expect("the element type is built in")
    }

    pub(crate) fn read_size(self, dim: &DimExpr) -> usize {
        self.builder.lock().read_size(dim, self.location)
    }

    /// The value of a constant with one element.
    pub(crate) fn get_constant(self) -> Option<f64> {
        match &self.builder.lock().function.get_definition(self.id).op {
            Op::Constant(literal) => literal.to_f64(),
            _ => None,
        }
    }
}
