//! Splits a kernel into host code and sub-kernels, and makes each sub-kernel safe to run on many lanes at once.
//!
//! Every target runs these passes, which is why all compute the same thing. They consult the target only to leave out
//! what it has no use for: a CPU needs no barriers between nested inner loops, and never splits a launch.

mod barriers;
mod captures;
mod count;
mod facts;
mod fission;
mod footprint;
mod grid;
mod lanes;
mod once;
mod order;
mod outline;
mod parameters;
mod path;
mod reductions;
mod scratch;
mod spaces;
mod variables;

use okl_ir::source::Span;
use okl_ir::tree::{Stmt, StmtKind};

pub use self::barriers::{place_barriers, place_nested_barriers};
pub use self::captures::capture_host_values;
pub use self::count::count_loops;
pub use self::facts::Facts;
pub use self::fission::lift_written_barriers;
pub use self::grid::extract_grid;
pub use self::lanes::choose_lanes;
pub use self::order::order_evaluation;
pub use self::outline::{complete_launches, outline};
pub use self::parameters::pass_short_floats_as_bits;
pub use self::reductions::{add_finishing_launches, share_out_reductions};
pub use self::spaces::Specializer;
pub use self::variables::settle_variables;

/// Puts a statement before each `continue` of the loop whose body this is.
fn before_continues(body: &mut [Stmt], make: &dyn Fn(Span) -> Stmt) {
    for stmt in body.iter_mut().filter(|stmt| stmt.continues()) {
        if let StmtKind::Continue = stmt.kind {
            stmt.kind = StmtKind::Block(vec![make(stmt.span), stmt.take()]);
            continue;
        }
        for inner in stmt.bodies_mut() {
            before_continues(inner, make);
        }
    }
}
