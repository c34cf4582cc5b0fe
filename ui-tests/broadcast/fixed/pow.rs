use shapewise::prelude::*;

fn main() {
    assert_eq!(
        tensor![1.0, 3.0].pow(tensor![1.0, 2.0]).to_vec(),
        [1.0, 9.0]
    );
}
