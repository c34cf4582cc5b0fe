use shapewise::prelude::*;

fn main() {
    let result = tensor![[1.0, 2.0], [4.0, 5.0]].inverse();
    assert!(
        result.allclose(&tensor![[-1.66667, 0.66667], [1.33333, -0.33333]], 1e-4),
        "{result}"
    );
}
