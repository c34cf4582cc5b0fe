//! Convolutional layers.

use super::init::Init;
use super::linear::add_bias;
use crate::Module;
use crate::backend::{Backend, Heap};
use crate::element::Float;
use crate::shape::rules::Convolve;
use crate::shape::{Axis, Dim, Shape, Slide, Sliding, StaticDim};
use crate::tensor::{ConvOps, Tensor, ViewOps};
use std::marker::PhantomData;

/// A convolution of `(batch, In, length)`. `Along` is a [`Slide`]: the stride, padding and dilation.
///
/// ```
/// # use shapewise::{nn::{Conv1d, Init}, prelude::*};
/// let layer: Conv1d<dim![2], dim![5], dim![3]> = Conv1d::new(&Init::seeded(0));
/// assert_eq!(layer.forward(&Tensor::<shape![1, 2, 10]>::ones()).sizes(), [1, 5, 8]);
/// ```
#[derive(Clone, Debug, Module)]
pub struct Conv1d<
    In: Dim,
    Out: Dim,
    Width: Dim,
    Along: Sliding = Slide<1>,
    B: Backend = Heap,
    T: Float = f32,
> {
    /// A filter for each output channel.
    pub weight: Tensor<(Out, In, Width), T, B>,
    /// Added to each output channel.
    #[module(hyperparameter)]
    pub bias: Option<Tensor<(Out,), T, B>>,
    along: PhantomData<fn() -> Along>,
}

impl<In: Dim, Out: Dim, Width: Dim, Along: Sliding, B: Backend, T: Float>
    Conv1d<In, Out, Width, Along, B, T>
{
    /// With a bias.
    pub fn new(init: &Init) -> Self
    where
        In: StaticDim,
        Out: StaticDim,
        Width: StaticDim,
    {
        Self::new_of(Default::default(), init)
    }

    /// [`new`](Self::new) for dims that are given as values.
    pub fn new_of((inputs, outputs, width): (In, Out, Width), init: &Init) -> Self {
        let fan_in = inputs.size().saturating_mul(width.size());
        Self {
            weight: init.for_fan_in((outputs, inputs, width), fan_in),
            bias: Some(init.for_fan_in((outputs,), fan_in)),
            along: PhantomData,
        }
    }

    /// Drops the bias.
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// Applies the layer.
    ///
    /// # Panics
    ///
    /// If the run-time sizes of `x` do not fit the layer.
    #[track_caller]
    pub fn forward<S: Shape + Convolve<(Out, In, Width), (Along,), Out = O>, O: Shape>(
        &self,
        x: &Tensor<S, T, B>,
    ) -> Tensor<O, T, B> {
        let bias = self.bias.as_ref().map(|bias| bias.unsqueeze::<Axis<1>>());
        add_bias(
            "conv1d",
            x.conv1d_with::<Along, 1>(&self.weight),
            bias.as_ref(),
        )
    }
}

/// A convolution of `(batch, In, height, width)` with square filters. `Along` is a [`Slide`] for both axes.
///
/// ```
/// # use shapewise::{nn::{Conv2d, Init}, prelude::*};
/// let layer: Conv2d<dim![3], dim![8], dim![3], Slide<2, 1>> = Conv2d::new(&Init::seeded(0));
/// assert_eq!(layer.forward(&Tensor::<shape![1, 3, 8, 8]>::ones()).sizes(), [1, 8, 4, 4]);
/// ```
#[derive(Clone, Debug, Module)]
pub struct Conv2d<
    In: Dim,
    Out: Dim,
    Width: Dim,
    Along: Sliding = Slide<1>,
    B: Backend = Heap,
    T: Float = f32,
> {
    /// A filter for each output channel.
    pub weight: Tensor<(Out, In, Width, Width), T, B>,
    /// Added to each output channel.
    #[module(hyperparameter)]
    pub bias: Option<Tensor<(Out,), T, B>>,
    along: PhantomData<fn() -> Along>,
}

impl<In: Dim, Out: Dim, Width: Dim, Along: Sliding, B: Backend, T: Float>
    Conv2d<In, Out, Width, Along, B, T>
{
    /// With a bias.
    pub fn new(init: &Init) -> Self
    where
        In: StaticDim,
        Out: StaticDim,
        Width: StaticDim,
    {
        Self::new_of(Default::default(), init)
    }

    /// [`new`](Self::new) for dims that are given as values.
    pub fn new_of((inputs, outputs, width): (In, Out, Width), init: &Init) -> Self {
        let fan_in = inputs.size().saturating_mul(width.size().saturating_pow(2));
        Self {
            weight: init.for_fan_in((outputs, inputs, width, width), fan_in),
            bias: Some(init.for_fan_in((outputs,), fan_in)),
            along: PhantomData,
        }
    }

    /// Drops the bias.
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// Applies the layer.
    ///
    /// # Panics
    ///
    /// If the run-time sizes of `x` do not fit the layer.
    #[track_caller]
    pub fn forward<
        S: Shape + Convolve<(Out, In, Width, Width), (Along, Along), Out = O>,
        O: Shape,
    >(
        &self,
        x: &Tensor<S, T, B>,
    ) -> Tensor<O, T, B> {
        let bias = self
            .bias
            .as_ref()
            .map(|bias| bias.unsqueeze::<Axis<1>>().unsqueeze::<Axis<2>>());
        add_bias(
            "conv2d",
            x.conv2d_with::<Along, Along, 1>(&self.weight),
            bias.as_ref(),
        )
    }
}
