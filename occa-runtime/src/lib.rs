//! Build and launch OKL kernels.
