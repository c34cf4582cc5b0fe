use shapewise::prelude::*;

fn widen<S: BroadcastShapeTo<shape![2, 3], Axis<0>>>() {}

fn main() {
    widen::<shape![2]>();
}
