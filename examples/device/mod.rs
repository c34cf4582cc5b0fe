//! The option `--device` of the examples.

use clap::{Arg, Command};

/// Calls `$run::<B>()` for the device that the command line names.
macro_rules! run_on_device {
    ($run:ident) => {
        match &*device::parse_name() {
            "cpu" => $run::<shapewise::Heap>(),
            #[cfg(feature = "cuda")]
            "cuda" => {
                shapewise::Cuda::open()?;
                $run::<shapewise::Cuda>()
            }
            _ => Err("--device cuda needs `--features cuda`".into()),
        }
    };
}
pub(crate) use run_on_device;

pub fn parse_name() -> String {
    let device = Arg::new("device")
        .long("device")
        .value_parser(["cpu", "cuda"])
        .default_value("cpu");
    Command::new(env!("CARGO_CRATE_NAME"))
        .arg(device)
        .get_matches()
        .remove_one("device")
        .expect("it has a default")
}
