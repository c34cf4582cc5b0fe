use shapewise::prelude::*;

dims! { Rgb = 3 }

fn main() {
    let x = tensor![1.0];
    let result = [&x, &x, &x].stack_as::<Axis<0>, Rgb>();
    assert_eq!(result.to_vec(), [1.0; 3]);
}
