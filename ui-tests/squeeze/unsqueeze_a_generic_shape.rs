use shapewise::prelude::*;

fn sum_column<S: Shape>(x: &Tensor<S>) -> Tensor<()> {
    x.unsqueeze::<Axis<-1>>().sum_all()
}

fn main() {
    let _ = sum_column(&arange([3]));
}
