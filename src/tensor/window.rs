//! Convolution and pooling.

use super::apply::AsTensor;
use super::checks::{Checked, or_fail, result_sizes};
use super::operand::{Operand, as_operand};
use super::tensor::Tensor;
use crate::backend::{Backend, ToOp};
use crate::cpu::{self, Fold, Max, Mean};
use crate::element::{Element, Float, Number, Ordered};
use crate::error::{ShapeError, shape_error};
use crate::layout::{AxisSet, Sizes, Window};
use crate::shape::rules::{Convolve, Pool};
use crate::shape::{NamedSizes, Shape, Size, Slide, Sliding, op};
use core::marker::PhantomData;

/// Convolutions as in PyTorch: the input is `(batch, channels, ..)`, and the weight, of shape `R`,
/// is `(filters, channels / groups, ..)`. Add a bias with `+`.
///
/// # Panics
///
/// Each panics if run-time sizes break a rule that the compiler checks for static ones.
pub trait ConvOps<S: Shape, T: Number, B: Backend, R: Shape, O: Shape>: AsTensor<S, T, B> {
    /// A convolution along the last axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[[1, 4, 9]]].conv1d::<1, 0>(tensor![[[-1, 1]]]), [[[3, 5]]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn conv1d<const STRIDE: usize, const PAD: usize>(
        &self,
        weight: impl Operand<T, B, Shape = R>,
    ) -> Tensor<O, T, B>
    where
        S: Convolve<R, (Slide<STRIDE, PAD>,), Out = O>,
    {
        self.conv1d_with::<Slide<STRIDE, PAD>, 1>(weight)
    }

    /// [`conv1d`](Self::conv1d) with any [`Slide`], and with groups.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let each_channel = tensor![[[1, 2], [3, 4]]].conv1d_with::<Slide<1>, 2>(tensor![[[1, 1]], [[1, -1]]]);
    /// assert_eq!(each_channel, [[[3], [-1]]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn conv1d_with<Along: Sliding, const GROUPS: usize>(
        &self,
        weight: impl Operand<T, B, Shape = R>,
    ) -> Tensor<O, T, B>
    where
        S: Convolve<R, (Along,), GROUPS, Out = O>,
    {
        self.tensor()
            .apply_convolution("conv1d", weight, const { &[Along::PARAMETERS] }, GROUPS)
    }

    /// A convolution along the last two axes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let images = Tensor::<shape![8, 3, 32, 32]>::ones();
    /// let features: Tensor<shape![8, 6, 16, 16]> = images.conv2d::<2, 1>(Tensor::<shape![6, 3, 3, 3]>::ones());
    /// assert_eq!(features[[0, 0, 1, 1]], 27.0);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn conv2d<const STRIDE: usize, const PAD: usize>(
        &self,
        weight: impl Operand<T, B, Shape = R>,
    ) -> Tensor<O, T, B>
    where
        S: Convolve<R, (Slide<STRIDE, PAD>, Slide<STRIDE, PAD>), Out = O>,
    {
        self.conv2d_with::<Slide<STRIDE, PAD>, Slide<STRIDE, PAD>, 1>(weight)
    }

    /// [`conv2d`](Self::conv2d) with a [`Slide`] for each axis, and with groups.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let (images, weight) = (Tensor::<shape![1, 4, 9, 9]>::ones(), Tensor::<shape![4, 1, 3, 3]>::ones());
    /// assert_eq!(images.conv2d_with::<Slide<2>, Slide<1, 0, 4>, 4>(weight).sizes(), [1, 4, 4, 1]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn conv2d_with<Down: Sliding, Across: Sliding, const GROUPS: usize>(
        &self,
        weight: impl Operand<T, B, Shape = R>,
    ) -> Tensor<O, T, B>
    where
        S: Convolve<R, (Down, Across), GROUPS, Out = O>,
    {
        self.tensor().apply_convolution(
            "conv2d",
            weight,
            const { &[Down::PARAMETERS, Across::PARAMETERS] },
            GROUPS,
        )
    }
}

impl<S: Shape, T: Number, B: Backend, R: Shape, O: Shape> ConvOps<S, T, B, R, O>
    for Tensor<S, T, B>
{
}

/// Pooling over the last one or two axes, with any leading axes.
///
/// # Panics
///
/// Each panics if the window does not fit a run-time size, or if a window could cover only padding.
pub trait PoolOps<S: Shape, T: Element, B: Backend, O: Shape>: AsTensor<S, T, B> {
    /// The largest element of each window along the last axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 2.0, 3.0, 4.0].max_pool1d::<2, 2>(), [2.0, 4.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn max_pool1d<const WIDTH: usize, const STRIDE: usize>(&self) -> Tensor<O, T, B>
    where
        S: Pool<(Size<WIDTH>,), (Slide<STRIDE>,), op::max_pool, Out = O>,
        T: Ordered,
    {
        self.tensor().apply_pooling::<O, Max>(
            "max_pool1d",
            const { &[Window::new(WIDTH, Slide::<STRIDE>::PARAMETERS)] },
            true,
        )
    }

