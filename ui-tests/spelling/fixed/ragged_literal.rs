use shapewise::prelude::*;

fn main() {
    let result = tensor![[1.0, 2.0], [3.0, 4.0]];
    assert_eq!(result.sizes(), [2, 2]);
    assert_eq!(result.to_vec(), [1.0, 2.0, 3.0, 4.0]);
}
