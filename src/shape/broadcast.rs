//! Broadcasting: NumPy's two-sided rule, and adding chosen axes.

use super::axis::Axis;
use super::computed::{DimProduct, DimSum};
pub use super::dim::BroadcastDim;
use super::dim::{Dim, Dyn};
use super::equal::Same;
use super::reduce::ReduceShapeTo;
use super::seal::seal;
use super::tuple::{IntoShape, Shape};
use crate::layout::{AxisSet, Layout, Sizes, View};
use shapewise_macros::{for_each, opaque};

/// Two shapes broadcast: from the last axis backwards, dims are the same or one of them is `One`.
///
/// ```
/// # use shapewise::prelude::*;
/// fn subtract<L: Shape + Broadcast<R>, R: Shape>(a: &Tensor<L>, b: &Tensor<R>) -> Tensor<<L as Broadcast<R>>::Out> {
///     a - b
/// }
/// assert_eq!(subtract(&tensor![[5.0], [7.0]], &tensor![1.0, 2.0]), [[4.0, 3.0], [6.0, 5.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot broadcast `{Self}` with `{Other}`",
    label = "from the last axis backwards, dims must be the same or `One`; `transpose` reorders axes, and `rename` changes a name, or `Size<1>` to `One`"
)]
pub trait Broadcast<Other> {
    /// The shape of the result.
    type Out: Shape;
    seal!(trait);
}

macro_rules! meets_dyn {
    ($($computed:ident)*) => {$(
        impl<A: Dim, B: Dim> BroadcastDim<Dyn> for $computed<A, B> {
            type Out = Self;
        }

        impl<A, B> BroadcastDim<$computed<A, B>> for Dyn {
            type Out = Self;
        }
    )*};
}
meets_dyn!(DimSum DimProduct);

macro_rules! broadcast {
    ([$($left:ident)*] [$($right:ident)*] [$($unpaired:ident)*] [$($a:ident $b:ident),*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($left: Dim,)* $($right: Dim),*> Broadcast<($($right,)*)> for ($($left,)*)
        where
            $($a: BroadcastDim<$b>,)*
        {
            type Out = ($($unpaired,)* $(<$a as BroadcastDim<$b>>::Out,)*);
            seal!();
        }
    };
}
for_each!(rank_pair, broadcast);

/// [`Broadcast`] in the form that ops require, with the op's name in the error.
#[diagnostic::on_unimplemented(
    message = "{Op}: cannot broadcast `{Left}` with `{Self}`",
    label = "from the last axis backwards, dims must be the same or `One`; `transpose` reorders axes, and `rename` changes a name, or `Size<1>` to `One`"
)]
pub trait BroadcastsWith<Left, Op> {
    /// The shape of the result.
    type Out: Shape;
    seal!(trait);
}

#[opaque]
impl<Left: Broadcast<Right>, Right, Op> BroadcastsWith<Left, Op> for Right {
    type Out = Left::Out;
    seal!();
}

/// `Other` broadcasts to this shape without making it grow, as the right side of `+=` must.
#[diagnostic::on_unimplemented(
    message = "cannot broadcast `{Other}` to `{Self}`",
    label = "from the last axis backwards, its dims must be the target's or `One`; `rename` changes a name, or `Size<1>` to `One`"
)]
pub trait Absorb<Other> {
    seal!(trait);
}

#[opaque]
impl<S: Broadcast<Other, Out: Same<S>>, Other> Absorb<Other> for S {
    seal!();
}

/// [`Absorb`] in the form that ops require, with the op's name in the error.
#[diagnostic::on_unimplemented(
    message = "{Op}: cannot broadcast `{Self}` to `{Target}`",
    label = "from the last axis backwards, its dims must be the target's or `One`; `rename` changes a name, or `Size<1>` to `One`"
)]
pub trait BroadcastsInto<Target, Op> {
    seal!(trait);
}

#[opaque]
impl<Source, Target: Absorb<Source>, Op> BroadcastsInto<Target, Op> for Source {
    seal!();
}

/// The shape becomes `Target` when the axes `Ax` are added.
///
/// ```
/// # use shapewise::prelude::*;
/// fn holds<S: BroadcastShapeTo<Target, Ax>, Target, Ax: Axes>() {}
/// holds::<shape![3], shape![2, 3, 4], Axes2<0, 2>>();
/// holds::<[usize; 1], [usize; 2], Axis<0>>();
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot broadcast `{Self}` to `{Target}` along those axes",
    label = "without `{Ax}`, the target must be the source"
)]
pub trait BroadcastShapeTo<Target, Ax, Witness = ()> {
    #[doc(hidden)]
    const ADDED: AxisSet;
    seal!(trait);
}

