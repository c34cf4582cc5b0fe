//! Ops that select and reorder elements, written once for tensors and for borrowed views.
//!
//! On the heap they copy nothing. None can make two indices share an element, so they are safe on
//! a mutable view.

use super::tensor::Tensor;
use crate::backend::Backend;
use crate::element::Element;
use crate::error::ShapeError;
use crate::layout::{SizeRule, Sizes, View};
use crate::shape::rules::{
    AxisOf, AxisParts, Contains, NewAxisOf, Permute, SameSize, Square, Squeezable, Stepped, Swap,
};
use crate::shape::{Axis, Dim, One, Shape, StaticDim, op};

/// What a view can be taken of: a `&Tensor`, a `&TensorView`, or a `TensorViewMut` by value.
pub trait Viewable<S: Shape>: Sized {
    /// The same kind of tensor with another shape.
    type With<O: Shape>;

    #[doc(hidden)]
    fn source(&self) -> &Sizes;

    #[doc(hidden)]
    #[track_caller]
    fn reindex<O: Shape>(self, op: &str, view: &View) -> Self::With<O>;

    /// `reindex`, for a view whose sizes the `SizeRule` derives from those of the source.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn reindex_by<O: Shape>(self, op: &str, view: &View, _: SizeRule) -> Self::With<O> {
        self.reindex(op, view)
    }

    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn read_source_size(&self, axis: usize) -> usize {
        self.source()[axis]
    }

    /// The result of an invalid view.
    #[doc(hidden)]
    #[track_caller]
    fn fail<O: Shape>(self, error: ShapeError) -> Self::With<O> {
        error.raise()
    }

    /// # Safety
    ///
    /// The elements that are used through the copy must not be used through `self` or another copy.
    #[doc(hidden)]
    unsafe fn duplicate(&self) -> Self;
}

impl<S: Shape, T: Element, B: Backend> Viewable<S> for &Tensor<S, T, B> {
    type With<O: Shape> = Tensor<O, T, B>;

    #[inline(always)]
    fn source(&self) -> &Sizes {
        self.named().sizes
    }

    #[inline(always)]
    fn reindex<O: Shape>(self, op: &str, view: &View) -> Tensor<O, T, B> {
        self.apply_view(op, view)
    }

    #[inline(always)]
    fn reindex_by<O: Shape>(self, op: &str, view: &View, rule: SizeRule) -> Tensor<O, T, B> {
        self.apply_view_by(op, view, rule)
    }

    #[inline(always)]
    fn read_source_size(&self, axis: usize) -> usize {
        self.read_size(axis)
    }

    fn fail<O: Shape>(self, error: ShapeError) -> Tensor<O, T, B> {
        Tensor::from_error(error)
    }

    #[inline(always)]
    unsafe fn duplicate(&self) -> Self {
        self
    }
}

/// Views whose ranges are types. They panic if the range is out of bounds for a run-time dim.
pub trait ViewOps<S: Shape, W, O>: Viewable<S> {
    /// Exchanges the last two axes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2, 3]].t(), [[1], [2], [3]]);
    /// ```
    #[doc(alias = "mT", alias = "matrix_transpose")]
    #[inline(always)]
    #[track_caller]
    fn t(self) -> Self::With<O>
    where
        S: Swap<Axis<-2>, Axis<-1>, W, Out = O>,
        O: Shape,
    {
        self.transpose::<Axis<-2>, Axis<-1>>()
    }

    /// Exchanges two axes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(zeros([2, 3, 4]).transpose::<Axis<0>, Axis<1>>().sizes(), [3, 2, 4]);
    /// ```
    #[doc(alias = "swapaxes", alias = "swapdims")]
    #[inline(always)]
    #[track_caller]
    fn transpose<First, Second>(self) -> Self::With<O>
    where
        S: Swap<First, Second, W, Out = O>,
        O: Shape,
    {
        self.reindex(
            "transpose",
            const { &View::swap(S::RANK, <S as Swap<First, Second, W>>::AXES) },
        )
    }

    /// Puts the axes in the given order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(zeros([2, 3, 4]).permute::<Axes3<2, 0, 1>>().sizes(), [4, 2, 3]);
    /// ```
    #[doc(alias = "permute_dims", alias = "moveaxis", alias = "movedim")]
    #[inline(always)]
    #[track_caller]
    fn permute<Order>(self) -> Self::With<O>
    where
        S: Permute<Order, W, Out = O>,
        O: Shape,
    {
        self.reindex("permute", const { &View::Permute(Sizes::new(S::ORDER)) })
    }

