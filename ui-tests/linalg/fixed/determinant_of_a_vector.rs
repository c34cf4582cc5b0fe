use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3, 3]>::arange();
    let result = (x + Tensor::<shape![3, 3]>::eye()).det();
    assert!((result.item() - -5.0).abs() < 1e-4, "{result}");
}
