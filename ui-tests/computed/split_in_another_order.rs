use shapewise::prelude::*;

dims! { Batch; Seq }

fn main() {
    let x = arange((Batch(2), Seq(2)));
    let _ = x.flatten::<Batch>().split::<Axis<0>, Seq, Batch>();
}
