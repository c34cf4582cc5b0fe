use shapewise::prelude::*;

dims! { Batch; Past; Seq }

fn main() {
    let new = ones((Batch(2), Seq(1))).flatten::<Batch>();
    let past = ones((Batch(2), Past(1)));
    let _ = new + past.flatten::<Batch>();
}
