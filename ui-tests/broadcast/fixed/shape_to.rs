use shapewise::prelude::*;

fn widen<S: Shape + BroadcastShapeTo<shape![2, 3], Axis<0>>>(x: Tensor<S>) -> Tensor<shape![2, 3]> {
    x.broadcast_along::<Axis<0>>((Size, Size))
}

fn main() {
    assert_eq!(widen(Tensor::<shape![3]>::arange()), [[0.0, 1.0, 2.0]; 2]);
}
