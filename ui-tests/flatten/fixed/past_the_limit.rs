use shapewise::prelude::*;

fn main() {
    let x = ones(()).broadcast(<shape![1_000_000, 1_000_000]>::default());
    let result = x.to_dyn().flatten::<Axis<0>>();
    assert_eq!(result.sizes(), [1_000_000_000_000]);
    assert_eq!(result[[999_999_999_999]], 1.0);
}
