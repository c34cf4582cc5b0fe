//! Constructors. Each has two forms: `zeros()` for a static shape, and `zeros_of(shape)` for any.

use super::checks;
use super::tensor::Tensor;
use crate::backend::{Backend, Inline};
use crate::cpu::Output;
use crate::element::{Element, Float, Primitive};
use crate::error::{ShapeError, or_raise};
use crate::layout::{AxisSet, Sizes};
use crate::shape::rules::{ElementCount, FlatLen, SameLength};
use crate::shape::{Dim, IntoShape, Shape, StaticDim, StaticShape};
use generic_array::{ArrayLength, GenericArray};

/// A heap tensor from nested brackets, with the shape of the nesting.
///
/// Elements are `f32` if all of them are float literals without a suffix.
///
/// ```
/// # use shapewise::prelude::*;
/// let x: Tensor<shape![2, 1]> = tensor![[1.0], [2.0]];
/// assert_eq!(x[[1, 0]], 2.0);
/// ```
#[macro_export]
macro_rules! tensor {
    ($($rows:tt)*) => { $crate::__private::tensor!($crate $($rows)*) };
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    pub(super) fn create(
        sizes: &Sizes,
        write: impl for<'o> FnOnce(Output<'o, T>) -> &'o mut [T],
    ) -> Self {
        Self::from_data(B::create::<S, T>(sizes, write))
    }

    /// From nested arrays of exactly this shape.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Rgb = 3 }
    /// assert_eq!(Tensor::<shape![Rgb], u8>::new([255, 128, 0])[[1]], 128);
    /// ```
    #[inline(always)]
    pub fn new(array: S::Array<T>) -> Self
    where
        S: StaticShape,
    {
        const {
            let is_size_exact = size_of::<S::Array<T>>() == S::SIZES.count() * size_of::<T>();
            assert!(
                is_size_exact,
                "an unnamed axis above 4096 has no array type; use `from_slice`"
            );
        }
        Self::__from_literal(S::flat(&array))
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn __from_literal(elements: &[T]) -> Self {
        Self::create(
            const { &S::SIZES },
            #[inline(always)]
            |out| out.copy_from_slice(elements),
        )
    }

    /// Copies elements that are in row-major order. Their count must equal that of `shape`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let x: Tensor<_, i32> = Tensor::from_slice([2, 2], &[1, 2, 3, 4])?;
    /// assert_eq!(x, [[1, 2], [3, 4]]);
    /// # Ok::<(), ShapeError>(())
    /// ```
    #[inline]
    pub fn from_slice(
        shape: impl IntoShape<Shape = S>,
        elements: &[T],
    ) -> Result<Self, ShapeError> {
        let shape = shape.into_shape();
        let sizes = &shape.sizes();
        checks::check_element_count("from_slice", elements.len(), S::named(sizes))?;
        Ok(Self::create(sizes, |out| out.copy_from_slice(elements)).with_factors_of(&shape))
    }

    /// From a flat array in row-major order, whose length the compiler checks.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let x = Tensor::<shape![2, 2], i32>::from_flat(shapewise::generic_array::arr![1, 2, 3, 4]);
    /// assert_eq!(x, [[1, 2], [3, 4]]);
    /// ```
    #[inline]
    pub fn from_flat<Len: ArrayLength + FlatLen<Dim = Given>, Given: SameLength<Count, S>, Count>(
        flat: GenericArray<T, Len>,
    ) -> Self
    where
        S: ElementCount<Len: FlatLen<Dim = Count>>,
    {
        Self::__from_literal(&flat)
    }
}

impl<S: StaticShape, T: Element> Tensor<S, T, Inline> {
    /// Like [`new`](Self::new), but usable in a `const`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// const UP: Vector<3> = Vector::from_array([0.0, 0.0, 1.0]);
    /// assert_eq!(UP.to_array(), [0.0, 0.0, 1.0]);
    /// ```
    pub const fn from_array(array: S::Array<T>) -> Self {
        const { Inline::assert_fits::<S, T>() }
        Self::from_data(array)
    }

