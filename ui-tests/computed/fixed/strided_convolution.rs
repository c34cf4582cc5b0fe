use shapewise::prelude::*;

dims! { Height }

fn main() {
    let x = ones((One, One, Height(2)));
    let weight = Tensor::<shape![1, 1, 3]>::ones();
    let result = x.conv1d::<1, 1>(&weight) + &x;
    assert_eq!(result.to_vec(), [3.0, 3.0]);
}
