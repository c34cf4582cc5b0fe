use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = arange((Batch(2), Seq(5), Hidden));
    let result = x.slice::<Seq>(0, Dyn(1));
    assert_eq!(result.sizes(), [2, 1, 768]);
    assert_eq!(
        result.to_vec()[1097..1101],
        [4169.0, 4170.0, 4171.0, 4172.0]
    );
}
