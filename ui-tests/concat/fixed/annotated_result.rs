use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![50257]>::arange();
    let result: Tensor<shape![50304]> = x.concat::<Axis<0>>(Tensor::<shape![47]>::arange());
    assert_eq!(result.sizes(), [50304]);
    assert_eq!(result.to_vec()[50255..50259], [50255.0, 50256.0, 0.0, 1.0]);
}
