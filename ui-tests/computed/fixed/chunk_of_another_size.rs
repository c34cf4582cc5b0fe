use shapewise::prelude::*;

dims! { Hidden = 2 }

fn main() {
    let x = Tensor::<shape![3 * Hidden]>::arange();
    let result = &x.chunk_as::<Axis<0>, Hidden, 3>()[2];
    assert_eq!(result.to_vec(), [4.0, 5.0]);
}
