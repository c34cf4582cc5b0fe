use shapewise::prelude::*;

dims! { Past; Seq }

fn main() {
    let (past, new) = (ones((Past(1),)), ones((Seq(1),)));
    let result = past.concat::<Past>(&new) + new.concat::<Seq>(&past);
    assert_eq!(result.to_vec(), [2.0, 2.0]);
}
