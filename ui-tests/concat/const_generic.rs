use shapewise::prelude::*;

fn augment<const N: usize>(x: Vector<N>) -> Tensor<(), f32, Inline> {
    x.concat::<Axis<0>>(x).sum_all()
}

fn main() {
    let _ = augment(Vector::<2>::ones());
}
