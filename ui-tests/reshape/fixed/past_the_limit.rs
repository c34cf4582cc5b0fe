use shapewise::prelude::*;

fn main() {
    let x = ones(()).broadcast(<shape![1_000_000, 2_000_000]>::default());
    let result = x.reshape_dyn([2_000_000, 1_000_000]);
    assert_eq!(result.sizes(), [2_000_000, 1_000_000]);
    assert_eq!(result[[1_999_999, 999_999]], 1.0);
}
