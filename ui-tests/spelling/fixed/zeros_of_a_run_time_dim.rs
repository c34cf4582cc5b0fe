use shapewise::prelude::*;

dims! { Batch }

fn main() {
    let result = Tensor::<shape![Batch, 3]>::zeros_of((Batch(2), Size));
    assert_eq!(result.sizes(), [2, 3]);
    assert_eq!(result.to_vec(), [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
}
