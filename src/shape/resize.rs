//! Rules that give one axis another size. A run-time dim passes them all, and is checked at run time.

use super::algebra::{Cancel, Expression, SumWith};
use super::arithmetic::{
    Compute, DividedBy, Eval, Known, MayEqual, Measure, Minus, Modulo, Plus, Unknown,
};
use super::dim::{Dim, HasClass, One, Size, class};
use super::reshape::Flatten;
use super::seal::seal;
use shapewise_macros::opaque;

/// `Start + Len <= Self`.
#[diagnostic::on_unimplemented(
    message = "narrow: cannot take `{Len}` elements from index `{Start}` of an axis of size `{Self}`",
    label = "the range must be known to end inside the axis; `slice` checks that at run time"
)]
pub trait Contains<Start, Len> {
    seal!(trait);
}

#[opaque]
impl<D, Start, Len> Contains<Start, Len> for D
where
    Minus<D, Plus<Start, Len>>: Eval,
{
    seal!();
}

/// `Count <= Self`.
#[diagnostic::on_unimplemented(
    message = "topk: cannot take `{Count}` elements from an axis of size `{Self}`",
    label = "the axis is too short, or its dim is generic"
)]
pub trait AtLeast<Count> {
    seal!(trait);
}

#[opaque]
impl<D, Count: HasClass<Class: AtMost<Count, D>>> AtLeast<Count> for D {
    seal!();
}

/// `Count <= D`, where `Self` is the class of `Count`. A run-time count needs no bound on `D`.
pub trait AtMost<Count, D> {}
impl<Count, D> AtMost<Count, D> for class::Runtime {}
impl<Count, D> AtMost<Count, D> for class::Literal where Minus<D, Count>: Eval {}
impl<Count, D> AtMost<Count, D> for class::Constant where Minus<D, Count>: Eval {}

/// The size is 1.
#[diagnostic::on_unimplemented(
    message = "squeeze: the axis has size `{Self}`, not 1",
    label = "only an axis of size 1 can be removed",
    note = "to keep one index of a longer axis, use `select`"
)]
pub trait Squeezable {
    seal!(trait);
}

#[opaque]
impl<D: MayEqual<One>> Squeezable for D {
    seal!();
}

/// The size is a multiple of `PARTS`.
#[diagnostic::on_unimplemented(
    message = "chunk: an axis of size `{Self}` does not divide into {PARTS} equal parts",
    label = "use `narrow` for unequal parts, and `chunk_as` to name the dim of a part"
)]
pub trait Divisible<const PARTS: usize> {
    /// `Self / PARTS`. For a run-time dim it is `Dyn`, unless the first factor is `PARTS`.
    type Out: Dim;
    seal!(trait);
}

#[opaque]
impl<D, Out: Dim, const PARTS: usize> Divisible<PARTS> for D
where
    Modulo<D, Size<PARTS>>: MayEqual<Size<0>>,
    D: Measure<Extent: Part<D, Size<PARTS>, Out = Out>>,
{
    type Out = Out;
    seal!();
}

/// The dim `D`, whose extent is `Self`, divided by `Parts`.
pub trait Part<D, Parts> {
    type Out;
}

impl<Number, D, Parts> Part<D, Parts> for Known<Number>
where
    DividedBy<D, Parts>: Compute,
{
    type Out = <DividedBy<D, Parts> as Compute>::Out;
}

impl<D, Parts: Expression, Out> Part<D, Parts> for Unknown<D>
where
    D: Expression<Factors: Cancel<Parts::Constant, Out = Out>>,
{
    type Out = Out;
}

/// The size of an axis when every `STEP`th element is kept.
#[diagnostic::on_unimplemented(
    message = "step_by: cannot take steps of {STEP} along an axis of size `{Self}`",
    label = "the dim is generic, or the step is not from 1 to 4096"
)]
pub trait Stepped<const STEP: usize> {
    /// `Self / STEP`, rounded up.
    type Out: Dim;
    seal!(trait);
}

#[opaque]
impl<D, Out: Dim, const STEP: usize> Stepped<STEP> for D
where
    DividedBy<Minus<Plus<D, Size<STEP>>, One>, Size<STEP>>: Compute<Out = Out>,
{
    type Out = Out;
    seal!();
}

/// An axis with elements added at both ends.
#[diagnostic::on_unimplemented(
    message = "pad: cannot add {BEFORE} and {AFTER} to the size `{Self}` here",
    label = "the dim is generic, a side is above 4096, or the result reaches 10^12"
)]
pub trait Padded<const BEFORE: usize, const AFTER: usize> {
    /// `BEFORE + Self + AFTER`.
    type Out: Dim;
    seal!(trait);
}

#[opaque]
impl<D, Padding, Out: Dim, const BEFORE: usize, const AFTER: usize> Padded<BEFORE, AFTER> for D
where
    Plus<Size<BEFORE>, Size<AFTER>>: Compute<Out = Padding>,
    D: SumWith<Padding, Out = Out>,
{
    type Out = Out;
    seal!();
}

/// An axis whose elements are repeated `TIMES` times.
#[diagnostic::on_unimplemented(
    message = "repeat: cannot multiply the size `{Self}` by {TIMES} here",
    label = "the dim is generic, the count is above 4096, or the result reaches 10^12"
)]
pub trait Repeated<const TIMES: usize> {
    /// `TIMES * Self`, from `repeat`.
    type Out: Dim;
    /// `Self * TIMES`, from `repeat_interleave`.
    type Interleaved: Dim;
    seal!(trait);
}

#[opaque]
impl<D, const TIMES: usize> Repeated<TIMES> for D
where
    (Size<TIMES>, D): Flatten,
    (D, Size<TIMES>): Flatten,
{
    type Out = <(Size<TIMES>, D) as Flatten>::Out;
    type Interleaved = <(D, Size<TIMES>) as Flatten>::Out;
    seal!();
}
