//! What a step does on the CPU.

use super::slabs::Slabs;
use crate::cpu::{AnyKernel, AnyMap, AnyUpdate, BufferRef, FusedLoop};
use crate::runtime::plan::{self, Step};
use std::sync::Arc;

pub(in crate::runtime) enum Action {
    Copy,
    /// One elementwise op, in tiles that suit any strides.
    Map(Arc<dyn AnyMap>),
    Loop(FusedLoop),
    Kernel(Call),
    /// The loop is given the contraction's address. It runs on each tile of that, or else once afterwards.
    Epilogue {
        call: Call,
        operands: Vec<BufferRef>,
        fused_loop: FusedLoop,
        is_tiled: bool,
    },
    /// The loop writes the first operand, slab by slab. Unless that has a buffer, it is given scratch space.
    Slabs {
        fused_loop: FusedLoop,
        call: Call,
        operands: Vec<BufferRef>,
        slabs: Box<Slabs>,
    },
    /// Each target that is not updated in place is copied first.
    Update {
        update: Arc<dyn AnyUpdate>,
        value_count: usize,
        can_fail_later: bool,
    },
}

pub(in crate::runtime) struct Call {
    pub kernel: Arc<dyn AnyKernel>,
    /// The operands after so many are auxiliary.
    pub value_count: usize,
    /// Several results lie end to end in it.
    pub result: BufferRef,
    /// Whether the second operand stays the same from run to run, so that its packed form may be cached.
    pub caches_weight: bool,
}

impl Step {
    #[inline(always)]
    pub(super) fn get_cpu_action(&self) -> Option<&Action> {
        match &self.action {
            plan::Action::Cpu(action) => Some(action),
            #[cfg(feature = "cuda")]
            plan::Action::Cuda(_) => None,
        }
    }

    pub(in crate::runtime) fn get_call(&self) -> Option<(&Call, &[BufferRef])> {
        match self.get_cpu_action()? {
            Action::Kernel(call) => Some((call, &self.inputs)),
            Action::Epilogue { call, operands, .. } | Action::Slabs { call, operands, .. } => {
                Some((call, operands))
            }
            _ => None,
        }
    }
}
