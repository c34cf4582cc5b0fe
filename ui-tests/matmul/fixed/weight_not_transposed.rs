use shapewise::prelude::*;

fn linear<N: Dim, I: Dim, O: Dim>(x: Tensor<(N, I)>, w: Tensor<(O, I)>) -> Tensor<(N, O)> {
    x.matmul(w.t())
}

fn main() {
    let result = linear(arange([2, 3]), arange([4, 3]));
    assert_eq!(result.sizes(), [2, 4]);
    assert_eq!(
        result.to_vec(),
        [5.0, 14.0, 23.0, 32.0, 14.0, 50.0, 86.0, 122.0]
    );
}
