use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![50257]>::arange();
    let result = x.reshape::<shape![29, 1733]>();
    assert_eq!(result.sizes(), [29, 1733]);
    assert_eq!(
        result.to_vec()[35897..35901],
        [35897.0, 35898.0, 35899.0, 35900.0]
    );
}
