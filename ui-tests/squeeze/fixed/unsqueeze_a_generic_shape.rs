use shapewise::prelude::*;

fn sum_column<N: Dim>(x: &Tensor<(N,)>) -> Tensor<()> {
    x.unsqueeze::<Axis<-1>>().sum_all()
}

fn main() {
    assert_eq!(sum_column(&arange([3])).to_vec(), [3.0]);
}
