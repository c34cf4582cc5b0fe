//! The names of ops, as types. Rules that several ops share take one, to start their errors with.

macro_rules! names {
    ($($name:ident)*) => {$(
        #[doc = concat!("Stands for `", stringify!($name), "` in a compiler error.")]
        #[allow(non_camel_case_types)]
        pub enum $name {}
    )*};
}

pub(crate) use names;

// The names of the elementwise methods are declared next to their table.
names! {
    add sub mul div rem bitand bitor bitxor shl shr
    zip_map where_ masked_fill assign expand size
    sum mean prod max min argmax argmin any all var std norm logsumexp count_nonzero
    softmax log_softmax layer_norm rms_norm batch_norm cumsum cumprod sort argsort topk
    flip narrow slice step_by select squeeze unsqueeze rename axis_iter
    reshape flatten split unflatten merge chunk concat stack pad repeat roll rearrange einsum
    index_select gather scatter index_add update_slice one_hot
    matmul dot diagonal trace tril triu solve inverse det cholesky qr eigh svd
    conv1d conv2d max_pool avg_pool
}
