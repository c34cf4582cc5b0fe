//! Tensors held by value. Every layout here is a constant, so the kernels' loops unroll.

use super::traits::{Backend, Host, HostMut, Sealed, Storage};
use super::{Recordable, ToOp};
use crate::cpu::{self, Kernel, KernelError, Mode, Output, Update};
use crate::element::{Element, Input};
use crate::error::ShapeError;
use crate::layout::{Layout, SizeRule, Sizes, View};
use crate::shape::Shape;
use crate::storage::{Strided, StridedMut};
use core::convert::Infallible;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// Nested arrays held by value: `Copy`, and never on the heap. A view copies its elements.
///
/// A tensor of more than [`Inline::MAX_BYTES`], or with a run-time dim, fails the build.
///
/// ```
/// # use shapewise::prelude::*;
/// let turn = Matrix::new([[0.0, -1.0], [1.0, 0.0]]);
/// assert_eq!(turn.matmul(turn), [[-1.0, 0.0], [0.0, -1.0]]);
/// assert_eq!(size_of_val(&turn), 4 * size_of::<f64>());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Inline;

impl Inline {
    /// The size of the largest inline tensor: 64 by 64 `f32`s.
    pub const MAX_BYTES: usize = 16 * 1024;

    /// `cargo check` does not evaluate this. A trait bound would, but it would spread to all
    /// generic code.
    pub(crate) const fn assert_fits<S: Shape, T>() {
        assert!(
            S::IS_STATIC,
            "an `Inline` tensor cannot have a run-time dim; use `Heap`"
        );
        let bytes = S::SIZES.count().saturating_mul(size_of::<T>());
        assert!(
            bytes <= Self::MAX_BYTES,
            "this tensor is too large for `Inline`, whose limit is 16 KiB; use `Heap`"
        );
    }

    /// If this returns `Ok`, the array is initialised.
    #[inline(always)]
    fn fill<O: Shape, T: Element, E>(
        array: &mut MaybeUninit<O::Array<T>>,
        write: impl for<'o> FnOnce(Output<'o, T>) -> Result<&'o mut [T], E>,
    ) -> Result<(), E> {
        Self::assert_array_size::<O, T>();
        // SAFETY: `Nested` guarantees that the type is nested arrays of `T`, and
        // `assert_array_size` checked that it has `O::SIZES.count()` elements.
        let slots = unsafe {
            core::slice::from_raw_parts_mut(array.as_mut_ptr().cast(), const { O::SIZES.count() })
        };
        Output::write_all(slots, const { &O::SIZES }, write)
    }

    /// A slice of one axis. Unlike the strided copy, these loops reduce to a few moves.
    #[inline(always)]
    fn copy_range<S: Shape, O: Shape, T: Element>(
        data: &S::Array<T>,
        axis: usize,
        start: usize,
        len: usize,
        step: isize,
    ) -> Option<O::Array<T>> {
        if !(axis < S::RANK && View::is_range_valid(S::SIZES.at(axis), start, len, step)) {
            return None;
        }
        let [outer, size, inner] = S::SIZES.count_around(axis..axis + 1);
        if outer * len * inner != O::SIZES.count() {
            return None;
        }
        let mut result = Self::zeros::<O, T>();
        for block in 0..outer {
            for index in 0..len {
                let row = block * size + start.wrapping_add_signed(index as isize * step);
                O::flat_mut(&mut result)[(block * len + index) * inner..][..inner]
                    .copy_from_slice(&S::flat(data)[row * inner..][..inner]);
            }
        }
        Some(result)
    }

    #[inline(always)]
    fn zeros<O: Shape, T: Element>() -> O::Array<T> {
        Self::assert_array_size::<O, T>();
        O::splat(T::from_bool(false))
    }

    #[inline(always)]
    fn assert_array_size<O: Shape, T: Element>() {
        const {
            Self::assert_fits::<O, T>();
            let is_size_exact = size_of::<O::Array<T>>() == O::SIZES.count() * size_of::<T>();
            assert!(
                is_size_exact,
                "an unnamed axis of an `Inline` tensor can be up to 4096 long; name it with `dims!`"
            );
        }
    }
}

/// The kernel mode whose scratch space is a stack array of the first operand's shape.
pub struct OnStack<S, O = S>(PhantomData<(S, O)>);

impl<S: Shape, O: Shape> Mode for OnStack<S, O> {
    const INLINE: bool = true;
    const FIRST: Sizes = S::SIZES;
    const RESULT: Sizes = O::SIZES;

    #[inline(always)]
    fn scratch<X: Copy + Send + Sync, R>(len: usize, fill: X, f: impl FnOnce(&mut [X]) -> R) -> R {
        f(&mut S::flat_mut(&mut S::splat(fill))[..len])
    }
}

impl Sealed for Inline {}

impl Storage for Inline {
    type Data<S: Shape, T: Element> = S::Array<T>;

    #[inline(always)]
    fn sizes<S: Shape, T: Element>(_: &S::Array<T>) -> &Sizes {
        const { &S::SIZES }
    }

    fn try_read<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Option<Strided<'_, T>> {
        Some(Self::read::<S, T>(data))
    }
}

#[diagnostic::do_not_recommend]
impl Host for Inline {
    type Mode<S: Shape> = OnStack<S>;

    #[inline(always)]
    fn read<S: Shape, T: Element>(data: &S::Array<T>) -> Strided<'_, T> {
        Strided::new(S::flat(data), const { &S::LAYOUT })
    }
}

impl HostMut for Inline {
    #[inline(always)]
    fn write<S: Shape, T: Element>(data: &mut S::Array<T>) -> StridedMut<'_, T> {
        StridedMut::new(S::flat_mut(data), const { &S::LAYOUT })
    }
}

