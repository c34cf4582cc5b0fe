use shapewise::prelude::*;

fn main() {
    assert_eq!(tensor![1.0, 3.0].std::<Axis<0>>().to_vec(), [1.0]);
}
