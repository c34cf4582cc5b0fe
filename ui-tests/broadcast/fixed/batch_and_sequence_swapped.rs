use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = &x + x.transpose::<Batch, Seq>().transpose::<Seq, Batch>();
    assert_eq!(result.sizes(), [2, 5, 768]);
    assert_eq!(
        result.to_vec()[5485..5489],
        [10970.0, 10972.0, 10974.0, 10976.0]
    );
}
