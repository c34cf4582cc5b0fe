//! `Graph` as a backend. Each method only erases types, and leaves the rest to `recorder`.

use super::recorder::{self, Operand};
use super::symbolic::{note_factors_read, note_merged, note_read};
use super::value::{Value, report};
use crate::backend::{Backend, Buffer, OpRef, Recordable, Sealed, Storage, ToOp};
use crate::cpu::{Kernel, KernelError, Output, Update, erase_kernel, erase_update};
use crate::element::{DType, Element, ElementType, Input, Primitive};
use crate::error::ShapeError;
use crate::ir::{Literal, Op};
use crate::layout::{AxisSet, SizeRule, Sizes, View};
use crate::shape::{DimInfo, NamedSizes, Shape};
use crate::storage::UntypedBuffer;
use crate::tensor::Tensor;
use std::panic::Location;

/// The backend of tensors inside [`compile`](crate::compile). An op on them computes nothing, and is only
/// recorded. So they have sizes, but no elements to read.
#[derive(Clone, Copy, Debug)]
pub struct Graph;

type Ref<'a, T> = OpRef<'a, Value, T>;

/// Skips the operands of type `()`, which an op does not use.
#[inline(never)]
fn push_operands<'a, T: Input>(operands: &mut Vec<Operand<'a>>, references: &[Ref<'a, T>]) {
    for reference in references {
        match *reference {
            Ref::Tensor(value, dims) => operands.push(Operand::Tensor(value, dims)),
            Ref::Scalar(_) if ElementType::of::<T>() == ElementType::of::<()>() => {}
            Ref::Scalar(&element) => operands.push(Operand::Scalar(Literal::new(
                UntypedBuffer::scalar(element),
            ))),
        }
    }
}

#[inline(never)]
#[track_caller]
fn record_map<X: Input, Y: Input, Z: Input, M: Recordable<X, Y, Z>>(
    map: M,
    (x, y, z): (Ref<X>, Ref<Y>, Ref<Z>),
    result: NamedSizes,
) -> Value {
    let mut operands = vec![];
    push_operands(&mut operands, &[x]);
    push_operands(&mut operands, &[y]);
    push_operands(&mut operands, &[z]);
    recorder::record_op(
        map.to_op(),
        &operands,
        result,
        ElementType::of::<M::Out>(),
        &mut || map.erase(),
    )
}

#[inline(never)]
#[track_caller]
fn record_kernel<T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
    kernel: K,
    values: &[Ref<T>],
    auxiliary_inputs: &[Ref<Aux>],
    result: NamedSizes,
) -> Value {
    let mut operands = vec![];
    push_operands(&mut operands, values);
    push_operands(&mut operands, auxiliary_inputs);
    recorder::record_op(
        kernel.to_op(),
        &operands,
        result,
        ElementType::of::<K::Out>(),
        &mut || erase_kernel(kernel),
    )
}

#[inline(never)]
#[track_caller]
fn record_update<T: Element, Aux: Element, U: Update<T, Aux> + ToOp>(
    update: U,
    targets: &mut [&mut Value],
    dims: &'static [DimInfo],
    values: &[Ref<T>],
    auxiliary_inputs: &[Ref<Aux>],
) {
    let mut operands = vec![];
    push_operands(&mut operands, values);
    push_operands(&mut operands, auxiliary_inputs);
    recorder::record_update(update.to_op(), targets, dims, operands, &mut || {
        erase_update(update)
    });
}

impl Sealed for Graph {}

impl Storage for Graph {
    type Data<S: Shape, T: Element> = Value;

    #[inline(always)]
    fn sizes<S: Shape, T: Element>(data: &Value) -> &Sizes {
        data.sizes()
    }

    #[inline(always)]
    fn note_read<S: Shape, T: Element>(data: &Value, axes: AxisSet) {
        if const { !S::IS_STATIC } {
            note_read(data, S::DIMS, axes, Location::caller());
        }
    }

    fn note_merged<S: Shape, T: Element>(data: &Value, axis: usize) {
        note_merged(data, S::DIMS[axis].name, axis);
    }

    fn note_factors_read<S: Shape, T: Element>(data: &Value) {
        note_factors_read(data, Location::caller());
    }
}

impl Backend for Graph {
    type Ref<'a, T: 'a> = Ref<'a, T>;

    const IS_TRACED: bool = true;

