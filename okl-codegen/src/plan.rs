//! Makes the plan of a lowered kernel.

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::machine::assemble;
use okl_ir::query::byte_size;
use okl_ir::source::Sources;
use okl_ir::tree::{Body, Expr, Kernel, Program, StmtKind, SubKernel, Type, TypeKind, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Target;
use crate::layout::layout_of;
use okl_plan::{Block, Element, LAUNCH_SIZES, Parameter, ParameterKind, Plan, Slot};

/// `host` holds the host code, and `written_arguments` the parameters whose memory the kernel may write. The plan's
/// listing is left empty.
pub fn plan(
    program: &Program,
    host: &Kernel,
    sub_kernels: &[SubKernel],
    written_arguments: &FxHashSet<VarId>,
    target: Target,
    sources: &Sources,
) -> Result<Plan, Box<Diagnostic>> {
    let assembly = assemble(program, &host.parameters, &host.body)?;
    let place = |(position, span)| sources.locate(span).map(|at| (position, format!("{}:{}", at.path, at.line)));
    let mut places: Vec<_> = assembly.statements.into_iter().filter_map(place).collect();
    places.dedup_by(|later, earlier| later.1 == earlier.1);
    let (used, handed_on) = uses_on_host(host);
    let is_steering = |parameter: &usize| used.contains(&host.parameters[*parameter]);
    let forwarded = |(slot, value): (usize, &Expr)| {
        let parameter = host.parameters.iter().position(|&id| Some(id) == value.variable())?;
        (!is_steering(&parameter)).then_some((slot, parameter))
    };
    let block = |(number, block): (usize, &SubKernel)| Block {
        entry: block.name.clone(),
        slots: block.parameters().map(|capture| slot(program, &program[capture.variable].ty)).collect(),
        shared_bytes: block.shared_bytes(program),
        line: sources.locate(block.span).map_or(0, |at| at.line),
        split_axes: block.first_groups.iter().map(|&(axis, _)| axis).collect(),
        forwarded: handed_on[&number].iter().enumerate().filter_map(forwarded).collect(),
        schedule: block.schedule,
        schedule_space: block.schedule_space.clone(),
        starts_early: block.starts_early,
        ..Block::default()
    };
    Ok(Plan {
        name: host.name.to_string(),
        parameters: host.signature.iter().map(|&id| parameter(program, id, written_arguments.contains(&id))).collect(),
        blocks: sub_kernels.iter().enumerate().map(block).collect(),
        code: assembly.code,
        steering: (0..host.parameters.len()).filter(is_steering).collect(),
        places,
        limits: target.limits.grid,
        listing: String::new(),
        scratch_bytes: host.scratch_bytes,
    })
}

/// The variables that host code does more with than hand to a block, and each block's arguments.
fn uses_on_host(host: &Kernel) -> (FxHashSet<VarId>, FxHashMap<usize, &[Expr]>) {
    let mut used = FxHashSet::default();
    let mut handed_on = FxHashMap::default();
    host.body.walk_stmts(&mut |stmt| {
        let mut note = |expr: &Expr| expr.walk(&mut |part| used.extend(part.variable()));
        if let StmtKind::Launch(block, values) = &stmt.kind {
            let (sizes, arguments) = values.split_at(LAUNCH_SIZES);
            sizes.iter().chain(arguments.iter().filter(|value| value.variable().is_none())).for_each(note);
            handed_on.insert(*block, arguments);
        } else {
            stmt.exprs().for_each(&mut note);
        }
    });
    (used, handed_on)
}

fn slot(program: &Program, ty: &Type) -> Slot {
    match ty.kind {
        TypeKind::Scalar(scalar) => Slot::Scalar(scalar),
        TypeKind::Pointer(_) => Slot::Pointer,
        _ => Slot::Aggregate(byte_size(program, ty) as usize),
    }
}

fn parameter(program: &Program, variable: VarId, is_written: bool) -> Parameter {
    let ty = &program[variable].ty;
    let kind = match ty.pointee() {
        Some(pointee) => {
            ParameterKind::Pointer { element: element(program, pointee), writable: is_written || !pointee.is_const() }
        }
        None => ParameterKind::Value(element(program, ty)),
    };
    Parameter { name: program[variable].name.to_string(), kind }
}

fn element(program: &Program, ty: &Type) -> Element {
    match (ty.scalar().or(program.short_float(ty)), program.layout(ty)) {
        (Some(scalar), _) => Element::Scalar(scalar),
        (None, Some(layout)) => Element::Aggregate {
            name: program.describe(&ty.unqualified()),
            size: layout.size as usize,
            align: layout.align as usize,
            scalar: only_scalar(program, ty),
            layout: Some(layout_of(program, ty)),
        },
        (None, None) if ty.is_void() => Element::Unknown,
        (None, None) => Element::Foreign(program.describe(&ty.unqualified())),
    }
}

fn only_scalar(program: &Program, ty: &Type) -> Option<Scalar> {
    if let Some(scalar) = program.short_float(ty.innermost()) {
        return Some(scalar);
    }
    let Some(record) = ty.innermost().record() else { return ty.innermost().scalar() };
    let mut scalars = program[record]
        .fields
        .iter()
        .map(|field| only_scalar(program, &field.ty).filter(|_| field.bit_width.is_none()));
    let first = scalars.next()?;
    first.filter(|_| scalars.all(|other| other == first))
}
