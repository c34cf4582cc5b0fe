use shapewise::prelude::*;

fn main() {
    let _ = tensor![16_777_217i32, 0].mean::<Axis<0>>();
}
