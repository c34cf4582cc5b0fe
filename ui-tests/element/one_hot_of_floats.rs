use shapewise::prelude::*;

fn main() {
    let classes = tensor![0.9999];
    let _ = classes.one_hot::<f32>(Size::<2>);
}
