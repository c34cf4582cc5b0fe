use shapewise::prelude::*;

fn invert<S: SquareShape>(a: &Tensor<S>) -> Tensor<S> {
    a.inverse()
}

fn main() {
    let result = invert(&tensor![[4.0]]);
    assert_eq!(result.to_vec(), [0.25]);
}
