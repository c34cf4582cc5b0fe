//! Normalising layers.

use crate::Module;
use crate::backend::{Backend, Heap};
use crate::cpu::{self, BatchStatistic, BatchTerm, Variance};
use crate::element::{Float, Primitive};
use crate::error::{ShapeError, shape_error};
use crate::layout::AxisSet;
use crate::module::{State, TrainingMode};
use crate::shape::rules::{AxisOf, SuffixOf};
use crate::shape::{Axis, Dim, NamedSizes, Shape, StaticDim, op};
use crate::tensor::checks::{self, or_fail};
use crate::tensor::normalize::check_eps;
use crate::tensor::statistics::SquaredDifference;
use crate::tensor::{NormalizeOps, Tensor};

/// [`Tensor::layer_norm`] of the last axis.
///
/// ```
/// # use shapewise::{nn::LayerNorm, prelude::*};
/// assert!(LayerNorm::new().forward(&tensor![1.0, 5.0]).allclose(&tensor![-1.0, 1.0], 1e-4));
/// ```
#[derive(Clone, Debug, Module)]
pub struct LayerNorm<Width: Dim, B: Backend = Heap, T: Float = f32> {
    /// Initially ones.
    pub weight: Tensor<(Width,), T, B>,
    /// Initially zeros.
    pub bias: Tensor<(Width,), T, B>,
    /// Initially 1e-5.
    #[module(hyperparameter)]
    pub eps: f64,
}

impl<Width: Dim, B: Backend, T: Float> LayerNorm<Width, B, T> {
    /// [`new`](Self::new) for a dim that is given as a value.
    pub fn new_of(width: Width) -> Self {
        Self {
            weight: Tensor::ones_of((width,)),
            bias: Tensor::zeros_of((width,)),
            eps: 1e-5,
        }
    }

    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: Shape>(&self, x: &Tensor<S, T, B>) -> Tensor<S, T, B>
    where
        (Width,): SuffixOf<S, op::layer_norm>,
    {
        x.layer_norm(&self.weight, &self.bias, self.eps)
    }
}

/// [`Tensor::rms_norm`] of the last axis.
///
/// ```
/// # use shapewise::{nn::RmsNorm, prelude::*};
/// assert!(RmsNorm::new().forward(&tensor![3.0, -3.0]).allclose(&tensor![1.0, -1.0], 1e-4));
/// ```
#[derive(Clone, Debug, Module)]
pub struct RmsNorm<Width: Dim, B: Backend = Heap, T: Float = f32> {
    /// Initially ones.
    pub weight: Tensor<(Width,), T, B>,
    /// Initially the machine epsilon of `f32` or `f64`.
    #[module(hyperparameter)]
    pub eps: f64,
}

impl<Width: Dim, B: Backend, T: Float> RmsNorm<Width, B, T> {
    /// [`new`](Self::new) for a dim that is given as a value.
    pub fn new_of(width: Width) -> Self {
        Self {
            weight: Tensor::ones_of((width,)),
            eps: if size_of::<T>() == 8 {
                f64::EPSILON
            } else {
                f32::EPSILON.into()
            },
        }
    }

    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: Shape>(&self, x: &Tensor<S, T, B>) -> Tensor<S, T, B>
    where
        (Width,): SuffixOf<S, op::rms_norm>,
    {
        x.rms_norm(&self.weight, self.eps)
    }
}

/// Batch norm of `(batch, Channels, ..)`. In training it uses the statistics of the batch, and keeps their
/// running averages. In evaluation it uses those.
///
/// ```
/// # use shapewise::{nn::BatchNorm, prelude::*};
/// let layer = BatchNorm::new();
/// assert!(layer.forward(&tensor![[10.0], [30.0]]).allclose(&tensor![[-1.0], [1.0]], 1e-4));
/// assert_eq!(layer.running_mean.get(), [2.0]);
/// ```
#[derive(Clone, Debug, Module)]
pub struct BatchNorm<Channels: Dim, B: Backend = Heap, T: Float = f32> {
    /// Initially ones.
    pub weight: Tensor<(Channels,), T, B>,
    /// Initially zeros.
    pub bias: Tensor<(Channels,), T, B>,
    /// Initially zeros.
    pub running_mean: State<(Channels,), T, B>,
    /// Initially ones. It tracks the unbiased variance.
    pub running_var: State<(Channels,), T, B>,
    /// The number of training batches so far. A checkpoint may lack it.
    #[module(optional)]
    pub num_batches_tracked: State<(), i64, B>,
    /// The weight of each batch in the running averages. Initially 0.1.
    #[module(hyperparameter)]
    pub momentum: f64,
    /// Initially 1e-5.
    #[module(hyperparameter)]
    pub eps: f64,
    /// Initially in training mode.
    pub mode: TrainingMode,
}

