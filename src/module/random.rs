//! Random numbers whose state is a tensor, so that a graph draws new ones on each run.

use super::state::State;
use super::traits::{Converter, Module, Visitor};
use crate::backend::{Backend, Heap, ToOp};
use crate::cpu::{Kernel, Normal, RandomSample, SEEDS_PER_DRAW, UnitInterval};
use crate::element::{Element, Float};
use crate::error::or_raise;
use crate::layout::{AxisSet, Sizes, View};
use crate::shape::{IntoShape, Shape};
use crate::tensor::Tensor;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use std::marker::PhantomData;

/// A generator whose state advances with each draw. One seed gives the same numbers eagerly and
/// compiled, on any number of threads.
///
/// ```
/// # use shapewise::prelude::*;
/// let noise = compile(|random: &Random<Graph>| random.randn::<_, f32>([4]));
/// let random = Random::new(7);
/// let first = noise.run(&random);
/// assert_ne!(noise.run(&random), first);
/// assert_eq!(Random::new(7).randn::<_, f32>([4]), first);
/// ```
#[derive(Clone, Debug)]
pub struct Random<B: Backend = Heap>(State<(), u64, B>);

impl Random {
    /// Starts from a seed.
    pub fn new(seed: u64) -> Self {
        Self::seeded(seed)
    }
}

impl<B: Backend> Random<B> {
    pub(crate) fn seeded(seed: u64) -> Self {
        // A draw uses consecutive seeds, so `seed` is hashed to keep the streams of nearby seeds
        // disjoint.
        Self(State::new(Tensor::scalar(
            Xoshiro256PlusPlus::seed_from_u64(seed).next_u64(),
        )))
    }

    /// The seed of the next draw.
    pub(crate) fn get_seed(&self) -> Tensor<(), u64, B> {
        self.0.get()
    }

    pub(crate) fn from_seed(seed: Tensor<(), u64, B>) -> Self {
        Self(State::new(seed))
    }

    /// Uniform samples from the half-open interval `0..1`.
    #[track_caller]
    pub fn rand<S: Shape, T: Float>(&self, shape: impl IntoShape<Shape = S>) -> Tensor<S, T, B> {
        self.sample(shape.into_shape(), RandomSample(UnitInterval, PhantomData))
    }

    /// Standard normal samples.
    #[track_caller]
    pub fn randn<S: Shape, T: Float>(&self, shape: impl IntoShape<Shape = S>) -> Tensor<S, T, B> {
        self.sample(shape.into_shape(), RandomSample(Normal, PhantomData))
    }

    /// Uniform numbers with the shape of `like`.
    #[track_caller]
    pub(crate) fn rand_like<S: Shape, T: Element>(
        &self,
        like: &Tensor<S, T, B>,
    ) -> Tensor<S, f32, B> {
        let seeds = self
            .take_seed()
            .broadcast_like::<S, S, T>(like, AxisSet::range(0..S::RANK));
        seeds.apply_unary_kernel(
            "random",
            RandomSample(UnitInterval, PhantomData),
            like.named().sizes,
        )
    }

    /// The kernel takes its sizes from a broadcast of the seed, so that a trace can keep them symbolic.
    #[track_caller]
    fn sample<S: Shape, K: Kernel<u64> + ToOp>(&self, shape: S, kernel: K) -> Tensor<S, K::Out, B> {
        let sizes = &or_raise(Sizes::checked("random", &shape.sizes()));
        let seeds = self
            .take_seed()
            .apply_view::<S>("random", &View::broadcast(&Sizes::SCALAR, sizes));
        seeds
            .apply_unary_kernel("random", kernel, sizes)
            .with_factors_of(&shape)
    }

    fn take_seed(&self) -> Tensor<(), u64, B> {
        self.0.change(|seed| {
            let next = &*seed + SEEDS_PER_DRAW;
            std::mem::replace(seed, next)
        })
    }
}

#[diagnostic::do_not_recommend]
impl<B: Backend> Module<B> for Random<B> {
    type On<To: Backend> = Random<To>;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        visitor.seed(&self.0);
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        visitor.seed(&self.0);
    }

    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Random<To> {
        Random(self.0.convert(converter))
    }
}
