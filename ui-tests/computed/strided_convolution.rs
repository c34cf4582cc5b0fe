use shapewise::prelude::*;

dims! { Height }

fn main() {
    let x = ones((One, One, Height(2)));
    let weight = Tensor::<shape![1, 1, 3]>::ones();
    let _ = x.conv1d::<2, 1>(&weight) + &x;
}
