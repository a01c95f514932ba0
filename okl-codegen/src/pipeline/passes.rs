//! Every pass, in the order in which they run. A target runs [`LOWER`], and then [`CPU`] or [`GPU`].

use okl_ir::verify::Stage;

use super::Pass;
use crate::optimize::{cpu, gpu};
use crate::{Request, instrument, lower, schedule, work};

#[rustfmt::skip]
pub const LOWER: &[Pass] = &[
    Pass::on_file("order", Stage::Checked, |unit| unit.order_evaluation()),
    Pass::on_file("inline", Stage::Checked, |unit| unit.inline_and_check_rules()),
    Pass::on_file("short-floats", Stage::Checked, |unit| unit.for_each_kernel(lower::pass_short_floats_as_bits)),
    Pass::on_file("finishing-launches", Stage::Checked, |unit| unit.for_each_kernel(lower::add_finishing_launches)),
    Pass::on_file("work-parameter", Stage::Checked, |unit| {
        unit.for_each_kernel(work::add_parameter_for_counts);
    }).only_if(|request| request.counts_work),
    Pass::on_file("outline", Stage::Outlined, |unit| unit.outline()),
    Pass::lowering("count", Stage::Counted, |cx, sub_kernel| {
        lower::count_loops(cx.program, cx.facts, sub_kernel);
    }),
    Pass::lowering("grid", Stage::Gridded, |cx, sub_kernel| {
        lower::extract_grid(cx.program, cx.pointers, cx.facts, sub_kernel, cx.diagnostics);
    }),
    Pass::lowering("reductions", Stage::Gridded, |cx, sub_kernel| {
        lower::share_out_reductions(cx.program, cx.facts, cx.request.add_barriers, sub_kernel, cx.diagnostics);
    }),
    Pass::lowering("variables", Stage::Gridded, |cx, sub_kernel| {
        lower::settle_variables(cx.program, cx.pointers, cx.facts, sub_kernel, cx.diagnostics);
    }),
    Pass::lowering("lanes", Stage::Gridded, |cx, sub_kernel| {
        lower::choose_lanes(cx.program, cx.pointers, cx.facts, sub_kernel, cx.diagnostics);
    }),
    Pass::lowering("arrivals", Stage::Gridded, |_, sub_kernel| {
        instrument::count_arrivals_at_inner_barriers(&mut sub_kernel.body);
    }).only_if(|request| request.sanitizer_mode().is_some()),
    Pass::lowering("fission", Stage::Gridded, |cx, sub_kernel| {
        lower::lift_written_barriers(cx.program, cx.pointers, cx.facts, sub_kernel, cx.diagnostics);
    }),
    Pass::lowering("nested-barriers", Stage::Gridded, |cx, sub_kernel| {
        // The sanitizer judges a kernel as a GPU would run it.
        let is_concurrent = cx.request.target.is_gpu() || cx.request.sanitizer_mode().is_some();
        lower::place_nested_barriers(cx.program, cx.pointers, cx.facts, is_concurrent, sub_kernel, cx.diagnostics);
    }).only_if(|request| request.add_barriers),
    Pass::lowering("barriers", Stage::Gridded, |cx, sub_kernel| {
        lower::place_barriers(cx.program, cx.pointers, cx.facts, sub_kernel);
    }).only_if(|request| request.add_barriers),
    Pass::required("work", Stage::Gridded, |cx, sub_kernel| {
        work::count_work(cx.program, cx.pointers, cx.parameters, sub_kernel);
    }).only_if(|request| request.counts_work),
    Pass::lowering("captures", Stage::Lowered, |cx, sub_kernel| {
        let target = cx.request.target;
        lower::capture_host_values(cx.program, cx.pointers, cx.facts, cx.parameters, target, sub_kernel, cx.diagnostics);
    }),
    Pass::on_file("launches", Stage::Lowered, |unit| unit.complete_launches()),
    Pass::on_file("spaces", Stage::Lowered, |unit| unit.place_pointers_in_spaces()),
];

