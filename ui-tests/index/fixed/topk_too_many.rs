use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let (values, indices) = x.topk::<Axis<1>>(Size::<3>);
    assert_eq!(values, [[2.0, 1.0, 0.0], [5.0, 4.0, 3.0]]);
    assert_eq!(indices, [[2, 1, 0]; 2]);
}
