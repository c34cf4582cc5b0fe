//! The traits between the typed front end and the backends.
//!
//! The front end checks the operands and computes the sizes of the result. A backend only decides
//! where that result is stored, and when the kernel runs.

use super::arg::Arg;
use super::to_op::{Recordable, ToOp};
use crate::cpu::{Kernel, KernelError, Mode, Output, Update};
use crate::element::{Element, Input, Primitive};
use crate::error::ShapeError;
use crate::layout::{AxisSet, SizeRule, Sizes, View};
use crate::shape::Shape;
use crate::storage::{Strided, StridedMut};
use core::fmt::Debug;

/// Has no public name, so no other crate can implement a backend.
pub trait Sealed {}

/// The storage of a tensor's elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a backend",
    label = "use `Heap` or `Inline`, or add the bound `{Self}: Backend`"
)]
pub trait Storage: Sized + Sealed {
    #[doc(hidden)]
    type Data<S: Shape, T: Element>: Send + Sync;

    #[doc(hidden)]
    fn sizes<S: Shape, T: Element>(data: &Self::Data<S, T>) -> &Sizes;

    /// The caller is about to use the sizes of some axes as numbers, which a trace must guard.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn note_read<S: Shape, T: Element>(_: &Self::Data<S, T>, _: AxisSet) {}

    /// An axis becomes a factor of a product dim.
    #[doc(hidden)]
    #[inline(always)]
    fn note_merged<S: Shape, T: Element>(_: &Self::Data<S, T>, _axis: usize) {}

    /// The caller is about to use the sizes of the factors of a product dim.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn note_factors_read<S: Shape, T: Element>(_: &Self::Data<S, T>) {}

    /// What `Debug` prints in place of elements that `try_read` does not give.
    #[doc(hidden)]
    const PLACEHOLDER: &'static str = "traced";

    /// The elements, if this is a `Host`.
    #[doc(hidden)]
    fn try_read<S: Shape, T: Element>(_: &Self::Data<S, T>) -> Option<Strided<'_, T>> {
        None
    }
}

/// Storage whose elements can be read. Generic code needs it for indexing, iterating and printing.
#[diagnostic::on_unimplemented(
    message = "the elements of a tensor on `{Self}` cannot be read here",
    label = "a traced tensor has none yet; a generic backend needs the bound `Host`"
)]
pub trait Host: Storage {
    #[doc(hidden)]
    type Mode<S: Shape>: Mode;

    #[doc(hidden)]
    fn read<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Strided<'_, T>;
}

/// Storage whose results are known when an op asks, as in `item` and `try_inverse`: a [`Host`], or a GPU.
#[diagnostic::on_unimplemented(
    message = "the elements of a tensor on `{Self}` cannot be read here",
    label = "a traced tensor has none yet; a generic backend needs the bound `Host`"
)]
pub trait Readable: Storage {
    #[doc(hidden)]
    #[track_caller]
    fn read_scalar<T: Element>(data: &Self::Data<(), T>) -> T;
}

#[diagnostic::do_not_recommend]
impl<B: Host> Readable for B {
    #[inline(always)]
    fn read_scalar<T: Element>(data: &Self::Data<(), T>) -> T {
        *Self::read::<(), T>(data)
            .get(&[])
            .expect("a tensor of rank 0 has one element")
    }
}

/// Storage whose elements can be written.
#[diagnostic::on_unimplemented(
    message = "the elements of a tensor on `{Self}` cannot be written here",
    label = "a traced tensor has none yet; a generic backend needs the bound `HostMut`"
)]
pub trait HostMut: Host {
    #[doc(hidden)]
    fn write<S: Shape, T: Element>(data: &mut Self::Data<S, T>) -> StridedMut<'_, T>;
}

pub type Operands<'a, 'b, B, T> = &'a [<B as Backend>::Ref<'b, T>];

