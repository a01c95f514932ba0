//! The functions that generated kernels call, in OKL and in Rust.

/// What every file of generated kernels starts with. The macros give each call the form `name(arguments)`.
pub const HELPERS: &str = "\
unsigned mix(const unsigned a, const unsigned b) { return a * 31u + (b ^ b >> 3); }
void addThrough(unsigned *place, const unsigned value) { *place += value; }
void addTo(unsigned &place, const unsigned value) { place += value; }

unsigned gap(const unsigned a, const unsigned b) {
  unsigned sorted[2];
  sorted[a > b] = a;
  sorted[a <= b] = b;
  return sorted[1] - sorted[0];
}
unsigned tally(const unsigned a, const unsigned b) {
  unsigned bins[4] = {0};
  for (int k = 0; k < 3; ++k) bins[a >> 2 * k & 3] += b + k;
  return bins[b & 3] + 3 * bins[a & 3];
}

struct Pair { unsigned at[2]; };
Pair ordered(const unsigned a, const unsigned b) {
  Pair pair;
  pair.at[a > b] = a;
  pair.at[a <= b] = b;
  return pair;
}
unsigned mixPair(const Pair pair) { return mix(pair.at[0], pair.at[1]); }
#define larger(a, b) ordered(a, b).at[1]
#define mixOrdered(a, b) mixPair(ordered(a, b))
#define mixListed(a, b) mixPair(Pair{{a, b}})

struct Hash {
  unsigned value;
  Hash(const unsigned a) : value(a) {}
  Hash(const unsigned a, const unsigned b) : value(mix(a, b)) {}
  Hash with(const unsigned b) const { return Hash(value, b); }
  Hash operator<<(const unsigned b) const { return with(b); }
};
#define mixConstructed(a, b) Hash{a, b}.value
#define mixChained(a, b) Hash(a).with(b).value
#define mixShifted(a, b) (Hash(a) << (b)).value

struct Cursor { unsigned *at; };
unsigned draw(unsigned &state) { return state = 5 * state + 1; }
unsigned drawAt(unsigned *state) { return draw(*state); }
unsigned drawWith(const Cursor cursor) { return drawAt(cursor.at); }
#define drawByPointer(state) drawAt(&state)
#define drawByMember(state) drawWith(Cursor{&state})
";

/// Functions of two `unsigned` values that have no effect of their own.
pub const COMBINERS: &[&str] =
    &["gap", "tally", "larger", "mixOrdered", "mixListed", "mixConstructed", "mixChained", "mixShifted"];

/// Functions that change a place to `drawn(its value)`, and return the new value.
pub const DRAWS: &[&str] = &["draw", "draw", "drawByPointer", "drawByMember"];

pub fn drawn(state: u32) -> u32 {
    state.wrapping_mul(5).wrapping_add(1)
}

/// What `mix` or one of the combiners returns.
pub fn combined(function: &str, a: u32, b: u32) -> u32 {
    match function {
        "mix" | "mixListed" | "mixConstructed" | "mixChained" | "mixShifted" => mix(a, b),
        "mixOrdered" => mix(a.min(b), a.max(b)),
        "larger" => a.max(b),
        "gap" => a.abs_diff(b),
        "tally" => tally(a, b),
        _ => panic!("no helper is named {function}"),
    }
}

fn mix(a: u32, b: u32) -> u32 {
    a.wrapping_mul(31).wrapping_add(b ^ (b >> 3))
}

fn tally(a: u32, b: u32) -> u32 {
    let bin = |bits: u32| (bits & 3) as usize;
    let mut bins = [0_u32; 4];
    for k in 0..3 {
        let at = bin(a >> (2 * k));
        bins[at] = bins[at].wrapping_add(b).wrapping_add(k);
    }
    bins[bin(b)].wrapping_add(bins[bin(a)].wrapping_mul(3))
}
