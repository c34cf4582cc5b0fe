use shapewise::prelude::*;

fn main() {
    let _: Option<dim![1_000_000_000_000]> = None;
}
