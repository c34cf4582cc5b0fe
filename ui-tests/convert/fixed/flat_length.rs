use shapewise::prelude::*;

fn main() {
    let result =
        Tensor::<shape![2, 3], i32>::from_flat(shapewise::generic_array::arr![1, 2, 3, 4, 5, 6]);
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [1, 2, 3, 4, 5, 6]);
}
