use shapewise::prelude::*;

dims! { Seq; Hidden = 384; Inner = 1536 }

fn main() {
    let x = ones((Seq(5), Hidden));
    let weight = ones((Inner, Hidden));
    let result = x.matmul(weight.t());
    assert_eq!(result.sizes(), [5, 1536]);
    assert_eq!(result.to_vec()[5485..5489], [384.0, 384.0, 384.0, 384.0]);
}
