use shapewise::prelude::*;

fn main() {
    assert_eq!(<dim![999_999_999_999]>::SIZE, 999_999_999_999);
    // Arithmetic on the largest size stays within the default `recursion_limit`.
    let x = ones(()).broadcast(<shape![999_999, 1_000_001]>::default());
    assert_eq!(x.flatten::<Axis<0>>().sizes(), [999_999_999_999]);
}
