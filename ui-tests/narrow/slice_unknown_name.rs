use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768; Vocab = 50257 }

fn main() {
    let x = zeros((Batch(2), Seq(5), Hidden));
    let _ = x.slice::<Vocab>(0, Dyn(1));
}