    /// Reverses an axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].flip::<Axis<0>>(), [3, 2, 1]);
    /// ```
    #[doc(alias = "flipud", alias = "fliplr")]
    #[inline(always)]
    #[track_caller]
    fn flip<Ax: AxisOf<S, W, op::flip, Removed = O>>(self) -> Self::With<S>
    where
        O: Shape,
    {
        let view = View::flip(self.source(), Ax::INDEX);
        self.reindex_by("flip", &view, SizeRule::Unchanged)
    }

    /// Keeps `Len` indices of an axis, from `Start`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4].narrow::<Axis<0>, dim![1], dim![2]>(), [2, 3]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time axis is too short.
    #[inline(always)]
    #[track_caller]
    fn narrow<Ax: AxisOf<S, W, op::narrow, With<Len> = O>, Start: StaticDim, Len: StaticDim>(
        self,
    ) -> Self::With<O>
    where
        W: AxisParts<S, Ax, op::narrow, Dim: Contains<Start, Len>>,
        O: Shape,
    {
        self.reindex(
            "narrow",
            const {
                &View::Slice {
                    axis: Ax::INDEX,
                    start: Start::SIZE,
                    len: Len::SIZE,
                    step: 1,
                }
            },
        )
    }

    /// Removes an axis by fixing its index.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].select::<Axis<1>>(0), [1, 3]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the index is past the end.
    #[inline(always)]
    #[track_caller]
    fn select<Ax: AxisOf<S, W, op::select, Removed = O>>(self, index: usize) -> Self::With<O>
    where
        O: Shape,
    {
        self.reindex(
            "select",
            &View::Select {
                axis: Ax::INDEX,
                index,
            },
        )
    }

    /// The slices along an axis, in order. Those of a mutable view are mutable.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!(tensor![[1, 2], [3, 4]].axis_iter::<Axis<1>>().eq([[1, 3], [2, 4]]));
    /// ```
    #[doc(alias = "unbind", alias = "unstack")]
    #[inline(always)]
    #[track_caller]
    fn axis_iter<Ax: AxisOf<S, W, op::axis_iter, Removed = O>>(
        self,
    ) -> impl ExactSizeIterator<Item = Self::With<O>> + DoubleEndedIterator
    where
        O: Shape,
    {
        // SAFETY: a range yields each index once.
        (0..self.read_source_size(Ax::INDEX)).map(unsafe { make_slice_selector(self, Ax::INDEX) })
    }

    /// [`axis_iter`](Self::axis_iter) as a parallel iterator, with the feature `rayon`.
    ///
    /// ```
    /// # use shapewise::{prelude::*, rayon::prelude::*};
    /// let mut x = ones([2, 2]);
    /// x.view_mut().par_axis_iter::<Axis<0>>().enumerate().for_each(|(index, mut row)| row *= index as f32);
    /// assert_eq!(x, [[0.0, 0.0], [1.0, 1.0]]);
    /// ```
    #[cfg(feature = "rayon")]
    fn par_axis_iter<Ax: AxisOf<S, W, op::axis_iter, Removed = O>>(
        self,
    ) -> impl rayon::iter::IndexedParallelIterator<Item = Self::With<O>>
    where
        Self: Send + Sync,
        Self::With<O>: Send,
        O: Shape,
    {
        use rayon::prelude::*;
        let indices = (0..self.read_source_size(Ax::INDEX)).into_par_iter();
        // SAFETY: a range yields each index once.
        indices.map(unsafe { make_slice_selector(self, Ax::INDEX) })
    }

    /// The diagonal of the last two axes, which have the same dim.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].diagonal(), [1, 4]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn diagonal(self) -> Self::With<O>
    where
        S: Square<op::diagonal, Side = W> + Shape<DropLast = O>,
        O: Shape,
    {
        self.reindex("diagonal", const { &View::diagonal(S::RANK) })
    }

    /// Removes an axis of size 1.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1], [2]].squeeze::<Axis<1>>(), [1, 2]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time axis does not have size 1.
    #[inline(always)]
    #[track_caller]
    fn squeeze<Ax: AxisOf<S, W, op::squeeze, Removed = O>>(self) -> Self::With<O>
    where
        W: AxisParts<S, Ax, op::squeeze, Dim: Squeezable>,
        O: Shape,
    {
        self.reindex("squeeze", const { &View::Squeeze { axis: Ax::INDEX } })
    }

