use shapewise::prelude::*;

fn main() {
    let result = <shape![2, 4] as BroadcastStridesTo<shape![2, 3, 4], Axis<1>>>::STRIDES;
    assert_eq!(result, [4, 0, 1]);
}
