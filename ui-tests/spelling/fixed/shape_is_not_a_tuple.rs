use shapewise::prelude::*;

dims! { Batch }

fn main() {
    let result = zeros((Batch(2),));
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [0.0, 0.0]);
}
