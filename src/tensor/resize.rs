//! Ops that give one axis a size that the compiler infers.

use super::apply::AsTensor;
use super::checks::{or_fail, result_sizes};
use super::tensor::Tensor;
use crate::backend::Backend;
use crate::cpu::{Pad, PadAxis};
use crate::element::Element;
use crate::error::ShapeError;
use crate::layout::{AxisSet, MAX_RANK, SizeRule, Sizes, View};
use crate::shape::factor_sizes::{MergedAxis, merge_factors};
use crate::shape::rules::{AxisOf, AxisParts, Divisible, Flatten, Padded, ProductOf, Repeated};
use crate::shape::{Dim, Shape, Size, op};
use core::fmt;

/// Ops whose result has the dim `Len` on the chosen axis. For a named run-time dim it is a
/// [`DimSum`](crate::DimSum) or a [`DimProduct`](crate::DimProduct) where that describes it, and otherwise `Dyn`.
pub trait ResizeOps<S: Shape, T: Element, B: Backend, Len, W, O>: AsTensor<S, T, B> {
    /// Merges an axis and all after it.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[[1, 2], [3, 4]]].flatten::<Axis<1>>(), [[1, 2, 3, 4]]);
    /// ```
    #[doc(alias = "ravel")]
    #[inline(always)]
    #[track_caller]
    fn flatten<Ax: AxisOf<S, W, op::flatten, WithTail<Len> = O>>(&self) -> Tensor<O, T, B>
    where
        W: AxisParts<S, Ax, op::flatten, Tail: Flatten<Out = Len>>,
        Len: Dim,
        O: Shape,
    {
        self.tensor()
            .regroup_axes("flatten", Ax::INDEX..S::RANK, false, |sizes| {
                [sizes.iter().product()]
            })
    }

    /// Splits an axis into `PARTS` equal views.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let [query, key] = tensor![1, 2, 3, 4].chunk::<Axis<0>, 2>();
    /// assert_eq!([query, key], [[1, 2], [3, 4]]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time size is not a multiple of `PARTS`.
    #[doc(alias = "array_split", alias = "tensor_split")]
    #[inline(always)]
    #[track_caller]
    fn chunk<Ax: AxisOf<S, W, op::chunk, With<Len> = O>, const PARTS: usize>(
        &self,
    ) -> [Tensor<O, T, B>; PARTS]
    where
        W: AxisParts<S, Ax, op::chunk, Dim: Divisible<PARTS, Out = Len>>,
        Len: Dim,
        O: Shape,
    {
        let x = self.tensor();
        x.split_evenly::<O, PARTS>(Ax::INDEX).map(|part| {
            part.with_factors_on(Ax::INDEX, || {
                x.get_inner_factors(Ax::INDEX, Size::<PARTS>::INFO, Len::INFO)
            })
        })
    }

    /// Adds elements before and after an axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].pad::<Axis<0>, 1, 2>(Pad::Constant(0)), [0, 1, 2, 3, 0, 0]);
    /// assert_eq!(tensor![1, 2, 3].pad::<Axis<0>, 1, 2>(Pad::Reflect), [2, 1, 2, 3, 2, 1]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the axis is empty and the padding is not constant.
    #[inline(always)]
    #[track_caller]
    fn pad<Ax: AxisOf<S, W, op::pad, With<Len> = O>, const BEFORE: usize, const AFTER: usize>(
        &self,
        pad: Pad<T>,
    ) -> Tensor<O, T, B>
    where
        W: AxisParts<S, Ax, op::pad, Dim: Padded<BEFORE, AFTER, Out = Len>>,
        Len: Dim,
        O: Shape,
    {
        self.tensor().pad_axis(
            "pad",
            PadAxis {
                axis: Ax::INDEX,
                before: BEFORE as isize,
                repeats: 1,
                padding: BEFORE + AFTER,
                pad,
            },
        )
    }

    /// Repeats a whole axis `TIMES` over, as NumPy's `tile` does.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].repeat::<Axis<0>, 2>(), [1, 2, 1, 2]);
    /// ```
    #[doc(alias = "tile")]
    #[inline(always)]
    #[track_caller]
    fn repeat<Ax: AxisOf<S, W, op::repeat, With<Len> = O>, const TIMES: usize>(
        &self,
    ) -> Tensor<O, T, B>
    where
        W: AxisParts<S, Ax, op::repeat, Dim: Repeated<TIMES, Out = Len>>,
        Len: Dim,
        O: Shape,
    {
        let x = self.tensor();
        let kernel = PadAxis {
            axis: Ax::INDEX,
            before: 0,
            repeats: TIMES,
            padding: 0,
            pad: Pad::Circular,
        };
        x.pad_axis::<O>("repeat", kernel)
            .with_factors_on(Ax::INDEX, || {
                merge_factors(
                    Len::INFO,
                    [describe_count::<TIMES>(), x.describe_merged_axis(Ax::INDEX)].into_iter(),
                )
            })
    }

