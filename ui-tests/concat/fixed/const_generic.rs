use shapewise::prelude::*;

fn augment<const N: usize>(x: Vector<N>) -> Tensor<(), f32, Inline>
where
    Size<N>: AddDim<Size<N>>,
{
    x.concat::<Axis<0>>(x).sum_all()
}

fn main() {
    let result = augment(Vector::<2>::ones());
    assert_eq!(result.to_vec(), [4.0]);
}
