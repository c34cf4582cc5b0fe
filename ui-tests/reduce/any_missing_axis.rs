use shapewise::prelude::*;

fn main() {
    let _ = tensor![true].any::<Axis<1>>();
}
