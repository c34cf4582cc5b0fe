use shapewise::prelude::*;

dims! { Hidden = 768 }

fn main() {
    let x = Tensor::<shape![2, 768]>::arange();
    let result = x.rename::<Axis<1>, Hidden>();
    assert_eq!(result.sizes(), [2, 768]);
    assert_eq!(
        result.to_vec()[1097..1101],
        [1097.0, 1098.0, 1099.0, 1100.0]
    );
}
