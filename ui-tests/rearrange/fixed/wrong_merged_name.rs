use shapewise::prelude::*;

dims! { Hidden = 768 }

fn main() {
    let x = Tensor::<shape![12, 64]>::arange();
    let result = rearrange!(x, "h d -> (h d)", h_d = Hidden);
    assert_eq!(result.sizes(), [768]);
    assert_eq!(result.to_vec()[548..552], [548.0, 549.0, 550.0, 551.0]);
}
