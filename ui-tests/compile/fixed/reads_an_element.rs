use shapewise::prelude::*;

type Scalar = Tensor<(), f32, Graph>;

fn main() {
    let square = compile(|x: &Scalar| x * x);
    assert_eq!(square.run(&full((), 3.0)).item(), 9.0);
}