    /// Gives an axis another dim of the same size.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Rgb = 3 }
    /// assert_eq!(zeros([3]).rename::<Axis<0>, Rgb>().shape(), (Rgb,));
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time axis does not have the static size of `New`.
    #[inline(always)]
    #[track_caller]
    fn rename<Ax: AxisOf<S, W, op::rename, With<New> = O>, New: Dim>(self) -> Self::With<O>
    where
        W: AxisParts<S, Ax, op::rename, Dim: SameSize<New>>,
        O: Shape,
    {
        let view = View::Reshape(*self.source());
        self.reindex_by("rename", &view, SizeRule::IDENTITY)
    }

    /// Adds an axis of size 1 at a position of the result.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].unsqueeze::<Axis<-1>>(), [[1], [2]]);
    /// ```
    #[doc(alias = "expand_dims")]
    #[inline(always)]
    #[track_caller]
    fn unsqueeze<Ax: NewAxisOf<S, One, op::unsqueeze, Out = O, Witness = W>>(self) -> Self::With<O>
    where
        O: Shape,
    {
        let view = View::Reshape(if const { O::IS_STATIC } {
            O::SIZES
        } else {
            self.source().splice(Ax::INDEX..Ax::INDEX, &[1])
        });
        self.reindex_by(
            "unsqueeze",
            &view,
            const { SizeRule::splice(Ax::INDEX..Ax::INDEX, 1, false) },
        )
    }
}

impl<S: Shape, W, O, V: Viewable<S>> ViewOps<S, W, O> for V {}

/// Returns a closure that selects the slice of `source` at an index of `axis`.
///
/// # Safety
///
/// The closure must be called at most once with each index.
#[inline(always)]
unsafe fn make_slice_selector<S: Shape, O: Shape, V: Viewable<S>>(
    source: V,
    axis: usize,
) -> impl Fn(usize) -> V::With<O> {
    // SAFETY: `source` is used for nothing else, and slices at different indices share no element.
    move |index| unsafe { source.duplicate() }.reindex("axis_iter", &View::Select { axis, index })
}

/// Views that give an axis a new length, which is a dim: static, named or [`Dyn`](crate::Dyn).
pub trait SliceOps<S: Shape, Len: Dim, W, O>: Viewable<S> {
    /// Keeps `len` indices of an axis, from `start`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Seq }
    /// assert_eq!(tensor![1, 2, 3, 4].slice::<Axis<0>>(1, Seq(2)), [2, 3]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the range goes past the end. It is never clamped.
    #[inline(always)]
    #[track_caller]
    fn slice<Ax: AxisOf<S, W, op::slice, With<Len> = O>>(
        self,
        start: usize,
        len: Len,
    ) -> Self::With<O>
    where
        O: Shape,
    {
        self.slice_step::<Ax>(start, len, 1)
    }

    /// Keeps every `STEP`th index of an axis, from the first.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4, 5].step_by::<Axis<0>, 2>(), [1, 3, 5]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn step_by<Ax: AxisOf<S, W, op::step_by, With<Len> = O>, const STEP: usize>(
        self,
    ) -> Self::With<O>
    where
        W: AxisParts<S, Ax, op::step_by, Dim: Stepped<STEP, Out = Len>>,
        O: Shape,
    {
        let len = self.source()[Ax::INDEX].div_ceil(STEP);
        self.reindex_by(
            "step_by",
            &View::Slice {
                axis: Ax::INDEX,
                start: 0,
                len,
                step: STEP as isize,
            },
            SizeRule::Unchanged,
        )
    }

    /// Keeps the `len` indices `start`, `start + step`, ... of an axis. The step may be negative.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4].slice_step::<Axis<0>>(3, Dyn(2), -2), [4, 2]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the step is 0, or an index is outside the axis.
    #[inline(always)]
    #[track_caller]
    fn slice_step<Ax: AxisOf<S, W, op::slice, With<Len> = O>>(
        self,
        start: usize,
        len: Len,
        step: isize,
    ) -> Self::With<O>
    where
        O: Shape,
    {
        self.reindex(
            "slice",
            &View::Slice {
                axis: Ax::INDEX,
                start,
                len: len.size(),
                step,
            },
        )
    }
}

impl<S: Shape, Len: Dim, W, O, V: Viewable<S>> SliceOps<S, Len, W, O> for V {}
