//! Optimisers. Each is a module, so a compiled function can take one and do the whole step.

use super::init::make_broadcast_zeros;
use super::rule::{OptimizerRule, Settings};
use crate::Module;
use crate::backend::{Backend, Device, Heap};
use crate::cpu::{AdamRule, IncrementStep, SgdRule, Update, schedule};
use crate::element::{Element, Float, if_float};
use crate::error::{ShapeError, shape_error};
use crate::layout::Sizes;
use crate::module::{Converter, ModuleField, SettingKind, Visitor};
use crate::shape::{Dyn, One, Shape, Size};
use crate::tensor::{Tensor, checks};
use std::any::Any;

/// Stochastic gradient descent, with optional momentum.
///
/// ```
/// # use shapewise::prelude::*;
/// let (mut x, mut sgd) = (tensor![1.0], Sgd::new(0.5).momentum(0.5));
/// sgd.step(&mut x, &tensor![1.0]);
/// sgd.step(&mut x, &tensor![1.0]);
/// assert_eq!(x, [-0.25]);
/// ```
pub type Sgd<B = Heap> = Optimizer<SgdRule, B>;

/// Adam. Its weight decay, which defaults to 0, is added to the gradient.
///
/// ```
/// # use shapewise::prelude::*;
/// let mut x = tensor![1.0, 1.0];
/// Adam::new(0.25).step(&mut x, &tensor![100.0, -0.5]);
/// assert!(x.allclose(&tensor![0.75, 1.25], 1e-6));
/// ```
pub type Adam<B = Heap> = Optimizer<AdamRule<false>, B>;

/// Adam whose weight decay, which defaults to 0.01, shrinks the parameters directly.
///
/// ```
/// # use shapewise::prelude::*;
/// let mut x = tensor![1.0];
/// AdamW::new(0.5).weight_decay(0.5).step(&mut x, &tensor![0.0]);
/// assert_eq!(x, [0.75]);
/// ```
pub type AdamW<B = Heap> = Optimizer<AdamRule<true>, B>;

/// Changes a model's float parameters by their gradients, as PyTorch's optimiser of the same name
/// does. It allocates its state on the first step, in `f32` for 16-bit parameters. Use it as
/// [`Sgd`], [`Adam`] or [`AdamW`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Optimizer<R: OptimizerRule, B: Backend = Heap> {
    pub(crate) rule: Settings<R>,
    /// A tensor, so that a new rate needs no new plan.
    pub(crate) schedule: Tensor<(Size<{ schedule::LEN }>,), f64, B>,
    /// The flattened state tensors in parameter order: `singles` for `f32`, and `doubles` for
    /// `f64`.
    pub(crate) singles: Vec<Tensor<(Dyn,), f32, B>>,
    pub(crate) doubles: Vec<Tensor<(Dyn,), f64, B>>,
}

/// Visits the fields of an optimiser with `visit` or `visit_mut`.
macro_rules! visit_fields {
    ($optimizer:ident, $visitor:ident, $visit:ident) => {
        let Optimizer {
            rule,
            schedule,
            singles,
            doubles,
        } = $optimizer;
        $visitor.describe_setting(SettingKind::Optimizer, || {
            Some(format!("{:?}", rule.0.state_names()))
        });
        rule.$visit($visitor);
        $visitor.within(ModuleField::Name("schedule"), |visitor| {
            schedule.$visit(visitor)
        });
        // The lengths of these lists are not settings of a checkpoint: they follow from its arrays.
        $visitor.within_hyperparameter(|visitor| {
            visitor.within(ModuleField::Name("singles"), |visitor| {
                singles.$visit(visitor)
            });
            visitor.within(ModuleField::Name("doubles"), |visitor| {
                doubles.$visit(visitor)
            });
        });
    };
}

