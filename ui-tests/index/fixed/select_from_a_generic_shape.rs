use shapewise::prelude::*;

fn sum_selected<N: Dim>(x: &Tensor<(N,)>) -> Tensor<()> {
    x.index_select::<Axis<-1>>(tensor![1, 1]).sum_all()
}

fn main() {
    assert_eq!(sum_selected(&arange([2])).to_vec(), [2.0]);
}
