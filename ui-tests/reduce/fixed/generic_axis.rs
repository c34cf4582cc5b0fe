use shapewise::prelude::*;

fn accumulate<S: Shape + HasAxis<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<S> {
    x.cumsum::<Ax>()
}

fn main() {
    let result = accumulate(&ones([2]), Axis::<0>);
    assert_eq!(result.to_vec(), [1.0, 2.0]);
}
