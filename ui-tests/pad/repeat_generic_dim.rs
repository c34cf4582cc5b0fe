use shapewise::prelude::*;

fn twice<N: Dim>(x: Tensor<(N,)>) {
    let _ = x.repeat::<N, 2>();
}

fn main() {
    twice(zeros([2]));
}
