use shapewise::prelude::*;

dims! { Past; Seq }

fn main() {
    let (past, new) = (ones((Past(1),)), ones((Seq(1),)));
    let _ = past.concat::<Past>(&new) + past.repeat::<Past, 2>();
}
