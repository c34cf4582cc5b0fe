//! Random tensors. A seed gives the same elements on every platform, backend and thread count.

use super::tensor::Tensor;
use crate::backend::{Backend, Host};
use crate::cpu::{Normal, UnitInterval};
use crate::element::{Element, Float};
use crate::error::or_raise;
use crate::layout::Sizes;
use crate::shape::{IntoShape, Shape, StaticShape};
use rand::distr::Distribution;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// Samples of any distribution of `rand` or `rand_distr`, in row-major order.
    ///
    /// A graph would draw them only once, so it takes them from a [`Random`](crate::Random) instead.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// use shapewise::rand::{SeedableRng, distr::Uniform, rngs::SmallRng};
    /// let dice: Tensor<_, u8> = Tensor::sample_of([100], Uniform::new(1, 7).unwrap(), &mut SmallRng::seed_from_u64(0));
    /// assert_eq!((dice.min_all().item(), dice.max_all().item()), (1, 6));
    /// ```
    #[track_caller]
    pub fn sample_of(
        shape: impl IntoShape<Shape = S>,
        distribution: impl Distribution<T>,
        rng: impl Rng,
    ) -> Self
    where
        B: Host,
    {
        Self::from_distribution(shape, distribution, rng)
    }

    #[track_caller]
    pub(crate) fn from_distribution(
        shape: impl IntoShape<Shape = S>,
        distribution: impl Distribution<T>,
        mut rng: impl Rng,
    ) -> Self {
        let shape = shape.into_shape();
        let sizes = or_raise(Sizes::checked("sample", &shape.sizes()));
        Self::create(&sizes, move |out| {
            out.fill_with(move || distribution.sample(&mut rng))
        })
        .with_factors_of(&shape)
    }

    /// [`sample_of`](Self::sample_of) for a static shape.
    pub fn sample(distribution: impl Distribution<T>, rng: impl Rng) -> Self
    where
        S: StaticShape,
        B: Host,
    {
        Self::sample_of(S::default(), distribution, rng)
    }
}

impl<S: Shape, T: Float, B: Backend> Tensor<S, T, B> {
    /// Uniform samples from the half-open interval `0..1`.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!((Tensor::<shape![1000]>::rand(7).mean_all().item() - 0.5).abs() < 0.05);
    /// ```
    #[doc(alias = "random")]
    pub fn rand(seed: u64) -> Self
    where
        S: StaticShape,
    {
        Self::rand_of(S::default(), seed)
    }

    /// [`rand`](Self::rand) for a shape that is given as a value.
    #[track_caller]
    pub fn rand_of(shape: impl IntoShape<Shape = S>, seed: u64) -> Self {
        Self::from_distribution(shape, UnitInterval, Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// Standard normal samples.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert!((Tensor::<shape![1000]>::randn(7).std_all().item() - 1.0).abs() < 0.1);
    /// ```
    pub fn randn(seed: u64) -> Self
    where
        S: StaticShape,
    {
        Self::randn_of(S::default(), seed)
    }

    /// [`randn`](Self::randn) for a shape that is given as a value.
    #[track_caller]
    pub fn randn_of(shape: impl IntoShape<Shape = S>, seed: u64) -> Self {
        Self::from_distribution(shape, Normal, Xoshiro256PlusPlus::seed_from_u64(seed))
    }
}

#[cfg(feature = "std")]
pub(super) mod functions {
    use super::{IntoShape, Shape, Tensor};

    /// [`Tensor::rand`] for `f32`, with the shape as a value. It is not called `rand`, so that the
    /// crate of that name stays easy to import.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_eq!(uniform([3], 1), uniform([3], 1));
    /// ```
    #[track_caller]
    pub fn uniform<S: Shape>(shape: impl IntoShape<Shape = S>, seed: u64) -> Tensor<S> {
        Tensor::rand_of(shape, seed)
    }

    /// [`Tensor::randn`] for `f32`, with the shape as a value.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// assert_ne!(randn([3], 1), randn([3], 2));
    /// ```
    #[track_caller]
    pub fn randn<S: Shape>(shape: impl IntoShape<Shape = S>, seed: u64) -> Tensor<S> {
        Tensor::randn_of(shape, seed)
    }
}