impl Backend for Inline {
    type Ref<'a, T: 'a> = Strided<'a, T>;

    #[inline(always)]
    fn as_operand<S: Shape, T: Element>(data: &S::Array<T>) -> Strided<'_, T> {
        Self::read::<S, T>(data)
    }

    #[inline(always)]
    fn scalar_operand<T>(value: &T) -> Strided<'_, T> {
        Strided::scalar(value)
    }

    #[inline(always)]
    fn share<S: Shape, T: Element>(data: &S::Array<T>) -> S::Array<T> {
        *data
    }

    #[inline(always)]
    fn create<O: Shape, T: Element>(
        _: &Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
    ) -> O::Array<T> {
        let mut array = MaybeUninit::uninit();
        let Ok(()) = Self::fill::<O, T, Infallible>(
            &mut array,
            #[inline(always)]
            |out| Ok(write(out)),
        );
        // SAFETY: `fill` succeeded.
        unsafe { array.assume_init() }
    }

    #[inline(always)]
    fn view<S: Shape, O: Shape, T: Element>(
        data: &S::Array<T>,
        view: &View,
        _: SizeRule,
    ) -> Option<O::Array<T>> {
        match *view {
            View::Slice {
                axis,
                start,
                len,
                step,
            } => return Self::copy_range::<S, O, T>(data, axis, start, len, step),
            View::Select { axis, index } => {
                return Self::copy_range::<S, O, T>(data, axis, index, 1, 1);
            }
            _ => {}
        }
        let source = Self::read::<S, T>(data);
        if view.sizes(source.sizes())? != O::SIZES {
            return None;
        }
        source.with_view(
            view,
            #[inline(always)]
            |viewed| {
                Self::create::<O, T>(
                    &O::SIZES,
                    #[inline(always)]
                    |out| out.copy::<OnStack<S>>(viewed),
                )
            },
        )
    }

    fn views<S: Shape, O: Shape, T: Element>(
        data: &S::Array<T>,
        views: impl Iterator<Item = (View, SizeRule)>,
    ) -> O::Array<T> {
        let mut current = Self::zeros::<O, T>();
        let mut layout = S::LAYOUT;
        if O::LAYOUT.is_empty() {
            return current;
        }
        O::flat_mut(&mut current)[..layout.len()].copy_from_slice(S::flat(data));
        for (view, _) in views {
            let previous = current;
            let viewed = layout
                .view(&view)
                .expect("the caller validated the sizes of the view");
            layout = Layout::dense(viewed.sizes());
            // SAFETY: `copy` writes only initialised values.
            let out = unsafe { StridedMut::new(O::flat_mut(&mut current), &layout).into_uninit() };
            cpu::copy::<OnStack<S>, T>(out, Strided::new(O::flat(&previous), &viewed));
        }
        current
    }

    #[inline(always)]
    fn contiguous<S: Shape, T: Element>(data: &S::Array<T>) -> S::Array<T> {
        *data
    }

    #[inline(always)]
    fn map<O: Shape, X: Input, Y: Input, Z: Input, Op: Recordable<X, Y, Z>>(
        op: Op,
        inputs: (Strided<X>, Strided<Y>, Strided<Z>),
        _: &Sizes,
    ) -> O::Array<Op::Out> {
        let mut array = Self::zeros::<O, Op::Out>();
        // SAFETY: `map` writes only initialised values.
        let out = unsafe { Self::write::<O, Op::Out>(&mut array).into_uninit() };
        cpu::map::<OnStack<O>, X, Y, Z, Op>(&op, out, inputs);
        array
    }

    #[inline(always)]
    fn update<S: Shape, T: Element, Op: Recordable<T, T, Out = T>>(
        op: Op,
        target: &mut S::Array<T>,
        other: Strided<T>,
    ) {
        cpu::update::<OnStack<S>, T, T, Op>(&op, Self::write::<S, T>(target), other);
    }

    #[inline(always)]
    fn run<S: Shape, O: Shape, T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
        kernel: K,
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<Aux>],
        _: &Sizes,
    ) -> Result<O::Array<K::Out>, KernelError> {
        let mut array = MaybeUninit::uninit();
        Self::fill::<O, K::Out, KernelError>(
            &mut array,
            #[inline(always)]
            |out| kernel.run::<OnStack<S, O>>(out, values, auxiliary_inputs),
        )?;
        // SAFETY: `fill` succeeded.
        Ok(unsafe { array.assume_init() })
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
        target: &mut S::Array<T>,
        companions: [&mut R::Array<T>; N],
        values: &[Strided<T>],
        auxiliary_inputs: &[Strided<Aux>],
    ) -> Result<(), KernelError> {
        cpu::apply_update::<OnStack<S>, T, Aux>(
            update,
            S::flat_mut(target),
            &mut companions.map(R::flat_mut),
            const { &S::SIZES },
            values,
            auxiliary_inputs,
        )
    }

    /// Inside a `Result`, the array would be moved in unaligned pieces, which takes longer than a
    /// small op.
    #[inline(always)]
    #[track_caller]
    fn compute<S: Shape, O: Shape, T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
        kernel: K,
        (values, auxiliary_inputs): (&[Strided<T>], &[Strided<Aux>]),
        _: &Sizes,
        make_error: impl FnOnce(KernelError) -> ShapeError,
    ) -> O::Array<K::Out> {
        let mut array = MaybeUninit::uninit();
        if let Err(error) = Self::fill::<O, K::Out, KernelError>(
            &mut array,
            #[inline(always)]
            |out| kernel.run::<OnStack<S, O>>(out, values, auxiliary_inputs),
        ) {
            make_error(error).raise();
        }
        // SAFETY: `fill` succeeded.
        unsafe { array.assume_init() }
    }
}
