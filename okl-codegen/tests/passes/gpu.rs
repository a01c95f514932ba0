//! Schedules, and the other rewrites for a GPU.

use okl_codegen::{Input, Request, Target, Translation, translate};

use crate::{NoFiles, code};

fn h100() -> Target {
    Target::CUDA.with_architecture("sm_90")
}

/// A kernel whose groups have this body.
#[track_caller]
fn scheduled(target: Target, schedule: Option<&str>, body: &str) -> Translation {
    let text = format!(
        "@kernel void k(int n, const float *x, float *y, int *counts) {{ for (int g = 0; g < n; ++g; @outer) {{ {body} }} }}"
    );
    let mut request = Request::new(Input::new("k.okl", text), target);
    request.schedules.extend(schedule.map(|text| text.parse::<okl_codegen::Schedule>().unwrap()));
    request.line_directives = false;
    translate(&request, &NoFiles).unwrap_or_else(|refusal| panic!("{refusal}"))
}

#[track_caller]
fn schedule(target: Target, wanted: Option<&str>, body: &str) -> String {
    scheduled(target, wanted, body).plans[0].blocks[0].schedule.to_string()
}

fn lanes(count: u32, body: &str) -> String {
    format!("for (int t = 0; t < {count}; ++t; @inner) {{ {body} }}")
}

#[test]
fn the_default_is_more_cautious_where_nothing_was_measured() {
    let copy = |count| lanes(count, &format!("for (int k = 0; k < 99; ++k) y[{count} * g + t] += x[k] * x[t + k];"));
    let defaults = |target| [10, 36, 256].map(|count| schedule(target, None, &copy(count)));
    assert_eq!(defaults(h100()), ["pack=19", "pack=8", "plain"]);
    assert_eq!(defaults(Target::HIP.with_architecture("gfx90a")), ["pack=19", "plain", "plain"]);
    assert_eq!(defaults(Target::OPENCL), ["plain"; 3]);
    assert_eq!(schedule(h100(), None, &lanes(256, "y[256 * g + t] = 0;")), "groups=4");
}

#[test]
fn rows_are_padded_only_if_no_index_leaves_them() {
    let kernel = |place: &str| {
        let fill = lanes(128, &format!("{place} = x[t];"));
        format!("@shared float s[8][16]; {fill} {}", lanes(128, "if (t < 8) y[8 * g + t] = s[t][3];"))
    };
    assert!(scheduled(h100(), None, &kernel("s[t / 16][t % 16]")).source.contains("s[8][17]"));
    for place in ["s[0][t]", "(&s[0][0])[t]", "s[t / 16][counts[t]]"] {
        assert_eq!(schedule(h100(), Some("pad=1"), &kernel(place)), "plain", "{place}");
    }
}

#[test]
fn a_schedule_is_cut_down_to_what_the_kernel_allows() {
    let wanted = Some("lanes=4x2 groups=2x2 pack=900 unroll=64 blocks=50");
    let looping = lanes(6, "for (int k = 0; k < 5; ++k) y[6 * g + t] += x[k];");
    assert_eq!(schedule(h100(), wanted, &looping), "lanes=3 groups=2 pack=512 unroll=5 blocks=2");
    assert_eq!(schedule(Target::SYCL, wanted, &looping), "lanes=3 groups=2 pack=128 unroll=5");
    let hoarding =
        format!("@shared float s[3000]; {} {}", lanes(6, "s[t] = x[g];"), lanes(6, "y[6 * g + t] = s[5 - t];"));
    assert_eq!(schedule(Target::OPENCL, Some("pack=8"), &hoarding), "pack=2");
}

#[test]
fn code_that_may_tell_its_thread_keeps_the_plain_schedule() {
    for body in [
        "y[8 * g + t] = threadIdx.x;",
        "y[8 * g + t] = __shfl_xor_sync(255, x[t], 1);",
        "assert(x[t] > 0);",
        "while (atomicCAS(counts, 0, 1)) {} y[0] += 1; atomicExch(counts, 0);",
        "while (*(volatile int *)counts < g) {}",
    ] {
        assert_eq!(schedule(h100(), Some("lanes=2 groups=2 pack=2"), &lanes(8, body)), "plain", "{body}");
    }
}

#[test]
fn what_the_groups_have_in_common_is_kept_once() {
    let fill = lanes(8, "table[t] = x[t]; own[t] = x[8 * g + t];");
    let body =
        format!("@shared float table[8], own[8]; {fill} {}", lanes(8, "y[8 * g + t] = table[7 - t] / own[7 - t];"));
    let source = scheduled(h100(), Some("groups=2 pack=3"), &body).source;
    let shared: Vec<_> = source.lines().filter_map(|line| line.trim().strip_prefix("__shared__ float ")).collect();
    assert_eq!(shared, ["table[8];", "own[3][8];", "own_2[3][8];"]);
}

