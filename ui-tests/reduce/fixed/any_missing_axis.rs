use shapewise::prelude::*;

fn main() {
    assert_eq!(tensor![true].any::<Axis<0>>().to_vec(), [true]);
}
