use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = rearrange!(x, "b s (h d) -> b h s d", h = 12, d = 64);
    assert_eq!(result.sizes(), [2, 12, 5, 64]);
    assert_eq!(
        result.to_vec()[5485..5489],
        [4205.0, 4206.0, 4207.0, 4208.0]
    );
}
