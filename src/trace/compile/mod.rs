//! Compiled functions: the typed interface to a cache of traces and plans.

mod arguments;
mod binding;
mod cache;
#[cfg(feature = "onnx")]
mod export;
mod instance;
mod staging;
mod tracer;

pub use arguments::{Argument, Arguments, FunctionPointer, SelfContained, Traceable};
pub(crate) use arguments::{TracedArguments, for_each_arity};
#[cfg(feature = "onnx")]
pub(crate) use export::Capture;
pub use staging::Accepts;

use super::backend::Graph;
use crate::backend::{Device, Heap};
use crate::error::ShapeError;
use crate::module::Module;
use crate::runtime::{Passes, Plan, Profile, RunError};
use crate::storage::UntypedBuffer;
use binding::Binding;
use cache::{Call, Mode, PlanCache, Templates};
use std::marker::PhantomData;
use std::sync::RwLock;
use tracer::{Fill, Tracer};

/// Turns a function on [`Graph`](crate::Graph) tensors into one on heap tensors, which runs as a fused plan.
///
/// The function takes up to twelve references to [`Module`]s, and returns one. It is traced when it is first
/// run, and again only for new settings, or for new values of a size that it reads as a number. What it changes
/// through a `&mut` argument, `run` changes too, in place if it can.
///
/// ```
/// # use shapewise::prelude::*;
/// dims! { Batch }
/// let blend = compile(|average: &mut Tensor<(), f32, Graph>, x: &Tensor<shape![Batch], f32, Graph>| {
///     *average = (&*average + x.mean_all()) / 2.0;
///     x - &*average
/// });
/// let mut average = Tensor::scalar(1.0);
/// assert_eq!(blend.run(&mut average, &full((Batch(2),), 3.0)), [1.0, 1.0]);
/// assert_eq!(average.item(), 2.0);
/// ```
///
/// It may capture only `Copy` values. Whatever else it reads, such as a static or the clock, it reads only
/// while it is traced.
#[doc(alias = "jit")]
pub fn compile<F: Traceable<Args> + SelfContained, Args: Arguments>(
    function: F,
) -> Compiled<F, Args> {
    Compiled {
        function: Box::new(move |traced| function.call(traced)),
        cache: PlanCache::new(),
        marker: PhantomData,
    }
}

/// What [`compile`] returns. Its methods take the function's arguments, on the heap unless [`on`](Self::on) picks another device.
///
/// Threads can share one, and their runs do not wait for each other. A `fn` type names it in a struct:
///
/// ```
/// # use shapewise::{Compiled, prelude::*};
/// type Scalar<B> = Tensor<(), f32, B>;
/// struct Server {
///     square: Compiled<fn(&Scalar<Graph>) -> Scalar<Graph>>,
/// }
/// let server = Server { square: compile(|x| x * x) };
/// std::thread::scope(|scope| {
///     scope.spawn(|| assert_eq!(server.square.run(&Tensor::scalar(2.0)).item(), 4.0));
///     scope.spawn(|| assert_eq!(server.square.run(&Tensor::scalar(3.0)).item(), 9.0));
/// });
/// ```
pub struct Compiled<
    F: Traceable<Args>,
    Args: TracedArguments = <F as FunctionPointer>::Args,
    B: Device = Heap,
> {
    function: Box<ErasedFunction<Args, F::Output>>,
    cache: PlanCache,
    #[expect(clippy::type_complexity, reason = "it states what `cache` holds")]
    marker: PhantomData<(fn() -> (F, B), RwLock<(F::Output, Args::Template)>)>,
}

type ErasedFunction<Args, Output> =
    dyn Fn(&mut <Args as TracedArguments>::Traced) -> Output + Send + Sync;

type Returned<F, Args, B = Heap> = <<F as Traceable<Args>>::Output as Module<Graph>>::On<B>;

struct TypedCall<'f, 'a, Args: Arguments<B>, Output: Module<Graph>, B: Device> {
    function: &'f ErasedFunction<Args, Output>,
    given: Args::Given<'a>,
    output: Option<Output::On<B>>,
}

