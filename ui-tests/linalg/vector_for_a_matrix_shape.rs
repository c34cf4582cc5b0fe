use shapewise::prelude::*;

fn count_columns<S: MatrixShape>(a: &Tensor<S>) -> Tensor<(Dyn,)> {
    full([1], a.size::<Axis<-1>>() as f32)
}

fn main() {
    let _ = count_columns(&ones([3]));
}
