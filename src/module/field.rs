//! How `#[derive(Module)]` reaches a field, so that one that is not a module gives one error.

use super::traits::{Converter, Module, Visitor};
use crate::backend::Backend;
use shapewise_macros::opaque;

/// [`Module`] for a field. If that does not hold, `Proof` is never inferred. Then rustc reports nothing about
/// [`AccessField`], whose `Self` it is, and suggests no bound on the field's type.
#[diagnostic::on_unimplemented(
    message = "derive(Module): the field's type `{Self}` is not a module on `{B}`",
    label = "use a tensor on that backend, a number, a dim, a container of those, or a type with `#[derive(Module)]`",
    note = "a struct that holds tensors needs a parameter `B: Backend`, for `Tensor<S, T, B>`"
)]
pub trait IsField<B, Proof> {
    /// `Proof`.
    type Access;
}

#[opaque]
impl<B: Backend, M: Module<B>> IsField<B, ()> for M {
    type Access = ();
}

/// The methods of [`Module`] for the field `M`.
#[allow(missing_docs)]
pub trait AccessField<M, B: Backend> {
    type Converted<To: Backend>;

    fn visit<'a>(field: &'a M, visitor: &mut impl Visitor<'a, B>);
    fn visit_mut<'a>(field: &'a mut M, visitor: &mut impl Visitor<'a, B>);
    fn convert<To: Backend>(
        field: &M,
        converter: &mut impl Converter<B, To>,
    ) -> Self::Converted<To>;
    fn create_placeholder() -> Option<M>;
}

impl<B: Backend, M: Module<B>> AccessField<M, B> for () {
    type Converted<To: Backend> = M::On<To>;

    #[inline(always)]
    fn visit<'a>(field: &'a M, visitor: &mut impl Visitor<'a, B>) {
        field.visit(visitor);
    }

    #[inline(always)]
    fn visit_mut<'a>(field: &'a mut M, visitor: &mut impl Visitor<'a, B>) {
        field.visit_mut(visitor);
    }

    #[inline(always)]
    fn convert<To: Backend>(field: &M, converter: &mut impl Converter<B, To>) -> M::On<To> {
        field.convert(converter)
    }

    #[inline(always)]
    fn create_placeholder() -> Option<M> {
        M::create_placeholder()
    }
}
