use shapewise::prelude::*;

dims! { Batch; Past; Seq }

fn main() {
    let new = ones((Batch(2), Seq(1))).flatten::<Batch>();
    let past = ones((Batch(2), Past(1)));
    let result = new + past.rename::<Past, Seq>().flatten::<Batch>();
    assert_eq!(result.to_vec(), [2.0, 2.0]);
}
