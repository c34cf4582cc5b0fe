use shapewise::prelude::*;

fn main() {
    let view = {
        let data = vec![1.0f32; 4];
        TensorView::borrow([2, 2], &data).unwrap().t().contiguous()
    };
    let result = view.sum_all();
    assert_eq!(result.item(), 4.0);
}
