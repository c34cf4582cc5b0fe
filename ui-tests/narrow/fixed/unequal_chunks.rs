use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 7]>::arange();
    let result = x.narrow::<Axis<1>, dim![3], dim![4]>();
    assert_eq!(result, [[3.0, 4.0, 5.0, 6.0], [10.0, 11.0, 12.0, 13.0]]);
}