impl<Channels: Dim, B: Backend, T: Float> BatchNorm<Channels, B, T> {
    /// [`new`](Self::new) for a dim that is given as a value.
    pub fn new_of(channels: Channels) -> Self {
        let ones = || Tensor::ones_of((channels,));
        let zeros = || Tensor::zeros_of((channels,));
        Self {
            weight: ones(),
            bias: zeros(),
            running_mean: State::new(zeros()),
            running_var: State::new(ones()),
            num_batches_tracked: State::new(Tensor::zeros()),
            momentum: 0.1,
            eps: 1e-5,
            mode: TrainingMode::default(),
        }
    }

    /// Applies the layer.
    ///
    /// # Panics
    ///
    /// If `eps` is negative or not finite. In training, also if a channel has fewer than two values, or if
    /// `momentum` is not in `0..=1`.
    #[track_caller]
    pub fn forward<S: Shape, W>(&self, x: &Tensor<S, T, B>) -> Tensor<S, T, B>
    where
        Axis<1>: AxisOf<S, W, op::batch_norm, Dim = Channels>,
    {
        let running = [self.running_mean.get(), self.running_var.get()];
        if !self.mode.is_training {
            return x.batch_norm::<Axis<1>>(
                running.each_ref(),
                [&self.weight, &self.bias],
                self.eps,
            );
        }
        let operands = [&self.weight, &self.bias, &running[0], &running[1]].map(Tensor::named);
        or_fail!(check_training(x.named(), operands, self.eps, self.momentum));
        let axes = AxisSet(AxisSet::range(0..S::RANK).0 ^ 2);
        let mean_estimate = x.apply_reduction::<(Channels,), _>(cpu::WideMean, axes, false);

        let squares = x
            .apply_binary::<S, S, _, _>(
                "batch_norm",
                SquaredDifference,
                mean_estimate
                    .broadcast_like::<S, S, T>(x, axes)
                    .as_operand(),
            )
            .apply_reduction::<(Channels,), _>(cpu::Sum, axes, false);
        let sums = [squares.as_operand().data, mean_estimate.as_operand().data];
        let [mean, residual, inverse_std] =
            [BatchTerm::Mean, BatchTerm::Residual, BatchTerm::InverseStd].map(|term| {
                let statistic = BatchStatistic {
                    term,
                    eps: self.eps,
                };
                x.compute_statistic::<(Channels,), _>(statistic, axes, &sums, squares.named().sizes)
            });
        let scale = self.weight.to_native() * &inverse_std;
        let shift = self.bias.to_native() - &residual * &scale;
        // The kernel computes `(x - mean) / 2`, so `scale` is doubled.
        let scale = &scale + &scale;
        let y = x.apply_kernel(
            "batch_norm",
            cpu::BatchNorm { axis: 1 },
            (
                &[
                    x.as_operand().data,
                    self.weight.as_operand().data,
                    self.bias.as_operand().data,
                ],
                &[&mean, &scale, &shift, &residual, &inverse_std]
                    .map(|channels| channels.as_operand().data),
            ),
            x.named().sizes,
        );

        // The variance may overflow where its product with the momentum does not.
        let statistic = Variance::<false> {
            correction: 1,
            factor: self.momentum,
        };
        let increments = [
            mean * T::Native::from_f64(self.momentum),
            x.compute_statistic(statistic, axes, &sums, squares.named().sizes),
        ];
        for (running, increment) in [&self.running_mean, &self.running_var]
            .into_iter()
            .zip(increments)
        {
            running.change(|running| {
                let decayed = running.to_native() * T::Native::from_f64(1.0 - self.momentum);
                *running = Tensor::from_native(decayed + increment.detach());
            });
        }
        self.num_batches_tracked.change(|batches| *batches += 1);
        y
    }
}

/// Checks the arguments of a batch norm in training.
fn check_training(
    x: NamedSizes,
    operands: [NamedSizes; 4],
    eps: f64,
    momentum: f64,
) -> Result<(), ShapeError> {
    check_eps("batch_norm", eps)?;
    if !(0.0..=1.0).contains(&momentum) {
        return shape_error!(InvalidArgument: "batch_norm: momentum must be in 0..=1, got {momentum:?}");
    }
    for operand in operands {
        checks::matches("batch_norm", x, 1, operand)?;
    }
    match x.sizes.with(1, 1).count() {
        ..2 => shape_error!(
            "batch_norm: {x} has fewer than two values for each channel to train on; call `eval` first"
        ),
        _ => Ok(()),
    }
}

macro_rules! impl_static_constructors {
    ($($layer:ident)*) => {$(
        impl<D: StaticDim, B: Backend, T: Float> $layer<D, B, T> {
            /// With PyTorch's defaults.
            pub fn new() -> Self {
                Self::new_of(D::default())
            }
        }

        impl<D: StaticDim, B: Backend, T: Float> Default for $layer<D, B, T> {
            fn default() -> Self {
                Self::new()
            }
        }
    )*};
}

impl_static_constructors!(LayerNorm RmsNorm BatchNorm);
