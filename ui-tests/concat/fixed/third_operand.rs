use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![2, 4]>::arange();
    let result = x.concat::<Axis<1>>((&x, &y));
    assert_eq!(result.sizes(), [2, 10]);
    assert_eq!(result.to_vec()[14..18], [4.0, 5.0, 4.0, 5.0]);
}
