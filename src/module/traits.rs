//! The `Module` trait, and its visitor and converter traits.

use super::setting::SettingKind;
use super::state::State;
use crate::backend::{Backend, Device, Heap};
use crate::element::Element;
use crate::error::ShapeError;
use crate::shape::Shape;
use crate::tensor::Tensor;
use std::fmt;

/// Tensors on the backend `B`, and settings: what a compiled function takes and returns, what has a
/// gradient, and what a checkpoint holds.
///
/// Tensors are modules. So are numbers, `bool`, strings and dims, which are settings; and tuples, arrays,
/// `Vec`s, `Option`s, `Box`es, `Arc`s and maps of modules. Derive it for a struct or an enum of those:
///
/// ```
/// # use shapewise::prelude::*;
/// #[derive(Module)]
/// struct Scale<B: Backend = Heap> {
///     #[module(name = "gamma")]
///     weight: Tensor<shape![2], f32, B>,
///     offset: f32,
/// }
///
/// let apply = compile(|scale: &Scale<Graph>| &scale.weight + scale.offset);
/// let mut scale = Scale { weight: tensor![1.0, 2.0], offset: 0.5 };
/// assert_eq!(apply.run(&scale), [1.5, 2.5]);
/// scale.offset = 10.0;
/// assert_eq!(apply.run(&scale), [11.0, 12.0]);
/// ```
///
/// The parameter with the bound `Backend` is `B`. One with no bound, or with `Module`, is a module. The attributes
/// affect only checkpoints:
///
/// | `#[module(..)]` | on | effect |
/// |---|---|---|
/// | `name = "gamma"` | a field | is its name in the file; `""` leaves it out of the path |
/// | `hyperparameter` | a field | its settings come from the code, and are neither saved nor loaded |
/// | `optional` | a field | a file may lack its tensors, which then keep their values |
/// | `tied("head.weight" = "embed.weight")` | the type | gives the tensor on the right a second name |
///
/// A hand-written impl has a setting saved by visiting it as a module, as in `self.epoch.visit(visitor)`. What it
/// passes to [`Visitor::setting`] directly only selects the plan of a compiled function.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module on `{B}`",
    label = "use a tensor on that backend, a number, a dim, a container of those, or a type with `#[derive(Module)]`",
    note = "a struct that holds tensors needs a parameter `B: Backend`, for `Tensor<S, T, B>`"
)]
pub trait Module<B: Backend = Heap>: Sized {
    /// The same type on another backend.
    type On<To: Backend>: Module<To, On<B> = Self>;

    /// Passes each tensor and setting to `visitor`, always in the same order.
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>);

    /// [`visit`](Self::visit), with mutable access to the tensors.
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>);

    /// A copy with each tensor converted, in the same order.
    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To>;

    /// Puts every layer in training mode, which is how they start.
    fn train(&mut self) {
        self.visit_mut(&mut SetTraining(true));
    }

    /// Puts every layer in evaluation mode: dropout is off, and batch norm uses its running statistics.
    fn eval(&mut self) {
        self.visit_mut(&mut SetTraining(false));
    }

    /// The number of elements in the tensors that an optimiser changes.
    fn parameter_count(&self) -> usize {
        let mut count = ParameterCounter(0);
        self.visit(&mut count);
        count.0
    }

    /// An exact copy, which shares the tensors' memory. Its [`Dropout`](crate::nn::Dropout) layers draw the same
    /// masks as the original's, whereas those of a clone draw independent ones.
    ///
    /// ```
    /// # use shapewise::{nn::{Dropout, Init}, prelude::*};
    /// let layer: Dropout = Dropout::new(0.5, &Init::seeded(0));
    /// assert_eq!(layer.snapshot().forward(&ones([100])), layer.forward(&ones([100])));
    /// ```
    fn snapshot(&self) -> Self::On<B> {
        self.convert(&mut Identity)
    }

    /// A copy on another backend, such as `Cuda`. Like a snapshot, it draws the same dropout masks.
    ///
    /// ```
    /// # use shapewise::{nn::{Init, Linear}, prelude::*};
    /// let layer: Linear<dim![3], dim![2]> = Linear::new(&Init::seeded(0));
    /// assert_eq!(layer.to::<Inline>().weight, layer.weight);
    /// ```
    ///
    /// # Panics
    ///
    /// Where `try_to` returns an error.
    #[track_caller]
    fn to<To: Backend>(&self) -> Self::On<To>
    where
        B: Device,
    {
        self.convert(&mut Transfer)
    }

    /// [`to`](Self::to), which returns an error if a GPU is missing or full, or if an op that computed one of the
    /// tensors there has failed.
    fn try_to<To: Backend>(&self) -> Result<Self::On<To>, ShapeError>
    where
        B: Device,
    {
        crate::unwind::catch(|| self.convert(&mut Transfer))
    }

    /// A value for a checkpoint to fill, or `None` if the type needs tensors or hyperparameters.
    #[doc(hidden)]
    fn create_placeholder() -> Option<Self> {
        None
    }

    /// `create_placeholder` for the named variant of an enum.
    #[doc(hidden)]
    fn create_variant(_name: &str) -> Option<Self> {
        None
    }
}

