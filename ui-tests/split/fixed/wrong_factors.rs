use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = x.split::<Hidden, dim![12], dim![64]>();
    assert_eq!(result.sizes(), [2, 5, 12, 64]);
    assert_eq!(
        result.to_vec()[5485..5489],
        [5485.0, 5486.0, 5487.0, 5488.0]
    );
}
