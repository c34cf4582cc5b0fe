//! Large products of floats, by cuBLASLt.

use super::driver::{Address, Stream, impl_thread_safe};
use super::{Result, make_error};
use crate::element::DType;
use crate::storage::cache::lock;
use cudarc::cublaslt::result::{self as blas, CublasError};
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatrixLayoutAttribute_t::*;
use cudarc::cublaslt::sys::{self};
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::Mutex;

/// What NVIDIA recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;

/// Partial sums of a split product stay in the compute type, and are added in a fixed order.
const REDUCTION_SCHEMES: u32 =
    sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE as u32;

/// The largest alignment that any algorithm uses.
const MAX_ALIGNMENT: u64 = 256;

/// A batch of matrices whose rows or columns are contiguous.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Matrices {
    pub is_row_major: bool,
    /// The stride of the axis that is not contiguous.
    pub leading_stride: usize,
    pub batch_stride: usize,
}

/// `result = left * right + bias`, with a dense row-major result and a contiguous bias for its columns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Gemm {
    pub dtype: DType,
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub operands: [Matrices; 2],
    pub has_bias: bool,
    pub allows_tf32: bool,
}

/// The descriptors and the algorithm of a product. cuBLASLt is column-major, so it computes the transpose.
struct Algorithm {
    description: sys::cublasLtMatmulDesc_t,
    /// Of the right operand, the left one, and the result.
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    algorithm: sys::cublasLtMatmulAlgo_t,
}

struct Library {
    handle: sys::cublasLtHandle_t,
    workspace: Address,
    /// By the product and the alignment of its operands. A query takes longer than a small product.
    algorithms: FxHashMap<(Gemm, u32), Algorithm>,
}

impl_thread_safe!(Library);

static LIBRARY: Mutex<Option<Library>> = Mutex::new(None);

const MAX_ALGORITHMS: usize = 4096;

fn describe_error(error: CublasError) -> crate::error::ShapeError {
    make_error(format_args!("cuBLASLt reports {:?}", error.0))
}

fn to_attribute<T>(value: &T) -> (*const c_void, usize) {
    (std::ptr::from_ref(value).cast(), size_of::<T>())
}

/// It allocates, so it must precede any graph capture that has a product.
pub(super) fn initialize(stream: &Stream) -> Result<()> {
    let mut library = lock(&LIBRARY);
    if library.is_none() {
        let handle = blas::create_handle().map_err(describe_error)?;
        *library = Some(Library {
            handle,
            workspace: stream.allocate(WORKSPACE_BYTES)?,
            algorithms: FxHashMap::default(),
        });
    }
    Ok(())
}

impl Gemm {
    /// # Safety
    ///
    /// `addresses` must be those of the left operand, the right one, the result and any bias, with this geometry.
    pub(super) unsafe fn launch(&self, stream: &Stream, addresses: &[Address]) -> Result<()> {
        let mut library = lock(&LIBRARY);
        let Library {
            handle,
            workspace,
            algorithms,
        } = library
            .as_mut()
            .expect("a program initialises the library when it is loaded");
        let alignment = 1
            << addresses
                .iter()
                .fold(MAX_ALIGNMENT, |bits, address| bits | address)
                .trailing_zeros();
        if !algorithms.contains_key(&(*self, alignment)) {
            if algorithms.len() >= MAX_ALGORITHMS {
                algorithms.clear();
            }
            algorithms.insert(
                (*self, alignment),
                self.find_algorithm(*handle, alignment)
                    .map_err(describe_error)?,
            );
        }
        let Algorithm {
            description,
            layouts: [right, left, result],
            algorithm,
        } = &algorithms[&(*self, alignment)];
        let [alpha, beta] = match self.dtype {
            DType::F64 => [&1f64, &0f64].map(|scale| to_attribute(scale).0),
            _ => [&1f32, &0f32].map(|scale| to_attribute(scale).0),
        };
        let pointer = |index: usize| addresses[index] as *mut c_void;
        // SAFETY: the caller vouches for the addresses, and the stream's lock orders the uses of the workspace.
        unsafe {
            if self.has_bias {
                let (value, size) = to_attribute(&addresses[3]);
                blas::set_matmul_desc_attribute(
                    *description,
                    CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                    value,
                    size,
                )
                .map_err(describe_error)?;
            }
            blas::matmul(
                *handle,
                *description,
                alpha,
                beta,
                pointer(1),
                *right,
                pointer(0),
                *left,
                pointer(2),
                *result,
                pointer(2),
                *result,
                algorithm,
                *workspace as *mut c_void,
                WORKSPACE_BYTES,
                stream.as_raw().cast(),
            )
            .map_err(describe_error)
        }
    }

