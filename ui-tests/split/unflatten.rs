use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![12]>::zeros();
    let _ = x.unflatten::<Axis<0>>((Size::<5>, Size::<2>));
}
