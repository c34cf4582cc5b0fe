use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![2, 3]>::arange();
    let y = Tensor::<shape![3]>::arange();
    let result = x.layer_norm(&y, &y, 1e-5);
    assert!(
        result.allclose(&tensor![[0.0, 1.0, 4.44947], [0.0, 1.0, 4.44947]], 1e-4),
        "{result}"
    );
}
