//! The switch between training and evaluation.

use super::traits::{Converter, Module, Visitor};
use crate::backend::Backend;

/// Whether a layer is training. [`Module::train`] and [`Module::eval`] set every one in a model.
///
/// ```
/// # use shapewise::{TrainingMode, prelude::*};
/// let mut layer = (tensor![1.0], TrainingMode::default());
/// layer.eval();
/// assert!(!layer.1.is_training);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrainingMode {
    /// It starts as `true`.
    pub is_training: bool,
}

impl Default for TrainingMode {
    fn default() -> Self {
        Self { is_training: true }
    }
}

#[diagnostic::do_not_recommend]
impl<B: Backend> Module<B> for TrainingMode {
    type On<To: Backend> = Self;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        visitor.setting(self.is_training.into());
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        visitor.mode(&mut self.is_training);
    }

    fn convert<To: Backend>(&self, _: &mut impl Converter<B, To>) -> Self {
        *self
    }
}
