use shapewise::prelude::*;

dims! { Batch; Seq }

fn main() {
    let x = arange((Batch(2), Seq(2)));
    let result = x.flatten::<Batch>() + x.flatten::<Batch>();
    assert_eq!(result.to_vec(), [0.0, 2.0, 4.0, 6.0]);
}
