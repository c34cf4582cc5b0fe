use shapewise::prelude::*;

fn main() {
    let _ = Tensor::<shape![2, 3], i32>::from_flat(shapewise::generic_array::arr![1, 2, 3, 4, 5]);
}