#[rustfmt::skip]
pub const CPU: &[Pass] = &[
    Pass::optimization("combine-atomics", |cx, sub_kernel| {
        cpu::combine_atomics(cx.program, cx.pointers, sub_kernel);
    }).only_if(|request| request.target.has_threads()),
    Pass::optimization("defer-atomics", |cx, sub_kernel| {
        cpu::defer_atomics(cx.program, cx.pointers, sub_kernel);
    }).only_if(|request| request.target.has_threads()),
    Pass::optimization("fuse", |cx, sub_kernel| {
        cpu::fuse_loops(cx.program, &mut sub_kernel.body);
    }).only_if(|request| request.add_barriers),
    Pass::optimization("loops", |cx, sub_kernel| {
        cpu::rewrite_loops(cx.program, cx.pointers, &|rewrite| cx.request.allows(rewrite), cx.request.vectorizes(), sub_kernel);
    }).with_parts(cpu::LOOP_REWRITES),
    Pass::optimization("widen", |cx, sub_kernel| cpu::widen_indices(cx.program, cx.pointers, sub_kernel)),
    Pass::optimization("volatile", |cx, sub_kernel| cpu::drop_volatile(cx.program, sub_kernel)),
    Pass::optimization("simd", |cx, sub_kernel| cpu::mark_simd_loops(cx.program, cx.pointers, sub_kernel)),
    Pass::optimization("threads", |cx, sub_kernel| {
        cpu::choose_threshold_for_threads(cx.program, sub_kernel);
    }).only_if(|request| request.target.has_threads()),
    Pass::optimization("balance", |cx, sub_kernel| {
        cpu::share_uneven_groups(cx.program, sub_kernel);
    }).only_if(|request| request.target.has_threads()),
    PLAN,
    // The calls that it adds look like stores that every lane makes, so the code no longer passes for lowered.
    Pass::on_file("sanitize", Stage::Gridded, |unit| unit.instrument()).only_if(|request| request.sanitizer_mode().is_some()),
    Pass::required("schedule", Stage::Scheduled, |cx, sub_kernel| {
        schedule::schedule_as_loops(cx.program, cx.request.target.has_threads(), cx.request.optimize, sub_kernel);
    }),
    Pass::optimization("mirror", |cx, sub_kernel| {
        cpu::mirror_matrices(cx.program, sub_kernel);
    }).after(Stage::Scheduled).only_if(Request::vectorizes),
    Pass::optimization("jam", |cx, sub_kernel| {
        cpu::jam_rows(cx.program, cpu::Settings::of(cx.request).registers(), sub_kernel);
    }).after(Stage::Scheduled).only_if(Request::vectorizes),
    Pass::optimization("vectorize", |cx, sub_kernel| {
        cpu::vectorize(cx.program, cpu::Settings::of(cx.request), sub_kernel);
    }).with_parts(&["pad", "vector-costs"]).after(Stage::Scheduled).only_if(Request::vectorizes),
    Pass::optimization("sweep", |cx, sub_kernel| {
        cpu::sweep_rows(cx.program, sub_kernel);
    }).after(Stage::Scheduled).only_if(Request::vectorizes),
    Pass::optimization("prefetch", |cx, sub_kernel| {
        cpu::prefetch_rows(cx.program, sub_kernel);
    }).after(Stage::Scheduled).only_if(Request::vectorizes),
    ASSERTIONS,
    Pass::on_file("stack", Stage::Scheduled, |unit| unit.move_large_variables_to_heap()),
];

#[rustfmt::skip]
pub const GPU: &[Pass] = &[
    Pass::optimization("combine-atomics", |cx, sub_kernel| gpu::combine_atomics(cx.program, cx.pointers, sub_kernel)),
    Pass::on_launches("tables", |cx, sub_kernel, launch| {
        gpu::sum_in_tables(cx.program, cx.pointers, cx.request, sub_kernel, launch.values);
    }),
    Pass::on_launches("choose-schedule", |cx, sub_kernel, launch| {
        let wanted = cx.request.schedule_of(launch.kernel, launch.number);
        schedule::choose_schedule(cx.program, cx.request, wanted, sub_kernel, launch.values);
    }),
    Pass::optimization("fusion", |cx, sub_kernel| {
        schedule::note_memory_uses(cx.program, sub_kernel);
    }).only_if(|request| request.target.features.graphs),
    Pass::optimization("warp-atomics", |cx, sub_kernel| {
        gpu::combine_within_warps(cx.program, cx.pointers, sub_kernel);
    }).only_if(|request| request.target.features.warp_operations),
    Pass::optimization("trees", |cx, sub_kernel| {
        gpu::shuffle_trees(cx.program, sub_kernel);
    }).only_if(|request| request.target.features.warp_operations),
    Pass::optimization("early-start", |_, sub_kernel| {
        sub_kernel.starts_early = true;
    }).only_if(|request| request.target.features.early_starts),
    PLAN,
    // The host also runs helpers, so this comes after its code has been made.
    Pass::on_file("contract", Stage::Lowered, |unit| unit.settle_contractions()).only_if(Request::settles_contractions),
    Pass::required("schedule-unroll", Stage::Lowered, |cx, sub_kernel| schedule::unroll_loops(cx.program, sub_kernel)),
    Pass::required("schedule-pad", Stage::Lowered, |cx, sub_kernel| schedule::pad_shared_rows(cx.program, sub_kernel)),
    Pass::required("rejoin", Stage::Lowered, |_, sub_kernel| {
        schedule::rejoin_around_branches(sub_kernel);
    }).only_if(|request| request.target.features.needs_rejoins),
    Pass::required("schedule", Stage::Scheduled, |cx, sub_kernel| {
        schedule::schedule_on_lanes(cx.program, cx.request.target, sub_kernel);
    }),
    Pass::optimization("pin", |cx, sub_kernel| {
        gpu::pin_sums(cx.program, sub_kernel);
    }).after(Stage::Scheduled).only_if(|request| request.target.features.sinks_sums),
    ASSERTIONS,
];

const PLAN: Pass = Pass::on_file("plan", Stage::Lowered, |unit| unit.make_plans());
const ASSERTIONS: Pass = Pass::on_file("assertions", Stage::Scheduled, |unit| unit.lower_assertions());
