use shapewise::prelude::*;

fn sum_largest<S: Shape + HasAxis<Ax>, Ax>(x: &Tensor<S>, _: Ax) -> Tensor<()> {
    x.max::<Ax>().sum_all()
}

fn main() {
    assert_eq!(sum_largest(&arange([3]), Axis::<0>).to_vec(), [2.0]);
}
