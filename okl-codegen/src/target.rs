//! What the passes before printing need to know of each target.

use okl_ir::Scalar;
use okl_ir::tree::{Counted, Expr};

use crate::Target;
use okl_plan::GridLimits;

pub const AXES: [&str; 3] = ["x", "y", "z"];
/// The largest group that a GPU allows.
pub const MAX_LANES: u64 = 1024;

impl Target {
    /// Whether the iterations of an `@inner` loop run on lanes of their own.
    pub(crate) fn is_gpu(self) -> bool {
        !matches!(self, Self::Serial | Self::OpenMp)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Serial => "Serial",
            Self::OpenMp => "OpenMP",
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
            Self::OpenCl => "OpenCL",
            Self::Sycl => "SYCL",
        }
    }

    /// The macros that OCCA defines, with OCCA 2.0's values.
    pub(crate) fn predefined_macros(self) -> impl Iterator<Item = (String, String)> {
        let mode = if self == Self::Sycl { "DPCPP".into() } else { self.name().to_uppercase() };
        let fixed = [
            ("OCCA_MAJOR_VERSION", "2"),
            ("OCCA_MINOR_VERSION", "0"),
            ("OCCA_PATCH_VERSION", "0"),
            ("OCCA_VERSION", "20000"),
            ("OKL_VERSION", "20000"),
            ("__OKL__", "1"),
            ("__OCCA__", "1"),
            ("OKL_KERNEL_HASH", "\"unknown\""),
        ];
        let fixed = fixed.into_iter().chain(self.is_gpu().then_some(("OCCA_USING_GPU", "1")));
        fixed.map(|(name, value)| (name.into(), value.into())).chain([("OKL_MODE".into(), format!("\"{mode}\""))])
    }

    /// Whether the target's compiler declares a variable or type of this name with no header.
    pub(crate) fn declares(self, name: &str) -> bool {
        match self {
            Self::Serial | Self::OpenMp => false,
            Self::Cuda | Self::Hip => {
                matches!(name, "threadIdx" | "blockIdx" | "blockDim" | "gridDim" | "warpSize" | "dim3")
            }
            Self::OpenCl => name == "half" || name.starts_with("CLK_"),
            Self::Sycl => matches!(name, "sycl" | "item_"),
        }
    }

    pub(crate) fn grid_limits(self) -> GridLimits {
        let groups = if self.is_gpu() { [i32::MAX as u64, 65_535, 65_535] } else { [u64::MAX; 3] };
        GridLimits { groups, lanes: if self == Self::Hip { u32::MAX.into() } else { u64::MAX } }
    }

    /// Whether this loop of the grid may have more iterations than one launch allows.
    pub(crate) fn may_split(self, outer: &Counted) -> bool {
        let most = outer.count.integer().unwrap_or(match outer.count.ty.scalar() {
            Some(Scalar::I32) => i32::MAX.into(),
            _ => i64::MAX.into(),
        });
        let limits = self.grid_limits();
        self.is_gpu() && most > limits.groups[outer.axis()].min(limits.lanes / MAX_LANES).into()
    }

    /// The number of the running lane within its group.
    pub(crate) fn lane_number(self, axis: usize) -> Expr {
        self.index(axis, "threadIdx", "get_local_id", "get_local_id").cast(Scalar::I32)
    }

    pub(crate) fn lane_count(self, axis: usize) -> Expr {
        self.index(axis, "blockDim", "get_local_size", "get_local_range").cast(Scalar::I32)
    }

    pub(crate) fn group_number(self, axis: usize) -> Expr {
        self.index(axis, "blockIdx", "get_group_id", "get_group").cast(Scalar::I32)
    }

    fn index(self, axis: usize, cuda: &str, opencl: &str, sycl: &str) -> Expr {
        let text = match self {
            Self::OpenCl => format!("{opencl}({axis})"),
            Self::Sycl => format!("item_.{sycl}({})", 2 - axis),
            _ => format!("{cuda}.{}", AXES[axis]),
        };
        Expr::foreign(&text, Scalar::U32.into())
    }
}