#[test]
fn the_source_decides_which_products_are_fused() {
    let body = "LANES { const float a = p[t], b = q[t], product = a * b; y[t] = a * a - b * b; p[t] = b - product; }";
    let source = code(Target::CUDA, true, body);
    for expected in ["product = __fmul_rn(a, b);", "y[t] = fmaf(a, a, -(b * b));", "p[t] = fmaf(-a, b, b);"] {
        assert!(source.contains(expected), "no `{expected}` in {source}");
    }
    assert!(!code(Target::OPENCL, true, body).contains("fma"));
}

#[test]
fn a_long_sum_of_products_is_not_nested_deeper_than_compilers_allow() {
    let terms = Vec::from_iter((0..900).map(|k| if k % 3 == 0 { format!("x[{k}]") } else { format!("x[{k}] * q[t]") }));
    let source = code(Target::HIP, true, &format!("LANES y[t] = {};", terms.join(" + ")));
    assert_eq!(source.matches("fmaf(").count(), 600);
    let mut depth = 0;
    for letter in source.chars() {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        assert!(depth < 128);
    }
}

#[test]
fn scattered_sums_go_through_a_table_unless_the_group_reads_them() {
    let count = |size: u32, after: &str| {
        scheduled(h100(), None, &lanes(size, &format!("@atomic counts[(int)x[64 * g + t]] += 1; {after}"))).source
    };
    assert!(count(64, "").contains("counts_table[2048]"));
    assert!(count(16, "").contains("okl_add_across_warp<unsigned>(&counts["));
    let observed = count(64, "y[64 * g + t] = counts[t];");
    assert!(!observed.contains("counts_table") && !observed.contains("okl_add_across_warp"));
}

#[test]
fn the_end_of_a_tree_needs_no_barriers() {
    let tree = |step: &str| {
        let steps = format!("for (int k = 32; k > 0; k >>= 1) LANES if (t < k) {step};");
        let body = format!("@shared float s[64]; LANES s[t] = x[t]; {steps} LANES y[64 * g + t] = s[0];");
        code(Target::CUDA, true, &body).matches("__shfl_down_sync").count()
    };
    assert_eq!(tree("s[t] += s[t + k]"), 5);
    assert_eq!(tree("s[t] += s[2 * k - 1 - t]"), 0);
}

#[test]
fn only_a_sub_kernel_that_just_indexes_its_pointers_can_be_fused() {
    let own_elements = |body: &str| {
        let fusable = scheduled(h100(), None, &lanes(256, body)).plans[0].blocks[0].fusable.clone()?;
        Some(fusable.uses.iter().filter(|(_, usage)| usage.own_element_bytes == Some(4)).count())
    };
    assert_eq!(own_elements("const int i = t + 256 * g; y[i] += x[i];"), Some(2));
    assert_eq!(own_elements("const int i = t + 256 * g; y[i] = x[i] + x[i + 1];"), Some(1));
    assert_eq!(own_elements("int i = t + 256 * g; if (n > 9) i += 1; y[i] = x[i];"), Some(0));
    assert_eq!(own_elements("y[512 * g + t] = x[(unsigned char)(256 * g + t)];"), Some(0));
    assert_eq!(own_elements("float *own = &y[256 * g + t]; own[1] = 0;"), None);
    assert_eq!(own_elements("@atomic counts[256 * g + t] += 1;"), None);
    assert_eq!(own_elements("printf(\"%d\", t);"), None);
}

#[test]
fn a_tree_waits_for_what_its_later_steps_read() {
    let body = [
        "@shared float a[64], b[64];",
        &lanes(64, "a[t] = x[64 * g + t];"),
        "@barrier;",
        &lanes(64, "b[63 - t] = x[t];"),
        &lanes(16, "a[t] += a[t + 16];"),
        &lanes(8, "a[t] += a[t + 8]; b[t] += b[t + 8];"),
        &lanes(8, "y[8 * g + t] = a[t] + b[t];"),
    ];
    let source = scheduled(h100(), Some("plain"), &body.concat()).source;
    let (_, after_store) = source.split_once("b[63 - t] =").unwrap();
    let (before_shuffles, _) = after_store.split_once("__shfl_down_sync").unwrap();
    assert!(before_shuffles.contains("__syncthreads"), "{source}");
}

#[test]
fn a_tree_that_all_groups_have_in_common_is_kept_once() {
    let steps = format!("for (int k = 32; k > 0; k /= 2) {}", lanes(64, "if (t < k) s[t] += s[t + k];"));
    let body =
        format!("@shared float s[64]; {} {steps} {}", lanes(64, "s[t] = x[t];"), lanes(64, "y[64 * g + t] /= s[0];"));
    assert_eq!(scheduled(h100(), Some("groups=8"), &body).plans[0].blocks[0].shared_bytes, 256);
}

