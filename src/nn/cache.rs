//! The cache of keys and values.

use super::attention::{Mask, attend_from};
use crate::Module;
use crate::backend::{Backend, Heap};
use crate::element::Float;
use crate::error::ShapeError;
use crate::layout::AxisSet;
use crate::shape::{Axis, Dim, Dyn};
use crate::tensor::{SequenceOps, Tensor};

/// The keys and values of the tokens so far, for decoding. Its length is a tensor, so one plan
/// serves every step, and its cost depends on `len`, not on the capacity.
///
/// ```
/// # use shapewise::{nn::KvCache, prelude::*};
/// let mut cache = KvCache::new((One, One, One), 16);
/// let token = |value| Tensor::<shape![1, 1, 1, 1]>::full(value);
/// assert_eq!(cache.attend(&token(0.0), &token(0.0), &token(2.0)), token(2.0));
/// assert_eq!(cache.attend(&token(0.0), &token(0.0), &token(4.0)), token(3.0));
/// assert_eq!(cache.len.item(), 2);
/// ```
#[derive(Clone, Debug, Module)]
pub struct KvCache<Batch: Dim, Heads: Dim, Depth: Dim, B: Backend = Heap, T: Float = f32> {
    keys: Tensor<(Batch, Heads, Dyn, Depth), T, B>,
    values: Tensor<(Batch, Heads, Dyn, Depth), T, B>,
    /// The number of cached tokens. Lowering it discards the later ones.
    pub len: Tensor<(), i64, B>,
}

impl<Batch: Dim, Heads: Dim, Depth: Dim, B: Backend, T: Float> KvCache<Batch, Heads, Depth, B, T> {
    /// An empty cache for up to `capacity` tokens.
    pub fn new((batch, heads, depth): (Batch, Heads, Depth), capacity: usize) -> Self {
        let empty = || Tensor::zeros_of((batch, heads, Dyn(capacity), depth));
        Self {
            keys: empty(),
            values: empty(),
            len: Tensor::zeros(),
        }
    }

    /// Appends the keys and values of some tokens, and gives the causal [`attention`](super::attention) of their queries.
    ///
    /// # Panics
    ///
    /// If the tokens exceed the remaining capacity.
    #[track_caller]
    pub fn attend<QueryHeads: Dim, New: Dim>(
        &mut self,
        q: &Tensor<(Batch, QueryHeads, New, Depth), T, B>,
        k: &Tensor<(Batch, Heads, New, Depth), T, B>,
        v: &Tensor<(Batch, Heads, New, Depth), T, B>,
    ) -> Tensor<(Batch, QueryHeads, New, Depth), T, B> {
        if let Some(other) = [k.named(), v.named()]
            .into_iter()
            .find(|other| other.sizes[2] != q.named().sizes[2])
        {
            return Tensor::from_error(ShapeError::new(format_args!(
                "attend: {} and {other} differ on {}",
                q.named(),
                other.axis(2)
            )));
        }
        for other in [k, v] {
            B::assume_equal_sizes::<(Batch, QueryHeads, New, Depth), (Batch, Heads, New, Depth), T>(
                &q.0,
                &other.0,
                AxisSet::NONE.with(2),
            );
        }
        self.keys.write_slice(2, &self.len, k);
        self.values.write_slice(2, &self.len, v);
        let output = attend_from(
            q,
            &self.keys,
            &self.values,
            &Mask::causal(),
            Some(&self.len),
        );
        self.len += k.size_tensor::<Axis<2>>();
        output
    }
}
