//! Parameter initialisation.

use crate::backend::Backend;
use crate::element::{Element, Float};
use crate::layout::{Sizes, View};
use crate::shape::{IntoShape, Shape};
use crate::tensor::Tensor;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use std::cell::RefCell;

/// A source of initial parameters. Each layer that is created from it gets different random
/// numbers.
///
/// ```
/// # use shapewise::{nn::{Init, Linear}, prelude::*};
/// let init = Init::seeded(1);
/// let [first, second]: [Linear<dim![4], dim![4]>; 2] = [Linear::new(&init), Linear::new(&init)];
/// assert_ne!(first.weight, second.weight);
/// ```
#[derive(Debug)]
pub struct Init {
    seeds: RefCell<Xoshiro256PlusPlus>,
    skips_sampling: bool,
}

impl Init {
    /// The same seed gives the same model.
    pub fn seeded(seed: u64) -> Self {
        Self {
            seeds: Xoshiro256PlusPlus::seed_from_u64(seed).into(),
            skips_sampling: false,
        }
    }

    /// For a model that a checkpoint will fill. Its weights are zeros that take no time and no memory.
    pub fn blank() -> Self {
        Self {
            skips_sampling: true,
            ..Self::seeded(0)
        }
    }

    /// A new seed.
    pub fn next_seed(&self) -> u64 {
        self.seeds.borrow_mut().next_u64()
    }

    /// Uniform samples between `-bound` and `bound`.
    pub fn uniform<S: Shape, T: Float, B: Backend>(
        &self,
        shape: impl IntoShape<Shape = S>,
        bound: f64,
    ) -> Tensor<S, T, B> {
        self.sample_or_zeros(shape.into_shape(), |shape| {
            Tensor::<S, T, B>::rand_of(shape, self.next_seed()) * T::from_f64(2.0 * bound)
                - T::from_f64(bound)
        })
    }

    /// Normal samples with the mean 0 and the standard deviation `deviation`.
    pub fn normal<S: Shape, T: Float, B: Backend>(
        &self,
        shape: impl IntoShape<Shape = S>,
        deviation: f64,
    ) -> Tensor<S, T, B> {
        self.sample_or_zeros(shape.into_shape(), |shape| {
            Tensor::<S, T, B>::randn_of(shape, self.next_seed()) * T::from_f64(deviation)
        })
    }

    /// PyTorch's default for a layer with `fan_in` inputs per output.
    pub(super) fn for_fan_in<S: Shape, T: Float, B: Backend>(
        &self,
        shape: S,
        fan_in: usize,
    ) -> Tensor<S, T, B> {
        self.uniform(
            shape,
            if fan_in == 0 {
                0.0
            } else {
                (fan_in as f64).sqrt().recip()
            },
        )
    }

    fn sample_or_zeros<S: Shape, T: Float, B: Backend>(
        &self,
        shape: S,
        sample: impl FnOnce(S) -> Tensor<S, T, B>,
    ) -> Tensor<S, T, B> {
        if self.skips_sampling {
            make_broadcast_zeros(&shape.sizes())
        } else {
            sample(shape)
        }
    }
}

/// Zeros that share one element until they are written to.
pub(super) fn make_broadcast_zeros<S: Shape, T: Element, B: Backend>(
    sizes: &Sizes,
) -> Tensor<S, T, B> {
    Tensor::<(), T, B>::zeros().apply_view("zeros", &View::broadcast(&Sizes::SCALAR, sizes))
}
