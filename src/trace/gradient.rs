//! `grad`, and the ways to steer it.

use super::backend::Graph;
use super::recorder::{record_identity, require_equal_sizes};
use super::value::{CustomRule, Trace, Value, report};
use crate::backend::Backend;
use crate::element::{Element, Float};
use crate::error::{ErrorKind, ShapeError, shape_error};
use crate::ir::{GradientRoute, Literal, Op, Var, ViewOp};
use crate::layout::AxisSet;
use crate::module::{Converter, Module};
use crate::shape::Shape;
use crate::tensor::Tensor;
use crate::transform::vjp::{check_unused, pull_back};
use std::any::Any;
use std::panic::Location;
use std::sync::Arc;

/// A tensor of a module.
struct Leaf {
    value: Value,
    is_parameter: bool,
    make_zero: fn() -> Literal,
}

/// Collects the tensors of a module that is on `Graph`, though its type may not say so, and leaves placeholders.
#[derive(Default)]
struct Flatten {
    is_fixed: bool,
    leaves: Vec<Leaf>,
}

impl Flatten {
    fn push(&mut self, value: &Value, make_zero: fn() -> Literal) -> Value {
        self.leaves.push(Leaf {
            value: value.clone(),
            is_parameter: !self.is_fixed,
            make_zero,
        });
        value.to_placeholder()
    }

    fn into_values(self) -> Vec<Value> {
        self.leaves.into_iter().map(|leaf| leaf.value).collect()
    }
}

fn make_zero<T: Element>() -> Literal {
    Literal::scalar(T::from_bool(false))
}

impl<B: Backend> Converter<B, Graph> for Flatten {
    #[inline]
    fn tensor<S: Shape, T: Element>(&mut self, tensor: &Tensor<S, T, B>) -> Tensor<S, T, Graph> {
        let Tensor::<S, T, Graph>(value, _) = (tensor as &dyn Any)
            .downcast_ref()
            .expect("the module shares its backend with a traced tensor");
        Tensor(self.push(value, make_zero::<T>), tensor.1)
    }

    fn set_fixed(&mut self, is_fixed: bool) -> bool {
        std::mem::replace(&mut self.is_fixed, is_fixed)
    }
}

/// Replaces the tensors of a module, in order.
struct Unflatten(std::vec::IntoIter<Value>);

impl Unflatten {
    fn take(&mut self, like: &Value) -> Value {
        let value = self
            .0
            .next()
            .filter(|value| value.element() == like.element() && value.sizes() == like.sizes());
        value.expect("two calls of `Module::convert` yielded different tensors")
    }
}

impl Converter<Graph, Graph> for Unflatten {
    #[inline]
    fn tensor<S: Shape, T: Element>(
        &mut self,
        tensor: &Tensor<S, T, Graph>,
    ) -> Tensor<S, T, Graph> {
        Tensor(self.take(&tensor.0), tensor.1)
    }
}

/// The gradient of each leaf. After an error, which is reported, they are placeholders.
#[track_caller]
fn differentiate(loss: &Value, leaves: &[Leaf]) -> Vec<Value> {
    let trace = &Trace::choose(leaves.iter().map(|leaf| &leaf.value).chain([loss]));
    let make_placeholders = || {
        leaves
            .iter()
            .map(|leaf| leaf.value.to_placeholder())
            .collect()
    };
    let mut values = vec![];
    for value in leaves.iter().map(|leaf| &leaf.value).chain([loss]) {
        let Some(id) = trace.import(value) else {
            return make_placeholders();
        };
        values.push(Var {
            builder: &trace.builder,
            id,
            location: Location::caller(),
        });
    }
    match append_gradients(trace, values[leaves.len()], &values, leaves) {
        Ok(gradients) => gradients
            .into_iter()
            .map(|gradient| trace.wrap(&trace.builder.lock(), gradient.id))
            .collect(),
        Err(error) => {
            report(error);
            make_placeholders()
        }
    }
}