/// One segment of the path to a part of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleField {
    /// A field of a struct.
    Name(&'static str),
    /// An index in a sequence.
    Index(usize),
}

/// The callbacks of [`Module::visit`].
#[allow(unused_variables)]
pub trait Visitor<'a, B: Backend>: Sized {
    /// Whether it visits the contents of [`Frozen`](crate::Frozen) modules.
    const SEES_FROZEN: bool = true;

    /// A parameter.
    fn tensor<S: Shape, T: Element>(&mut self, tensor: &'a Tensor<S, T, B>) {}

    /// A parameter, from `visit_mut`.
    #[inline]
    fn tensor_mut<S: Shape, T: Element>(&mut self, tensor: &'a mut Tensor<S, T, B>) {
        self.tensor(tensor);
    }

    /// A tensor that is not a parameter.
    fn state<S: Shape, T: Element>(&mut self, state: &'a State<S, T, B>) {}

    /// The state of a [`Random`](crate::Random).
    #[inline]
    fn seed(&mut self, seed: &'a State<(), u64, B>) {
        self.state(seed);
    }

    /// Part of a setting, or the length or variant of a container.
    fn setting(&mut self, bits: u64) {}

    /// Whether a layer is training, from `visit_mut`.
    #[inline]
    fn mode(&mut self, is_training: &'a mut bool) {
        self.setting((*is_training).into());
    }

    /// Calls `visit`, which visits the contents of `field`.
    #[inline]
    fn within(&mut self, field: ModuleField, visit: impl FnOnce(&mut Self)) {
        visit(self);
    }

    /// Calls `visit`, which visits the entry of a map whose key is the `index`th in ascending order.
    #[inline]
    fn within_entry(&mut self, index: usize, key: &str, visit: impl FnOnce(&mut Self)) {
        self.within(ModuleField::Index(index), visit);
    }

    // Only checkpoints implement the remaining methods. They come in addition to the calls of `setting`.

    /// A setting that a checkpoint stores. `get_text` returns `None` if the names of the tensors imply it.
    #[doc(hidden)]
    #[inline]
    fn describe_setting(&mut self, kind: SettingKind, get_text: impl FnOnce() -> Option<String>) {}

    /// A number, `bool`, `char`, string or run-time dim, from `visit_mut`.
    #[doc(hidden)]
    #[inline]
    fn restore_value<V>(&mut self, value: &mut V, parse: fn(&str) -> Option<V>) {}

    /// The length of a container, from `visit_mut`. `resize` returns whether it could set the length.
    #[doc(hidden)]
    #[inline]
    fn restore_length(&mut self, kind: SettingKind, len: usize, resize: impl FnMut(usize) -> bool) {
    }

    /// The variant of an enum, from `visit_mut`. `select` returns whether it could switch to the named variant.
    #[doc(hidden)]
    #[inline]
    fn restore_variant(&mut self, variant: &str, select: impl FnMut(&str) -> bool) {}

    /// The element count of the array `name`, relative to the current path, in the file that is being loaded.
    #[doc(hidden)]
    #[inline]
    fn get_stored_len(&self, name: fmt::Arguments) -> Option<usize> {
        None
    }

    /// A part of a generator's state that checkpoints omit.
    #[doc(hidden)]
    #[inline]
    fn transient_seed(&mut self, seed: &'a State<(), u64, B>) {
        self.seed(seed);
    }

    /// `#[module(tied(alias = name))]`.
    #[doc(hidden)]
    #[inline]
    fn tie(&mut self, alias: &'static str, name: &'static str) {}

    /// `#[module(hyperparameter)]`.
    #[doc(hidden)]
    #[inline]
    fn within_hyperparameter(&mut self, visit: impl FnOnce(&mut Self)) {
        visit(self);
    }

    /// `#[module(optional)]`.
    #[doc(hidden)]
    #[inline]
    fn within_optional(&mut self, visit: impl FnOnce(&mut Self)) {
        visit(self);
    }
}

/// The callbacks of [`Module::convert`].
pub trait Converter<B: Backend, To: Backend> {
    /// Converts `tensor` to the backend `To`.
    fn tensor<S: Shape, T: Element>(&mut self, tensor: &Tensor<S, T, B>) -> Tensor<S, T, To>;

    /// Sets whether the tensors that follow are frozen or state, and returns the previous value.
    #[inline]
    fn set_fixed(&mut self, _is_fixed: bool) -> bool {
        false
    }
}

#[inline]
pub(super) fn convert_fixed<B: Backend, To: Backend, M: Module<B>>(
    module: &M,
    converter: &mut impl Converter<B, To>,
) -> M::On<To> {
    let was_fixed = converter.set_fixed(true);
    let converted = module.convert(converter);
    converter.set_fixed(was_fixed);
    converted
}

struct Identity;

impl<B: Backend> Converter<B, B> for Identity {
    fn tensor<S: Shape, T: Element>(&mut self, tensor: &Tensor<S, T, B>) -> Tensor<S, T, B> {
        tensor.clone()
    }
}

struct Transfer;

impl<B: Device, To: Backend> Converter<B, To> for Transfer {
    fn tensor<S: Shape, T: Element>(&mut self, tensor: &Tensor<S, T, B>) -> Tensor<S, T, To> {
        Tensor(
            To::from_buffer::<S, T>(B::to_buffer::<S, T>(&tensor.0)),
            tensor.1,
        )
    }
}

struct SetTraining(bool);

impl<'a, B: Backend> Visitor<'a, B> for SetTraining {
    fn mode(&mut self, is_training: &'a mut bool) {
        *is_training = self.0;
    }
}

struct ParameterCounter(usize);

impl<'a, B: Backend> Visitor<'a, B> for ParameterCounter {
    const SEES_FROZEN: bool = false;

    fn tensor<S: Shape, T: Element>(&mut self, tensor: &'a Tensor<S, T, B>) {
        self.0 += tensor.len();
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape, T: Element, B: Backend> Module<B> for Tensor<S, T, B> {
    type On<To: Backend> = Tensor<S, T, To>;

    #[inline]
    fn visit<'a>(&'a self, visitor: &mut impl Visitor<'a, B>) {
        visitor.tensor(self);
    }

    #[inline]
    fn visit_mut<'a>(&'a mut self, visitor: &mut impl Visitor<'a, B>) {
        visitor.tensor_mut(self);
    }

    #[inline]
    fn convert<To: Backend>(&self, converter: &mut impl Converter<B, To>) -> Self::On<To> {
        converter.tensor(self)
    }
}
