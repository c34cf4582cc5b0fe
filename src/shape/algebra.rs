//! The canonical types of sums and products of dims.
//!
//! A list is `()` or `(Head, Tail)`. A sum is its run-time terms sorted by key, and then one static term. A product
//! is its factors in order, without those of size 1. Static operands give a static dim, and `Dyn` gives `Dyn`.

use super::arithmetic::{Decimal, Known, Measure, ToDim, Unknown};
use super::computed::{DimProduct, DimSum};
use super::dim::{Dyn, One, Size};
use core::ops::Add;
use shapewise_macros::for_each;
use typenum::{B1, Cmp, Equal, Greater, Less, U0, U42, U43, UInt, UTerm};

impl<A, B> Measure for DimSum<A, B> {
    type Extent = Unknown<Self>;
}

impl<A, B> Measure for DimProduct<A, B> {
    type Extent = Unknown<Self>;
}

/// A run-time dim that `dims!` declared.
pub trait Named {
    /// The bytes of its name, as a list of typenums.
    type Key;
}

/// The parts of the dim `D`, whose extent is `Self`.
pub trait Decompose<D> {
    /// A list of typenums, by which terms are sorted.
    type Key;
    /// A list of dims.
    type Factors;
    /// A list of run-time dims.
    type Terms;
    /// The static term, as a typenum.
    type Constant;
    /// `Dyn` for `Dyn`, and otherwise `Other`.
    type DynOr<Other>;
}

/// [`Decompose`] on the dim itself.
pub trait Expression {
    type Key;
    type Factors;
    type Terms;
    type Constant;
    type DynOr<Other>;
}

impl<D: Measure<Extent = Extent>, Extent: Decompose<D>> Expression for D {
    type Key = Extent::Key;
    type Factors = Extent::Factors;
    type Terms = Extent::Terms;
    type Constant = Extent::Constant;
    type DynOr<Other> = Extent::DynOr<Other>;
}

macro_rules! decompositions {
    ($([$($generics:tt)*] $extent:ty, $dim:ty => $key:ty, $factors:ty, $terms:ty, $constant:ty, $dyn_or:ty;)*) => {$(
        impl<$($generics)*> Decompose<$dim> for $extent {
            type Key = $key;
            type Factors = $factors;
            type Terms = $terms;
            type Constant = $constant;
            type DynOr<Other> = $dyn_or;
        }
    )*};
}

// 42 and 43 are the bytes `*` and `+`.
decompositions! {
    [D, Number: Literal] Known<Number>, D => (Number, ()), Number::UnlessOne<(D, ())>, (), Number, Other;
    [D: Named] Unknown<D>, D => D::Key, (D, ()), (D, ()), U0, Other;
    [] Unknown<Dyn>, Dyn => (), (), (), U0, Dyn;
    [A: Expression<Key: Chain<(U43, B::Key), Out = Key>>, B: Expression, Key] Unknown<DimSum<A, B>>, DimSum<A, B>
        => Key, (DimSum<A, B>, ()), (A, B::Terms), B::Constant, Other;
    [A: Expression<Key: Chain<(U42, B::Key), Out = Key>>, B: Expression, Key] Unknown<DimProduct<A, B>>, DimProduct<A, B>
        => Key, (A, B::Factors), (DimProduct<A, B>, ()), U0, Other;
}

/// A typenum, which may be the identity of a sum or of a product.
pub trait Literal {
    /// `()` for 0, and otherwise `List`.
    type UnlessZero<List>;
    /// `()` for 1, and otherwise `List`.
    type UnlessOne<List>;
}

impl Literal for UTerm {
    type UnlessZero<List> = ();
    type UnlessOne<List> = List;
}

impl Literal for UInt<UTerm, B1> {
    type UnlessZero<List> = List;
    type UnlessOne<List> = ();
}

impl<High, Middle, Low> Literal for UInt<UInt<High, Middle>, Low> {
    type UnlessZero<List> = List;
    type UnlessOne<List> = List;
}

/// The concatenation of two lists.
pub trait Chain<Other> {
    type Out;
}

impl<Other> Chain<Other> for () {
    type Out = Other;
}

impl<Head, Tail: Chain<Other>, Other> Chain<Other> for (Head, Tail) {
    type Out = (Head, Tail::Out);
}

/// A list of dims as one dim.
pub trait Fold {
    type Sum;
    type Product;
}

impl Fold for () {
    type Sum = Size<0>;
    type Product = One;
}

impl<Head, Tail: FoldAfter<Head>> Fold for (Head, Tail) {
    type Sum = Tail::Sum;
    type Product = Tail::Product;
}

/// [`Fold`] of `(Head, Self)`. With the tail as `Self`, rustc does not recurse into one that is not yet inferred.
pub trait FoldAfter<Head> {
    type Sum;
    type Product;
}

impl<Head> FoldAfter<Head> for () {
    type Sum = Head;
    type Product = Head;
}

impl<Head, Next, Rest: FoldAfter<Next>> FoldAfter<Head> for (Next, Rest) {
    type Sum = DimSum<Head, Rest::Sum>;
    type Product = DimProduct<Head, Rest::Product>;
}

/// The lexicographic order of two keys.
pub trait CompareKeys<Other> {
    type Order;
}

impl<Other> CompareKeys<Other> for () {
    type Order = Less;
}

impl<Head, Tail> CompareKeys<()> for (Head, Tail) {
    type Order = Greater;
}

impl<A: Cmp<B, Output = First>, B, First: BreakTie<Left, Right>, Left, Right>
    CompareKeys<(B, Right)> for (A, Left)
{
    type Order = First::Order;
}