// Not derived, because the state is allocated on the first step: a load must first give it the sizes in the file.
#[diagnostic::do_not_recommend]
impl<R: OptimizerRule, B: Backend> Module<B> for Optimizer<R, B> {
    type On<To: Backend> = Optimizer<R, To>;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        visit_fields!(self, visitor, visit);
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        if visitor.get_stored_len(format_args!("schedule")).is_some() {
            self.singles = create_stored_state("singles", visitor);
            self.doubles = create_stored_state("doubles", visitor);
        }
        visit_fields!(self, visitor, visit_mut);
    }

    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Optimizer<R, To> {
        Optimizer {
            rule: self.rule.clone(),
            schedule: self.schedule.convert(converter),
            singles: self.singles.convert(converter),
            doubles: self.doubles.convert(converter),
        }
    }
}

/// Zeros with the sizes of the arrays `field.0`, `field.1` and so on in the file that `visitor` loads.
#[cold]
fn create_stored_state<'a, T: Element, B: Backend>(
    field: &str,
    visitor: &impl Visitor<'a, B>,
) -> Vec<Tensor<(Dyn,), T, B>> {
    let mut state = vec![];
    while let Some(len) = visitor.get_stored_len(format_args!("{field}.{}", state.len())) {
        state.push(make_broadcast_zeros(&Sizes::new(&[len])));
    }
    state
}

impl<R: OptimizerRule> Optimizer<R> {
    #[track_caller]
    fn with_rule(rule: R, learning_rate: f64) -> Self {
        let mut optimizer = Self {
            rule: Settings(rule),
            schedule: Tensor::zeros(),
            singles: vec![],
            doubles: vec![],
        };
        optimizer.set_learning_rate(learning_rate);
        optimizer
    }
}

impl<R: OptimizerRule, B: Device> Optimizer<R, B> {
    /// The rate of the next step.
    pub fn learning_rate(&self) -> f64 {
        self.schedule.to::<Heap>()[[schedule::RATE]]
    }

    /// Changes the rate. A compiled step keeps its plan.
    ///
    /// # Panics
    ///
    /// If it is negative or NaN.
    #[track_caller]
    pub fn set_learning_rate(&mut self, rate: f64) {
        let rate = Tensor::<(One,), f64, B>::full(check_non_negative("learning rate", rate));
        self.schedule.write_slice(0, schedule::RATE as i64, &rate);
    }

    /// The number of steps taken.
    pub fn steps(&self) -> u64 {
        self.schedule.to::<Heap>()[[schedule::STEPS]] as u64
    }
}

#[track_caller]
fn check_non_negative(name: &str, value: f64) -> f64 {
    assert!(
        value >= 0.0,
        "optimiser: the {name} must be at least 0, not {value}"
    );
    value
}

/// Each of these panics if its argument is negative.
impl Sgd {
    /// Without momentum or weight decay.
    #[track_caller]
    pub fn new(learning_rate: f64) -> Self {
        Self::with_rule(SgdRule::default(), learning_rate)
    }

    /// Sets the momentum: the factor by which each step scales the previous velocity.
    #[track_caller]
    pub fn momentum(mut self, momentum: f64) -> Self {
        self.rule.0.momentum = check_non_negative("momentum", momentum);
        self
    }

    /// Uses Nesterov's form of momentum. [`step`](Self::step) then requires a momentum above 0.
    pub fn nesterov(mut self) -> Self {
        self.rule.0.is_nesterov = true;
        self
    }

    /// Adds `decay` times each parameter to its gradient.
    #[track_caller]
    pub fn weight_decay(mut self, decay: f64) -> Self {
        self.rule.0.weight_decay = check_non_negative("weight decay", decay);
        self
    }
}

/// Each of these panics if its argument is negative, or if a beta is not below 1.
impl<const DECOUPLED: bool> Optimizer<AdamRule<DECOUPLED>> {
    /// With the betas 0.9 and 0.999, and an epsilon of 1e-8.
    #[track_caller]
    pub fn new(learning_rate: f64) -> Self {
        Self::with_rule(
            AdamRule {
                betas: [0.9, 0.999],
                eps: 1e-8,
                weight_decay: if DECOUPLED { 0.01 } else { 0.0 },
            },
            learning_rate,
        )
    }

