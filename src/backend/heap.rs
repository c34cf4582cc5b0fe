//! The default backend. Each method only erases the shape type.

use super::traits::{Sealed, Storage};
use crate::element::Element;
use crate::layout::Sizes;
use crate::shape::Shape;

/// A shared, copy-on-write buffer and a layout. Clones and views copy nothing.
///
/// Without `std` it is still the default type parameter, but no such tensor can be made.
#[derive(Clone, Copy, Debug)]
pub struct Heap;

impl Sealed for Heap {}

#[cfg(not(feature = "std"))]
impl Storage for Heap {
    type Data<S: Shape, T: Element> = core::convert::Infallible;

    fn sizes<S: Shape, T: Element>(data: &Self::Data<S, T>) -> &Sizes {
        match *data {}
    }
}

#[cfg(feature = "std")]
const _: () = {
    use super::arg::Arg;
    use super::buffer::Buffer;
    use super::traits::{Backend, Host, HostMut};
    use super::{Recordable, ToOp};
    use crate::cpu::{Kernel, KernelError, OnHeap, Output, Update, apply_update};
    use crate::element::Input;
    use crate::layout::{SizeRule, View};
    use crate::storage::{Strided, StridedMut};

    impl Storage for Heap {
        type Data<S: Shape, T: Element> = Buffer<T>;

        #[inline(always)]
        fn sizes<S: Shape, T: Element>(data: &Buffer<T>) -> &Sizes {
            data.read().sizes()
        }

        fn try_read<S: Shape, T: Element>(data: &Self::Data<S, T>) -> Option<Strided<'_, T>> {
            Some(Self::read::<S, T>(data))
        }
    }

    #[diagnostic::do_not_recommend]
    impl Host for Heap {
        type Mode<S: Shape> = OnHeap;

        #[inline(always)]
        fn read<S: Shape, T: Element>(data: &Buffer<T>) -> Strided<'_, T> {
            data.read()
        }
    }

    impl HostMut for Heap {
        #[inline(always)]
        fn write<S: Shape, T: Element>(data: &mut Buffer<T>) -> StridedMut<'_, T> {
            data.write()
        }
    }

    impl Backend for Heap {
        type Ref<'a, T: 'a> = Strided<'a, T>;

        #[inline(always)]
        fn as_operand<S: Shape, T: Element>(data: &Buffer<T>) -> Strided<'_, T> {
            data.read()
        }

        #[inline(always)]
        fn scalar_operand<T>(value: &T) -> Strided<'_, T> {
            Strided::scalar(value)
        }

        #[inline(always)]
        fn share<S: Shape, T: Element>(data: &Buffer<T>) -> Buffer<T> {
            data.clone()
        }

        fn from_buffer<O: Shape, T: Element>(buffer: Buffer<T>) -> Buffer<T> {
            buffer
        }

        #[inline(always)]
        #[track_caller]
        fn create<O: Shape, T: Element>(
            sizes: &Sizes,
            write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
        ) -> Buffer<T> {
            Buffer::create(sizes, write)
        }

        #[inline(always)]
        fn view<S: Shape, O: Shape, T: Element>(
            data: &Buffer<T>,
            view: &View,
            _: SizeRule,
        ) -> Option<Buffer<T>> {
            data.view(view)
        }

        #[inline(always)]
        fn views<S: Shape, O: Shape, T: Element>(
            data: &Buffer<T>,
            views: impl Iterator<Item = (View, SizeRule)>,
        ) -> Buffer<T> {
            views.fold(data.clone(), |data, (view, _)| {
                data.view(&view)
                    .expect("the caller validated the sizes of the view")
            })
        }

        #[inline(always)]
        fn contiguous<S: Shape, T: Element>(data: &Buffer<T>) -> Buffer<T> {
            data.contiguous()
        }

        #[inline(always)]
        #[track_caller]
        fn map<O: Shape, X: Input, Y: Input, Z: Input, Op: Recordable<X, Y, Z>>(
            op: Op,
            inputs: (Strided<X>, Strided<Y>, Strided<Z>),
            sizes: &Sizes,
        ) -> Buffer<Op::Out> {
            Buffer::map(op, inputs, sizes)
        }

        #[inline(always)]
        #[track_caller]
        fn combine<L: Shape, R: Shape, O: Shape, T: Element, Op: Recordable<T, T, Out = T>>(
            op: Op,
            left: Arg<Buffer<T>, T>,
            right: Arg<Buffer<T>, T>,
            sizes: &Sizes,
        ) -> Buffer<T> {
            Buffer::combine(op, left, right, sizes)
        }

        #[inline(always)]
        fn update<S: Shape, T: Element, Op: Recordable<T, T, Out = T>>(
            op: Op,
            target: &mut Buffer<T>,
            other: Strided<T>,
        ) {
            target.update(op, other);
        }

        #[inline(always)]
        #[track_caller]
        fn run<S: Shape, O: Shape, T: Element, Aux: Element, K: Kernel<T, Aux> + ToOp>(
            kernel: K,
            values: &[Strided<T>],
            auxiliary_inputs: &[Strided<Aux>],
            sizes: &Sizes,
        ) -> Result<Buffer<K::Out>, KernelError> {
            Buffer::run(kernel, values, auxiliary_inputs, sizes)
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
            target: &mut Buffer<T>,
            companions: [&mut Buffer<T>; N],
            values: &[Strided<T>],
            auxiliary_inputs: &[Strided<Aux>],
        ) -> Result<(), KernelError> {
            let sizes = *target.read().sizes();
            apply_update::<OnHeap, T, Aux>(
                update,
                target.write_slice(),
                &mut companions.map(Buffer::write_slice),
                &sizes,
                values,
                auxiliary_inputs,
            )
        }
    }
};