/// `Self`, or if that is `Equal` the order of two keys.
pub trait BreakTie<Left, Right> {
    type Order;
}

impl<Left, Right> BreakTie<Left, Right> for Less {
    type Order = Less;
}

impl<Left, Right> BreakTie<Left, Right> for Greater {
    type Order = Greater;
}

impl<Left: CompareKeys<Right>, Right> BreakTie<Left, Right> for Equal {
    type Order = Left::Order;
}

/// Merges two sorted lists of terms.
pub trait MergeTerms<Other> {
    type Out;
}

impl<Other> MergeTerms<Other> for () {
    type Out = Other;
}

impl<Head, Tail> MergeTerms<()> for (Head, Tail) {
    type Out = Self;
}

impl<A, B: Expression, Left, Right, Order> MergeTerms<(B, Right)> for (A, Left)
where
    A: Expression<Key: CompareKeys<B::Key, Order = Order>>,
    Order: TakeFirst<Self, (B, Right)>,
{
    type Out = Order::Out;
}

/// One step of [`MergeTerms`], chosen by the order of the two heads.
pub trait TakeFirst<Left, Right> {
    type Out;
}

impl<Head, Tail: MergeTerms<Right>, Right> TakeFirst<(Head, Tail), Right> for Less {
    type Out = (Head, Tail::Out);
}

impl<Left: MergeTerms<Tail>, Head, Tail> TakeFirst<Left, (Head, Tail)> for Greater {
    type Out = (Head, Left::Out);
}

/// The canonical sum of two dims.
pub trait SumWith<Other> {
    type Out;
}

impl<A: Measure<Extent: AddExtent<B::Extent, A, B, Out = Out>>, B: Measure, Out> SumWith<B> for A {
    type Out = Out;
}

/// The sum of `A` and `B`, whose extents are `Self` and `Other`. Static dims skip the lists, which saves build time.
pub trait AddExtent<Other, A, B> {
    type Out;
}

impl<Left: Add<Right, Output = Sum>, Right, Sum: Decimal, A, B> AddExtent<Known<Right>, A, B>
    for Known<Left>
{
    type Out = Sum::Out;
}

impl<Left, Right, A: AddTerms<B>, B> AddExtent<Unknown<Right>, A, B> for Known<Left> {
    type Out = A::Out;
}

impl<Left, Right, A: AddTerms<B>, B> AddExtent<Right, A, B> for Unknown<Left> {
    type Out = A::Out;
}

/// [`SumWith`] for any dims.
pub trait AddTerms<Other> {
    type Out;
}

impl<A, B: Expression, Terms, Constant: Literal, Static, All: Fold> AddTerms<B> for A
where
    A: Expression<
            Terms: MergeTerms<B::Terms, Out = Terms>,
            Constant: Add<B::Constant, Output = Constant>,
        >,
    Known<Constant>: ToDim<Out = Static>,
    Terms: Chain<Constant::UnlessZero<(Static, ())>, Out = All>,
{
    type Out = A::DynOr<B::DynOr<All::Sum>>;
}

/// The factors of a tuple of dims.
pub trait ListFactors {
    type List;
    type DynOr<Other>;
}

impl ListFactors for () {
    type List = ();
    type DynOr<Other> = Other;
}

macro_rules! list_factors {
    (0 []) => {};
    ($rank:literal [$first:ident 0 $(, $rest:ident $_index:tt)*]) => {
        impl<$first, $($rest,)* Tail, List> ListFactors for ($first, $($rest,)*)
        where
            ($($rest,)*): ListFactors<List = Tail>,
            $first: Expression<Factors: Chain<Tail, Out = List>>,
        {
            type List = List;
            type DynOr<Other> = $first::DynOr<<($($rest,)*) as ListFactors>::DynOr<Other>>;
        }
    };
}
for_each!(rank, list_factors);

/// The canonical product of the tuple `Dims`, whose extent is `Self`.
pub trait ProductExtent<Dims> {
    type Out;
}

impl<Number, Dims> ProductExtent<Dims> for Known<Number>
where
    Self: ToDim,
{
    type Out = <Self as ToDim>::Out;
}

impl<D, Dims: ListFactors<List: Fold>> ProductExtent<Dims> for Unknown<D> {
    type Out = Dims::DynOr<<Dims::List as Fold>::Product>;
}

/// The quotient of a run-time dim by a static size. `Self` is the list of its factors.
pub trait Cancel<Divisor> {
    /// The other factors if the first one is the divisor, and otherwise `Dyn`.
    type Out;
}

impl<Divisor> Cancel<Divisor> for () {
    type Out = Dyn;
}

impl<First, Rest: Fold, Divisor, Order> Cancel<Divisor> for (First, Rest)
where
    First: Expression<Constant: Cmp<Divisor, Output = Order>>,
    (First::Terms, Order): IsDivisor,
{
    type Out = <(First::Terms, Order) as IsDivisor>::Then<Rest::Product>;
}

/// A dim's run-time terms, and the order of its static term and a divisor.
pub trait IsDivisor {
    /// `Quotient` if the dim is that divisor, and otherwise `Dyn`.
    type Then<Quotient>;
}

impl IsDivisor for ((), Equal) {
    type Then<Quotient> = Quotient;
}

impl IsDivisor for ((), Less) {
    type Then<Quotient> = Dyn;
}

impl IsDivisor for ((), Greater) {
    type Then<Quotient> = Dyn;
}

impl<Head, Tail, Order> IsDivisor for ((Head, Tail), Order) {
    type Then<Quotient> = Dyn;
}
