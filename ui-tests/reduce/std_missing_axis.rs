use shapewise::prelude::*;

fn main() {
    let _ = tensor![1.0, 3.0].std::<Axis<1>>();
}