    /// The elements, as nested arrays.
    pub const fn to_array(&self) -> S::Array<T> {
        self.0
    }
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// A tensor of this shape, filled with `value`. Unlike `full_of(x.shape(), value)`, it does not
    /// make a compiled function trace again for each size.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 2.0].full_like(true), [true, true]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn full_like<U: Element>(&self, value: U) -> Tensor<S, U, B> {
        Tensor::scalar(value)
            .broadcast_like(self, AxisSet::range(0..S::RANK))
            .contiguous()
    }

    /// [`full_like`](Self::full_like) with 0.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].zeros_like(), [0, 0]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn zeros_like(&self) -> Self {
        self.full_like(T::from_bool(false))
    }

    /// [`full_like`](Self::full_like) with 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![5, 7].ones_like(), [1, 1]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn ones_like(&self) -> Self {
        self.full_like(T::from_bool(true))
    }
}

impl<S: StaticShape, T: Element, B: Backend> Default for Tensor<S, T, B> {
    fn default() -> Self {
        Self::zeros()
    }
}

impl<T: Element, B: Backend> Tensor<(), T, B> {
    /// A tensor of rank 0.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(Tensor::<_>::scalar(2.0).pow(tensor![1.0, 3.0]), [2.0, 8.0]);
    /// ```
    #[inline(always)]
    pub fn scalar(value: T) -> Self {
        Self::full(value)
    }
}

/// Each row gives the arguments, the elements' bound, the backend's constructor, and an example on two elements.
macro_rules! constructors {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $type:ty),*) for $bound:ident = $construct:ident($($source:expr)?), $call:literal $expected:literal;)*) => {
        paste::paste! { $(
            impl<S: Shape, T: $bound, B: Backend> Tensor<S, T, B> {
                $(#[$doc])*
                #[doc = concat!("\n```\n# use shapewise::prelude::*;\nassert_eq!(Tensor::<shape![2]>::", stringify!($name), "(", $call, "), ", $expected, ");\n```")]
                #[inline(always)]
                #[track_caller]
                pub fn $name($($arg: $type),*) -> Self where S: StaticShape {
                    Self::from_data(B::$construct::<S, T>(const { &S::SIZES } $(, $source)?))
                }

                #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") for a shape that is given as a value.")]
                #[doc = concat!("\n```\n# use shapewise::prelude::*;\nassert_eq!(Tensor::<_>::", stringify!($name), "_of([2], ", $call, "), ", $expected, ");\n```")]
                #[inline(always)]
                #[track_caller]
                pub fn [<$name _of>](shape: impl IntoShape<Shape = S>, $($arg: $type),*) -> Self {
                    let shape = shape.into_shape();
                    let sizes = or_raise(Sizes::checked(stringify!($name), &shape.sizes()));
                    Self::from_data(B::$construct::<S, T>(&sizes $(, $source)?)).with_factors_of(&shape)
                }
            }
        )* }
    };
}