#[opaque]
impl<S, Target: ReduceShapeTo<S, Ax, Witness>, Ax, Witness> BroadcastShapeTo<Target, Ax, Witness>
    for S
{
    const ADDED: AxisSet = Target::AXES;
    seal!();
}

/// The strides of a broadcast along the axes `Ax`, which are 0 there.
///
/// ```
/// # use shapewise::prelude::*;
/// let strides = <shape![2, 4] as BroadcastStridesTo<shape![2, 3, 4, 5], Axes2<1, -1>>>::STRIDES;
/// assert_eq!(strides, [4, 0, 1, 0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot broadcast `{Self}` to `{Target}` along those axes",
    label = "without `{Ax}`, the target must be the source"
)]
pub trait BroadcastStridesTo<Target, Ax, Witness = ()>:
    BroadcastShapeTo<Target, Ax, Witness>
{
    /// The strides for a contiguous source. Using it for a source with a run-time dim fails the
    /// build.
    const STRIDES: &'static [isize];

    #[doc(hidden)]
    fn view(target: Sizes) -> View;

    /// The same broadcast of any layout of this shape, or `None` if its sizes are not the target's.
    fn broadcast_strides(source: &Layout, target: Target) -> Option<Layout>;
}

#[opaque]
impl<S, Target, Ax, Witness> BroadcastStridesTo<Target, Ax, Witness> for S
where
    S: IntoShape + BroadcastShapeTo<Target, Ax, Witness>,
    Target: IntoShape,
{
    const STRIDES: &'static [isize] = {
        assert!(
            S::Shape::IS_STATIC,
            "the strides of a run-time shape are not constant"
        );
        const { &static_broadcast::<S::Shape, Target::Shape>(S::ADDED) }.strides()
    };

    #[inline(always)]
    fn view(sizes: Sizes) -> View {
        let layout = const { &static_broadcast::<S::Shape, Target::Shape>(S::ADDED) };
        let strides = S::Shape::IS_STATIC.then_some(layout.strides());
        View::Broadcast {
            sizes,
            added: S::ADDED,
            strides,
        }
    }

    fn broadcast_strides(source: &Layout, target: Target) -> Option<Layout> {
        let sizes = target.into_shape().sizes();
        if sizes.without(S::ADDED) != *source.sizes() {
            return None;
        }
        source.view(&<S as BroadcastStridesTo<Target, Ax, Witness>>::view(sizes))
    }
}

/// The layout of a broadcast, with 1 for each run-time size.
const fn static_broadcast<Source: Shape, Target: Shape>(added: AxisSet) -> Layout {
    let view = View::Broadcast {
        sizes: Target::SIZES,
        added,
        strides: None,
    };
    Source::LAYOUT
        .view(&view)
        .expect("the trait bounds guarantee that `Source` broadcasts to `Target`")
}

/// The dims of this shape appear in `Target`, in order and in one way only. The compiler infers
/// the `Added` axes.
#[diagnostic::on_unimplemented(
    message = "broadcast: `{Self}` does not become `{Target}` by adding axes",
    label = "its dims must all appear in the target, in order",
    note = "to stretch an axis of size 1, use `expand`"
)]
pub trait AddAxes<Target, Added> {
    #[doc(hidden)]
    fn view(target: Sizes) -> View;
    seal!(trait);
}

/// Collects the positions whose flag is set, then writes the impl.
macro_rules! add_axes {
    ($rank:literal $dims:tt [$($flag:tt)*] $bits:literal $rest:tt $kept:tt) => {
        add_axes!(@scan [] [$($flag)*] [0 1 2 3 4 5] $dims $rest);
    };
    (@scan [$($added:tt)*] [true $($flags:tt)*] [$position:tt $($remaining:tt)*] $($shapes:tt)*) => {
        add_axes!(@scan [$($added)* $position] [$($flags)*] [$($remaining)*] $($shapes)*);
    };
    (@scan $added:tt [false $($flags:tt)*] [$position:tt $($remaining:tt)*] $($shapes:tt)*) => {
        add_axes!(@scan $added [$($flags)*] [$($remaining)*] $($shapes)*);
    };
    (@scan [$($added:tt)*] [] $unused:tt [$($dim:ident)*] [$($rest:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($dim: Dim),*> AddAxes<($($dim,)*), ($(Axis<$added>,)*)> for ($($rest,)*) {
            #[inline(always)]
            fn view(target: Sizes) -> View {
                <Self as BroadcastStridesTo<($($dim,)*), ($(Axis<$added>,)*)>>::view(target)
            }
            seal!();
        }
    };
}
for_each!(axis_set, add_axes);
