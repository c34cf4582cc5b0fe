use shapewise::prelude::*;

fn convolve<C: Dim, D: Dim>(
    x: &Tensor<shape![1, C, 3]>,
    w: &Tensor<shape![1, D, 3]>,
) -> Tensor<shape![1, 1, 1]> {
    x.conv1d::<1, 0>(w)
}

fn main() {
    let _ = convolve(
        &Tensor::<shape![1, 2, 3]>::ones(),
        &Tensor::<shape![1, 2, 3]>::ones(),
    );
}
