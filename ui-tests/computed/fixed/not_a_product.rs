use shapewise::prelude::*;

fn main() {
    let x = arange([4]);
    let result = rearrange!(x, "(a b) -> b a", a = 2);
    assert_eq!(result.to_vec(), [0.0, 2.0, 1.0, 3.0]);
}
