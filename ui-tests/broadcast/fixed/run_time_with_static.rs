use shapewise::prelude::*;

fn main() {
    let result = arange([3]).rename::<Axis<0>, dim![3]>() + Tensor::<shape![3]>::arange();
    assert_eq!(result.sizes(), [3]);
    assert_eq!(result.to_vec(), [0.0, 2.0, 4.0]);
}
