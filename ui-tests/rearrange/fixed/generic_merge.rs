use shapewise::prelude::*;

fn join<H: Dim, D: Dim, Embed: Factors<H, D>>(x: Tensor<(H, D)>) -> Tensor<(Embed,)> {
    rearrange!(x, "h d -> (h d)", h_d = Embed)
}

fn main() {
    let result: Tensor<shape![6]> = join(Tensor::<shape![2, 3]>::arange());
    assert_eq!(result, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}
