//! A barrier goes wherever one is needed, and nowhere else.

use okl_codegen::Target;

fn barriers(body: &str) -> usize {
    crate::code(Target::CUDA, true, &format!("@shared float s[64]; {body}")).matches("__syncthreads").count()
}

#[test]
fn a_lane_that_reads_another_lanes_value_waits_for_it() {
    assert_eq!(barriers("LANES s[t] = x[t]; LANES y[t] = s[63 - t];"), 1);
    assert_eq!(barriers("LANES y[t] = x[t]; LANES s[t] = y[63 - t];"), 1);
    assert_eq!(barriers("float *alias = s; LANES alias[t] = x[t]; LANES y[t] = s[63 - t];"), 1);
}

#[test]
fn pointers_may_overlap_unless_they_are_restrict() {
    assert_eq!(barriers("LANES p[t] = 1; LANES s[t] = q[t];"), 1);
    assert_eq!(barriers("LANES y[t] = 1; LANES s[t] = x[63 - t];"), 0);
}

#[test]
fn a_lane_does_not_wait_for_itself() {
    assert_eq!(barriers("LANES s[t] = x[t]; LANES y[t] = s[t];"), 0);
    assert_eq!(barriers("@exclusive float mine; LANES mine = x[t]; LANES y[t] = mine;"), 0);
}

#[test]
fn the_next_round_of_a_loop_waits_for_this_rounds_reads() {
    assert_eq!(barriers("for (int k = 0; k < n; ++k) { LANES s[t] = x[k + t]; LANES y[t] += s[63 - t]; }"), 2);
}

#[test]
fn the_authors_own_say_counts() {
    assert_eq!(barriers("LANES s[t] = x[t]; @barrier; LANES y[t] = s[63 - t];"), 1);
    assert_eq!(barriers("@nobarrier LANES s[t] = x[t]; LANES y[t] = s[63 - t];"), 0);
}
