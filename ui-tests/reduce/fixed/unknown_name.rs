use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = x.argmax::<Hidden>();
    assert_eq!(result.sizes(), [2, 5]);
    assert_eq!(
        result.to_vec(),
        [767, 767, 767, 767, 767, 767, 767, 767, 767, 767]
    );
}
