use shapewise::prelude::*;

fn main() {
    let classes = tensor![0.9999];
    let result = classes.round().cast::<i64>().one_hot::<f32>(Size::<2>);
    assert_eq!(result, [[0.0, 1.0]]);
}
