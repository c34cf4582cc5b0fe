use shapewise::prelude::*;

fn main() {
    let x = ones(()).broadcast(<shape![1_000_000, 1_000_000]>::default());
    let _ = x.flatten::<Axis<0>>();
}
