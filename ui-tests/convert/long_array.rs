use shapewise::prelude::*;

fn main() {
    let _ = Tensor::from([0.0f32; 5000]);
}