    #[inline(always)]
    fn as_operand<S: Shape, T: Element>(data: &Value) -> Ref<'_, T> {
        Ref::Tensor(data, S::DIMS)
    }

    #[inline(always)]
    fn scalar_operand<T>(value: &T) -> Ref<'_, T> {
        Ref::Scalar(value)
    }

    #[inline(always)]
    fn share<S: Shape, T: Element>(data: &Value) -> Value {
        data.clone()
    }

    #[track_caller]
    fn create<O: Shape, T: Element>(
        sizes: &Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
    ) -> Value {
        Self::from_buffer::<(), T>(Buffer::create(sizes, write))
    }

    #[inline(always)]
    fn full<O: Shape, T: Element>(sizes: &Sizes, value: T) -> Value {
        recorder::record_full(Literal::scalar(value), O::named(sizes))
    }

    #[inline(always)]
    fn arange<O: Shape, T: Primitive>(sizes: &Sizes) -> Value {
        Tensor::<O, i64, Self>::from_data(recorder::record_arange(O::named(sizes)))
            .cast::<T>()
            .0
    }

    #[inline(always)]
    fn arange_along<S: Shape, O: Shape, T: Element>(like: &Value, axis: usize) -> Value {
        recorder::record_size_op(like, axis, &Sizes::new(&[like.sizes()[axis]]), Op::Iota)
    }

    #[inline(always)]
    fn size_as_scalar<S: Shape, T: Element>(like: &Value, axis: usize) -> Value {
        recorder::record_size_op(like, axis, &Sizes::SCALAR, |dim| Op::Size(dim, DType::I64))
    }

    #[track_caller]
    fn from_buffer<O: Shape, T: Element>(buffer: Buffer<T>) -> Value {
        recorder::record_constant(Literal::new(UntypedBuffer::new(&buffer)))
    }

    #[inline(always)]
    fn view<S: Shape, O: Shape, T: Element>(
        data: &Value,
        view: &View,
        rule: SizeRule,
    ) -> Option<Value> {
        recorder::record_view(data, view, rule, Some(O::DIMS))
    }

    fn views<S: Shape, O: Shape, T: Element>(
        data: &Value,
        views: impl Iterator<Item = (View, SizeRule)>,
    ) -> Value {
        let mut views = views.peekable();
        let mut data = data.clone();
        while let Some((view, rule)) = views.next() {
            data = recorder::record_view(
                &data,
                &view,
                rule,
                views.peek().is_none().then_some(O::DIMS),
            )
            .expect("the sizes were checked");
        }
        data
    }

    #[inline(always)]
    fn broadcast_like<S: Shape, R: Shape, O: Shape, T: Element, U: Element>(
        data: &Value,
        like: &Value,
        added: AxisSet,
        sizes: &Sizes,
    ) -> Value {
        recorder::record_broadcast_like(data, like, added, sizes)
    }

    #[inline(always)]
    fn assume_equal_sizes<S: Shape, R: Shape, T: Element>(
        left: &Value,
        right: &Value,
        axes: AxisSet,
    ) {
        recorder::require_equal_sizes([left, right], axes);
    }

    #[inline(always)]
    fn contiguous<S: Shape, T: Element>(data: &Value) -> Value {
        recorder::record_identity(Op::Copy, &[data])
    }

    #[inline(always)]
    fn map<O: Shape, X: Input, Y: Input, Z: Input, M: Recordable<X, Y, Z>>(
        map: M,
        inputs: (Ref<X>, Ref<Y>, Ref<Z>),
        sizes: &Sizes,
    ) -> Value {
        record_map(map, inputs, O::named(sizes))
    }

    #[inline(always)]
    fn update<S: Shape, T: Element, M: Recordable<T, T, Out = T>>(
        map: M,
        target: &mut Value,
        other: Ref<T>,
    ) {
        *target = record_map(
            map,
            (Ref::Tensor(target, S::DIMS), other, Ref::Scalar(&())),
            S::named(target.sizes()),
        );
    }

    #[inline(always)]
    fn run<S: Shape, O: Shape, T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
        kernel: K,
        values: &[Ref<T>],
        auxiliary_inputs: &[Ref<Aux>],
        sizes: &Sizes,
    ) -> Result<Value, KernelError> {
        Ok(record_kernel(
            kernel,
            values,
            auxiliary_inputs,
            O::named(sizes),
        ))
    }

    #[inline(always)]
    fn modify<
        S: Shape,
        R: Shape,
        T: Element,
        Aux: Element,
        U: Update<T, Aux> + ToOp,
        const N: usize,
    >(
        update: U,
        target: &mut Value,
        companions: [&mut Value; N],
        values: &[Ref<T>],
        auxiliary_inputs: &[Ref<Aux>],
    ) -> Result<(), KernelError> {
        let mut targets = vec![target];
        targets.extend(companions);
        record_update(update, &mut targets, S::DIMS, values, auxiliary_inputs);
        Ok(())
    }

    #[inline(always)]
    fn fail<O: Shape, T: Element>(error: ShapeError) -> Value {
        report(error);
        Value::placeholder(const { &O::SIZES }, ElementType::of::<T>())
    }
}
