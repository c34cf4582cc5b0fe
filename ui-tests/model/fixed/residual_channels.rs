use shapewise::nn::{Conv2d, Init};
use shapewise::prelude::*;

dims! { Batch; Narrow = 64; Wide = 128 }

fn main() {
    let init = &Init::seeded(0);
    let conv: Conv2d<Narrow, Wide, dim![3], Slide<1, 1>> = Conv2d::new(init);
    let shortcut: Conv2d<Narrow, Wide, One> = Conv2d::new(init);
    let x = ones((Batch(1), Narrow, Dyn(8), Dyn(8)));
    let result = conv.forward(&x) + shortcut.forward(&x);
    assert_eq!(result.sizes(), [1, 128, 8, 8]);
    // The input is 1, so each output away from the padding is the sum of its filters and biases.
    let conv_sum = conv.weight.select::<Wide>(0).sum_all().item();
    let shortcut_sum = shortcut.weight.select::<Wide>(0).sum_all().item();
    let bias = conv.bias.unwrap() + shortcut.bias.unwrap();
    let expected = conv_sum + shortcut_sum + bias[[0]];
    assert!((result[[0, 0, 4, 4]] - expected).abs() < 1e-4);
}