fn append_gradients<'a>(
    trace: &'a Arc<Trace>,
    loss: Var<'a>,
    values: &[Var<'a>],
    leaves: &[Leaf],
) -> Result<Vec<Var<'a>>, ShapeError> {
    let sources = Vec::from_iter(
        values
            .iter()
            .zip(leaves)
            .filter(|(_, leaf)| leaf.is_parameter)
            .map(|(value, _)| value.id),
    );
    let seed = loss.to_native().make_scalar(1.0);
    let gradients = pull_back(loss, seed, &sources, &|rule, inputs, gradient| {
        run_custom_rule(trace, rule, inputs, gradient)
    })?;
    let unreached = Vec::from_iter(
        sources
            .iter()
            .copied()
            .enumerate()
            .filter(|&(index, _)| gradients[index].is_none()),
    );
    check_unused(&trace.builder.lock(), loss.id, &unreached, sources.len())?;

    let mut gradients = gradients.into_iter();
    let finish = |(value, leaf): (&Var<'a>, &Leaf)| {
        let gradient = match leaf
            .is_parameter
            .then(|| gradients.next())
            .flatten()
            .flatten()
        {
            Some(gradient) if leaf.value.element().is_float() => gradient.cast(value.dtype()),
            _ => loss.emit(Op::Constant((leaf.make_zero)()), &[]).apply(
                ViewOp::Broadcast {
                    dims: value.dims(),
                    added: AxisSet::range(0..value.rank()),
                },
                &[],
            ),
        };
        // A gradient need not read what the loss did, but a later `grad` must count that as used.
        gradient.apply(Op::Identity(GradientRoute::First), &[loss])
    };
    Ok(values.iter().zip(leaves).map(finish).collect())
}

fn run_custom_rule<'a>(
    trace: &'a Arc<Trace>,
    rule: usize,
    inputs: &[Var<'a>],
    gradient: Var<'a>,
) -> Result<Vec<Var<'a>>, ShapeError> {
    let Some(rule) = trace.lock().custom_rules.get(rule).cloned().flatten() else {
        return shape_error!(Trace: "grad: the rule of a `with_gradient` belongs to a trace that has ended");
    };
    let wrap = |value: &Var| trace.wrap(&trace.builder.lock(), value.id);
    let inputs = Vec::from_iter(inputs.iter().map(wrap));
    let mut gradients = vec![];
    for (index, result) in rule(inputs.clone(), wrap(&gradient)).iter().enumerate() {
        let input = inputs
            .get(index)
            .filter(|input| input.sizes() == result.sizes() && input.element() == result.element());
        let Some((input, id)) = input.zip(trace.import(result)) else {
            return Err(ShapeError::with_kind(
                ErrorKind::Gradient,
                format_args!(
                    "with_gradient: the rule gave a gradient of the shape {:?}, which its input does not have",
                    result.sizes()
                ),
            ));
        };
        require_equal_sizes([input, result], AxisSet::range(0..input.sizes().rank()));
        gradients.push(gradient.with_id(id));
    }
    Ok(gradients)
}

/// `values` are the result, and then the inputs of the rule.
#[track_caller]
fn attach_rule(values: &[Value], rule: CustomRule) -> Value {
    let trace = Trace::choose(values.iter());
    let index = trace.lock().add_custom_rule(Some(rule));
    record_identity(
        Op::Identity(GradientRoute::Custom(index)),
        &Vec::from_iter(values),
    )
}

