use shapewise::prelude::*;

dims! { Seq; Hidden = 384; Inner = 1536 }

fn main() {
    let x = ones((Seq(5), Hidden));
    let weight = ones((Inner, Hidden));
    let _ = x.matmul(&weight);
}
