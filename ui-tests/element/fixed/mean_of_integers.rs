use shapewise::prelude::*;

fn main() {
    let result = tensor![16_777_217i32, 0].cast::<f64>().mean::<Axis<0>>();
    assert_eq!(result.item(), 8_388_608.5);
}
