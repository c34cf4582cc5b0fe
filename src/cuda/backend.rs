//! `Cuda` as a backend. Each method only erases types, and leaves the rest to `eager`.

use super::Cuda;
use super::buffer::DeviceBuffer;
use super::eager::{self, Operand};
use crate::backend::{
    AnyBuffer, Backend, Buffer, Device, Heap, OpRef, Operands, Readable, Recordable, Sealed,
    Storage, Target, ToOp,
};
use crate::cpu::{Kernel, KernelError, Output, Update};
use crate::element::{Element, ElementType, Input, Primitive};
use crate::error::{ErrorKind, ShapeError};
use crate::ir::Op;
use crate::layout::{SizeRule, Sizes, View};
use crate::runtime::Completion;
use crate::shape::{Dyn, Shape};
use crate::storage::UntypedBuffer;
use crate::tensor::Tensor;

type Ref<'a, T> = OpRef<'a, DeviceBuffer, T>;

/// Uploads the scalars, and skips the operands of type `()`, which an op does not use.
#[track_caller]
fn collect_operands<T: Input>(references: &[Ref<T>]) -> Vec<Operand> {
    let mut operands = vec![];
    for reference in references {
        match *reference {
            Ref::Tensor(buffer, dims) => operands.push((buffer.clone(), dims)),
            Ref::Scalar(_) if ElementType::of::<T>() == ElementType::of::<()>() => {}
            Ref::Scalar(&element) => {
                operands.push((DeviceBuffer::upload(&UntypedBuffer::scalar(element)), &[]))
            }
        }
    }
    operands
}

#[track_caller]
fn chain_operands<T: Input, Aux: Input>(
    values: &[Ref<T>],
    auxiliary_inputs: &[Ref<Aux>],
) -> Vec<Operand> {
    let mut operands = collect_operands(values);
    operands.append(&mut collect_operands(auxiliary_inputs));
    operands
}

impl Sealed for Cuda {}

impl Storage for Cuda {
    type Data<S: Shape, T: Element> = DeviceBuffer;

    const PLACEHOLDER: &'static str = "on Cuda";

    fn sizes<S: Shape, T: Element>(data: &DeviceBuffer) -> &Sizes {
        data.layout().sizes()
    }
}

#[diagnostic::do_not_recommend]
impl Readable for Cuda {
    fn read_scalar<T: Element>(data: &DeviceBuffer) -> T {
        Heap::read_scalar::<T>(&data.download().typed())
    }
}

#[diagnostic::do_not_recommend]
impl Device for Cuda {
    const TARGET: Target = Target::Cuda;

    fn erase<S: Shape, T: Element>(data: &DeviceBuffer) -> &dyn AnyBuffer {
        data
    }

    fn erase_mut<S: Shape, T: Element>(data: &mut DeviceBuffer) -> &mut dyn AnyBuffer {
        data
    }

    fn from_untyped<S: Shape, T: Element>(buffer: UntypedBuffer) -> DeviceBuffer {
        buffer.check_type(ElementType::of::<T>(), false);
        DeviceBuffer(buffer)
    }

    #[track_caller]
    fn to_buffer<S: Shape, T: Element>(data: &DeviceBuffer) -> Buffer<T> {
        data.download().typed()
    }
}

impl Backend for Cuda {
    type Ref<'a, T: 'a> = Ref<'a, T>;