/// Storage that can run ops. Code that is generic over `B: Backend` has every op.
///
/// ```
/// # use shapewise::prelude::*;
/// fn energy<S: Shape, B: Backend>(x: &Tensor<S, f32, B>) -> Tensor<(), f32, B> {
///     x.square().sum_all()
/// }
/// assert_eq!(energy(&tensor![3.0, 4.0]).item(), 25.0);
/// assert_eq!(energy(&Vector::new([3.0, 4.0])).item(), 25.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a backend",
    label = "use `Heap` or `Inline`, or add the bound `{Self}: Backend`"
)]
pub trait Backend: Storage + Copy + Debug + Send + Sync + 'static {
    /// A borrowed tensor without its shape type.
    #[doc(hidden)]
    type Ref<'a, T: 'a>: Copy;

    /// Whether ops are only recorded.
    #[doc(hidden)]
    const IS_TRACED: bool = false;

    #[doc(hidden)]
    fn as_operand<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Self::Ref<'_, T>;

    #[doc(hidden)]
    fn scalar_operand<T>(value: &T) -> Self::Ref<'_, T>;

    #[doc(hidden)]
    fn share<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Self::Data<S, T>;

    #[doc(hidden)]
    fn create<O: Shape, T: Element>(
        sizes: &Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
    ) -> Self::Data<O, T>;

    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn full<O: Shape, T: Element>(sizes: &Sizes, value: T) -> Self::Data<O, T> {
        Self::create::<O, T>(
            sizes,
            #[inline(always)]
            |out| out.fill(value),
        )
    }

    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn arange<O: Shape, T: Primitive>(sizes: &Sizes) -> Self::Data<O, T> {
        Self::create::<O, T>(
            sizes,
            #[inline(always)]
            |out| out.fill_with_indices(),
        )
    }

    /// The indices along an axis of `like`. This and the next three let a trace keep a size symbolic.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn arange_along<S: Shape, O: Shape, T: Element>(
        like: &Self::Data<S, T>,
        axis: usize,
    ) -> Self::Data<O, i64> {
        Self::arange::<O, i64>(&Sizes::new(&[Self::sizes::<S, T>(like)[axis]]))
    }

    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn size_as_scalar<S: Shape, T: Element>(
        like: &Self::Data<S, T>,
        axis: usize,
    ) -> Self::Data<(), i64> {
        Self::full::<(), i64>(&Sizes::SCALAR, Self::sizes::<S, T>(like)[axis] as i64)
    }

    /// Broadcasts to `sizes` by adding the axes `added`, whose sizes are those of the same axes of `like`.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn broadcast_like<S: Shape, R: Shape, O: Shape, T: Element, U: Element>(
        data: &Self::Data<S, T>,
        _like: &Self::Data<R, U>,
        added: AxisSet,
        sizes: &Sizes,
    ) -> Self::Data<O, T> {
        let view = View::Broadcast {
            sizes: *sizes,
            added,
            strides: None,
        };
        Self::view::<S, O, T>(data, &view, SizeRule::Given)
            .expect("the caller validated the sizes of the view")
    }

    /// The caller has checked that two tensors have equal sizes on some axes, though no op requires it.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn assume_equal_sizes<S: Shape, R: Shape, T: Element>(
        _: &Self::Data<S, T>,
        _: &Self::Data<R, T>,
        _: AxisSet,
    ) {
    }

    /// Takes ownership of a heap buffer that has the sizes of `O`.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    fn from_buffer<O: Shape, T: Element>(buffer: super::Buffer<T>) -> Self::Data<O, T> {
        let x = buffer.read();
        Self::create::<O, T>(x.sizes(), |out| out.copy::<crate::cpu::OnHeap>(x))
    }

    /// `None` if `view` is invalid for the sizes of `data`.
    #[doc(hidden)]
    #[track_caller]
    fn view<S: Shape, O: Shape, T: Element>(
        data: &Self::Data<S, T>,
        view: &View,
        rule: SizeRule,
    ) -> Option<Self::Data<O, T>>;

    /// Applies a sequence of views, whose intermediate shapes have no types. None may have more
    /// elements than the last.
    #[doc(hidden)]
    #[track_caller]
    fn views<S: Shape, O: Shape, T: Element>(
        data: &Self::Data<S, T>,
        views: impl Iterator<Item = (View, SizeRule)>,
    ) -> Self::Data<O, T>;

    #[doc(hidden)]
    #[track_caller]
    fn contiguous<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Self::Data<S, T>;

    #[doc(hidden)]
    #[track_caller]
    fn map<O: Shape, X: Input, Y: Input, Z: Input, Op: Recordable<X, Y, Z>>(
        op: Op,
        inputs: (Self::Ref<'_, X>, Self::Ref<'_, Y>, Self::Ref<'_, Z>),
        sizes: &Sizes,
    ) -> Self::Data<O, Op::Out>;

    /// `map` on two operands, which may reuse the buffer of an owned one.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn combine<L: Shape, R: Shape, O: Shape, T: Element, Op: Recordable<T, T, Out = T>>(
        op: Op,
        left: Arg<Self::Data<L, T>, T>,
        right: Arg<Self::Data<R, T>, T>,
        sizes: &Sizes,
    ) -> Self::Data<O, T> {
        Self::map::<O, T, T, (), Op>(
            op,
            (
                left.into_operand::<L, Self>(),
                right.into_operand::<R, Self>(),
                Self::scalar_operand(&()),
            ),
            sizes,
        )
    }

    #[doc(hidden)]
    #[track_caller]
    fn update<S: Shape, T: Element, Op: Recordable<T, T, Out = T>>(
        op: Op,
        target: &mut Self::Data<S, T>,
        other: Self::Ref<'_, T>,
    );

    /// `S` is the shape of the first operand.
    #[doc(hidden)]
    #[track_caller]
    fn run<S: Shape, O: Shape, T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
        kernel: K,
        values: &[Self::Ref<'_, T>],
        auxiliary_inputs: &[Self::Ref<'_, Aux>],
        sizes: &Sizes,
    ) -> Result<Self::Data<O, K::Out>, KernelError>;

    /// `companions` are further targets, each with the element count of `target`.
    #[doc(hidden)]
    #[track_caller]
    fn modify<
        S: Shape,
        R: Shape,
        T: Element,
        Aux: Element,
        U: Update<T, Aux> + ToOp,
        const N: usize,
    >(
        update: U,
        target: &mut Self::Data<S, T>,
        companions: [&mut Self::Data<R, T>; N],
        values: &[Self::Ref<'_, T>],
        auxiliary_inputs: &[Self::Ref<'_, Aux>],
    ) -> Result<(), KernelError>;

    /// `run`, which passes a kernel error through `make_error` to `fail`.
    #[doc(hidden)]
    #[track_caller]
    #[inline(always)]
    fn compute<S: Shape, O: Shape, T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
        kernel: K,
        (values, auxiliary_inputs): (Operands<'_, '_, Self, T>, Operands<'_, '_, Self, Aux>),
        sizes: &Sizes,
        make_error: impl FnOnce(KernelError) -> ShapeError,
    ) -> Self::Data<O, K::Out> {
        match Self::run::<S, O, T, Aux, K>(kernel, values, auxiliary_inputs, sizes) {
            Ok(data) => data,
            Err(error) => Self::fail::<O, K::Out>(make_error(error)),
        }
    }

    /// The result of an op whose operands are invalid. An eager backend panics; one that records
    /// ops can defer the error.
    #[doc(hidden)]
    #[track_caller]
    #[inline(always)]
    fn fail<O: Shape, T: Element>(error: ShapeError) -> Self::Data<O, T> {
        error.raise()
    }
}

impl<'a, Data, T: Element> Arg<'a, Data, T> {
    #[inline(always)]
    pub(crate) fn into_operand<S: Shape, B: Backend<Data<S, T> = Data>>(self) -> B::Ref<'a, T> {
        match self {
            Self::Borrowed(data) => B::as_operand::<S, T>(data),
            Self::Owned(data) => B::as_operand::<S, T>(data),
            Self::Scalar(value) => B::scalar_operand(value),
        }
    }

    #[inline(always)]
    pub(crate) fn sizes<S: Shape, B: Storage<Data<S, T> = Data>>(&self) -> &Sizes {
        match self {
            Self::Borrowed(data) => B::sizes::<S, T>(data),
            Self::Owned(data) => B::sizes::<S, T>(data),
            Self::Scalar(_) => &Sizes::SCALAR,
        }
    }
}
