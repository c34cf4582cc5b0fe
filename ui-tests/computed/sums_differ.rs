use shapewise::prelude::*;

dims! { Past; Seq }

fn main() {
    let (past, new) = (ones((Past(1),)), ones((Seq(1),)));
    let _ = past.concat::<Past>(&new) + past.pad::<Past, 1, 0>(Pad::Reflect);
}
