// What instrumented code calls. Its pointers are not addresses: only the sanitizer can turn one into a place in memory.
// A taint is zero for an initialised value, and otherwise says which read of unwritten memory the value comes from.
typedef unsigned long okl_word;
struct okl_place { void *address; okl_word taint; };

// This has the layout of `Interface` in run/interface.rs, where each member is described.
static struct okl_interface {
  okl_word lane, returned_taint, call, has_fault, is_replay;
  long *iterators;
  void (*start_group)(void *, okl_word x, okl_word y, okl_word z);
  void (*start_iteration)(void *, okl_word scope, okl_word x, okl_word y, okl_word z);
  void (*barrier)(void *, okl_word is_warp);
  void (*count_arrivals)(void *, okl_word site, okl_word arrivals);
  void (*compare_arrivals)(void *);
  void (*critical_section)(void *, okl_word is_inside);
  okl_word (*allocate)(void *, okl_word variable, okl_word bytes, okl_word copies);
  okl_word (*constant)(void *, okl_word variable, okl_word address, okl_word bytes);
  void (*poison)(void *, okl_word pointer);
  void (*release)(void *, okl_word pointer);
  okl_word (*confine)(void *, okl_word pointer, okl_word bytes, okl_word offset);
  okl_word (*raw_address)(void *, okl_word pointer);
  okl_word (*escape)(void *, okl_word pointer);
  okl_place (*read)(void *, okl_word site, okl_word pointer, okl_word bytes);
  okl_place (*begin_write)(void *, okl_word site, okl_word pointer, okl_word bytes);
  void (*end_write)(void *, okl_word taint);
  okl_word (*read_unassigned)(void *, okl_word site);
  void (*use_value)(void *, okl_word site, okl_word taint);
  void (*fault)(void *, okl_word site, okl_word first, okl_word second);
  okl_word (*may_continue)(void *);
} *okl_sanitizer;

static void *okl_exit[5];
static const okl_word okl_unwritten = 1;

// The jump back here passes only through the kernel's own frames.
extern "C" void okl_run_sanitized(okl_interface *sanitizer, void (*entry)(void **), void **arguments) {
  okl_sanitizer = sanitizer;
  if (!__builtin_setjmp(okl_exit)) entry(arguments);
}

#define OKL_CALL(function, ...) okl_sanitizer->function(okl_sanitizer, ##__VA_ARGS__)

// After a fault, a loop may run for ever on values that it was never meant to see. So each pass of a loop polls.
__attribute__((noinline)) static void okl_exit_if_told() {
  if (!OKL_CALL(may_continue)) __builtin_longjmp(okl_exit, 1);
}
static inline void okl_poll() {
  if (okl_sanitizer->has_fault) okl_exit_if_told();
}

// These say who is running.
#define okl_start_group(x, y, z) OKL_CALL(start_group, x, y, z)
#define okl_start_iteration(scope, x, y, z) OKL_CALL(start_iteration, scope, x, y, z)
#define okl_barrier(is_warp) OKL_CALL(barrier, is_warp)
#define okl_count_arrivals(site, arrivals) OKL_CALL(count_arrivals, site, arrivals)
#define okl_compare_arrivals() OKL_CALL(compare_arrivals)
#define okl_critical_section(is_inside) OKL_CALL(critical_section, is_inside)
#define okl_next_lane() okl_sanitizer->lane++
#define okl_is_replay() okl_sanitizer->is_replay
static inline void okl_set_iterator(int number, long value) { okl_sanitizer->iterators[number] = value; }
static inline void okl_set_call(int site) { okl_sanitizer->call = site; }

// These put variables in the sanitizer's memory.
template <class T> static inline void okl_allocate(T *&pointer, int variable, long copies) {
  pointer = (T *)OKL_CALL(allocate, variable, sizeof(T), copies);
}
template <class T> static inline T *okl_constant(int variable, T *address) {
  return (T *)OKL_CALL(constant, variable, (okl_word)address, sizeof(T));
}
template <class T> static inline T *okl_copy_of_lane(T *pointer, int lane) {
  okl_sanitizer->lane = lane;
  return pointer;
}
#define okl_poison(pointer) OKL_CALL(poison, (okl_word)pointer)
#define okl_release(pointer) OKL_CALL(release, (okl_word)pointer)

// This gives a pointer into an array that can reach no further than that array.
template <class T> static inline T *okl_confine(T *first, long index, okl_word length) {
  return (T *)OKL_CALL(confine, (okl_word)first, length * sizeof(T), index * sizeof(T));
}
template <class T> static inline T *okl_element(T *first, long index, okl_word length) {
  return __builtin_expect((okl_word)index < length, 1) ? first + index : okl_confine(first, index, length);
}
template <class T> static inline T okl_dimension(int site, T index, long extent) {
  if ((okl_word)index >= (okl_word)extent) OKL_CALL(fault, site, index, extent);
  return index;
}

