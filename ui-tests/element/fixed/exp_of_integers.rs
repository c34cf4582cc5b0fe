use shapewise::prelude::*;

fn main() {
    let result = tensor![1i32, 2].cast::<f64>().exp();
    assert!(
        result.allclose(&tensor![1f64.exp(), 2f64.exp()], 1e-14),
        "{result}"
    );
}