    fn find_algorithm(
        &self,
        handle: sys::cublasLtHandle_t,
        alignment: u32,
    ) -> Result<Algorithm, CublasError> {
        use sys::cublasComputeType_t::*;
        use sys::cudaDataType_t::*;
        let (data_type, compute_type, scale_type) = match self.dtype {
            DType::F64 => (CUDA_R_64F, CUBLAS_COMPUTE_64F, CUDA_R_64F),
            DType::F16 => (CUDA_R_16F, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            DType::Bf16 => (CUDA_R_16BF, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            _ if self.allows_tf32 => (CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F),
            _ => (CUDA_R_32F, CUBLAS_COMPUTE_32F, CUDA_R_32F),
        };
        let [left, right] = self.operands;
        let result = Matrices {
            is_row_major: true,
            leading_stride: self.columns,
            batch_stride: self.rows * self.columns,
        };
        // SAFETY: each attribute has the type that the documentation gives it, and each handle has just been created.
        unsafe {
            let create_layout = |matrices: Matrices, [rows, columns]: [usize; 2]| {
                let [inner, outer] = if matrices.is_row_major {
                    [columns, rows]
                } else {
                    [rows, columns]
                };
                let layout = blas::create_matrix_layout(
                    data_type,
                    inner as u64,
                    outer as u64,
                    matrices.leading_stride as i64,
                )?;
                let attributes = (self.batch as i32, matrices.batch_stride as i64);
                for (name, (value, size)) in [
                    (
                        CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                        to_attribute(&attributes.0),
                    ),
                    (
                        CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                        to_attribute(&attributes.1),
                    ),
                ] {
                    blas::set_matrix_layout_attribute(layout, name, value, size)?;
                }
                Ok::<_, CublasError>(layout)
            };
            let mut algorithm = Algorithm {
                description: blas::create_matmul_desc(compute_type, scale_type)?,
                layouts: [
                    create_layout(right, [self.depth, self.columns])?,
                    create_layout(left, [self.rows, self.depth])?,
                    create_layout(result, [self.rows, self.columns])?,
                ],
                algorithm: std::mem::zeroed(),
            };
            let epilogue = if self.has_bias {
                sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS
            } else {
                sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_DEFAULT
            };
            // 1 is `CUBLAS_OP_T`.
            for (name, setting) in [
                (CUBLASLT_MATMUL_DESC_TRANSA, u32::from(!right.is_row_major)),
                (CUBLASLT_MATMUL_DESC_TRANSB, u32::from(!left.is_row_major)),
                (CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue as u32),
            ] {
                let (value, size) = to_attribute(&setting);
                blas::set_matmul_desc_attribute(algorithm.description, name, value, size)?;
            }
            // The heuristic takes the alignment of the bias from its address.
            if self.has_bias {
                let address = u64::from(alignment);
                let (value, size) = to_attribute(&address);
                blas::set_matmul_desc_attribute(
                    algorithm.description,
                    CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                    value,
                    size,
                )?;
            }
            let preference = blas::create_matmul_pref()?;
            let preferences = [
                (
                    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                    to_attribute(&WORKSPACE_BYTES),
                ),
                (
                    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                    to_attribute(&REDUCTION_SCHEMES),
                ),
                (
                    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                    to_attribute(&alignment),
                ),
                (
                    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                    to_attribute(&alignment),
                ),
                (
                    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                    to_attribute(&alignment),
                ),
                (
                    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
                    to_attribute(&alignment),
                ),
            ];
            let [right, left, result] = algorithm.layouts;
            let heuristic = preferences
                .into_iter()
                .try_for_each(|(name, (value, size))| {
                    blas::set_matmul_pref_attribute(preference, name, value, size)
                })
                .and_then(|()| {
                    blas::get_matmul_algo_heuristic(
                        handle,
                        algorithm.description,
                        right,
                        left,
                        result,
                        result,
                        preference,
                    )
                });
            blas::destroy_matmul_pref(preference)?;
            algorithm.algorithm = heuristic?.algo;
            Ok(algorithm)
        }
    }
}

impl Drop for Algorithm {
    fn drop(&mut self) {
        // SAFETY: this owns the descriptors, and a product that is queued no longer reads them.
        unsafe {
            _ = blas::destroy_matmul_desc(self.description);
            self.layouts
                .into_iter()
                .for_each(|layout| _ = blas::destroy_matrix_layout(layout));
        }
    }
}