    fn as_operand<S: Shape, T: Element>(data: &DeviceBuffer) -> Ref<'_, T> {
        Ref::Tensor(data, S::DIMS)
    }

    fn scalar_operand<T>(value: &T) -> Ref<'_, T> {
        Ref::Scalar(value)
    }

    fn share<S: Shape, T: Element>(data: &DeviceBuffer) -> DeviceBuffer {
        data.clone()
    }

    #[track_caller]
    fn create<O: Shape, T: Element>(
        sizes: &Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
    ) -> DeviceBuffer {
        DeviceBuffer::from_host(&Buffer::create(sizes, write))
    }

    fn full<O: Shape, T: Element>(sizes: &Sizes, value: T) -> DeviceBuffer {
        let broadcast = DeviceBuffer::upload(&UntypedBuffer::scalar(value))
            .view(&View::broadcast(&Sizes::SCALAR, sizes));
        broadcast
            .expect("a scalar broadcasts to any sizes")
            .contiguous()
    }

    fn arange<O: Shape, T: Primitive>(sizes: &Sizes) -> DeviceBuffer {
        let len = sizes.count();
        let indices = Tensor::<(Dyn,), i64, Self>::from_data(eager::compute(
            Op::Iota(len.into()),
            vec![],
            &Sizes::new(&[len]),
        ));
        indices
            .cast::<T>()
            .0
            .view(&View::Reshape(*sizes))
            .expect("the element count is unchanged")
    }

    #[track_caller]
    fn from_buffer<O: Shape, T: Element>(buffer: Buffer<T>) -> DeviceBuffer {
        DeviceBuffer::from_host(&buffer)
    }

    fn view<S: Shape, O: Shape, T: Element>(
        data: &DeviceBuffer,
        view: &View,
        _: SizeRule,
    ) -> Option<DeviceBuffer> {
        data.view(view)
    }

    fn views<S: Shape, O: Shape, T: Element>(
        data: &DeviceBuffer,
        views: impl Iterator<Item = (View, SizeRule)>,
    ) -> DeviceBuffer {
        views.fold(data.clone(), |data, (view, _)| {
            data.view(&view)
                .expect("the caller validated the sizes of the view")
        })
    }

    fn contiguous<S: Shape, T: Element>(data: &DeviceBuffer) -> DeviceBuffer {
        data.contiguous()
    }

    fn map<O: Shape, X: Input, Y: Input, Z: Input, M: Recordable<X, Y, Z>>(
        map: M,
        (x, y, z): (Ref<X>, Ref<Y>, Ref<Z>),
        sizes: &Sizes,
    ) -> DeviceBuffer {
        let mut operands = chain_operands(&[x], &[y]);
        operands.append(&mut collect_operands(&[z]));
        eager::compute(map.to_op(), operands, sizes)
    }

    fn update<S: Shape, T: Element, M: Recordable<T, T, Out = T>>(
        map: M,
        target: &mut DeviceBuffer,
        other: Ref<T>,
    ) {
        let operands = collect_operands(&[Ref::Tensor(target, S::DIMS), other]);
        *target = eager::compute(map.to_op(), operands, target.layout().sizes());
    }

    /// Its caller wants the error now, so it waits if the op can fail.
    fn run<S: Shape, O: Shape, T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
        kernel: K,
        values: &[Ref<T>],
        auxiliary_inputs: &[Ref<Aux>],
        sizes: &Sizes,
    ) -> Result<DeviceBuffer, KernelError> {
        let op = kernel.to_op();
        let completion = if matches!(op, Op::Solve | Op::Cholesky) {
            Completion::Wait
        } else {
            Completion::Defer
        };
        let location = std::panic::Location::caller();
        match eager::try_compute(
            op,
            chain_operands(values, auxiliary_inputs),
            sizes,
            completion,
        ) {
            Ok(result) => Ok(result),
            Err(failure)
                if failure.location == Some(location)
                    && let ErrorKind::Linalg(error) = failure.error.kind() =>
            {
                Err(KernelError::Linalg(error))
            }
            Err(failure) => failure.throw(),
        }
    }

    fn compute<S: Shape, O: Shape, T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
        kernel: K,
        (values, auxiliary_inputs): (Operands<'_, '_, Self, T>, Operands<'_, '_, Self, Aux>),
        sizes: &Sizes,
        _: impl FnOnce(KernelError) -> ShapeError,
    ) -> DeviceBuffer {
        eager::compute(
            kernel.to_op(),
            chain_operands(values, auxiliary_inputs),
            sizes,
        )
    }

    fn modify<
        S: Shape,
        R: Shape,
        T: Element,
        Aux: Element,
        U: Update<T, Aux> + ToOp,
        const N: usize,
    >(
        update: U,
        target: &mut DeviceBuffer,
        companions: [&mut DeviceBuffer; N],
        values: &[Ref<T>],
        auxiliary_inputs: &[Ref<Aux>],
    ) -> Result<(), KernelError> {
        let mut targets = vec![target];
        targets.extend(companions);
        eager::update(
            update.to_op(),
            &mut targets,
            S::DIMS,
            chain_operands(values, auxiliary_inputs),
        );
        Ok(())
    }
}
