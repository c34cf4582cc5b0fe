//! Exchange with other crates: `cargo test -p shapewise --all-features --test interop`.

mod with_nalgebra;
mod with_ndarray;
mod with_rayon;
mod with_serde;

use approx::{
    assert_abs_diff_eq, assert_abs_diff_ne, assert_relative_eq, assert_ulps_eq, assert_ulps_ne,
};
use shapewise::prelude::*;

#[test]
fn inline_tensors_are_plain_bytes() {
    let matrices = [Matrix::<2, 2, u16>::new([[1, 2], [3, 4]]); 2];
    assert_eq!(
        bytemuck::cast_slice::<_, u16>(&matrices),
        [1, 2, 3, 4, 1, 2, 3, 4]
    );
    let points: &[Vector<2>] = bytemuck::cast_slice(&[1f32, 2.0, 3.0, 4.0]);
    assert_eq!(points[0] + points[1], [4.0, 6.0]);
}

#[test]
fn approx_compares_elements_and_sizes() {
    let x = tensor![[1.0f32, 200.0], [3.0, 4.0]];
    assert_abs_diff_eq!(
        x.t(),
        Matrix::new([[1.0, 3.0], [200.05, 4.0]]),
        epsilon = 0.1
    );
    assert_abs_diff_ne!(x, &x * 1.01, epsilon = 0.1);
    assert_relative_eq!(x, &x * 1.01, max_relative = 0.02);
    assert_ulps_eq!(x, x.map(f32::next_up), epsilon = 0.0, max_ulps = 1);
    assert_ulps_ne!(
        x,
        x.map(|x| x.next_up().next_up()),
        epsilon = 0.0,
        max_ulps = 1
    );
    assert_abs_diff_ne!(zeros([2, 3]), zeros([3, 2]));
}
