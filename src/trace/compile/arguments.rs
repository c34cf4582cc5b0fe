//! The functions that can be compiled, and their arguments.

use super::binding::Binding;
use super::tracer::{Fill, Tracer};
use crate::backend::{Device, Heap};
use crate::module::Module;
use crate::trace::backend::Graph;

/// A function whose captures cannot change between runs: it captures only `Copy` values, by `move`.
#[diagnostic::on_unimplemented(
    message = "compile: the function captures a value that could change between runs",
    label = "it may capture only `Copy` values, with `move`",
    note = "pass tensors, models and anything else as arguments"
)]
pub trait SelfContained: Copy + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<F: Copy + Send + Sync + 'static> SelfContained for F {}

/// The side of [`Arguments`] that is the same for every device.
pub trait TracedArguments {
    #[doc(hidden)]
    type Traced;

    /// The template from which an argument is rebuilt if the function changes more than its
    /// tensors.
    #[doc(hidden)]
    type Template;

    #[doc(hidden)]
    fn leave(traced: &Self::Traced, tracer: &mut Tracer) -> Self::Template;
}

/// A reference to a [`Module`] on [`Graph`], shared or mutable, or a tuple of those. `run` takes the same on
/// the device `B`.
pub trait Arguments<B: Device = Heap>: TracedArguments {
    /// The argument type of `run`.
    type Given<'a>;

    #[doc(hidden)]
    fn bind<'a>(arguments: &'a mut Self::Given<'_>, binding: &mut Binding<'a>);

    #[doc(hidden)]
    fn enter(arguments: &Self::Given<'_>, tracer: &mut Tracer) -> Self::Traced;

    #[doc(hidden)]
    fn rebuild(arguments: &mut Self::Given<'_>, template: &Self::Template, results: &mut Fill);
}

impl<M: Module<Graph, On<Graph> = M>> TracedArguments for &'static M {
    type Traced = M;
    type Template = ();

    fn leave(traced: &M, tracer: &mut Tracer) {
        assert!(
            tracer.leave(traced).is_none(),
            "a module changed a setting through a shared reference"
        );
    }
}

impl<B: Device, M: Module<Graph, On<Graph> = M, On<B>: Module<B, On<Graph> = M> + 'static>>
    Arguments<B> for &'static M
{
    type Given<'a> = &'a M::On<B>;

    #[inline]
    fn bind<'a>(arguments: &'a mut Self::Given<'_>, binding: &mut Binding<'a>) {
        Module::<B>::visit(*arguments, binding);
    }

    fn enter(arguments: &Self::Given<'_>, tracer: &mut Tracer) -> M {
        tracer.enter::<B, _>(*arguments)
    }

    #[inline]
    fn rebuild(_: &mut Self::Given<'_>, (): &(), _: &mut Fill) {}
}

impl<M: Module<Graph, On<Graph> = M>> TracedArguments for &'static mut M {
    type Traced = M;
    type Template = Option<M>;

    fn leave(traced: &M, tracer: &mut Tracer) -> Option<M> {
        tracer.leave(traced)
    }
}

impl<B: Device, M: Module<Graph, On<Graph> = M, On<B>: Module<B, On<Graph> = M> + 'static>>
    Arguments<B> for &'static mut M
{
    type Given<'a> = &'a mut M::On<B>;

    #[inline]
    fn bind<'a>(arguments: &'a mut Self::Given<'_>, binding: &mut Binding<'a>) {
        Module::<B>::visit_mut(&mut **arguments, binding);
    }

    fn enter(arguments: &Self::Given<'_>, tracer: &mut Tracer) -> M {
        tracer.enter::<B, _>(&**arguments)
    }

    #[inline]
    fn rebuild(arguments: &mut Self::Given<'_>, template: &Option<M>, results: &mut Fill) {
        if let Some(template) = template {
            **arguments = template.convert::<B>(results);
        }
    }
}

/// One of the [`Arguments`]: a shared or a mutable reference to a module.
pub trait Argument: Arguments<Traced: 'static> {
    /// The same kind of reference to an `X`.
    type With<'a, X: 'a>;

    #[doc(hidden)]
    fn borrow(traced: &mut Self::Traced) -> Self::With<'_, Self::Traced>;
}

impl<M> Argument for &'static M
where
    Self: Arguments<Traced = M>,
{
    type With<'a, X: 'a> = &'a X;

    fn borrow(traced: &mut M) -> &M {
        traced
    }
}

impl<M> Argument for &'static mut M
where
    Self: Arguments<Traced = M>,
{
    type With<'a, X: 'a> = &'a mut X;

    fn borrow(traced: &mut M) -> &mut M {
        traced
    }
}

