//! Dropout.

use super::init::Init;
use crate::Module;
use crate::backend::{Backend, Heap};
use crate::cpu::SEEDS_PER_DRAW;
use crate::element::Float;
use crate::module::{Converter, Random, State, TrainingMode, Visitor};
use crate::shape::Shape;
use crate::tensor::Tensor;

/// A draw advances the seed by more than this, so clones from before and after it get distinct seeds.
const MAX_CLONE_COUNT: u64 = SEEDS_PER_DRAW - 2;

/// In training, zeroes each element with some probability, and scales the others to keep the mean.
///
/// ```
/// # use shapewise::{nn::{Dropout, Init}, prelude::*};
/// let mut layer = Dropout::new(0.5, &Init::seeded(0));
/// assert!(layer.forward(&ones([100])).iter().all(|x| [0.0, 2.0].contains(x)));
/// layer.eval();
/// assert_eq!(layer.forward(&ones([2])), [1.0, 1.0]);
/// ```
///
/// A clone draws masks that are independent of the original's and of every other clone's, so `vec![block; 12]` is
/// twelve distinct blocks. They follow from the seed and from the order of the clones, and cloning does not change the
/// original's masks. [`Module::snapshot`] makes a copy that draws the same masks.
#[derive(Debug, Module)]
pub struct Dropout<B: Backend = Heap> {
    #[module(hyperparameter)]
    probability: f64,
    random: Random<B>,
    clone_counter: CloneCounter<B>,
    mode: TrainingMode,
}

impl<B: Backend> Clone for Dropout<B> {
    fn clone(&self) -> Self {
        Self {
            random: self.clone_counter.derive_generator(&self.random),
            clone_counter: CloneCounter::new(),
            ..*self
        }
    }
}

/// A generator's seed plus the number of clones since its last draw. It is a tensor so that a clone in a compiled
/// function advances it too. The count restarts whenever the seed changes, so a checkpoint need not store it.
#[derive(Debug)]
struct CloneCounter<B: Backend>(State<(), u64, B>);

impl<B: Backend> CloneCounter<B> {
    fn new() -> Self {
        Self(State::new(Tensor::zeros()))
    }

    /// A generator that is independent of `parent` and of the earlier results.
    fn derive_generator(&self, parent: &Random<B>) -> Random<B> {
        let mut hash = self.0.change(|counter| {
            let seed = parent.get_seed();
            // After a draw or a load, the difference wraps around or is arbitrary, and so exceeds the limit.
            let count = &*counter - &seed;
            *counter = count.masked_fill(count.gt(MAX_CLONE_COUNT), 0) + &seed + 1;
            counter.clone()
        });
        // The finaliser of SplitMix64: a bijection that maps neighbouring values far apart.
        for (shift, factor) in [
            (30u64, 0xbf58_476d_1ce4_e5b9u64),
            (27, 0x94d0_49bb_1331_11eb),
            (31, 1),
        ] {
            hash = (&hash ^ (&hash >> shift)) * factor;
        }
        Random::from_seed(hash)
    }
}

impl<B: Backend> Module<B> for CloneCounter<B> {
    type On<To: Backend> = CloneCounter<To>;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        visitor.transient_seed(&self.0);
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        visitor.transient_seed(&self.0);
    }

    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> CloneCounter<To> {
        CloneCounter(self.0.convert(converter))
    }
}

impl<B: Backend> Dropout<B> {
    /// # Panics
    ///
    /// Unless the probability is from 0 to 1.
    #[track_caller]
    pub fn new(probability: f64, init: &Init) -> Self {
        assert!(
            (0.0..=1.0).contains(&probability),
            "dropout: the probability {probability} is not from 0 to 1"
        );
        Self {
            probability,
            random: Random::seeded(init.next_seed()),
            clone_counter: CloneCounter::new(),
            mode: TrainingMode::default(),
        }
    }

    /// Applies the layer, with a new mask each time.
    #[track_caller]
    pub fn forward<S: Shape, T: Float>(&self, x: &Tensor<S, T, B>) -> Tensor<S, T, B> {
        if !self.mode.is_training || self.probability == 0.0 {
            return x.clone();
        }
        let is_dropped = self.random.rand_like(x).lt(self.probability as f32);
        let scale = if self.probability < 1.0 {
            (1.0 - self.probability).recip()
        } else {
            0.0
        };
        (x * T::from_f64(scale)).zero_where(is_dropped)
    }
}
