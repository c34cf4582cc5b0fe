use shapewise::prelude::*;

fn accumulate<S: Shape, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<S> {
    x.cumsum::<Ax>()
}

fn main() {
    let _ = accumulate(&ones([2]), Axis::<0>);
}
