use shapewise::prelude::*;

fn total<S: Shape + ReduceShape<Axis<1>>>(x: Tensor<S>) {
    let result = x.sum::<Axis<1>>();
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [3.0, 12.0]);
}

fn main() {
    total(Tensor::<shape![2, 3]>::arange());
}
