use shapewise::prelude::*;

fn sum_transposed<S: MatrixShape>(a: &Tensor<S>) -> Tensor<()> {
    a.t().sum_all()
}

fn main() {
    let result = sum_transposed(&ones([2, 3]));
    assert_eq!(result.to_vec(), [6.0]);
}
