//! Assembles the tree into code for the plan's machine, and runs constant expressions on that machine.

mod assemble;
mod expressions;

pub use assemble::{Assembly, assemble};
pub use okl_plan::machine::argument_address;
use okl_plan::machine::{Code, Fault, Host, Machine, Op, REGION_SHIFT, TABLES};

use crate::Scalar;
use crate::constant::Constant;
use crate::tree::{Callee, Expr, ExprKind, Program, Stmt, StmtKind};

/// Enough for any sensible `constexpr` function, and a fraction of a second.
const CONSTANT_JUMPS: u64 = 1 << 18;

impl Program {
    /// The value of a constant expression, which may call helpers and read tables.
    pub fn evaluate(&self, expr: &Expr) -> Option<Constant> {
        self.fold(expr).or_else(|| {
            let varies = expr.any(&mut |expr| expr.variable().is_some_and(|id| self[id].constant.is_none()));
            let needs_machine = expr.any(&mut |expr| {
                matches!(expr.kind, ExprKind::Call(Callee::Function(_), _) | ExprKind::Index(..) | ExprKind::Member(..))
            });
            let scalar = expr.ty.scalar().filter(|_| needs_machine && !varies)?;
            self.run(&[Stmt::new(StmtKind::Return(Some(expr.clone())), expr.span)], scalar)
        })
    }

    /// What `body` returns, if it needs no input and comes to an end.
    pub fn run(&self, body: &[Stmt], scalar: Scalar) -> Option<Constant> {
        let code = assemble(self, &[], body).ok()?.code;
        let bits = Machine::default().run(&code, [], &mut NoHost, CONSTANT_JUMPS).ok()?;
        Some(Constant::from_bits(scalar, bits))
    }
}

struct NoHost;

impl Host for NoHost {
    type Error = Fault;

    fn struct_argument(&self, _: usize) -> &[u8] {
        &[]
    }

    fn launch(&mut self, _: usize, _: &[u64], _: usize) -> Result<(), Fault> {
        Ok(())
    }

    fn fault(&self, fault: Fault) -> Fault {
        fault
    }
}
