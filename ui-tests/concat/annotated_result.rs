use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![50257]>::zeros();
    let _: Tensor<shape![50300]> = x.concat::<Axis<0>>(Tensor::<shape![47]>::zeros());
}
