//! The dense layer.

use super::init::Init;
use crate::Module;
use crate::backend::{Backend, Heap};
use crate::element::Float;
use crate::shape::rules::MatMul;
use crate::shape::{Dim, Shape, StaticDim};
use crate::tensor::{Tensor, ViewOps, binary};

/// `x.matmul(weight.t()) + bias`, on the last axis of a tensor of any rank.
///
/// ```
/// # use shapewise::{nn::Linear, prelude::*};
/// let layer = Linear { weight: tensor![[1.0, 2.0], [3.0, 4.0]], bias: Some(tensor![0.5, 0.5]) };
/// assert_eq!(layer.forward(&tensor![1.0, 1.0]), [3.5, 7.5]);
/// ```
#[derive(Clone, Debug, Module)]
pub struct Linear<In: Dim, Out: Dim, B: Backend = Heap, T: Float = f32> {
    /// A row for each output.
    pub weight: Tensor<(Out, In), T, B>,
    /// Added to the outputs.
    #[module(hyperparameter)]
    pub bias: Option<Tensor<(Out,), T, B>>,
}

impl<In: Dim, Out: Dim, B: Backend, T: Float> Linear<In, Out, B, T> {
    /// With a bias.
    pub fn new(init: &Init) -> Self
    where
        In: StaticDim,
        Out: StaticDim,
    {
        Self::new_of((In::default(), Out::default()), init)
    }

    /// [`new`](Self::new) for dims that are given as values.
    pub fn new_of((inputs, outputs): (In, Out), init: &Init) -> Self {
        Self {
            weight: init.for_fan_in((outputs, inputs), inputs.size()),
            bias: Some(init.for_fan_in((outputs,), inputs.size())),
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
    pub fn forward<S: Shape + MatMul<(In, Out), Out = O>, O: Shape>(
        &self,
        x: &Tensor<S, T, B>,
    ) -> Tensor<O, T, B> {
        add_bias("linear", x.matmul(self.weight.t()), self.bias.as_ref())
    }
}

/// Adds `bias` to `y` without a broadcast bound, which the layer's types already imply.
#[track_caller]
pub(super) fn add_bias<O: Shape, R: Shape, T: Float, B: Backend>(
    op: &str,
    y: Tensor<O, T, B>,
    bias: Option<&Tensor<R, T, B>>,
) -> Tensor<O, T, B> {
    match bias {
        Some(bias) => Tensor::apply_operator(op, binary::Add, y, bias),
        None => y,
    }
}
