use shapewise::prelude::*;

fn sum_selected<S: Shape>(x: &Tensor<S>) -> Tensor<()> {
    x.index_select::<Axis<-1>>(tensor![1, 1]).sum_all()
}

fn main() {
    let _ = sum_selected(&arange([2]));
}
