use shapewise::prelude::*;

dims! { Batch; Seq }

fn main() {
    let x = arange((Batch(2), Seq(2)));
    let result = x.flatten::<Batch>().split::<Axis<0>, Batch, Seq>().t();
    assert_eq!(result.to_vec(), [0.0, 2.0, 1.0, 3.0]);
}
