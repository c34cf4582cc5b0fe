use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 2, 2, 2, 2, 4]>::arange();
    let result = x.select::<Axis<0>>(0).split::<Axis<4>, dim![2], dim![2]>();
    assert_eq!(result.sizes(), [2, 2, 2, 2, 2, 2]);
    assert_eq!(result.to_vec()[45..49], [45.0, 46.0, 47.0, 48.0]);
}
