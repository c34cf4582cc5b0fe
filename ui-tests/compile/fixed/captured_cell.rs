use shapewise::prelude::*;

type Scalar = Tensor<(), f32, Graph>;

fn main() {
    let scale = std::cell::Cell::new(2.0);
    let get = {
        let now = scale.get();
        move || now
    };
    let scaled = compile(move |x: &Scalar| x * get());
    assert_eq!(scaled.run(&full((), 3.0)).item(), 6.0);
}
