use shapewise::prelude::*;

type Scalar = Tensor<(), f32, Graph>;

fn main() {
    let _ = compile(|x: &Scalar| x * x.item());
}
