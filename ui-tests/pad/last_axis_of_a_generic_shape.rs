use shapewise::prelude::*;

fn sum_padded<S: Shape>(x: &Tensor<S>) -> Tensor<S::DropLast> {
    x.pad::<Axis<-1>, 1, 1>(Pad::Replicate).sum::<Axis<-1>>()
}

fn main() {
    let _ = sum_padded(&ones([2]));
}
