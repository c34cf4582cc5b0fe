//! Multi-head attention as a layer.

use super::attention::{Mask, attention};
use super::cache::KvCache;
use super::init::Init;
use super::linear::Linear;
use crate::Module;
use crate::backend::{Backend, Heap};
use crate::element::Float;
use crate::error::ShapeError;
use crate::shape::rules::ProductOf;
use crate::shape::{Axis, Dim, Dyn, StaticDim};
use crate::tensor::{SliceOps, Tensor, ViewOps};

/// Attention with its projections, on `(batch, sequence, Embed)`. `Embed` is `Heads` times `Depth`.
///
/// ```
/// # use shapewise::{nn::{Init, Mask, MultiheadAttention}, prelude::*};
/// dims! { Seq; Embed = 8; Heads = 2; Depth = 4 }
/// let layer: MultiheadAttention<Embed, Heads, Depth> = MultiheadAttention::new(&Init::seeded(0));
/// let x = randn((One, Seq(5), Embed), 1);
///
/// let mut cache = layer.cache(One, 16);
/// layer.forward_cached(&x.slice::<Seq>(0, Seq(4)), &mut cache);
/// let last = layer.forward_cached(&x.slice::<Seq>(4, Seq(1)), &mut cache);
/// assert!(last.allclose(&layer.forward(&x, &Mask::causal()).slice::<Seq>(4, Seq(1)), 1e-5));
/// ```
#[derive(Clone, Debug, Module)]
pub struct MultiheadAttention<Embed: Dim, Heads: Dim, Depth: Dim, B: Backend = Heap, T: Float = f32>
{
    /// The rows for the queries, the keys and the values, in that order.
    pub in_proj_weight: Tensor<(Dyn, Embed), T, B>,
    /// In the same order.
    pub in_proj_bias: Tensor<(Dyn,), T, B>,
    /// The projection of the concatenated heads.
    pub out_proj: Linear<Embed, Embed, B, T>,
    #[module(hyperparameter)]
    heads: Heads,
    #[module(hyperparameter)]
    depth: Depth,
}

impl<Embed: ProductOf<Heads, Depth>, Heads: Dim, Depth: Dim, B: Backend, T: Float>
    MultiheadAttention<Embed, Heads, Depth, B, T>
{
    /// With PyTorch's initialisation: Xavier's for the first projection, and biases of zero.
    pub fn new(init: &Init) -> Self
    where
        Embed: StaticDim,
        Heads: StaticDim,
        Depth: StaticDim,
    {
        Self::new_of(Default::default(), init)
    }

    /// [`new`](Self::new) for dims that are given as values.
    ///
    /// # Panics
    ///
    /// If `embed` is not `heads` times `depth`.
    #[track_caller]
    pub fn new_of((embed, heads, depth): (Embed, Heads, Depth), init: &Init) -> Self {
        let width = embed.size();
        if heads.size().checked_mul(depth.size()) != Some(width) {
            ShapeError::new(format_args!(
                "attention: the width {width} is not {} heads times a depth of {}",
                heads.size(),
                depth.size()
            ))
            .raise();
        }
        let rows = Dyn(width.saturating_mul(3));
        Self {
            in_proj_weight: init.uniform((rows, embed), (1.5 / width as f64).sqrt()),
            in_proj_bias: Tensor::zeros_of((rows,)),
            out_proj: Linear {
                bias: Some(Tensor::zeros_of((embed,))),
                ..Linear::new_of((embed, embed), init)
            },
            heads,
            depth,
        }
    }

    /// Self-attention.
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit together.
    #[track_caller]
    pub fn forward<Batch: Dim, Seq: Dim>(
        &self,
        x: &Tensor<(Batch, Seq, Embed), T, B>,
        mask: &Mask<Batch, Seq, Seq, B>,
    ) -> Tensor<(Batch, Seq, Embed), T, B> {
        let [q, k, v] = self.project(x, 0);
        self.merge_heads(attention(&q, &k, &v, mask))
    }

    /// Attention of `x` to the keys and values of `memory`.
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit together.
    #[track_caller]
    pub fn forward_cross<Batch: Dim, Seq: Dim, Keys: Dim>(
        &self,
        x: &Tensor<(Batch, Seq, Embed), T, B>,
        memory: &Tensor<(Batch, Keys, Embed), T, B>,
        mask: &Mask<Batch, Seq, Keys, B>,
    ) -> Tensor<(Batch, Seq, Embed), T, B> {
        let [q] = self.project(x, 0);
        let [k, v] = self.project(memory, 1);
        self.merge_heads(attention(&q, &k, &v, mask))
    }

    /// Causal self-attention of the tokens that follow those in a cache, which it extends.
    ///
    /// # Panics
    ///
    /// If run-time sizes do not fit together.
    #[track_caller]
    pub fn forward_cached<Batch: Dim, Seq: Dim>(
        &self,
        x: &Tensor<(Batch, Seq, Embed), T, B>,
        cache: &mut KvCache<Batch, Heads, Depth, B, T>,
    ) -> Tensor<(Batch, Seq, Embed), T, B> {
        let [q, k, v] = self.project(x, 0);
        self.merge_heads(cache.attend(&q, &k, &v))
    }

    /// An empty cache for up to `capacity` tokens.
    pub fn cache<Batch: Dim>(
        &self,
        batch: Batch,
        capacity: usize,
    ) -> KvCache<Batch, Heads, Depth, B, T> {
        KvCache::new((batch, self.heads, self.depth), capacity)
    }

    /// Computes `N` of the query, key and value projections, starting at `first_projection`, with
    /// one matmul.
    #[track_caller]
    #[expect(clippy::type_complexity, reason = "an alias would hide the shape")]
    fn project<Batch: Dim, Seq: Dim, const N: usize>(
        &self,
        x: &Tensor<(Batch, Seq, Embed), T, B>,
        first_projection: usize,
    ) -> [Tensor<(Batch, Heads, Seq, Depth), T, B>; N] {
        let sizes = [N, self.heads.size(), self.depth.size()];
        let width = sizes[1] * sizes[2];
        let start = first_projection * width;
        let len = Dyn(N * width);
        let layer = match N {
            3 => Linear {
                weight: self.in_proj_weight.clone(),
                bias: Some(self.in_proj_bias.clone()),
            },
            _ => Linear {
                weight: self.in_proj_weight.slice::<Axis<0>>(start, len),
                bias: Some(self.in_proj_bias.slice::<Axis<0>>(start, len)),
            },
        };
        let projections: Tensor<(Batch, Seq, Dyn, Heads, Depth), T, B> = layer
            .forward(x)
            .regroup_axes("attention", 2..3, true, |_| sizes);
        std::array::from_fn(|index| {
            projections
                .select::<Axis<2>>(index)
                .transpose::<Axis<1>, Axis<2>>()
        })
    }

    #[track_caller]
    fn merge_heads<Batch: Dim, Seq: Dim>(
        &self,
        head_outputs: Tensor<(Batch, Heads, Seq, Depth), T, B>,
    ) -> Tensor<(Batch, Seq, Embed), T, B> {
        self.out_proj.forward(
            &head_outputs
                .transpose::<Axis<1>, Axis<2>>()
                .regroup_axes::<(Batch, Seq, Embed), 1>("attention", 2..4, false, |sizes| {
                    [sizes[0] * sizes[1]]
                }),
        )
    }
}