    /// Sets the decay rates of the running averages of the gradient (`first`) and of its square
    /// (`second`).
    #[track_caller]
    pub fn betas(mut self, first: f64, second: f64) -> Self {
        assert!(
            [first, second].iter().all(|beta| (0.0..1.0).contains(beta)),
            "optimiser: the betas must be from 0 up to 1, not {first} and {second}"
        );
        self.rule.0.betas = [first, second];
        self
    }

    /// Sets the term that is added to the denominator.
    #[track_caller]
    pub fn eps(mut self, eps: f64) -> Self {
        self.rule.0.eps = check_non_negative("eps", eps);
        self
    }

    /// Sets the weight decay.
    #[track_caller]
    pub fn weight_decay(mut self, decay: f64) -> Self {
        self.rule.0.weight_decay = check_non_negative("weight decay", decay);
        self
    }
}

impl<R: OptimizerRule, B: Backend> Optimizer<R, B> {
    /// Changes each parameter in place.
    ///
    /// # Panics
    ///
    /// If the gradients have other sizes than the model, or the model has other sizes than on earlier steps; or
    /// if Nesterov's form was chosen without a momentum. Nothing has changed then.
    #[track_caller]
    pub fn step<M: Module<B>>(&mut self, model: &mut M, gradients: &M) {
        let gradients = Parameters::collect(gradients);
        if let Err(error) = self.prepare(&Parameters::collect(model), &gradients) {
            return drop(Tensor::<(), f32, B>::from_error(error));
        }
        self.schedule
            .modify::<f64>("step", IncrementStep(self.rule.0.betas()), (&[], &[]));
        model.visit_mut(&mut Stepper {
            optimizer: self,
            gradients: gradients.iter(),
            state_offsets: [0; 2],
        });
    }

    /// Checks the sizes, and allocates the state if there is none.
    fn prepare(&mut self, model: &[Parameter], gradients: &[Parameter]) -> Result<(), ShapeError> {
        self.rule.0.validate()?;
        if model.len() != gradients.len() {
            return shape_error!(
                "step: the model has {} parameters, but there are {} gradients",
                model.len(),
                gradients.len()
            );
        }
        model
            .iter()
            .zip(gradients)
            .try_for_each(|(parameter, gradient)| {
                checks::check_equal_sizes("step", parameter.named, gradient.named, None)
            })?;
        let state_count = self.rule.0.state_names().len();
        let state_lens = |is_f64| {
            model
                .iter()
                .filter(move |parameter| parameter.is_f64 == is_f64)
                .flat_map(move |parameter| {
                    std::iter::repeat_n(parameter.named.sizes.count(), state_count)
                })
        };
        if self.singles.is_empty() && self.doubles.is_empty() {
            let make_flat_sizes = |len| Sizes::new(&[len]);
            self.singles = state_lens(false)
                .map(|len| make_broadcast_zeros(&make_flat_sizes(len)))
                .collect();
            self.doubles = state_lens(true)
                .map(|len| make_broadcast_zeros(&make_flat_sizes(len)))
                .collect();
        }
        match self
            .singles
            .iter()
            .map(|state| state.named().sizes[0])
            .eq(state_lens(false))
            && self
                .doubles
                .iter()
                .map(|state| state.named().sizes[0])
                .eq(state_lens(true))
        {
            true => Ok(()),
            false => shape_error!(
                "step: the optimiser has the state of another model; make a new one for this"
            ),
        }
    }
}

/// A float tensor that is not frozen.
struct Parameter<'a> {
    tensor: &'a dyn Any,
    named: crate::shape::NamedSizes<'a>,
    is_f64: bool,
}

struct Parameters<'a>(Vec<Parameter<'a>>);