    /// Repeats each index of an axis `TIMES` over, as NumPy's `repeat` does.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1, 2].repeat_interleave::<Axis<0>, 2>(), [1, 1, 2, 2]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn repeat_interleave<Ax: AxisOf<S, W, op::repeat, With<Len> = O>, const TIMES: usize>(
        &self,
    ) -> Tensor<O, T, B>
    where
        W: AxisParts<S, Ax, op::repeat, Dim: Repeated<TIMES, Interleaved = Len>>,
        Len: Dim,
        O: Shape,
    {
        let x = self.tensor();
        let sizes = if const { S::RANK < MAX_RANK } {
            x.named().sizes
        } else {
            x.read_sizes(AxisSet::ALL)
        };
        let views = or_fail!(make_interleave_views(sizes, Ax::INDEX, TIMES));
        Tensor::<O, T, B>::from_data(B::views::<S, O, T>(&x.0, views.into_iter().flatten()))
            .inherit_factors(&[x.factor_source()])
            .with_factors_on(Ax::INDEX, || {
                merge_factors(
                    Len::INFO,
                    [x.describe_merged_axis(Ax::INDEX), describe_count::<TIMES>()].into_iter(),
                )
            })
    }
}

impl<S: Shape, T: Element, B: Backend, Len, W, O> ResizeOps<S, T, B, Len, W, O>
    for Tensor<S, T, B>
{
}

/// [`chunk`](ResizeOps::chunk), where the caller names the dim of the parts.
pub trait ChunkOps<S: Shape, T: Element, B: Backend, W, O>: AsTensor<S, T, B> {
    /// Splits an axis into `PARTS` views with the dim `Part`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// dims! { Hidden = 2 }
    /// let gates = Tensor::<shape![2 * Hidden]>::arange();
    /// let [_, update]: [Tensor<shape![Hidden]>; 2] = gates.chunk_as::<Axis<0>, Hidden, 2>();
    /// assert_eq!(update, [2.0, 3.0]);
    /// ```
    ///
    /// # Panics
    ///
    /// If a run-time size is not `PARTS` times a size of `Part`.
    #[inline(always)]
    #[track_caller]
    fn chunk_as<Ax: AxisOf<S, W, op::chunk, With<Part> = O>, Part: Dim, const PARTS: usize>(
        &self,
    ) -> [Tensor<O, T, B>; PARTS]
    where
        W: AxisParts<S, Ax, op::chunk, Dim: ProductOf<Size<PARTS>, Part>>,
        O: Shape,
    {
        self.tensor().split_evenly::<O, PARTS>(Ax::INDEX)
    }
}

impl<S: Shape, T: Element, B: Backend, W, O> ChunkOps<S, T, B, W, O> for Tensor<S, T, B> {}

fn describe_count<const COUNT: usize>() -> MergedAxis {
    MergedAxis {
        dim: Size::<COUNT>::INFO,
        size: COUNT,
        factors: None,
    }
}

fn make_interleave_views(
    x: &Sizes,
    axis: usize,
    repeat_count: usize,
) -> Result<[Option<(View, SizeRule)>; 3], ShapeError> {
    let result = Sizes::checked(
        "repeat_interleave",
        &x.with(axis, x[axis].saturating_mul(repeat_count)),
    )?;
    let repeat = |sizes: &Sizes, axis: usize| View::Broadcast {
        sizes: sizes.splice(axis + 1..axis + 1, &[repeat_count]),
        added: AxisSet::NONE.with(axis + 1),
        strides: None,
    };
    Ok(if x.rank() < MAX_RANK {
        [
            None,
            Some((repeat(x, axis), SizeRule::Unchanged)),
            Some((
                View::Reshape(result),
                SizeRule::splice(axis..axis + 2, 1, false),
            )),
        ]
    } else {
        // Flattening to a matrix first keeps the rank within `MAX_RANK` when an axis is added.
        let [outer, size, inner] = x.count_around(axis..axis + 1);
        let matrix = Sizes::new(&[outer * size, inner]);
        [
            View::Reshape(matrix),
            repeat(&matrix, 0),
            View::Reshape(result),
        ]
        .map(|view| Some((view, SizeRule::Given)))
    })
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    fn split_evenly<O: Shape, const PARTS: usize>(&self, axis: usize) -> [Tensor<O, T, B>; PARTS] {
        let size = self.named().sizes[axis];
        const { assert!(PARTS > 0, "chunk: `PARTS` must not be 0") };
        let len = size / PARTS;
        if len * PARTS != size || O::DIMS[axis].size.is_some_and(|expected| expected != len) {
            let error_tensor = Tensor::from_error(ShapeError::new(format_args!(
                "chunk: {} does not divide into {PARTS} equal parts{} on {}",
                self.named(),
                fmt::from_fn(|f| O::DIMS[axis]
                    .size
                    .map_or(Ok(()), |size| write!(f, " of {size}"))),
                self.named().axis(axis)
            )));
            return core::array::repeat(error_tensor);
        }
        core::array::from_fn(|index| {
            self.apply_view_by(
                "chunk",
                &View::Slice {
                    axis,
                    start: index * len,
                    len,
                    step: 1,
                },
                SizeRule::Chunk {
                    index,
                    count: PARTS,
                },
            )
        })
    }

    /// Runs `kernel`. The new size of its axis is `size * repeats + padding`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn pad_axis<O: Shape>(&self, op: &str, kernel: PadAxis<T>) -> Tensor<O, T, B> {
        let sizes = self.named().sizes;
        let sizes = result_sizes!(
            O,
            [],
            Sizes::checked(
                op,
                &sizes.with(
                    kernel.axis,
                    sizes[kernel.axis]
                        .saturating_mul(kernel.repeats)
                        .saturating_add(kernel.padding)
                )
            )
        );
        self.apply_unary_kernel(op, kernel, sizes)
    }
}
