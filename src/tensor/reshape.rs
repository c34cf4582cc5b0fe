//! Ops that regroup or repeat axes. On the heap they copy only where no strided view exists.

use super::apply::AsTensor;
use super::checks::{self, or_fail, result_sizes};
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::element::Element;
use crate::error::{ShapeError, shape_error};
use crate::layout::{AxisSet, MAX_RANK, SizeRule, Sizes, View};
use crate::shape::rules::{AddAxes, BroadcastStridesTo, BroadcastsInto, ReshapeTo, SameSizes};
use crate::shape::{DimInfo, IntoShape, NamedSizes, Shape, op};

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// The same elements, in row-major order, under another shape. Run-time dims keep their sizes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2, 3], [4, 5, 6]].reshape::<shape![3, 2]>(), [[1, 2], [3, 4], [5, 6]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn reshape<Target: Shape>(&self) -> Tensor<Target, T, B>
    where
        S: ReshapeTo<Target>,
    {
        if const { Target::IS_STATIC } {
            self.apply_view("reshape", const { &View::Reshape(Target::SIZES) })
        } else {
            self.apply_view_by(
                "reshape",
                &View::Reshape(infer_target_sizes(self.named(), Target::DIMS)),
                const { match_runtime_dims(S::DIMS, Target::DIMS) },
            )
        }
    }

    /// [`reshape`](Self::reshape) to a shape that is a value. It needs no bound.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(arange([4]).reshape_dyn([2, 2]), [[0.0, 1.0], [2.0, 3.0]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the numbers of elements differ.
    #[doc(alias = "reshape_as", alias = "view_as")]
    #[inline(always)]
    #[track_caller]
    pub fn reshape_dyn<Target: Shape>(
        &self,
        shape: impl IntoShape<Shape = Target>,
    ) -> Tensor<Target, T, B> {
        let shape = shape.into_shape();
        self.apply_view("reshape", &View::Reshape(shape.sizes()))
            .with_factors_of(&shape)
    }

    /// The same sizes under other dims: static, named or run-time.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Batch; Rgb = 3 }
    /// assert_eq!(zeros([5, 3]).with_shape::<shape![Batch, Rgb]>().shape(), (Batch(5), Rgb));
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim does not have the static size that `Target` requires.
    #[inline(always)]
    #[track_caller]
    pub fn with_shape<Target: Shape>(&self) -> Tensor<Target, T, B>
    where
        S: SameSizes<Target>,
    {
        self.retype("with_shape")
    }

    /// [`with_shape`](Self::with_shape), checked at run time alone. It needs no bound.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let error = zeros([5, 4]).try_with_shape::<shape![Dyn, 3]>().unwrap_err();
    /// assert_eq!(error.to_string(), "with_shape: [5, 4] cannot become [_, 3]");
    /// ```
    #[inline]
    #[track_caller]
    pub fn try_with_shape<Target: Shape>(&self) -> Result<Tensor<Target, T, B>, ShapeError> {
        match DimInfo::matches_sizes(Target::DIMS, self.named().sizes) {
            true => Ok(self.retype("with_shape")),
            false => Err(checks::make_view_error(
                "with_shape",
                self.named(),
                &View::Reshape(self.sizes()),
                Target::DIMS,
            )),
        }
    }

    /// The same sizes, with [`Dyn`](crate::Dyn) for every dim.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].to_dyn().shape(), (Dyn(2),));
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn to_dyn(&self) -> Tensor<S::Dynamic, T, B> {
        self.retype("to_dyn")
    }

    /// The same sizes under another shape type.
    #[inline(always)]
    #[track_caller]
    pub(super) fn retype<O: Shape>(&self, op: &str) -> Tensor<O, T, B> {
        self.apply_view_by(op, &View::Reshape(*self.named().sizes), SizeRule::IDENTITY)
    }

    /// The same tensor, with its elements contiguous in row-major order. It copies only if they are
    /// not.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().contiguous().as_slice(), Some(&[1, 3, 2, 4][..]));
    /// ```
    #[doc(alias = "ascontiguousarray")]
    #[inline(always)]
    #[track_caller]
    pub fn contiguous(&self) -> Self {
        Self(B::contiguous::<S, T>(&self.0), self.1)
    }

    /// Adds axes in front and broadcasts those of dim `One`, as NumPy's `broadcast_to` does.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1], [2]].expand((Size::<2>, Dyn(3))), [[1, 1, 1], [2, 2, 2]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has another size in the target.
    #[doc(alias = "expand_as", alias = "broadcast_to")]
    #[inline(always)]
    #[track_caller]
    pub fn expand<Target: Shape>(
        &self,
        shape: impl IntoShape<Shape = Target>,
    ) -> Tensor<Target, T, B>
    where
        S: BroadcastsInto<Target, op::expand>,
    {
        let shape = shape.into_shape();
        let target = NamedSizes {
            sizes: &shape.sizes(),
            dims: Target::DIMS,
        };
        let sizes = result_sizes!(
            Target,
            [S],
            checks::broadcast("expand", self.named(), target)
        );
        self.apply_view("expand", &View::broadcast(self.named().sizes, sizes))
            .with_factors_of(&shape)
    }

    /// A broadcast that only adds axes. `Layout` would also broadcast a run-time size of 1.
    #[inline(always)]
    #[track_caller]
    fn broadcast_new_axes<O: Shape>(
        &self,
        shape: O,
        make_view: impl FnOnce(Sizes) -> View,
    ) -> Tensor<O, T, B> {
        let view = &make_view(shape.sizes());
        if const { !S::IS_STATIC } {
            or_fail!(check_only_adds_axes(self.named(), view, O::DIMS));
        }
        self.apply_view("broadcast", view).with_factors_of(&shape)
    }
}

