//! Appends the nodes of tensor ops to a trace. Nothing here is generic, so users' crates compile none of it.

use super::symbolic::Symbolizer;
use super::value::{Trace, Value};
use crate::cpu::ErasedKernel;
use crate::element::{DType, ElementType};
use crate::ir::{BuilderState, DimExpr, Dims, Guard, Literal, Op, Origin, ValueId, ViewOp};
use crate::layout::{AxisSet, SizeRule, Sizes, View};
use crate::shape::{DimInfo, NamedSizes};
use std::panic::Location;
use std::sync::Arc;

pub(super) enum Operand<'a> {
    /// With its declared dims.
    Tensor(&'a Value, &'static [DimInfo]),
    Scalar(Literal),
}

impl Operand<'_> {
    fn as_value(&self) -> Option<&Value> {
        match self {
            Self::Tensor(value, _) => Some(value),
            Self::Scalar(_) => None,
        }
    }
}

struct Recorder<'a> {
    trace: &'a Arc<Trace>,
    builder: &'a mut BuilderState,
    origin: Origin,
}

impl Recorder<'_> {
    fn push(&mut self, op: impl Into<Op>, inputs: &[ValueId]) -> ValueId {
        self.builder
            .push(op.into(), inputs.to_vec(), self.origin)
            .output()
    }

    fn get_dims(&self, value: ValueId) -> Dims {
        self.builder.function.get_type(value).dims.clone()
    }

    fn symbolizer(&mut self) -> Symbolizer<'_> {
        Symbolizer {
            trace: self.trace,
            builder: self.builder,
            location: self.origin.location,
        }
    }

    /// The IR broadcasts any constant 1, but the front end broadcasts only a static one. So where a run-time dim is a
    /// constant 1, the sizes that meet it must stay 1.
    fn guard_broadcast(&mut self, op: &Op, operands: &[Operand], inputs: &[ValueId]) {
        if !(op.is_elementwise() || matches!(op, Op::MatMul | Op::Einsum(_) | Op::Solve)) {
            return;
        }
        for (operand, &input) in operands.iter().zip(inputs) {
            let Operand::Tensor(_, infos) = operand else {
                continue;
            };
            let dims = self.get_dims(input);
            for (offset, _) in infos
                .iter()
                .rev()
                .zip(dims.iter().rev())
                .enumerate()
                .filter(|(_, (info, dim))| info.size.is_none() && dim.is_one())
            {
                for &other in inputs {
                    // Only an einsum can pair axes that are not equally far from the last.
                    for (_, dim) in self.get_dims(other).iter().rev().enumerate().filter(
                        |&(other_offset, _)| other_offset == offset || matches!(op, Op::Einsum(_)),
                    ) {
                        if self.builder.get_hint(dim) == 1 {
                            self.builder
                                .require(Guard::Equal(dim.clone(), DimExpr::ONE));
                        }
                    }
                }
            }
        }
    }
}

/// Runs `record` on the identifiers of the operands. It returns `None` if one of them is unusable.
#[track_caller]
fn with_recorder<R>(
    operands: &[Operand],
    record: impl FnOnce(&mut Recorder, &[ValueId]) -> R,
) -> Option<R> {
    let trace = &Trace::choose(operands.iter().filter_map(Operand::as_value));
    let dims = match operands.first() {
        Some(&Operand::Tensor(_, dims)) => dims,
        _ => &[],
    };
    let origin = Origin {
        location: Location::caller(),
        dims,
    };
    let mut inputs = Vec::with_capacity(operands.len());
    for operand in operands {
        inputs.push(match operand {
            Operand::Tensor(value, _) => trace.import(value)?,
            Operand::Scalar(literal) => trace
                .builder
                .lock()
                .push(Op::Constant(literal.clone()), vec![], origin)
                .output(),
        });
    }
    Some(record(
        &mut Recorder {
            trace,
            builder: &mut trace.builder.lock(),
            origin,
        },
        &inputs,
    ))
}

/// `with_recorder`, for a result whose sizes and element type the front end has computed.
#[track_caller]
fn record_value(
    operands: &[Operand],
    sizes: &Sizes,
    element: &'static ElementType,
    record: &mut dyn FnMut(&mut Recorder, &[ValueId]) -> ValueId,
) -> Value {
    let value = with_recorder(operands, |recorder, inputs| {
        let id = record(recorder, inputs);
        recorder.trace.wrap(recorder.builder, id)
    });
    let value = value.unwrap_or_else(|| Value::placeholder(sizes, element));
    assert!(
        value.sizes() == sizes && value.element() == element,
        "type inference gives {}{:?}, but the front end {element}{sizes:?}",
        value.element(),
        value.sizes()
    );
    value
}

/// Makes the kernel that runs an op, if the trace has none for it yet.
pub(super) type MakeKernel<'a> = &'a mut dyn FnMut() -> ErasedKernel;

#[track_caller]
pub(super) fn record_op(
    mut op: Op,
    operands: &[Operand],
    result: NamedSizes,
    element: &'static ElementType,
    make_kernel: MakeKernel,
) -> Value {
    record_value(operands, result.sizes, element, &mut |recorder, inputs| {
        let first_rank = recorder.builder.function.get_type(inputs[0]).rank();
        op.complete(
            inputs.len(),
            [first_rank, result.sizes.rank()],
            &mut |axis| {
                recorder
                    .symbolizer()
                    .resolve(result.dims[axis], result.sizes[axis])
            },
        );
        recorder.guard_broadcast(&op, operands, inputs);
        let id = recorder.push(op.clone(), inputs);
        let function = &recorder.builder.function;
        recorder
            .trace
            .lock()
            .kernels
            .register(function, function.get_definition(id), make_kernel);
        id
    })
}

