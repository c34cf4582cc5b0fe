//! Windows that slide along axes: convolution and pooling.

use super::arithmetic::{
    Compute, DividedBy, Eval, Known, MayEqual, Minus, Modulo, Plus, Times, Unknown,
};
use super::dim::{Dim, One, Size};
use super::equal::{Identity, Same};
use super::seal::seal;
use super::splice::{CutBack, CutFront, Join};
use super::tuple::Shape;
use shapewise_macros::opaque;
use typenum::{B0, B1, IsEqual, U1};

/// How a window moves along one axis. `PAD` applies to both ends unless `PAD_AFTER` is given.
///
/// ```
/// # use shapewise::prelude::*;
/// let x = tensor![[[1.0, 2.0, 3.0, 4.0]]];
/// let causal = x.conv1d_with::<Slide<1, 1, 1, 0>, 1>(tensor![[[1.0, 1.0]]]);
/// assert_eq!(causal, [[[1.0, 3.0, 5.0, 7.0]]]);
/// ```
pub struct Slide<
    const STRIDE: usize,
    const PAD: usize = 0,
    const DILATION: usize = 1,
    const PAD_AFTER: usize = PAD,
>;

/// A [`Slide`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not describe a window",
    label = "write `Slide<STRIDE, PAD>`"
)]
pub trait Sliding {
    /// The stride, the padding before, the dilation and the padding after.
    const PARAMETERS: [usize; 4];
    seal!(trait);
}

impl<const STRIDE: usize, const PAD: usize, const DILATION: usize, const PAD_AFTER: usize> Sliding
    for Slide<STRIDE, PAD, DILATION, PAD_AFTER>
{
    const PARAMETERS: [usize; 4] = [STRIDE, PAD, DILATION, PAD_AFTER];
    seal!();
}

/// The number of window positions along an axis of size `D`, by PyTorch's formula. If that is the size
/// of `D` whatever it is, as in a "same" convolution, it is `D` itself.
pub trait OutputLen<D, Width> {
    type Out: Dim;
}

type DilatedWidth<Width, const DILATION: usize> =
    Plus<Times<Size<DILATION>, Minus<Width, One>>, One>;
type PaddedLen<D, const BEFORE: usize, const AFTER: usize> =
    Plus<D, Plus<Size<BEFORE>, Size<AFTER>>>;

impl<
    D,
    Width,
    Stride,
    Extent,
    Padding,
    KeepsSize,
    const STRIDE: usize,
    const PAD: usize,
    const DILATION: usize,
    const AFTER: usize,
> OutputLen<D, Width> for Slide<STRIDE, PAD, DILATION, AFTER>
where
    Minus<Size<DILATION>, One>: Eval,
    Size<STRIDE>: Eval<Value = Stride>,
    DilatedWidth<Width, DILATION>: Eval<Value = Extent>,
    PaddedLen<One, PAD, AFTER>: Eval<Value = Padding>,
    (Stride, Extent, Padding): IsSameWindow<Out = KeepsSize>,
    KeepsSize: CountPositions<
            D,
            Plus<
                DividedBy<
                    Minus<PaddedLen<D, PAD, AFTER>, DilatedWidth<Width, DILATION>>,
                    Size<STRIDE>,
                >,
                One,
            >,
        >,
{
    type Out = KeepsSize::Out;
}

/// Whether the stride is 1, and the dilated width is the padding plus 1. `Self` holds those three extents.
pub trait IsSameWindow {
    type Out;
}

impl<Stride: IsEqual<U1>, Extent: IsEqual<Padding>, Padding> IsSameWindow
    for (Known<Stride>, Known<Extent>, Known<Padding>)
{
    type Out = (Stride::Output, Extent::Output);
}

impl<Stride, D, Padding> IsSameWindow for (Stride, Unknown<D>, Padding) {
    type Out = (B0, B0);
}

/// `D` if both conditions hold, and otherwise the value of `Formula`.
pub trait CountPositions<D, Formula> {
    type Out: Dim;
}