#[test]
fn thread_blocks_take_groups_in_one_order_whether_or_not_their_number_is_known() {
    let source = |length| {
        let text = format!(
            "@kernel void k(int n, float *y) {{ for (int i = 0; i < {length}; ++i; @tile(256, @outer, @inner)) y[i] = 1; }}"
        );
        translate(&Request::new(Input::new("k.okl", text), h100()), &NoFiles).unwrap().source
    };
    for length in ["n", "1048576"] {
        assert!(source(length).contains("(int)blockIdx.x == 0 ?"), "{}", source(length));
    }
}

/// Whether matrix instructions take the place of a loop in this code of lanes, which follows a filling of `v`.
fn has_matrix_instructions(target: Target, body: &str) -> bool {
    let text = format!(
        "@kernel void k(int n, const double *x, double *y) {{ for (int g = 0; g < n; ++g; @outer) {{
           @shared double v[32];
           {} {} }} }}",
        lanes(32, "v[t] = x[32 * g + t];"),
        lanes(32, body).replace("TRIPS", "for (int k = 0; k < 32; ++k)")
    );
    let mut request = Request::new(Input::new("k.okl", text), target);
    request.schedules.push("pack=8 matrix=2".parse().unwrap());
    translate(&request, &NoFiles).unwrap_or_else(|refusal| panic!("{refusal}")).source.contains("mma.sync")
}

#[test]
fn matrix_instructions_replace_only_what_they_compute_alike() {
    let product = "double s = 0; TRIPS s += x[t + 32 * k] * v[k]; y[32 * g + t] = s;";
    assert!(has_matrix_instructions(h100(), product));
    assert!(has_matrix_instructions(h100(), &format!("if (t < 20 && g % 2) {{ {product} }}")));
    assert!(!has_matrix_instructions(Target::CUDA.with_architecture("sm_80"), product));

    for (why, body) in [
        ("the rows are not the first", format!("if (t > 3) {{ {product} }}")),
        ("a guard reads memory", format!("if (x[g] > 0) {{ {product} }}")),
        ("a store comes first", format!("y[32 * g + t] = 1; {product}")),
        ("the start is no constant", product.replace("s = 0", "s = x[t]")),
        ("the sum is a float", product.replace("double s", "float s")),
        ("each group has its matrix", product.replace("x[t + ", "x[g + t + ")),
        ("each row has its vector", product.replace("v[k]", "v[(k + t) % 32]")),
        ("two products are added first", product.replace("v[k]", "v[k] + x[t] * v[k]")),
        ("a factor is the sum", product.replace("v[k]", "s")),
        ("an integer is defined by itself", format!("int c; c = n > 0 ? 0 : c + 1; if (c) {{ {product} }}")),
        (
            "the loop also fills the array",
            "double a[33]; a[0] = 0; TRIPS { double s = a[0]; a[k + 1] = x[k]; a[0] = s + x[t + k] * v[k]; }
             y[32 * g + t] = a[0] + a[5];"
                .into(),
        ),
    ] {
        assert!(!has_matrix_instructions(h100(), &body), "{why}");
    }
}

#[test]
fn a_product_between_inner_loops_keeps_its_own_exclusive_values() {
    let body = "@exclusive int a;
      for (int i = 0; i < 32; ++i; @inner(0)) {
        for (int j = 0; j < 2; ++j; @inner(1)) a = j;
        double s = 0;
        for (int k = 0; k < 8; ++k) s += (double)x[i + 32 * k] * x[a + k];
        for (int j = 0; j < 2; ++j; @inner(1)) y[64 * g + 32 * j + i] = s;
      }";
    assert_eq!(schedule(h100(), Some("matrix=1"), body), "plain");
    assert_eq!(schedule(h100(), Some("matrix=1"), &body.replace("a + k", "k")), "matrix=1");
}

#[test]
fn a_sum_is_pinned_only_if_its_whole_chain_could_move_into_a_branch() {
    let is_pinned = |trips: &str, store: &str| {
        let body = format!("float sum = 0; for (int k = 0; k < {trips}; ++k) sum += x[k] * x[t + k]; {store}");
        scheduled(h100(), Some("plain"), &lanes(64, &body)).source.contains("okl_pinned")
    };
    assert!(is_pinned("35", "const float twice = 2 * sum; if (t < n) y[64 * g + t] = twice;"));
    assert!(!is_pinned("35", "y[64 * g + t] = sum;"));
    assert!(!is_pinned("n", "if (t < n) y[64 * g + t] = sum;"));
}
