use super::{Stage, verify};
use crate::Scalar;
use crate::analysis::Pointers;
use crate::operator::BinaryOp;
use crate::source::Span;
use crate::tree::{
    Barrier, Capture, Counted, Expr, ExprKind, Intrinsic, Kernel, Level, Program, Role, Stmt, StmtKind, SubKernel, Type,
};

/// What the verifier says of a sub-kernel that captures `int *x`, and whose body `make` builds from a use of that.
fn verdict(stage: Stage, make: impl FnOnce(&mut Program, Expr) -> Vec<Stmt>) -> String {
    let mut program = Program::default();
    let x = program.local("x", Type::from(Scalar::I32).pointer(), Span::default());
    let pointer = program.use_of(x);
    let body = make(&mut program, pointer);
    let pointers = Pointers::of(&program, &[x], &body);
    let mut sub_kernel = SubKernel::new("k".into(), statement(StmtKind::Block(body)));
    sub_kernel.captures.push(Capture { variable: x, restrict: false });
    let kernel = Kernel::new("k".into(), Span::default(), vec![x], Vec::new());
    match verify(&program, &pointers, &kernel, &[sub_kernel], stage) {
        Ok(()) => "valid".into(),
        Err(violation) => violation.message,
    }
}

fn statement(kind: StmtKind) -> Stmt {
    Stmt::new(kind, Span::default())
}

fn inner_loop(program: &mut Program, body: Vec<Stmt>) -> Stmt {
    let counter = program.local("t", Scalar::I32.into(), Span::default());
    Counted::new(Role { level: Level::Inner, axis: Some(0) }, counter, Expr::int(8), body).into_stmt(Span::default())
}

fn store(pointer: Expr, value: Expr) -> Stmt {
    pointer.pointee().assign(value).into_stmt()
}

#[test]
fn operands_must_have_been_converted() {
    let unconverted = |_: &mut Program, x: Expr| {
        let sum = ExprKind::Binary(BinaryOp::Add, Box::new(Expr::int(1)), Box::new(Expr::int(1 << 40)));
        vec![store(x, Expr::new(sum, Scalar::I32.into(), Span::default()))]
    };
    assert_eq!(
        verdict(Stage::Lowered, unconverted),
        "the operands do not have the types that the operator takes: `1 + 1099511627776`"
    );
}

#[test]
fn a_variable_ends_with_its_block() {
    let escaping = |program: &mut Program, x: Expr| {
        let local = program.local("local", Scalar::I32.into(), Span::default());
        let block = statement(StmtKind::Block(vec![Stmt::declare(local, None, Span::default())]));
        vec![block, store(x, program.use_of(local))]
    };
    assert_eq!(verdict(Stage::Counted, escaping), "the variable is not in scope: `local`");
}

#[test]
fn lowering_leaves_no_barrier_in_an_inner_loop() {
    let with_barrier =
        |program: &mut Program, _| vec![inner_loop(program, vec![statement(StmtKind::Barrier(Barrier::Group))])];
    assert_eq!(verdict(Stage::Gridded, with_barrier), "valid");
    assert_eq!(verdict(Stage::Lowered, with_barrier), "a barrier is inside an inner loop: `@inner(0) t: int below 8`");
}

#[test]
fn lowering_leaves_each_store_to_one_lane() {
    let beside_loop = |program: &mut Program, x| vec![inner_loop(program, Vec::new()), store(x, Expr::int(1))];
    let within_loop = |program: &mut Program, x| vec![inner_loop(program, vec![store(x, Expr::int(1))])];
    assert_eq!(verdict(Stage::Lowered, beside_loop), "several lanes make this store: `*x = 1`");
    assert_eq!(verdict(Stage::Lowered, within_loop), "valid");
}

#[test]
fn scheduling_replaces_regions_with_lane_numbers() {
    let region = |program: &mut Program, _| vec![inner_loop(program, Vec::new())];
    let lane_number = |_: &mut Program, x| vec![store(x, Intrinsic::LaneNumber(0).call(Vec::new()))];
    assert!(verdict(Stage::Scheduled, region).starts_with("a region is out of place"));
    assert!(verdict(Stage::Lowered, lane_number).starts_with("the lane is asked for before scheduling"));
    assert_eq!(verdict(Stage::Scheduled, lane_number), "valid");
}