impl<D: Dim, Formula> CountPositions<D, Formula> for (B1, B1) {
    type Out = D;
}

impl<D, Formula: Compute<Out: Dim>> CountPositions<D, Formula> for (B1, B0) {
    type Out = Formula::Out;
}

impl<D, Formula: Compute<Out: Dim>, Second> CountPositions<D, Formula> for (B0, Second) {
    type Out = Formula::Out;
}

/// A window of sizes `Widths` fits the axes `Self` when it moves by `Slides`. All three are tuples
/// of one or of two.
#[diagnostic::on_unimplemented(
    message = "{Op}: a window of `{Widths}` does not fit `{Self}` with `{Slides}`",
    label = "it must fit the padded input, with a stride and a dilation above 0, and generic dims need a bound"
)]
pub trait Window<Widths, Slides, Op> {
    /// The output's dim on the first axis.
    type First: Dim;
    /// The output's dim on the last axis.
    type Last: Dim;
}

#[opaque]
impl<D, Width, Along: OutputLen<D, Width>, Op> Window<(Width,), (Along,), Op> for (D,) {
    type First = Along::Out;
    type Last = Along::Out;
}

#[opaque]
impl<H, W, Height, Width, Vertical, Horizontal, Op>
    Window<(Height, Width), (Vertical, Horizontal), Op> for (H, W)
where
    Vertical: OutputLen<H, Height>,
    Horizontal: OutputLen<W, Width>,
{
    type First = Vertical::Out;
    type Last = Horizontal::Out;
}

/// An input `(Batch, Channels, ..)` and a weight `(Filters, Channels / GROUPS, ..)` give
/// `(Batch, Filters, ..)`. `Slides` holds one [`Slide`] for each of the last axes.
#[diagnostic::on_unimplemented(message = "cannot convolve `{Self}` with `{Weight}`")]
pub trait Convolve<Weight, Slides, const GROUPS: usize = 1> {
    /// The shape of the result.
    type Out: Shape;
    seal!(trait);
}

impl<
    S,
    Weight,
    Slides,
    Op,
    Batch,
    Channels,
    Axes,
    Filters,
    Expected,
    Widths,
    Matched,
    Fitting,
    First,
    Last,
    Out: Shape,
    const GROUPS: usize,
> Convolve<Weight, Slides, GROUPS> for S
where
    Slides: Spatial<Op = Op>,
    Weight:
        Convolvable<S, Slides, Op, Parts = ((Batch, Channels), Axes, (Filters, Expected), Widths)>,
    Channels: SameChannels<Expected, GROUPS, Op, Then<Filters>: Identity<Type = Matched>>,
    Matched: Grouped<GROUPS, Op, Then<Axes>: Identity<Type = Fitting>>,
    Fitting: Window<Widths, Slides, Op, First = First, Last = Last>,
    (Batch, Filters): Join<Slides::Dims<First, Last>, Out = Out>,
{
    type Out = Out;
    seal!();
}

/// A tuple of slides, and the axes that it covers.
pub trait Spatial {
    type Op;
    type Dynamic;
    /// A tuple with a dim for each slide.
    type Dims<First, Last>;
}

impl<Along> Spatial for (Along,) {
    type Op = super::op::conv1d;
    type Dynamic = (super::Dyn,);
    type Dims<First, Last> = (First,);
}

impl<Vertical, Horizontal> Spatial for (Vertical, Horizontal) {
    type Op = super::op::conv2d;
    type Dynamic = (super::Dyn, super::Dyn);
    type Dims<First, Last> = (First, Last);
}

/// The input and the weight of a convolution have the right rank.
#[diagnostic::on_unimplemented(
    message = "{Op}: the input `{Input}` or the weight `{Self}` has the wrong number of axes",
    label = "both need two axes before those that the window slides along",
    note = "the input is (batch, channels, ..) and the weight is (filters, channels, ..)"
)]
pub trait Convolvable<Input, Slides, Op> {
    /// The first two axes and the others, of the input and of the weight.
    type Parts;
}

