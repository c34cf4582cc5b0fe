use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 197]>::arange();
    let result = x.narrow::<Axis<1>, dim![190], dim![7]>();
    assert_eq!(result.sizes(), [2, 7]);
    assert_eq!(result.to_vec()[10..14], [390.0, 391.0, 392.0, 393.0]);
}