// These convert between the sanitizer's pointers and addresses, for code that it cannot see into.
template <class T> static inline T *okl_raw_address(T *pointer) { return (T *)OKL_CALL(raw_address, (okl_word)pointer); }
template <class T> static inline T *okl_escape(T *pointer) { return (T *)OKL_CALL(escape, (okl_word)pointer); }
template <class T> static inline T *okl_unchecked(T *address) {
  return address ? (T *)((okl_word)address | 0xfffeul << 48) : address;
}

template <class T> static inline T *okl_read(int site, T *pointer, okl_word &taint) {
  const okl_place place = OKL_CALL(read, site, (okl_word)pointer, sizeof(T));
  taint = place.taint;
  return (T *)place.address;
}
template <class T> static inline T *okl_read(int site, T *pointer) {
  return (T *)OKL_CALL(read, site, (okl_word)pointer, sizeof(T)).address;
}

// A write stands between these two. The first gives the taint of the old value, if the write also reads it.
template <class T> static inline T *okl_begin_write(int site, T *pointer, okl_word &taint) {
  const okl_place place = OKL_CALL(begin_write, site, (okl_word)pointer, sizeof(T));
  taint = place.taint;
  return (T *)place.address;
}
static inline void okl_end_write(okl_word taint) { OKL_CALL(end_write, taint); }

// This assigns an array. A string may be shorter than the array that it fills.
template <class T, class U> static inline void okl_assign(T &to, const U &from) {
  __builtin_memset((void *)&to, 0, sizeof to);
  __builtin_memcpy((void *)&to, (const void *)&from, sizeof to < sizeof from ? sizeof to : sizeof from);
}
static inline void *okl_memset(int site, void *to, int byte, okl_word bytes) {
  void *const target = OKL_CALL(begin_write, site, (okl_word)to, bytes).address;
  if (target) __builtin_memset(target, byte, bytes);
  okl_end_write(0);
  return to;
}
static inline void *okl_memmove(int site, void *to, int source_site, const void *from, okl_word bytes) {
  const okl_place source = OKL_CALL(read, source_site, (okl_word)from, bytes);
  void *const target = OKL_CALL(begin_write, site, (okl_word)to, bytes).address;
  if (target && source.address) __builtin_memmove(target, source.address, bytes);
  okl_end_write(source.taint);
  return to;
}

// These follow taints through plain variables and calls.
static inline okl_word okl_merge_taints(okl_word a, okl_word b) { return a ? a : b; }
static inline okl_word okl_read_variable(int site, okl_word taint) {
  return taint == okl_unwritten ? OKL_CALL(read_unassigned, site) : taint;
}
static inline void okl_use_value(int site, okl_word taint) {
  if (taint) OKL_CALL(use_value, site, taint);
}
static inline void okl_return_taint(okl_word taint) { okl_sanitizer->returned_taint = taint; }
#define okl_returned_taint() okl_sanitizer->returned_taint

static inline void okl_assert(int site, bool holds) {
  if (!holds) OKL_CALL(fault, site, 0, 0);
}
static inline void okl_spin(int site, okl_word passes) {
  if (passes % (1 << 20) == 0) OKL_CALL(fault, site, passes >> 20, 0);
}

// These report what C leaves undefined, and then wrap around.
#define OKL_CHECKED(name, overflows) \
  template <class T> static inline T name(int site, T a, T b, okl_word taint) { \
    T result; \
    if (overflows(a, b, &result) && !taint) OKL_CALL(fault, site, a, b); \
    return result; \
  }
OKL_CHECKED(okl_checked_add, __builtin_add_overflow)
OKL_CHECKED(okl_checked_subtract, __builtin_sub_overflow)
OKL_CHECKED(okl_checked_multiply, __builtin_mul_overflow)
static inline int okl_shift_count(int site, okl_word count, okl_word width, okl_word taint) {
  if (count >= width && !taint) OKL_CALL(fault, site, 0, count);
  return count % width;
}
template <class T> static inline T okl_checked_shift_left(int site, T a, long count, okl_word taint) {
  return (okl_word)a << okl_shift_count(site, count, 8 * sizeof a, taint);
}
template <class T> static inline T okl_checked_shift_right(int site, T a, long count, okl_word taint) {
  return a >> okl_shift_count(site, count, 8 * sizeof a, taint);
}

// This division cannot trap.
template <class T> static inline T okl_divide(int site, T a, T b, okl_word taint, bool is_remainder) {
  if (b == 0 && !taint) OKL_CALL(fault, site, 0, 0);
  if (b == 0) return 0;
  if ((T)-1 < 0 && b == (T)-1) {
    T negated;
    if (__builtin_sub_overflow(0, a, &negated) && !taint) OKL_CALL(fault, site, a, b);
    return is_remainder ? 0 : negated;
  }
  return is_remainder ? a % b : a / b;
}

// It goes by the bits, since the user's flags may promise the compiler that every value is finite.
static inline void okl_expect_finite(int site, double value, okl_word taint) {
  okl_word bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  if ((bits >> 52 & 0x7ff) == 0x7ff && !taint) OKL_CALL(fault, site, bits, 0);
}
