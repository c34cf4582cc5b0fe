use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2]>::arange();
    let result = x.flip::<Axis<-1>>();
    assert_eq!(result.sizes(), [2]);
    assert_eq!(result.to_vec(), [1.0, 0.0]);
}
