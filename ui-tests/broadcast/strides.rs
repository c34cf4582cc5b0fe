use shapewise::prelude::*;

fn main() {
    let _ = <shape![2, 4] as BroadcastStridesTo<shape![2, 3, 4], Axis<0>>>::STRIDES;
}