impl<'a> Parameters<'a> {
    fn collect<B: Backend>(module: &'a impl Module<B>) -> Vec<Parameter<'a>> {
        let mut parameters = Self(Vec::with_capacity(16));
        module.visit(&mut parameters);
        parameters.0
    }
}

impl<'a, B: Backend> Visitor<'a, B> for Parameters<'a> {
    const SEES_FROZEN: bool = false;

    fn tensor<S: Shape, T: Element>(&mut self, tensor: &'a Tensor<S, T, B>) {
        if_float!(T::DTYPE, F => self.0.push(Parameter { tensor, named: tensor.named(), is_f64: size_of::<F>() == 8 }), else ());
    }
}

struct Stepper<'a, R: OptimizerRule, B: Backend> {
    optimizer: &'a mut Optimizer<R, B>,
    gradients: std::slice::Iter<'a, Parameter<'a>>,
    /// The index of the next parameter's state in `singles` and in `doubles`.
    state_offsets: [usize; 2],
}

impl<R: OptimizerRule, B: Backend> Stepper<'_, R, B> {
    fn step<S: Shape, T: Float>(&mut self, parameter: &mut dyn Any)
    where
        R: Update<T::Native, f64>,
    {
        let gradient = self
            .gradients
            .next()
            .and_then(|gradient| gradient.tensor.downcast_ref::<Tensor<S, T, B>>());
        let gradient = gradient
            .expect("step: each gradient must have the type of its parameter")
            .to_native()
            // In a plan the copy then lies in the arena, so no allocation can fail between two parameters' updates.
            .contiguous();
        if let Some(parameter) = parameter.downcast_mut() {
            return self.step_native(parameter, &gradient);
        }
        let parameter: &mut Tensor<S, T, B> = parameter
            .downcast_mut()
            .expect("the tensor has the element type of its dtype");
        let mut wide = parameter.to_native();
        self.step_native(&mut wide, &gradient);
        *parameter = Tensor::from_native(wide);
    }

    fn step_native<S: Shape, F: Float>(
        &mut self,
        parameter: &mut Tensor<S, F, B>,
        gradient: &Tensor<S, F, B>,
    ) where
        R: Update<F, f64>,
    {
        let Optimizer {
            rule: Settings(rule),
            schedule,
            singles,
            doubles,
        } = &mut *self.optimizer;
        let (state, state_offset): (&mut dyn Any, _) = if size_of::<F>() == 8 {
            (doubles, &mut self.state_offsets[1])
        } else {
            (singles, &mut self.state_offsets[0])
        };
        let state = state
            .downcast_mut::<Vec<Tensor<(Dyn,), F, B>>>()
            .expect("`F` is `f32` or `f64`");
        let state_count = rule.state_names().len();
        let target = &mut parameter.0;
        let values = &[gradient.as_operand().data];
        let auxiliary_inputs = &[schedule.as_operand().data];
        let result = match &mut state[*state_offset..][..state_count] {
            [first, second] => B::modify::<S, (Dyn,), F, f64, R, 2>(
                *rule,
                target,
                [&mut first.0, &mut second.0],
                values,
                auxiliary_inputs,
            ),
            [only] => B::modify::<S, (Dyn,), F, f64, R, 1>(
                *rule,
                target,
                [&mut only.0],
                values,
                auxiliary_inputs,
            ),
            _ => B::modify::<S, (Dyn,), F, f64, R, 0>(*rule, target, [], values, auxiliary_inputs),
        };
        result.expect("the update kernel of an optimiser is infallible");
        *state_offset += state_count;
    }
}

impl<'a, R: OptimizerRule, B: Backend> Visitor<'a, B> for Stepper<'_, R, B> {
    const SEES_FROZEN: bool = false;

    fn tensor_mut<S: Shape, T: Element>(&mut self, tensor: &mut Tensor<S, T, B>) {
        if_float!(T::DTYPE, F => self.step::<S, F>(tensor), else ());
    }
}
