//! Reordering axes.

use super::axis::HasAxis;
use super::dim::Dim;
use super::equal::Same;
use super::reduce::{PickEach, Removes};
use super::seal::seal;
use super::tuple::Shape;
use shapewise_macros::{for_each, opaque};

/// `Order` lists every axis once: `Axes3<2, 0, 1>` turns `shape![2, 3, 4]` into `shape![4, 2, 3]`.
#[diagnostic::on_unimplemented(
    message = "permute: the order does not list each axis of `{Self}` exactly once",
    label = "in `{Order}`, an axis is missing, unknown or repeated"
)]
pub trait Permute<Order, Witness = <Order as super::axis::Axes>::Witness> {
    /// Where each axis of the result comes from.
    const ORDER: &'static [usize];
    /// The permuted shape.
    type Out: Shape;
    seal!(trait);
}

macro_rules! permute {
    ([$($axis:ident $witness:ident $dim:ident $_before:ident $_after:ident),*] $($_ends:tt)*) => {
        #[opaque]
        impl<S, $($axis, $witness, $dim: Dim),*> Permute<($($axis,)*), ($($witness,)*)> for S
        where
            $(S: HasAxis<$axis, $witness, Dim = $dim>,)*
            ($($axis,)*): PickEach<S, ($($witness,)*), Mask: Removes<S, Reduced: Same<()>>>,
        {
            const ORDER: &'static [usize] = &[$(<S as HasAxis<$axis, $witness>>::INDEX),*];
            type Out = ($($dim,)*);
            seal!();
        }
    };
}
for_each!(axis_tuple, permute);

/// The shape has both axes, and `Out` has them exchanged.
#[diagnostic::on_unimplemented(
    message = "transpose: the shape `{Self}` does not have both axes",
    label = "it lacks `{First}` or `{Second}`, or it is generic and needs a `MatrixShape` or a `SquareShape` bound"
)]
pub trait Swap<First, Second, Witness = ((), ())> {
    /// The positions of the two axes.
    const AXES: [usize; 2];
    /// The transposed shape.
    type Out: Shape;
    seal!(trait);
}

#[opaque]
impl<S, First, Second, W1, W2, A: Dim, B: Dim, Position, Half, Out: Shape>
    Swap<First, Second, (W1, W2)> for S
where
    S: HasAxis<Second, W2, Dim = B, Position = Position>
        + HasAxis<First, W1, Dim = A, With<B> = Half>,
    Half: HasAxis<Position, With<A> = Out>,
{
    const AXES: [usize; 2] = [
        <S as HasAxis<First, W1>>::INDEX,
        <S as HasAxis<Second, W2>>::INDEX,
    ];
    type Out = Out;
    seal!();
}
