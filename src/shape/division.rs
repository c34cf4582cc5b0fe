//! Long division of typenums.
//!
//! typenum's `Div` recurses so deeply that the next trait solver overflows above 16 bits.

use core::ops::Sub;
use typenum::{B0, B1, Cmp, Equal, Greater, Less, UInt, UTerm};

pub trait Quotient<Divisor> {
    type Output;
}

impl<N: Divide<Divisor, Out = (Q, R)>, Divisor, Q, R> Quotient<Divisor> for N {
    type Output = Q;
}

pub trait Remainder<Divisor> {
    type Output;
}

impl<N: Divide<Divisor, Out = (Q, R)>, Divisor, Q, R> Remainder<Divisor> for N {
    type Output = R;
}

pub trait Divide<Divisor> {
    /// The quotient and the remainder.
    type Out;
}

impl<Divisor> Divide<Divisor> for UTerm {
    type Out = (UTerm, UTerm);
}

impl<High, Bit, Divisor, Q, R, Partial, Order, Out> Divide<Divisor> for UInt<High, Bit>
where
    High: Divide<Divisor, Out = (Q, R)>,
    R: Append<Bit, Out = Partial>,
    Partial: Cmp<Divisor, Output = Order>,
    Order: NextBit<Q, Partial, Divisor, Out = Out>,
{
    type Out = Out;
}

/// One step, chosen by how the partial remainder compares with the divisor.
pub trait NextBit<Q, Partial, Divisor> {
    type Out;
}

impl<Q: Append<B0>, Partial, Divisor> NextBit<Q, Partial, Divisor> for Less {
    type Out = (Q::Out, Partial);
}

impl<Q, Partial, Divisor> NextBit<Q, Partial, Divisor> for Equal {
    type Out = (UInt<Q, B1>, UTerm);
}

impl<Q, Partial: Sub<Divisor>, Divisor> NextBit<Q, Partial, Divisor> for Greater {
    type Out = (UInt<Q, B1>, Partial::Output);
}

/// `2 * Self + Bit`, with no leading zero.
pub trait Append<Bit> {
    type Out;
}

impl Append<B0> for UTerm {
    type Out = UTerm;
}

impl Append<B1> for UTerm {
    type Out = UInt<UTerm, B1>;
}

impl<High, Low, Bit> Append<Bit> for UInt<High, Low> {
    type Out = UInt<Self, Bit>;
}