impl<Args: Arguments<B>, Output: Module<Graph, On<Graph> = Output>, B: Device> Call
    for TypedCall<'_, '_, Args, Output, B>
{
    fn bind<'a>(&'a mut self, binding: &mut Binding<'a>) {
        Args::bind(&mut self.given, binding);
    }

    fn trace(&self, tracer: &mut Tracer) -> Templates {
        let mut traced = Args::enter(&self.given, tracer);
        let output = tracer.add_results(&(self.function)(&mut traced));
        // SAFETY: only a `Compiled` keeps templates, and its marker has their type.
        unsafe { Templates::new((output, Args::leave(&traced, tracer))) }
    }

    unsafe fn finish(
        &mut self,
        templates: &Templates,
        get_result: &mut dyn FnMut() -> UntypedBuffer,
    ) {
        // SAFETY: `trace` stored this type.
        let (output, arguments) = unsafe { templates.get::<(Output, Args::Template)>() };
        let fill = &mut Fill(get_result);
        self.output = Some(output.convert::<B>(fill));
        Args::rebuild(&mut self.given, arguments, fill);
    }
}

impl<F: Traceable<Args>, Args: Arguments<B>, B: Device> Compiled<F, Args, B> {
    /// The same function for another [`Device`], which its arguments and its result are then on.
    pub fn on<To: Device>(mut self) -> Compiled<F, Args, To> {
        self.cache.options.target = To::TARGET;
        self.clear_plans();
        Compiled {
            function: self.function,
            cache: self.cache,
            marker: PhantomData,
        }
    }

    /// Lets large `f32` products on a GPU round their operands to TF32, which has 10 bits of mantissa, from now on.
    #[cfg(feature = "cuda")]
    pub fn with_tf32(mut self) -> Self {
        self.cache.options.allows_tf32 = true;
        self.clear_plans();
        self
    }

    /// Plans with only some passes, from now on.
    pub fn with_passes(mut self, passes: Passes) -> Self {
        self.cache.options.passes = passes;
        self.clear_plans();
        self
    }

    /// Runs each composite op on floats, such as `softmax`, as the primitive ops that define it, from now on. That is
    /// slower, and is for checking kernels and exports.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let mut f = compile(|x: &Tensor<shape![4], f32, Graph>| x.softmax::<Axis<0>>()).with_decomposition();
    /// assert!(f.plan(&Tensor::ones()).to_string().contains("exp"));
    /// ```
    pub fn with_decomposition(mut self) -> Self {
        self.cache.options.decomposes = true;
        self.clear_plans();
        self
    }

    /// Keeps so many plans, and at least one. The default is 64. The one that was used longest ago goes first.
    /// [`Cache::Plans`](crate::Cache::Plans) limits their bytes too.
    pub fn with_max_plans(mut self, plans: usize) -> Self {
        self.cache.capacity = plans.max(1);
        self.cache.truncate(plans);
        self
    }

    /// The same function under a type that can be named, for a closure that captures values.
    ///
    /// ```
    /// # use shapewise::{Compiled, prelude::*};
    /// type Scalar<B> = Tensor<(), f32, B>;
    /// fn make_scaler(factor: f32) -> Compiled<fn(&Scalar<Graph>) -> Scalar<Graph>> {
    ///     compile(move |x: &Scalar<Graph>| x * factor).erase_type()
    /// }
    /// assert_eq!(make_scaler(3.0).run(&Tensor::scalar(2.0)).item(), 6.0);
    /// ```
    pub fn erase_type<G: Traceable<Args, Output = F::Output>>(self) -> Compiled<G, Args, B> {
        Compiled {
            function: self.function,
            cache: self.cache,
            marker: PhantomData,
        }
    }

    /// Frees every plan with its constants, and the memory that is retained for the next run.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let double = compile(|x: &Tensor<(), f32, Graph>| x * 2.0);
    /// double.run(&Tensor::scalar(1.0));
    /// double.clear_plans();
    /// assert_eq!(double.plan_count(), 0);
    /// ```
    pub fn clear_plans(&self) {
        self.cache.truncate(0);
    }

    /// How many plans it holds.
    pub fn plan_count(&self) -> usize {
        self.cache.len()
    }

