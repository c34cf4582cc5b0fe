use shapewise::prelude::*;

fn main() {
    let array: [i32; 5000] = std::array::from_fn(|index| index as i32);
    let result: Tensor<_, _> = Tensor::from_slice([5000], &array).unwrap();
    assert_eq!(result.to_vec(), array);
}
