use shapewise::prelude::*;

fn main() {
    let x = Tensor::<shape![12]>::arange();
    let result = x.unflatten::<Axis<0>>((Size::<6>, Size::<2>));
    assert_eq!(result.sizes(), [6, 2]);
    assert_eq!(
        result.to_vec(),
        [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0]
    );
}
