use shapewise::prelude::*;

fn sum_largest<S: Shape + HasAxis<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<()> {
    x.gather::<Ax>(x.argmax_keepdim::<Ax>()).sum_all()
}

fn main() {
    let _ = sum_largest(&arange([3]), Axis::<0>);
}
