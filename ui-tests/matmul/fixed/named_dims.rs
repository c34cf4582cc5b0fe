use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = x.matmul(Tensor::<shape![Hidden, 10]>::ones());
    assert_eq!(result.sizes(), [2, 5, 10]);
    assert_eq!(
        result.to_vec()[71..75],
        [4423296.0, 4423296.0, 4423296.0, 4423296.0]
    );
}