constructors! {
    /// All zeros.
    zeros() for Element = full(T::from_bool(false)), "" "[0.0, 0.0]";
    /// All ones.
    ones() for Element = full(T::from_bool(true)), "" "[1.0, 1.0]";
    /// Every element is `value`.
    full(value: T) for Element = full(value), "7.0" "[7.0, 7.0]";
    /// 0, 1, 2, ... in row-major order.
    arange() for Primitive = arange(), "" "[0.0, 1.0]";
    /// Evenly spaced values from `start` to `end`, both included, in row-major order.
    linspace(start: T, end: T) for Float = create(#[inline(always)] |out| fill_linspace(out, start, end)), "1.0, 3.0" "[1.0, 3.0]";
    /// Calls `f` with each index, in row-major order.
    from_fn(f: impl FnMut(S::Index) -> T) for Element = create(#[inline(always)] |out| fill_from_fn(out, f)), "|[i]| i as f32 + 0.5" "[0.5, 1.5]";
}

/// Computes each half from the nearer endpoint, so that `start` and `end` are both exact.
#[inline(always)]
fn fill_linspace<T: Float>(out: Output<'_, T>, start: T, end: T) -> &mut [T] {
    let len = out.sizes.count();
    let [start, end] = [start, end].map(T::cast::<f64>);
    let step_count = len.max(2) as f64 - 1.0;
    // A power of two keeps the step from overflowing or being subnormal, and changes no other result.
    let scale = match start.abs().min(end.abs()) {
        _ if start.abs().max(end.abs()) < 1e-280 => (1u128 << 100) as f64,
        1e280.. => 0.25,
        _ => 1.0,
    };
    let [start, end] = [start * scale, end * scale];
    let step = end / step_count - start / step_count;
    let unscale = scale.recip();
    let elements = out.fill(T::zero());
    let (front, back) = elements.split_at_mut(len.div_ceil(2));
    for (first_step, origin, half) in [(0.0, start, front), (1.0 - (len / 2) as f64, end, back)] {
        // Only the conversion of a 32-bit index to a float vectorises.
        for (chunk_index, chunk) in half.chunks_mut(1 << 30).enumerate() {
            let first_step = first_step + (chunk_index << 30) as f64;
            (0i32..).zip(chunk).for_each(|(position, x)| {
                *x = T::from_f64((origin + step * (first_step + f64::from(position))) * unscale)
            });
        }
    }
    elements
}

#[inline(always)]
fn fill_from_fn<Index: Copy + Default + AsMut<[usize]>, T: Element>(
    out: Output<'_, T>,
    mut f: impl FnMut(Index) -> T,
) -> &mut [T] {
    let sizes = out.sizes;
    let mut index = Index::default();
    out.fill_with(
        #[inline(always)]
        || {
            let value = f(index);
            for (axis, position) in index.as_mut().iter_mut().enumerate().rev() {
                *position += 1;
                if *position < sizes.at(axis) {
                    break;
                }
                *position = 0;
            }
            value
        },
    )
}

impl<N: Dim, T: Element, B: Backend> Tensor<(N, N), T, B> {
    /// The identity matrix.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(Tensor::<shape![2, 2]>::eye(), [[1.0, 0.0], [0.0, 1.0]]);
    /// ```
    #[doc(alias = "identity")]
    #[inline(always)]
    pub fn eye() -> Self
    where
        N: StaticDim,
    {
        Self::eye_of(N::default())
    }

    /// [`eye`](Self::eye) for a side that is given as a value.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(Tensor::<_>::eye_of(Dyn(1)), [[1.0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn eye_of(side: N) -> Self {
        if const { B::IS_TRACED } {
            return Self::ones_of((side, side))
                .keep_triangle(false, 0)
                .keep_triangle(true, 0);
        }
        let sizes = Sizes::new(&[side.size(); 2]);
        Self::create(
            &sizes,
            #[inline(always)]
            |out| {
                let elements = out.fill(T::from_bool(false));
                (0..side.size()).for_each(|position| {
                    elements[position * side.size() + position] = T::from_bool(true)
                });
                elements
            },
        )
        .with_factors_of(&(side, side))
    }
}

/// `f32` on the heap, as in PyTorch. Unlike the `_of` forms, these need no type annotation.
#[cfg(feature = "std")]
pub(super) mod functions {
    use super::{IntoShape, Shape, Tensor};

    /// [`Tensor::zeros`] for `f32`, with the shape as a value.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(zeros([2]), [0.0, 0.0]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn zeros<S: Shape>(shape: impl IntoShape<Shape = S>) -> Tensor<S> {
        Tensor::zeros_of(shape)
    }

    /// [`Tensor::ones`] for `f32`, with the shape as a value.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(ones([2]), [1.0, 1.0]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn ones<S: Shape>(shape: impl IntoShape<Shape = S>) -> Tensor<S> {
        Tensor::ones_of(shape)
    }

    /// [`Tensor::full`] for `f32`, with the shape as a value.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(full([2], 7.0), [7.0, 7.0]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn full<S: Shape>(shape: impl IntoShape<Shape = S>, value: f32) -> Tensor<S> {
        Tensor::full_of(shape, value)
    }

    /// [`Tensor::arange`] for `f32`, with the shape as a value.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(arange([2]), [0.0, 1.0]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn arange<S: Shape>(shape: impl IntoShape<Shape = S>) -> Tensor<S> {
        Tensor::arange_of(shape)
    }
}
