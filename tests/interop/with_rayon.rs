use shapewise::prelude::*;
use shapewise::rayon::prelude::*;

#[test]
fn slices_along_an_axis_can_be_written_in_parallel() {
    let mut x = zeros([3, 40]) + arange([40]);
    x.view_mut()
        .par_axis_iter::<Axis<1>>()
        .for_each(|mut column| column += arange([3]));
    let sums: Vec<f32> = x
        .par_axis_iter::<Axis<0>>()
        .map(|row| row.sum_all().item())
        .collect();
    assert_eq!(sums, [780.0, 820.0, 860.0]);
}

#[test]
fn large_ops_inside_a_rayon_pool_finish() {
    let x = ones([8, 1 << 20]);
    assert_eq!(
        x.par_axis_iter::<Axis<0>>()
            .map(|row| (row * 2.0).sum_all().item())
            .sum::<f32>(),
        16.0 * 1048576.0
    );
}
