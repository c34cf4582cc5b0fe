use shapewise::prelude::*;

fn total<S: Shape + ReduceShape<Axis<0>>>(x: Tensor<S>) {
    let result = x.sum::<Axis<0>>();
    assert_eq!(result.to_vec(), [1.0]);
}

fn main() {
    total(arange([2]));
}
