use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = rearrange!(x, "b s (n h d) -> n b h s d", n = 3, h = 4);
    assert_eq!(result.sizes(), [3, 2, 4, 5, 64]);
    assert_eq!(result.to_vec()[5485..5489], [621.0, 622.0, 623.0, 624.0]);
}
