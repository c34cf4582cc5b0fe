use shapewise::prelude::*;

fn count_columns<S: MatrixShape>(a: &Tensor<S>) -> Tensor<(Dyn,)> {
    full([1], a.size::<Axis<-1>>() as f32)
}

fn main() {
    let result = count_columns(&ones([1, 3]));
    assert_eq!(result.to_vec(), [3.0]);
}
