use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let result = x.pad::<Axis<1>, 1, 1>(Pad::Reflect);
    assert_eq!(result.sizes(), [2, 5]);
    assert_eq!(
        result.to_vec(),
        [1.0, 0.0, 1.0, 2.0, 1.0, 4.0, 3.0, 4.0, 5.0, 4.0]
    );
}
