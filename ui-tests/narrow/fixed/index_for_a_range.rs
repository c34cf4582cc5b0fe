use shapewise::prelude::*;

fn main() {
    let result = arange([4, 4]).select::<Axis<0>>(1);
    assert_eq!(result.sizes(), [4]);
    assert_eq!(result.to_vec(), [4.0, 5.0, 6.0, 7.0]);
}
