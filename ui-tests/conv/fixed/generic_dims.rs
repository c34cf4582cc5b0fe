use shapewise::prelude::*;

fn apply<N: Dim>(x: Tensor<shape![1, 2, N]>)
where
    shape![1, 2, N]: shapewise::rules::Convolve<shape![3, 2, 3], (Slide<1>,)>,
{
    let result = x.conv1d::<1, 0>(Tensor::<shape![3, 2, 3]>::arange());
    assert_eq!(result.sizes(), [1, 3, 3]);
    assert_eq!(
        result.to_vec(),
        [79.0, 94.0, 109.0, 205.0, 256.0, 307.0, 331.0, 418.0, 505.0]
    );
}

fn main() {
    apply(Tensor::<shape![1, 2, 5]>::arange());
}
