use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![197]>::arange();
    let result = x.narrow::<Axis<0>, dim![0], dim![8]>();
    assert_eq!(result.sizes(), [8]);
    assert_eq!(result.to_vec(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
}
