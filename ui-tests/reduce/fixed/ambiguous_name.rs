use shapewise::prelude::*;

dims! { Seq }

fn main() {
    let x = arange((Seq(5), Seq(5)));
    let result = x.sum::<Axis<1>>();
    assert_eq!(result.sizes(), [5]);
    assert_eq!(result.to_vec(), [10.0, 35.0, 60.0, 85.0, 110.0]);
}
