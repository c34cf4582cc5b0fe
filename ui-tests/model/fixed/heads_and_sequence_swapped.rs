use shapewise::nn::{Mask, attention};
use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 384; Heads = 12; Depth = 32 }

fn main() {
    let x = ones((Batch(1), Seq(12), Hidden));
    let heads = x.split::<Hidden, Heads, Depth>().transpose::<Seq, Heads>();
    let mixed = attention(&heads, &heads, &heads, &Mask::none());
    let mixed = mixed.transpose::<Heads, Seq>();
    let result = x + mixed.merge::<Axis<2>, Hidden>();
    assert_eq!(result.sizes(), [1, 12, 384]);
    assert!((result - 2.0).abs().max_all().item() < 1e-5);
}
