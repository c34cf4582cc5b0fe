use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![1, 3]>::arange();
    let result = x.concat::<Axis<0>>(&y);
    assert_eq!(result.sizes(), [3, 3]);
    assert_eq!(
        result.to_vec(),
        [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 0.0, 1.0, 2.0]
    );
}
