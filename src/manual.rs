//! Has the tests compile and run the code in the README and in `docs/`.

#[doc = include_str!("../README.md")]
mod readme {}

macro_rules! pages {
    ($($(#[$needs:meta])? $page:ident $file:literal)*) => {$(
        $(#[$needs])?
        #[doc = include_str!(concat!("../docs/", $file))]
        mod $page {}
    )*};
}

pages! {
    errors "errors.md"
    #[cfg(all(feature = "approx", feature = "bytemuck", feature = "nalgebra", feature = "ndarray", feature = "serde"))]
    exchange "exchange.md"
    #[cfg(all(feature = "npy", feature = "safetensors"))]
    files "files.md"
    from_python "from-python.md"
    generic_code "generic-code.md"
    #[cfg(feature = "cuda")]
    gpu "gpu.md"
    graphs "graphs.md"
    linear_algebra "linear-algebra.md"
    memory "memory.md"
    #[cfg(feature = "safetensors")]
    models "models.md"
    numbers "numbers.md"
    #[cfg(feature = "onnx")]
    onnx "onnx.md"
    shapes "shapes.md"
    #[cfg(feature = "safetensors")]
    training "training.md"
}
