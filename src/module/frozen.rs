//! Parts of a model that are not trained.

use super::traits::{Converter, Module, Visitor, convert_fixed};
use crate::backend::Backend;
use std::ops::{Deref, DerefMut};

/// A module that is not trained. Its gradient is zero, and optimisers skip it, including its weight decay.
/// It dereferences to the module, and adds nothing to the names in a checkpoint.
///
/// ```
/// # use shapewise::{Frozen, prelude::*};
/// let mut model = (Frozen(tensor![1.0]), tensor![1.0]);
/// Sgd::new(0.5).step(&mut model, &(Frozen(tensor![1.0]), tensor![1.0]));
/// assert_eq!((model.0[[0]], model.1[[0]]), (1.0, 0.5));
/// ```
#[derive(Clone, Debug)]
pub struct Frozen<M>(pub M);

impl<M> Deref for Frozen<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.0
    }
}

impl<M> DerefMut for Frozen<M> {
    fn deref_mut(&mut self) -> &mut M {
        &mut self.0
    }
}

fn sees_frozen<'a, B: Backend, V: Visitor<'a, B>>(_: &V) -> bool {
    V::SEES_FROZEN
}

#[diagnostic::do_not_recommend]
impl<B: Backend, M: Module<B>> Module<B> for Frozen<M> {
    type On<To: Backend> = Frozen<M::On<To>>;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        if sees_frozen(visitor) {
            self.0.visit(visitor);
        }
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        if sees_frozen(visitor) {
            self.0.visit_mut(visitor);
        }
    }

    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To> {
        Frozen(convert_fixed(&self.0, converter))
    }

    fn create_placeholder() -> Option<Self> {
        M::create_placeholder().map(Frozen)
    }
}
