use shapewise::prelude::*;

fn sum_padded<S: Shape<Last: shapewise::rules::Padded<1, 1>>>(
    x: &Tensor<S>,
) -> Tensor<S::DropLast> {
    x.pad::<Axis<-1>, 1, 1>(Pad::Replicate).sum::<Axis<-1>>()
}

fn main() {
    assert_eq!(sum_padded(&ones([2])).to_vec(), [4.0]);
}
