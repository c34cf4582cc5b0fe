//! How ops find an axis: through a [`HasAxis`] bound, or as the last axis of any shape.
//!
//! `Shape` cannot have `HasAxis<Axis<-1>>` as a supertrait, since `S::Removed` would be ambiguous beside a bound for
//! another axis. So both have [`Locate`] as a supertrait, and `HasAxis` binds that trait's result to its own items.

use super::axis::{Axis, HasAxis};
use super::condition::{Choose, Condition, Yes};
use super::dim::{Dim, One};
use super::equal::Names;
use super::reduce::{ReduceShape, Reduced};
use super::tuple::Shape;
use core::marker::PhantomData;

/// `Shape` binds the first four types, so that errors about its last axis print public names.
pub trait Locate<Ax, Witness>: ReduceShape<Ax, Witness> {
    type IsLastAxis: Condition;
    type AxisDim: Dim;
    type AxesBefore: Shape;
    type AxesAfter: Shape;
    type AxisInfo: AxisInfo<
            IsLast = Self::IsLastAxis,
            Dim = Self::AxisDim,
            Before = Self::AxesBefore,
            After = Self::AxesAfter,
            Reduced = Reduced<Self, Ax, Witness>,
            Removed = Reduced<Self, Ax, Witness>,
        >;
}

/// The shape `S` with the dim `New` on its last axis.
pub type WithLast<S, New> = <<S as Locate<Axis<-1>, ()>>::AxisInfo as AxisInfo>::With<New>;

/// The items of [`HasAxis`].
pub trait AxisInfo {
    const INDEX: usize;
    type IsLast: Condition;
    type Dim: Dim;
    type Before: Shape;
    type After: Shape;
    type Tail: Shape;
    type Reduced;
    type Removed: Shape;
    type Front<New: Dim>: Shape;
    type With<New: Dim>: Shape<DropLast = Choose<Self::IsLast, Self::Reduced, Self::Front<New>>>;
    type WithTail<New: Dim>: Shape;
}

/// The axis `Ax` of the shape `S`.
pub struct Found<S, Ax, Witness>(PhantomData<(S, Ax, Witness)>);

impl<S: HasAxis<Ax, Witness>, Ax, Witness> AxisInfo for Found<S, Ax, Witness> {
    const INDEX: usize = S::INDEX;
    type IsLast = S::IsLastAxis;
    type Dim = S::Dim;
    type Before = S::Before;
    type After = S::After;
    type Tail = S::Tail;
    type Reduced = Reduced<S, Ax, Witness>;
    type Removed = S::Removed;
    type Front<New: Dim> = S::Front<New>;
    type With<New: Dim> = S::With<New>;
    type WithTail<New: Dim> = S::WithTail<New>;
}

/// Code over any `S: Shape` can name the last axis, so a scalar needs one. An op that uses it fails the build.
pub struct ScalarAxis;

#[diagnostic::do_not_recommend]
impl Locate<Axis<-1>, ()> for () {
    type IsLastAxis = Yes;
    type AxisDim = One;
    type AxesBefore = ();
    type AxesAfter = ();
    type AxisInfo = ScalarAxis;
}

impl AxisInfo for ScalarAxis {
    const INDEX: usize = panic!("this op needs an axis, but the tensor is a scalar");
    type IsLast = Yes;
    type Dim = One;
    type Before = ();
    type After = ();
    type Tail = ();
    type Reduced = ();
    type Removed = ();
    type Front<New: Dim> = ();
    type With<New: Dim> = (New,);
    type WithTail<New: Dim> = (New,);
}

/// The witness of one axis.
pub trait AxisWitness {
    /// `Ax` if it is a position, and otherwise the position of that name.
    type Position<Ax>;
}

impl AxisWitness for () {
    type Position<Ax> = Ax;
}

impl<const POSITION: i8> AxisWitness for Axis<POSITION> {
    type Position<Ax> = Self;
}

/// `Ax`, in a form that also finds that axis after its dim has changed.
pub type SameAxis<S, Ax, Witness> = <<S as Names<Witness>>::Given as AxisWitness>::Position<Ax>;