impl<T: Float> Tensor<(), T, Graph> {
    /// The gradient of this scalar with respect to a tensor, or to each tensor of a [`Module`]. It is a
    /// value of the same type, and can be differentiated in turn.
    ///
    /// It is zero for an input that the scalar does not depend on, and for integers,
    /// [`State`](crate::State) and [`Frozen`](crate::Frozen) parts.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let slopes = compile(|x: &Tensor<(), f32, Graph>| {
    ///     let first = (x * x * x).grad(x);
    ///     (first.grad(x), first)
    /// });
    /// let (second, first) = slopes.run(&Tensor::scalar(2.0));
    /// assert_eq!((first.item(), second.item()), (12.0, 12.0));
    /// ```
    ///
    /// # Panics
    ///
    /// `run` panics if the gradient would pass through complex or custom numbers, or an optimiser. It
    /// also panics for a tensor that the scalar was not computed from, such as a slice taken a second time
    /// or a parameter that has since been changed, unless it derives only from unused inputs.
    #[doc(alias = "backward")]
    #[track_caller]
    pub fn grad<M: Module<Graph, On<Graph> = M>>(&self, parameters: &M) -> M {
        let mut flatten = Flatten::default();
        parameters.convert::<Graph>(&mut flatten);
        parameters.convert(&mut Unflatten(
            differentiate(&self.0, &flatten.leaves).into_iter(),
        ))
    }
}

impl<S: Shape, T: Element, B: Backend> Tensor<S, T, B> {
    /// The data of a traced tensor. On another backend, it is `None`.
    fn as_traced(&mut self) -> Option<&mut Value> {
        (self as &mut dyn Any)
            .downcast_mut::<Tensor<S, T, Graph>>()
            .map(|tensor| &mut tensor.0)
    }

    /// The same values, which [`grad`](Tensor::grad) treats as a constant.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let slope = compile(|x: &Tensor<(), f32, Graph>| (x * x.detach()).grad(x));
    /// assert_eq!(slope.run(&Tensor::scalar(3.0)).item(), 3.0);
    /// ```
    #[doc(alias = "stop_gradient")]
    #[track_caller]
    pub fn detach(&self) -> Self {
        let mut copy = self.clone();
        if let Some(value) = copy.as_traced() {
            *value = record_identity(Op::Identity(GradientRoute::Stop), &[value]);
        }
        copy
    }
}

impl<S: Shape, T: Float, B: Backend> Tensor<S, T, B> {
    /// The same values, with a gradient of your own in place of that of the ops that made them.
    ///
    /// `inputs` is a tensor or a tuple of those. `rule` gets them and the gradient of this tensor, and gives
    /// theirs. It runs only if [`grad`](Tensor::grad) gets here.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// /// Rounds, but passes the gradient straight through.
    /// fn quantise<S: Shape, B: Backend>(x: &Tensor<S, f32, B>) -> Tensor<S, f32, B> {
    ///     x.round().with_gradient(x, |_, gradient| gradient.clone())
    /// }
    /// let slope = compile(|x: &Tensor<(), f32, Graph>| quantise(x).square().grad(x));
    /// assert_eq!(slope.run(&Tensor::scalar(2.8)).item(), 6.0);
    /// ```
    #[doc(alias = "custom_vjp")]
    #[track_caller]
    pub fn with_gradient<M: Module<B, On<Graph> = Traced>, Traced>(
        &self,
        inputs: &M,
        rule: impl Fn(&Traced, &Tensor<S, T, Graph>) -> Traced + Send + Sync + 'static,
    ) -> Self
    where
        Traced: Module<Graph, On<Graph> = Traced> + Send + Sync + 'static,
    {
        let mut copy = self.clone();
        let table = self.1;
        if let Some(value) = copy.as_traced() {
            let mut flatten = Flatten::default();
            flatten.push(value, make_zero::<T>);
            // The rule keeps only placeholders of its inputs, as their values would keep the trace alive.
            let template = inputs.convert::<Graph>(&mut flatten);
            let erased = move |inputs: Vec<Value>, gradient| {
                let mut gradients = Flatten::default();
                rule(
                    &template.convert(&mut Unflatten(inputs.into_iter())),
                    &Tensor(gradient, table),
                )
                .convert::<Graph>(&mut gradients);
                gradients.into_values()
            };
            *value = attach_rule(&flatten.into_values(), Arc::new(erased));
        }
        copy
    }
}