#[opaque]
impl<S: CutFront<2>, Weight: CutFront<2>, Slides: Spatial, Op> Convolvable<S, Slides, Op> for Weight
where
    <S::Rest as Shape>::Dynamic: Same<Slides::Dynamic>,
    <Weight::Rest as Shape>::Dynamic: Same<Slides::Dynamic>,
{
    type Parts = (S::Front, S::Rest, Weight::Front, Weight::Rest);
}

/// The input's channels are those that the weight expects, once for each group.
#[diagnostic::on_unimplemented(
    message = "{Op}: the input has `{Self}` channels but the weight expects {GROUPS} x `{Expected}`",
    label = "the channels must be the number of groups times the weight's second axis"
)]
pub trait SameChannels<Expected, const GROUPS: usize, Op> {
    /// `Next`, once this holds.
    type Then<Next>: Identity<Type = Next>;
}

#[opaque]
impl<Channels, Expected, Op, Groups, const GROUPS: usize> SameChannels<Expected, GROUPS, Op>
    for Channels
where
    Size<GROUPS>: Compute<Out = Groups>,
    Groups: ChannelsMatch<Channels, Expected>,
{
    type Then<Next> = Next;
}

/// The filters divide evenly among the groups.
#[diagnostic::on_unimplemented(
    message = "{Op}: `{Self}` filters do not divide into {GROUPS} groups",
    label = "the weight's first axis must be a multiple of the number of groups"
)]
pub trait Grouped<const GROUPS: usize, Op> {
    /// `Next`, once this holds.
    type Then<Next>: Identity<Type = Next>;
}

#[opaque]
impl<Filters, Op, Groups, const GROUPS: usize> Grouped<GROUPS, Op> for Filters
where
    Size<GROUPS>: Compute<Out = Groups>,
    Groups: Divides<Filters>,
{
    type Then<Next> = Next;
}

// One group needs no arithmetic, so generic channels need no bound, and names must match.
pub trait ChannelsMatch<Channels, Expected> {}
impl<Channels: Same<Expected>, Expected> ChannelsMatch<Channels, Expected> for One {}
impl<Channels, Expected, const N: usize> ChannelsMatch<Channels, Expected> for Size<N> where
    Times<Expected, Self>: MayEqual<Channels>
{
}

pub trait Divides<Filters> {}
impl<Filters> Divides<Filters> for One {}
impl<Filters, const N: usize> Divides<Filters> for Size<N> where
    Modulo<Filters, Self>: MayEqual<Size<0>>
{
}

/// Windows of sizes `Widths` slide along the last one or two axes.
#[diagnostic::on_unimplemented(message = "cannot pool `{Self}` with windows of `{Widths}`")]
pub trait Pool<Widths, Slides, Op> {
    /// The shape of the result.
    type Out: Shape;
    seal!(trait);
}

impl<S, Widths, Slides: Spatial, Op, Front, Axes, First, Last, Out: Shape> Pool<Widths, Slides, Op>
    for S
where
    S: Poolable<Widths, Op, Front = Front, Axes = Axes>,
    Axes: Window<Widths, Slides, Op, First = First, Last = Last>,
    Front: Join<Slides::Dims<First, Last>, Out = Out>,
{
    type Out = Out;
    seal!();
}

/// The shape has as many axes as the window.
#[diagnostic::on_unimplemented(
    message = "{Op}: the shape `{Self}` has too few axes for a window of `{Widths}`",
    label = "the window slides along the last axes"
)]
pub trait Poolable<Widths, Op> {
    /// The axes before the window.
    type Front;
    /// The axes that the window slides along.
    type Axes;
}

#[opaque]
impl<S: CutBack<1>, Width, Op> Poolable<(Width,), Op> for S {
    type Front = S::Rest;
    type Axes = S::Back;
}

#[opaque]
impl<S: CutBack<2>, Height, Width, Op> Poolable<(Height, Width), Op> for S {
    type Front = S::Rest;
    type Axes = S::Back;
}