/// Fills the run-time dims of `target` with those of `source`, in order.
fn infer_target_sizes(source: NamedSizes, target: &[DimInfo]) -> Sizes {
    let mut runtime_sizes = source
        .sizes
        .iter()
        .zip(source.dims)
        .filter(|(_, dim)| dim.size.is_none());
    Sizes::collect(target.iter().filter_map(|dim| {
        dim.size
            .or_else(|| runtime_sizes.next().map(|(&size, _)| size))
    }))
}

/// The rule of `infer_target_sizes`: the static dims form one group, and the run-time dims keep
/// their order.
const fn match_runtime_dims(source: &[DimInfo], target: &[DimInfo]) -> SizeRule {
    let mut static_axes = AxisSet::NONE;
    let mut axis = 0;
    while axis < source.len() {
        if source[axis].size.is_some() {
            static_axes = static_axes.with(axis);
        }
        axis += 1;
    }
    let mut groups = [static_axes; MAX_RANK];
    let mut source_axis = 0;
    axis = 0;
    while axis < target.len() {
        if target[axis].size.is_none() {
            while static_axes.has(source_axis) {
                source_axis += 1;
            }
            groups[axis] = AxisSet::NONE.with(source_axis);
            source_axis += 1;
        }
        axis += 1;
    }
    SizeRule::Regroup {
        groups,
        given: AxisSet::NONE,
    }
}

fn check_only_adds_axes(
    source: NamedSizes,
    view: &View,
    dims: &'static [DimInfo],
) -> Result<(), ShapeError> {
    match view {
        View::Broadcast { sizes, added, .. } if sizes.without(*added) != *source.sizes => {
            shape_error!(
                "broadcast: {source} cannot become {}",
                NamedSizes { sizes, dims }
            )
        }
        _ => Ok(()),
    }
}

/// Broadcasts that add axes.
pub trait BroadcastOps<S: Shape, T: Element, B: Backend, W, O: Shape>: AsTensor<S, T, B> {
    /// Repeats the tensor along the axes of `shape` that it lacks. The compiler infers those axes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].broadcast((Size::<2>, Size::<3>)), [[1, 1, 1], [2, 2, 2]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has another size in the target.
    #[inline(always)]
    #[track_caller]
    fn broadcast(&self, shape: impl IntoShape<Shape = O>) -> Tensor<O, T, B>
    where
        S: AddAxes<O, W>,
    {
        self.tensor()
            .broadcast_new_axes(shape.into_shape(), <S as AddAxes<O, W>>::view)
    }

    /// [`broadcast`](Self::broadcast) where the dims are ambiguous: `Ax` are the new axes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].broadcast_along::<Axis<1>>((Size::<2>, Size::<2>)), [[1, 1], [2, 2]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time dim has another size in the target.
    #[inline(always)]
    #[track_caller]
    fn broadcast_along<Ax>(&self, shape: impl IntoShape<Shape = O>) -> Tensor<O, T, B>
    where
        S: BroadcastStridesTo<O, Ax, W>,
    {
        self.tensor().broadcast_new_axes(
            shape.into_shape(),
            <S as BroadcastStridesTo<O, Ax, W>>::view,
        )
    }
}

impl<S: Shape, T: Element, B: Backend, W, O: Shape> BroadcastOps<S, T, B, W, O>
    for Tensor<S, T, B>
{
}
