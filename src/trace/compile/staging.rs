//! Brings the inline tensors among the arguments of `call` to the heap, and back.

use super::arguments::Argument;
use crate::backend::{Heap, Inline};
use crate::element::Element;
use crate::module::Module;
use crate::shape::Shape;
use crate::tensor::Tensor;
use crate::trace::backend::Graph;

/// An [`Argument`] for which `call` takes a reference to an `X`: its module on the heap, or an inline tensor.
#[diagnostic::on_unimplemented(
    message = "call: the function takes `{Self}` here, but is given `{X}`",
    label = "pass that module on `Heap`, or that tensor on `Heap` or `Inline`"
)]
pub trait Accepts<X>: Argument {
    #[doc(hidden)]
    type Staged<'a>
    where
        X: 'a;

    #[doc(hidden)]
    fn stage<'a>(argument: Self::With<'a, X>) -> Self::Staged<'a>
    where
        X: 'a;

    #[doc(hidden)]
    fn borrow_staged<'a>(staged: &'a mut Self::Staged<'_>) -> Self::Given<'a>;

    #[doc(hidden)]
    #[inline]
    fn write_back(_: Self::Staged<'_>) {}
}

macro_rules! accepts_heap {
    ($($mutable:tt)?) => {
        #[diagnostic::do_not_recommend]
        impl<M: Module<Graph, On<Graph> = M, On<Heap> = X>, X: Module<Heap, On<Graph> = M> + 'static> Accepts<X> for &'static $($mutable)? M {
            type Staged<'a> = &'a $($mutable)? X;

            #[inline]
            fn stage<'a>(argument: &'a $($mutable)? X) -> Self::Staged<'a> where X: 'a {
                argument
            }

            #[inline]
            fn borrow_staged<'a>(staged: &'a mut Self::Staged<'_>) -> &'a $($mutable)? X {
                staged
            }
        }
    };
}
accepts_heap!();
accepts_heap!(mut);

#[diagnostic::do_not_recommend]
impl<S: Shape, T: Element> Accepts<Tensor<S, T, Inline>> for &'static Tensor<S, T, Graph> {
    type Staged<'a> = Tensor<S, T>;

    #[inline]
    fn stage<'a>(argument: &'a Tensor<S, T, Inline>) -> Self::Staged<'a>
    where
        Tensor<S, T, Inline>: 'a,
    {
        argument.to()
    }

    #[inline]
    fn borrow_staged<'a>(staged: &'a mut Self::Staged<'_>) -> &'a Tensor<S, T> {
        staged
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape, T: Element> Accepts<Tensor<S, T, Inline>> for &'static mut Tensor<S, T, Graph> {
    type Staged<'a> = (&'a mut Tensor<S, T, Inline>, Tensor<S, T>);

    #[inline]
    fn stage<'a>(argument: &'a mut Tensor<S, T, Inline>) -> Self::Staged<'a>
    where
        Tensor<S, T, Inline>: 'a,
    {
        let copy = argument.to();
        (argument, copy)
    }

    #[inline]
    fn borrow_staged<'a>(staged: &'a mut Self::Staged<'_>) -> &'a mut Tensor<S, T> {
        &mut staged.1
    }

    #[inline]
    fn write_back((argument, copy): Self::Staged<'_>) {
        *argument = copy.to();
    }
}
