//! The rows in other Rust libraries, each in its fastest idiomatic form. The argument names one.

mod products;
#[cfg(feature = "slow")]
mod with_burn;
mod with_candle;
#[cfg(feature = "slow")]
mod with_dfdx;
mod with_faer;
mod with_gemm;
mod with_glam;
mod with_nalgebra;
mod with_ndarray;
mod with_rten;

fn main() {
    worker::serve(match &*std::env::args().nth(1).unwrap() {
        #[cfg(feature = "slow")]
        "burn" => with_burn::prepare,
        "candle" => with_candle::prepare,
        #[cfg(feature = "slow")]
        "dfdx" => with_dfdx::prepare,
        "faer" => with_faer::prepare,
        "gemm" => with_gemm::prepare,
        "glam" => with_glam::prepare,
        "nalgebra" => with_nalgebra::prepare,
        "ndarray" => with_ndarray::prepare,
        "rten" => with_rten::prepare,
        other => panic!("this build has no peer named {other}"),
    });
}
