use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![6]>::arange();
    let result = x.step_by::<Axis<0>, 2>();
    assert_eq!(result.sizes(), [3]);
    assert_eq!(result.to_vec(), [0.0, 2.0, 4.0]);
}
