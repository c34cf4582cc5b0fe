use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![3]>::arange();
    let result = x.broadcast_along::<Axis<0>>((Size::<3>, Size::<3>));
    assert_eq!(result.sizes(), [3, 3]);
    assert_eq!(
        result.to_vec(),
        [0.0, 1.0, 2.0, 0.0, 1.0, 2.0, 0.0, 1.0, 2.0]
    );
}
