//! A layer that maps tokens to vectors.

use super::init::Init;
use crate::Module;
use crate::backend::{Backend, Heap};
use crate::cpu::CheckTokens;
use crate::element::Float;
use crate::shape::rules::Splice;
use crate::shape::{Axis, Dim, Shape, StaticDim, op};
use crate::tensor::{IndexOps, Tensor};

/// A table with a vector for each token.
///
/// ```
/// # use shapewise::{nn::Embedding, prelude::*};
/// let table = Embedding { weight: tensor![[1.0, 2.0], [3.0, 4.0]] };
/// assert_eq!(table.forward(&tensor![1, 1, 0]), [[3.0, 4.0], [3.0, 4.0], [1.0, 2.0]]);
/// ```
#[derive(Clone, Debug, Module)]
pub struct Embedding<Tokens: Dim, Width: Dim, B: Backend = Heap, T: Float = f32> {
    /// A row for each token.
    pub weight: Tensor<(Tokens, Width), T, B>,
}

impl<Tokens: Dim, Width: Dim, B: Backend, T: Float> Embedding<Tokens, Width, B, T> {
    /// With standard normal vectors.
    pub fn new(init: &Init) -> Self
    where
        Tokens: StaticDim,
        Width: StaticDim,
    {
        Self::new_of(Default::default(), init)
    }

    /// [`new`](Self::new) for dims that are given as values.
    pub fn new_of(shape: (Tokens, Width), init: &Init) -> Self {
        Self {
            weight: init.normal(shape, 1.0),
        }
    }

    /// Looks each token up, which adds a last axis.
    ///
    /// # Panics
    ///
    /// If a token is negative, or is not below the number of rows.
    #[track_caller]
    pub fn forward<S: Shape, O: Shape>(&self, tokens: &Tensor<S, i64, B>) -> Tensor<O, T, B>
    where
        (): Splice<S, (Width,), op::index_select, Out = O>,
    {
        // `index_select` would count a negative token from the end.
        let check = CheckTokens {
            token_count: self.weight.read_size(0),
        };
        let tokens = tokens.apply_unary_kernel::<S, _>("embedding", check, tokens.named().sizes);
        self.weight.index_select::<Axis<0>>(tokens)
    }
}
