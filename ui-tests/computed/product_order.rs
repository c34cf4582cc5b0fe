use shapewise::prelude::*;

dims! { Batch; Seq }

fn main() {
    let x = arange((Batch(2), Seq(2)));
    let _ = x.flatten::<Batch>() + x.t().flatten::<Seq>();
}
