use shapewise::prelude::*;

dims! { Rgb = 3 }

fn main() {
    let x = tensor![1.0];
    let _ = [&x, &x].stack_as::<Axis<0>, Rgb>();
}
