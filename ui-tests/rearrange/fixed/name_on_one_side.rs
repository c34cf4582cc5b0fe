use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = rearrange!(x, "b s e -> s b e");
    assert_eq!(result.sizes(), [5, 2, 768]);
    assert_eq!(
        result.to_vec()[5485..5489],
        [6253.0, 6254.0, 6255.0, 6256.0]
    );
}
