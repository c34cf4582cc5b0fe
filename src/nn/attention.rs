//! Scaled dot-product attention, and its masks.

use crate::Module;
use crate::backend::{Backend, Heap};
use crate::cpu::Attention;
use crate::element::{Float, Ordered};
use crate::error::{ShapeError, shape_error};
use crate::layout::{AxisSet, Sizes, View};
use crate::shape::{Dim, NamedSizes};
use crate::tensor::Tensor;
use crate::tensor::checks::or_fail;
use num_traits::Zero;

/// Which keys each query attends to: those that are `true` in every part of the mask.
///
/// ```
/// # use shapewise::{nn::{Mask, attention}, prelude::*};
/// let (same, values) = (Tensor::<shape![1, 1, 3, 1]>::ones(), tensor![[[[1.0], [3.0], [8.0]]]]);
/// let mask = Mask::causal().keys(&tensor![[false, true, true]]);
/// assert_eq!(attention(&same, &same, &values, &mask), [[[[0.0], [3.0], [5.5]]]]);
/// ```
#[derive(Clone, Debug, Module)]
#[must_use]
pub struct Mask<Batch: Dim, Queries: Dim, Keys: Dim, B: Backend = Heap> {
    #[module(hyperparameter)]
    is_causal: bool,
    keys: Option<Tensor<(Batch, Keys), bool, B>>,
    pairs: Option<Tensor<(Queries, Keys), bool, B>>,
}

impl<Batch: Dim, Queries: Dim, Keys: Dim, B: Backend> Mask<Batch, Queries, Keys, B> {
    /// Every query attends to every key.
    pub fn none() -> Self {
        Self {
            is_causal: false,
            keys: None,
            pairs: None,
        }
    }

    /// A query attends to the keys up to its own position. The other scores are not computed.
    pub fn causal() -> Self {
        Self {
            is_causal: true,
            ..Self::none()
        }
    }

    /// Masks the keys of each sequence for which `is_visible` is false, such as its padding.
    pub fn keys(self, is_visible: &Tensor<(Batch, Keys), bool, B>) -> Self {
        Self {
            keys: Some(is_visible.clone()),
            ..self
        }
    }

    /// Masks the query-key pairs for which `is_visible` is false, in every sequence.
    pub fn pairs(self, is_visible: &Tensor<(Queries, Keys), bool, B>) -> Self {
        Self {
            pairs: Some(is_visible.clone()),
            ..self
        }
    }
}

/// `softmax(q kᵀ / sqrt(depth)) v` for each head. The scores exist only for a few queries at a
/// time, in the gradient too. A query whose keys are all masked gives zeros.
///
/// With fewer `KeyHeads` than `Heads`, neighbouring heads share their keys and values. See [`Mask`] for an
/// example.
///
/// # Panics
///
/// If a run-time dim differs, or if `Heads` is not a multiple of `KeyHeads`.
#[doc(alias = "scaled_dot_product_attention")]
#[track_caller]
pub fn attention<
    Batch: Dim,
    Heads: Dim,
    KeyHeads: Dim,
    Queries: Dim,
    Keys: Dim,
    Depth: Dim,
    Out: Dim,
    T: Float,
    B: Backend,
>(
    q: &Tensor<(Batch, Heads, Queries, Depth), T, B>,
    k: &Tensor<(Batch, KeyHeads, Keys, Depth), T, B>,
    v: &Tensor<(Batch, KeyHeads, Keys, Out), T, B>,
    mask: &Mask<Batch, Queries, Keys, B>,
) -> Tensor<(Batch, Heads, Queries, Out), T, B> {
    attend_from(q, k, v, mask, None)
}

fn check_sizes(
    q: NamedSizes,
    k: NamedSizes,
    v: NamedSizes,
    masks: [Option<NamedSizes>; 2],
) -> Result<(), ShapeError> {
    let [batch, heads, queries, depth] = [0, 1, 2, 3].map(|axis| q.sizes[axis]);
    let keys = k.sizes[2];
    if k.sizes[0] != batch || k.sizes[3] != depth || k.sizes[..3] != v.sizes[..3] {
        return shape_error!(
            "attention: the queries {q}, keys {k} and values {v} do not fit together"
        );
    } else if !heads.is_multiple_of(k.sizes[1]) {
        return shape_error!(
            "attention: the head count of the queries {q} is not a multiple of that of the keys {k}"
        );
    }
    match masks
        .into_iter()
        .zip([[batch, keys], [queries, keys]])
        .find_map(|(mask, sizes)| mask.filter(|mask| *mask.sizes != sizes))
    {
        Some(mask) => {
            shape_error!("attention: the mask {mask} does not fit the queries {q} and keys {k}")
        }
        None => Ok(()),
    }
}

/// `start` is the position of the first query among the keys.
#[track_caller]
pub(super) fn attend_from<
    Batch: Dim,
    Heads: Dim,
    KeyHeads: Dim,
    Queries: Dim,
    Keys: Dim,
    Depth: Dim,
    Out: Dim,
    T: Float,
    B: Backend,
>(
    q: &Tensor<(Batch, Heads, Queries, Depth), T, B>,
    k: &Tensor<(Batch, KeyHeads, Keys, Depth), T, B>,
    v: &Tensor<(Batch, KeyHeads, Keys, Out), T, B>,
    Mask {
        is_causal,
        keys,
        pairs,
    }: &Mask<Batch, Queries, Keys, B>,
    start: Option<&Tensor<(), i64, B>>,
) -> Tensor<(Batch, Heads, Queries, Out), T, B> {
    or_fail!(check_sizes(
        q.named(),
        k.named(),
        v.named(),
        [
            keys.as_ref().map(Tensor::named),
            pairs.as_ref().map(Tensor::named)
        ]
    ));
    let [visible, masked] = [T::Native::zero(), <T::Native as Ordered>::LOWEST];
    let biases = [
        keys.as_ref().map(|keys| {
            keys.where_(visible, masked)
                .broadcast_like::<(Batch, Heads, Queries, Keys), _, _>(q, AxisSet::range(1..3))
        }),
        pairs.as_ref().map(|pairs| {
            pairs
                .where_(visible, masked)
                .broadcast_like(q, AxisSet::range(0..2))
        }),
    ];
    let q = q.to_native();
    let k = k.to_native();
    let v = v.to_native();
    let operands: Vec<_> = [
        q.as_operand().data,
        k.as_operand().data,
        v.as_operand().data,
    ]
    .into_iter()
    .chain(biases.iter().flatten().map(|bias| bias.as_operand().data))
    .collect();
    let kernel = Attention {
        is_causal: *is_causal,
    };
    let sizes =
        Sizes::collect([0, 2, 1, 3].map(|axis| q.named().sizes[axis])).with(3, v.named().sizes[3]);
    let output = q.apply_kernel::<(Batch, Queries, Heads, Out), i64, _>(
        "attention",
        kernel,
        (
            &operands,
            start.map(|start| start.as_operand().data).as_slice(),
        ),
        &sizes,
    );
    Tensor::from_native(output).apply_view("attention", &View::swap(4, [1, 2]))
}
