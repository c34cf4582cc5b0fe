use shapewise::nn::{Conv2d, Init};
use shapewise::prelude::*;

dims! { Batch; Narrow = 64; Wide = 128 }

fn main() {
    let init = &Init::seeded(0);
    let conv: Conv2d<Narrow, Wide, dim![3], Slide<1, 1>> = Conv2d::new(init);
    let shortcut: Conv2d<Narrow, Narrow, One> = Conv2d::new(init);
    let x = ones((Batch(1), Narrow, Dyn(8), Dyn(8)));
    let _ = conv.forward(&x) + shortcut.forward(&x);
}