    fn make_call<'a>(&self, given: Args::Given<'a>) -> TypedCall<'_, 'a, Args, F::Output, B> {
        TypedCall {
            function: &*self.function,
            given,
            output: None,
        }
    }

    #[inline]
    #[track_caller]
    fn invoke(
        &self,
        given: Args::Given<'_>,
        mode: Mode,
    ) -> Result<Option<Returned<F, Args, B>>, RunError> {
        let mut call = self.make_call(given);
        // SAFETY: the type of the call depends only on `Args`, `F::Output` and `B`. `erase_type` keeps those, and `on` clears the cache.
        unsafe { self.cache.call(&mut call, mode) }?;
        Ok(call.output)
    }

    #[inline]
    #[track_caller]
    fn run_given(
        &self,
        given: Args::Given<'_>,
        mode: Mode,
    ) -> Result<Returned<F, Args, B>, RunError> {
        Ok(self
            .invoke(given, mode)?
            .expect("a run that succeeds has a result"))
    }

    /// Traces the function for an exporter. `is_weight` picks the arguments whose sizes are fixed.
    #[cfg(feature = "onnx")]
    #[track_caller]
    pub(crate) fn capture(
        &self,
        given: Args::Given<'_>,
        is_weight: &dyn Fn(usize, bool) -> bool,
    ) -> Result<Capture, ShapeError> {
        export::capture(
            &mut self.make_call(given),
            is_weight,
            std::panic::Location::caller(),
        )
    }
}

#[inline]
#[track_caller]
fn or_raise<T>(outcome: Result<T, RunError>) -> T {
    match outcome {
        Ok(value) => value,
        Err(failure) => failure.raise(),
    }
}

macro_rules! methods {
    ($($argument:ident $name:ident $index:tt)*) => { paste::paste! {
        #[allow(clippy::too_many_arguments)]
        impl<F: Traceable<($($argument,)*)>, B: Device, $($argument: Arguments<B>),*> Compiled<F, ($($argument,)*), B> {
            /// Runs the function.
            ///
            /// # Panics
            ///
            /// Where `try_run` returns an error.
            #[track_caller]
            pub fn run<'a>(&self, $($name: $argument::Given<'a>),*) -> Returned<F, ($($argument,)*), B> {
                or_raise(self.run_given(($($name,)*), Mode::Run))
            }

            /// Runs the function, or returns the first mismatch of sizes before it computes anything. A bad
            /// index, a singular matrix, an integer division by zero and a failed allocation are errors too,
            /// which [`ShapeError::kind`] tells apart. After an error, every argument is as it was.
            #[track_caller]
            pub fn try_run<'a>(&self, $($name: $argument::Given<'a>),*) -> Result<Returned<F, ($($argument,)*), B>, ShapeError> {
                self.run_given(($($name,)*), Mode::TryRun).map_err(|failure| failure.error)
            }

            /// The plan for these arguments. It does not run.
            ///
            /// # Panics
            ///
            /// If sizes do not match.
            #[track_caller]
            pub fn plan<'a>(&mut self, $($name: $argument::Given<'a>),*) -> &Plan {
                or_raise(self.invoke(($($name,)*), Mode::Plan));
                self.cache.get_last_plan()
            }

            /// Runs the function once, and returns the time of each step in place of the result.
            ///
            /// # Panics
            ///
            /// As `run` does.
            #[track_caller]
            pub fn profile<'a>(&self, $($name: $argument::Given<'a>),*) -> Profile {
                let mut profile = None;
                or_raise(self.invoke(($($name,)*), Mode::Profile(&mut profile)));
                profile.expect("a run that succeeds has a profile")
            }
        }

        #[allow(clippy::too_many_arguments)]
        impl<F: Traceable<($($argument,)*)>, $($argument: Arguments),*> Compiled<F, ($($argument,)*)> {
            /// `run`, where any tensor may be [`Inline`](crate::Inline). The backend of each is not inferred.
            ///
            /// # Panics
            ///
            /// As `run` does.
            #[track_caller]
            pub fn call<'a, $([<$argument Given>]: 'a),*>(&self, $($name: $argument::With<'a, [<$argument Given>]>),*) -> Returned<F, ($($argument,)*)>
            where
                $($argument: Accepts<[<$argument Given>]>,)*
            {
                $(let mut $name = $argument::stage($name);)*
                let output = self.run($($argument::borrow_staged(&mut $name)),*);
                $($argument::write_back($name);)*
                output
            }

            /// `try_run`, where any tensor may be [`Inline`](crate::Inline).
            #[track_caller]
            pub fn try_call<'a, $([<$argument Given>]: 'a),*>(&self, $($name: $argument::With<'a, [<$argument Given>]>),*) -> Result<Returned<F, ($($argument,)*)>, ShapeError>
            where
                $($argument: Accepts<[<$argument Given>]>,)*
            {
                $(let mut $name = $argument::stage($name);)*
                let output = self.try_run($($argument::borrow_staged(&mut $name)),*);
                $($argument::write_back($name);)*
                output
            }
        }
    } };
}

for_each_arity!(methods);