/// A function of up to twelve references to modules on [`Graph`], that returns one.
#[diagnostic::on_unimplemented(
    message = "compile: this is not a function of references to modules on `Graph`",
    label = "give each parameter a type such as `&Tensor<S, f32, Graph>` or `&mut Model<Graph>`",
    note = "it can take up to twelve, and must return tensors or a module by value"
)]
pub trait Traceable<Args: TracedArguments> {
    /// The return type.
    type Output: Module<Graph, On<Graph> = Self::Output>;

    #[doc(hidden)]
    fn call(&self, traced: &mut Args::Traced) -> Self::Output;
}

macro_rules! tuple {
    ($($argument:ident $name:ident $index:tt)*) => {
        // The first bound infers the types of the arguments, and the second allows any lifetime.
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<Function, Output, $($argument: Argument),*> Traceable<($($argument,)*)> for Function
        where
            Function: Fn($($argument),*) -> Output + for<'a> Fn($($argument::With<'a, $argument::Traced>),*) -> Output,
            Output: Module<Graph, On<Graph> = Output>,
        {
            type Output = Output;

            fn call(&self, traced: &mut <($($argument,)*) as TracedArguments>::Traced) -> Output {
                // Calling through this function selects the second bound.
                #[allow(clippy::too_many_arguments)]
                fn call<Output, $($argument),*>(function: impl Fn($($argument),*) -> Output, $($name: $argument),*) -> Output {
                    function($($name),*)
                }
                call(self, $($argument::borrow(&mut traced.$index)),*)
            }
        }

        impl<$($argument: TracedArguments),*> TracedArguments for ($($argument,)*) {
            type Traced = ($($argument::Traced,)*);
            type Template = ($($argument::Template,)*);

            fn leave(traced: &Self::Traced, tracer: &mut Tracer) -> Self::Template {
                ($($argument::leave(&traced.$index, tracer),)*)
            }
        }

        impl<B: Device, $($argument: Arguments<B>),*> Arguments<B> for ($($argument,)*) {
            type Given<'a> = ($($argument::Given<'a>,)*);

            #[inline]
            fn bind<'a>(arguments: &'a mut Self::Given<'_>, binding: &mut Binding<'a>) {
                $($argument::bind(&mut arguments.$index, binding);)*
            }

            fn enter(arguments: &Self::Given<'_>, tracer: &mut Tracer) -> Self::Traced {
                ($($argument::enter(&arguments.$index, tracer),)*)
            }

            #[inline]
            fn rebuild(arguments: &mut Self::Given<'_>, template: &Self::Template, results: &mut Fill) {
                $($argument::rebuild(&mut arguments.$index, &template.$index, results);)*
            }
        }
    };
}

/// Calls a macro once for each number of arguments.
macro_rules! for_each_arity {
    ($rule:ident) => {
        $rule!(A0 a0 0);
        $rule!(A0 a0 0 A1 a1 1);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3 A4 a4 4);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3 A4 a4 4 A5 a5 5);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3 A4 a4 4 A5 a5 5 A6 a6 6);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3 A4 a4 4 A5 a5 5 A6 a6 6 A7 a7 7);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3 A4 a4 4 A5 a5 5 A6 a6 6 A7 a7 7 A8 a8 8);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3 A4 a4 4 A5 a5 5 A6 a6 6 A7 a7 7 A8 a8 8 A9 a9 9);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3 A4 a4 4 A5 a5 5 A6 a6 6 A7 a7 7 A8 a8 8 A9 a9 9 A10 a10 10);
        $rule!(A0 a0 0 A1 a1 1 A2 a2 2 A3 a3 3 A4 a4 4 A5 a5 5 A6 a6 6 A7 a7 7 A8 a8 8 A9 a9 9 A10 a10 10 A11 a11 11);
    };
}
pub(crate) use for_each_arity;

for_each_arity!(tuple);

/// The type of a function of up to six references, which tells [`Compiled`](crate::Compiled) its [`Arguments`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `fn` of up to six references",
    label = "name the arguments too, as in `Compiled<F, (&'static A, &'static mut B)>`"
)]
pub trait FunctionPointer {
    /// The references, with the lifetime `'static`.
    type Args;
}

/// Implements `FunctionPointer` for each combination of shared and mutable arguments.
macro_rules! function_pointers {
    ([$($module:ident [$($mutable:tt)?])*] $($next:ident $($rest:ident)*)?) => {
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<Output, $($module: 'static),*> FunctionPointer for fn($(&$($mutable)? $module),*) -> Output {
            type Args = ($(&'static $($mutable)? $module,)*);
        }
        function_pointers!(@extend [$($module [$($mutable)?])*] $($next $($rest)*)?);
    };
    (@extend $done:tt) => {};
    (@extend [$($done:tt)*] $next:ident $($rest:ident)*) => {
        function_pointers!([$($done)* $next []] $($rest)*);
        function_pointers!([$($done)* $next [mut]] $($rest)*);
    };
}

function_pointers!(@extend [] A0 A1 A2 A3 A4 A5);
