use shapewise::prelude::*;

fn flat<N: Dim>(x: Tensor<shape![6, N]>)
where
    shape![6, N]: shapewise::rules::Flatten,
{
    let result = x.flatten::<Axis<0>>();
    assert_eq!(result.sizes(), [12]);
    assert_eq!(
        result.to_vec(),
        [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0]
    );
}

fn main() {
    flat(Tensor::<shape![6, 2]>::arange());
}
