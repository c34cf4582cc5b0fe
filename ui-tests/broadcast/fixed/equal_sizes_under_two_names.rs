use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = x - Tensor::<shape![Hidden]>::arange();
    assert_eq!(result.sizes(), [2, 5, 768]);
    assert_eq!(
        result.to_vec()[5485..5489],
        [5376.0, 5376.0, 5376.0, 5376.0]
    );
}
