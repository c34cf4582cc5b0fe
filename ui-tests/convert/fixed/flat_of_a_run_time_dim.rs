use shapewise::prelude::*;

fn main() {
    let result = arange([3]).to_vec();
    assert_eq!(result, [0.0, 1.0, 2.0]);
}
