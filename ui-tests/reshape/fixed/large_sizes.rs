use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3, 512, 512]>::arange();
    let result = x.reshape::<shape![1024, 768]>();
    assert_eq!(result.sizes(), [1024, 768]);
    assert_eq!(
        result.to_vec()[561737..561741],
        [561737.0, 561738.0, 561739.0, 561740.0]
    );
}
