use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![6]>::zeros();
    let _ = x.step_by::<Axis<0>, 0>();
}