/// Replaces each of the `targets` by its updated value.
#[track_caller]
pub(super) fn record_update(
    op: Op,
    targets: &mut [&mut Value],
    dims: &'static [DimInfo],
    operands: Vec<Operand>,
    make_kernel: MakeKernel,
) {
    let sources = Vec::from_iter(targets.iter().map(|target| (**target).clone()));
    let operands = Vec::from_iter(
        sources
            .iter()
            .enumerate()
            .map(|(index, source)| Operand::Tensor(source, if index == 0 { dims } else { &[] }))
            .chain(operands),
    );
    let first = record_op(
        op,
        &operands,
        NamedSizes {
            sizes: sources[0].sizes(),
            dims,
        },
        sources[0].element(),
        make_kernel,
    );
    for (index, target) in (0..).zip(targets) {
        **target = match first.get_definition() {
            Some((trace, id)) => trace.wrap(&trace.builder.lock(), ValueId(id.0 + index)),
            None => target.to_placeholder(),
        };
    }
}

/// Records an op whose result has the type of its first operand, and which needs no kernel.
#[track_caller]
pub(super) fn record_identity(op: Op, values: &[&Value]) -> Value {
    let operands = Vec::from_iter(values.iter().map(|value| Operand::Tensor(value, &[])));
    record_value(
        &operands,
        values[0].sizes(),
        values[0].element(),
        &mut |recorder, inputs| recorder.push(op.clone(), inputs),
    )
}

#[track_caller]
pub(super) fn record_constant(literal: Literal) -> Value {
    let sizes = *literal.layout().sizes();
    let element = literal.element();
    record_value(
        &[Operand::Scalar(literal)],
        &sizes,
        element,
        &mut |_, inputs| inputs[0],
    )
}

/// A run fills it, so that no plan stores a large one. Constant folding stores a small one.
#[track_caller]
pub(super) fn record_full(scalar: Literal, result: NamedSizes) -> Value {
    let element = scalar.element();
    record_value(
        &[Operand::Scalar(scalar)],
        result.sizes,
        element,
        &mut |recorder, inputs| {
            if result.dims.is_empty() {
                return inputs[0];
            }
            let dims = recorder.symbolizer().resolve_all(result.dims, result.sizes);
            let broadcast = recorder.push(
                ViewOp::Broadcast {
                    added: AxisSet::range(0..dims.len()),
                    dims,
                },
                inputs,
            );
            recorder.push(Op::Copy, &[broadcast])
        },
    )
}

/// The `i64` indices of a tensor's elements in row-major order.
#[track_caller]
pub(super) fn record_arange(result: NamedSizes) -> Value {
    record_value(&[], result.sizes, DType::I64.into(), &mut |recorder, _| {
        let dims = recorder.symbolizer().resolve_all(result.dims, result.sizes);
        let indices = recorder.push(Op::Iota(DimExpr::product(&dims)), &[]);
        recorder.push(ViewOp::Reshape(dims), &[indices])
    })
}

/// Records an `i64` op whose only attribute is the size of an axis of `like`.
#[track_caller]
pub(super) fn record_size_op(
    like: &Value,
    axis: usize,
    sizes: &Sizes,
    make_op: fn(DimExpr) -> Op,
) -> Value {
    record_value(
        &[Operand::Tensor(like, &[])],
        sizes,
        DType::I64.into(),
        &mut |recorder, inputs| {
            let dim = recorder.get_dims(inputs[0])[axis].clone();
            recorder.push(make_op(dim), &[])
        },
    )
}

/// `None` if the view does not fit. The result has the declared dims `infos`, unless it is an intermediate one.
#[track_caller]
pub(super) fn record_view(
    source: &Value,
    view: &View,
    rule: SizeRule,
    infos: Option<&'static [DimInfo]>,
) -> Option<Value> {
    let sizes = &view.sizes(source.sizes())?;
    let infos = infos.unwrap_or(NamedSizes::unnamed(sizes).dims);
    DimInfo::matches_sizes(infos, sizes).then_some(())?;
    Some(record_value(
        &[Operand::Tensor(source, &[])],
        sizes,
        source.element(),
        &mut |recorder, inputs| {
            let dims = recorder.get_dims(inputs[0]);
            let view = recorder.symbolizer().symbolize(&dims, view, rule, infos);
            recorder.push(view, inputs)
        },
    ))
}

/// Adds the axes `added`, each with the size that `like` has there.
#[track_caller]
pub(super) fn record_broadcast_like(
    source: &Value,
    like: &Value,
    added: AxisSet,
    sizes: &Sizes,
) -> Value {
    record_value(
        &[Operand::Tensor(source, &[]), Operand::Tensor(like, &[])],
        sizes,
        source.element(),
        &mut |recorder, inputs| {
            let mut dims = recorder.get_dims(inputs[0]).to_vec();
            let like = recorder.get_dims(inputs[1]);
            (0..like.len())
                .filter(|&axis| added.has(axis))
                .for_each(|axis| dims.insert(axis, like[axis].clone()));
            recorder.push(
                ViewOp::Broadcast {
                    dims: dims.into(),
                    added,
                },
                &inputs[..1],
            )
        },
    )
}

/// Requires that two values have equal sizes on some axes, as the traced ones do.
#[track_caller]
pub(super) fn require_equal_sizes(values: [&Value; 2], axes: AxisSet) {
    with_recorder(
        &values.map(|value| Operand::Tensor(value, &[])),
        |recorder, inputs| {
            let [left, right] = [0, 1].map(|index| recorder.get_dims(inputs[index]));
            (0..left.len())
                .filter(|&axis| axes.has(axis))
                .for_each(|axis| {
                    recorder
                        .builder
                        .require(Guard::Equal(left[axis].clone(), right[axis].clone()))
                });
        },
    );
}
