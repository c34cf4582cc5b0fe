//! Compiled graphs, gradients, layers and checkpoints.

#[path = "../programs/composites.rs"]
mod composites;
#[path = "../programs/generated.rs"]
mod generated;

mod architectures;
mod checkpoints;
mod cloning;
mod computed_dims;
mod containers;
mod decomposition;
mod failures;
mod gradient_range;
mod gradient_selection;
mod gradient_sources;
mod gradients;
mod invalid_arguments;
mod layers;
mod linalg_gradients;
mod loss_range;
mod passes;
mod pytorch;
mod random_graphs;
mod reduction_range;
mod sharing;
mod state;
#[cfg(feature = "npy")]
mod stored;
mod symbolic_sizes;
mod tracing;
mod windows;
