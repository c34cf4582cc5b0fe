use shapewise::prelude::*;

dims! { Batch; Seq; Hidden = 768 }

fn main() {
    let x = zeros((Batch(2), Seq(5), Hidden));
    let _ = x.split::<Axis<3>, dim![12], dim![64]>();
}
