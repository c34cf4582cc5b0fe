//! The interface between an optimiser and its update rule.

use crate::Module;
use crate::backend::{Backend, ToOp};
use crate::cpu::{AdamRule, SgdRule, Update};
use crate::error::{ShapeError, shape_error};
use crate::module::{Converter, Visitor};

/// The rule of an [`Optimizer`](super::Optimizer): that of SGD, Adam or AdamW.
pub trait OptimizerRule: Update<f32, f64> + Update<f64, f64> + ToOp {
    /// PyTorch's names for the state tensors of each parameter.
    #[doc(hidden)]
    fn state_names(&self) -> &'static [&'static str];

    #[doc(hidden)]
    fn betas(&self) -> [f64; 2];

    #[doc(hidden)]
    fn settings(&self) -> [f64; 4];

    /// Checks the conditions on several hyperparameters at once, which the builder sets in any order.
    #[doc(hidden)]
    fn validate(&self) -> Result<(), ShapeError> {
        Ok(())
    }
}

impl OptimizerRule for SgdRule {
    fn state_names(&self) -> &'static [&'static str] {
        if self.momentum == 0.0 {
            &[]
        } else {
            &["momentum_buffer"]
        }
    }

    fn betas(&self) -> [f64; 2] {
        [0.0; 2]
    }

    fn settings(&self) -> [f64; 4] {
        [
            self.momentum,
            self.is_nesterov.into(),
            self.weight_decay,
            0.0,
        ]
    }

    fn validate(&self) -> Result<(), ShapeError> {
        if self.is_nesterov && self.momentum == 0.0 {
            return shape_error!(InvalidArgument: "step: `nesterov` requires a momentum above 0");
        }
        Ok(())
    }
}

impl<const DECOUPLED: bool> OptimizerRule for AdamRule<DECOUPLED> {
    fn state_names(&self) -> &'static [&'static str] {
        &["exp_avg", "exp_avg_sq"]
    }

    fn betas(&self) -> [f64; 2] {
        self.betas
    }

    fn settings(&self) -> [f64; 4] {
        [self.betas[0], self.betas[1], self.eps, self.weight_decay]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Settings<R>(pub R);

impl<B: Backend, R: OptimizerRule> Module<B> for Settings<R> {
    type On<To: Backend> = Self;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        self.0
            .settings()
            .into_iter()
            .for_each(|setting| visitor.setting(setting.to_bits()));
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        Self::visit(self, visitor);
    }

    fn convert<To: Backend>(&self, _: &mut impl Converter<B, To>) -> Self {
        self.clone()
    }
}