    /// [`max_pool1d`](Self::max_pool1d) with any [`Slide`]. Padding is ignored.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 2.0, 3.0, 4.0].max_pool1d_with::<2, Slide<2, 1>>(), [1.0, 3.0, 4.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn max_pool1d_with<const WIDTH: usize, Along: Sliding>(&self) -> Tensor<O, T, B>
    where
        S: Pool<(Size<WIDTH>,), (Along,), op::max_pool, Out = O>,
        T: Ordered,
    {
        self.tensor().apply_pooling::<O, Max>(
            "max_pool1d",
            const { &[Window::new(WIDTH, Along::PARAMETERS)] },
            true,
        )
    }

    /// The largest element of each square window of the last two axes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0], [3.0, 4.0]].max_pool2d::<2, 2>(), [[4.0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn max_pool2d<const WIDTH: usize, const STRIDE: usize>(&self) -> Tensor<O, T, B>
    where
        S: Pool<(Size<WIDTH>, Size<WIDTH>), (Slide<STRIDE>, Slide<STRIDE>), op::max_pool, Out = O>,
        T: Ordered,
    {
        self.tensor().apply_pooling::<O, Max>(
            "max_pool2d",
            const { &[Window::new(WIDTH, Slide::<STRIDE>::PARAMETERS); 2] },
            true,
        )
    }

    /// [`max_pool2d`](Self::max_pool2d) with a size and a [`Slide`] for each axis. Padding is
    /// ignored.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0], [3.0, 4.0]].max_pool2d_with::<2, 2, Slide<1>, Slide<2, 1>>(), [[3.0, 4.0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn max_pool2d_with<const HEIGHT: usize, const WIDTH: usize, Down: Sliding, Across: Sliding>(
        &self,
    ) -> Tensor<O, T, B>
    where
        S: Pool<(Size<HEIGHT>, Size<WIDTH>), (Down, Across), op::max_pool, Out = O>,
        T: Ordered,
    {
        self.tensor().apply_pooling::<O, Max>(
            "max_pool2d",
            const {
                &[
                    Window::new(HEIGHT, Down::PARAMETERS),
                    Window::new(WIDTH, Across::PARAMETERS),
                ]
            },
            true,
        )
    }

    /// The mean of each window along the last axis.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 2.0, 3.0, 4.0].avg_pool1d::<2, 2>(), [1.5, 3.5]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn avg_pool1d<const WIDTH: usize, const STRIDE: usize>(&self) -> Tensor<O, T, B>
    where
        S: Pool<(Size<WIDTH>,), (Slide<STRIDE>,), op::avg_pool, Out = O>,
        T: Float,
    {
        self.tensor().apply_pooling::<O, Mean>(
            "avg_pool1d",
            const { &[Window::new(WIDTH, Slide::<STRIDE>::PARAMETERS)] },
            true,
        )
    }

    /// [`avg_pool1d`](Self::avg_pool1d) with any [`Slide`]. Padding counts as zeros if
    /// `count_include_pad`, and is otherwise excluded.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![1.0, 2.0, 3.0, 4.0].avg_pool1d_with::<2, Slide<2, 1>>(false), [1.0, 2.5, 4.0]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn avg_pool1d_with<const WIDTH: usize, Along: Sliding>(
        &self,
        count_include_pad: bool,
    ) -> Tensor<O, T, B>
    where
        S: Pool<(Size<WIDTH>,), (Along,), op::avg_pool, Out = O>,
        T: Float,
    {
        self.tensor().apply_pooling::<O, Mean>(
            "avg_pool1d",
            const { &[Window::new(WIDTH, Along::PARAMETERS)] },
            count_include_pad,
        )
    }

    /// The mean of each square window of the last two axes.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0], [3.0, 4.0]].avg_pool2d::<2, 2>(), [[2.5]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn avg_pool2d<const WIDTH: usize, const STRIDE: usize>(&self) -> Tensor<O, T, B>
    where
        S: Pool<(Size<WIDTH>, Size<WIDTH>), (Slide<STRIDE>, Slide<STRIDE>), op::avg_pool, Out = O>,
        T: Float,
    {
        self.tensor().apply_pooling::<O, Mean>(
            "avg_pool2d",
            const { &[Window::new(WIDTH, Slide::<STRIDE>::PARAMETERS); 2] },
            true,
        )
    }

    /// [`avg_pool2d`](Self::avg_pool2d) with a size and a [`Slide`] for each axis. Padding counts
    /// as zeros if `count_include_pad`, and is otherwise excluded.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0], [3.0, 4.0]].avg_pool2d_with::<2, 2, Slide<1>, Slide<2, 1>>(false), [[2.0, 3.0]]);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn avg_pool2d_with<const HEIGHT: usize, const WIDTH: usize, Down: Sliding, Across: Sliding>(
        &self,
        count_include_pad: bool,
    ) -> Tensor<O, T, B>
    where
        S: Pool<(Size<HEIGHT>, Size<WIDTH>), (Down, Across), op::avg_pool, Out = O>,
        T: Float,
    {
        self.tensor().apply_pooling::<O, Mean>(
            "avg_pool2d",
            const {
                &[
                    Window::new(HEIGHT, Down::PARAMETERS),
                    Window::new(WIDTH, Across::PARAMETERS),
                ]
            },
            count_include_pad,
        )
    }
}

