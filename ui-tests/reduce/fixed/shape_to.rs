use shapewise::prelude::*;

fn shrink<S: Shape + ReduceShapeTo<shape![3], Axis<0>>>(x: Tensor<S>) -> Vec<f32> {
    x.sum::<Axis<0>>().to_vec()
}

fn main() {
    assert_eq!(shrink(Tensor::<shape![2, 3]>::arange()), [3.0, 5.0, 7.0]);
}