impl<S: Shape, T: Element, B: Backend, O: Shape> PoolOps<S, T, B, O> for Tensor<S, T, B> {}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    #[inline(always)]
    #[track_caller]
    fn apply_convolution<R: Shape, O: Shape>(
        &self,
        op: &str,
        mut weight: impl Operand<T, B, Shape = R>,
        slides: &[[usize; 4]],
        groups: usize,
    ) -> Tensor<O, T, B>
    where
        T: Number,
    {
        let weight = as_operand(&mut weight);
        let kernel = make_convolution_kernel(weight.named.sizes, slides, groups);
        let sizes = result_sizes!(
            O,
            [S, R],
            infer_convolution_sizes(op, self.named(), weight.named, &kernel)
        );
        self.apply_kernel::<O, T, _>(
            op,
            kernel,
            (&[self.as_operand().data, weight.data], &[]),
            sizes,
        )
    }

    #[inline(always)]
    #[track_caller]
    fn apply_pooling<O: Shape, F: Fold<T, Out = T>>(
        &self,
        op: &str,
        windows: &[Window],
        counts_padding: bool,
    ) -> Tensor<O, T, B>
    where
        cpu::Pool<F>: ToOp,
    {
        let sizes = result_sizes!(O, [S], infer_window_output_sizes(op, self.named(), windows));
        if windows
            .iter()
            .any(|window| window.before + window.after > 0)
        {
            if windows.iter().any(|window| window.dilation > 1) {
                // Type inference does not repeat the check of dilated windows.
                self.read_sizes(AxisSet::range(S::RANK - windows.len()..S::RANK));
            }
            or_fail!(check_padding(op, self.named(), windows));
        }
        let axes = windows.len();
        let windows = [
            if windows.len() == 2 {
                windows[0]
            } else {
                Window::POINT
            },
            windows[windows.len() - 1],
        ];
        self.apply_unary_kernel(
            op,
            cpu::Pool {
                fold: PhantomData::<F>,
                windows,
                axes,
                counts_padding,
            },
            sizes,
        )
    }
}

/// A window that covers only padding has no maximum and no mean.
fn check_padding(op: &str, x: NamedSizes, windows: &[Window]) -> Result<(), ShapeError> {
    for (axis, window) in (x.sizes.rank() - windows.len()..).zip(windows) {
        let size = x.sizes[axis];
        let padding = window.before.max(window.after);
        let extent = (window.width - 1) * window.dilation + 1;
        if padding >= extent {
            return shape_error!(InvalidArgument: "{op}: the padding {padding} must be less than the window's extent {extent}");
        }
        // The taps can miss an axis only if it is shorter than their spacing.
        let mut positions = 0..window.count_positions(size).unwrap_or(0);
        if size < window.dilation
            && positions.any(|position| window.taps(position, size).is_empty())
        {
            return shape_error!(InvalidArgument: "{op}: a window covers only the padding of {x} on {}", x.axis(axis));
        }
    }
    Ok(())
}

fn make_convolution_kernel(weight: &Sizes, slides: &[[usize; 4]], groups: usize) -> cpu::Convolve {
    let mut windows = [Window::POINT; 2];
    for ((window, &width), &slide) in windows[2 - slides.len()..]
        .iter_mut()
        .zip(&weight[2..])
        .zip(slides)
    {
        *window = Window::new(width, slide);
    }
    cpu::Convolve { windows, groups }
}

fn infer_convolution_sizes(
    op: &str,
    x: NamedSizes,
    weight: NamedSizes,
    &cpu::Convolve { windows, groups }: &cpu::Convolve,
) -> Checked {
    if weight.sizes[1].checked_mul(groups) != Some(x.sizes[1]) {
        return shape_error!(
            "{op}: {x} has {} channels but the weight {weight} expects {groups} x {}",
            x.sizes[1],
            weight.sizes[1]
        );
    } else if !weight.sizes[0].is_multiple_of(groups) {
        return shape_error!("{op}: the filters of {weight} do not divide into {groups} groups");
    }
    Sizes::checked(
        op,
        &infer_window_output_sizes(op, x, &windows[4 - x.sizes.rank()..])?.with(1, weight.sizes[0]),
    )
}

fn infer_window_output_sizes(op: &str, x: NamedSizes, windows: &[Window]) -> Checked {
    let mut sizes = *x.sizes;
    for (axis, window) in (sizes.rank() - windows.len()..).zip(windows) {
        let Some(position_count) = window.count_positions(sizes[axis]) else {
            return shape_error!(
                "{op}: a window of {} does not fit {x} on {}",
                window.width,
                x.axis(axis)
            );
        };
        sizes = sizes.with(axis, position_count);
    }
    Sizes::checked(op, &sizes)
}
