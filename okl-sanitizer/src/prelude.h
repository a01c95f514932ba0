// What watched code calls. Its pointers are not addresses: only the watcher can turn one into a place in memory.
// A taint is zero for a value that is known, and otherwise says which read of unwritten memory it comes from.
typedef unsigned long okl_word;
struct okl_place { void *address; okl_word taint; };

// The same as `Port` in port.rs.
static struct okl_port {
  okl_word lane, returned_taint, call, is_troubled, is_replay;
  long *iterators;
  void (*group)(void *, okl_word x, okl_word y, okl_word z);
  void (*iteration)(void *, okl_word scope, okl_word x, okl_word y, okl_word z);
  void (*barrier)(void *, okl_word is_warp);
  void (*attend)(void *, okl_word site, okl_word arrivals);
  void (*tally)(void *);
  void (*critical)(void *, okl_word is_inside);
  okl_word (*create)(void *, okl_word variable, okl_word bytes, okl_word copies);
  okl_word (*table)(void *, okl_word variable, okl_word address, okl_word bytes);
  void (*forget)(void *, okl_word pointer);
  void (*release)(void *, okl_word pointer);
  okl_word (*narrow)(void *, okl_word pointer, okl_word bytes, okl_word offset);
  okl_word (*real)(void *, okl_word pointer);
  okl_word (*lend)(void *, okl_word pointer);
  okl_place (*read)(void *, okl_word site, okl_word pointer, okl_word bytes);
  okl_place (*open)(void *, okl_word site, okl_word pointer, okl_word bytes);
  void (*close)(void *, okl_word taint);
  okl_word (*unassigned)(void *, okl_word site);
  void (*decide)(void *, okl_word site, okl_word taint);
  void (*fault)(void *, okl_word site, okl_word first, okl_word second);
  okl_word (*proceed)(void *);
} *okl_watcher;

static void *okl_exit[5];
static const okl_word okl_unwritten = 1;

// The jump back here passes only through the kernel's own frames.
extern "C" void okl_watch(okl_port *watcher, void (*entry)(void **), void **arguments) {
  okl_watcher = watcher;
  if (!__builtin_setjmp(okl_exit)) entry(arguments);
}

#define OKL_TELL(event, ...) okl_watcher->event(okl_watcher, ##__VA_ARGS__)

// After a fault, a loop may run on values that it was never meant to see.
__attribute__((noinline)) static void okl_stop_if_lost() { if (!OKL_TELL(proceed)) __builtin_longjmp(okl_exit, 1); }
static inline void okl_pass() { if (okl_watcher->is_troubled) okl_stop_if_lost(); }

#define okl_group(x, y, z) OKL_TELL(group, x, y, z)
#define okl_iteration(scope, x, y, z) OKL_TELL(iteration, scope, x, y, z)
#define okl_barrier(is_warp) OKL_TELL(barrier, is_warp)
#define okl_attend(site, arrivals) OKL_TELL(attend, site, arrivals)
#define okl_tally() OKL_TELL(tally)
#define okl_critical(is_inside) OKL_TELL(critical, is_inside)
#define okl_next_lane() okl_watcher->lane++
#define okl_is_replay() okl_watcher->is_replay
#define okl_returned_taint() okl_watcher->returned_taint
static inline void okl_iterator(int number, long value) { okl_watcher->iterators[number] = value; }
static inline void okl_call(int site) { okl_watcher->call = site; }
static inline void okl_return(okl_word taint) { okl_watcher->returned_taint = taint; }

template <class T> static inline void okl_create(T *&pointer, int variable, long copies) {
  pointer = (T *)OKL_TELL(create, variable, sizeof(T), copies);
}
template <class T> static inline T *okl_table(int variable, T *table) {
  return (T *)OKL_TELL(table, variable, (okl_word)table, sizeof(T));
}
template <class T> static inline T *okl_own(T *pointer, int lane) { okl_watcher->lane = lane; return pointer; }
#define okl_forget(pointer) OKL_TELL(forget, (okl_word)pointer)
#define okl_release(pointer) OKL_TELL(release, (okl_word)pointer)

// A pointer into an array that can reach no further than that array.
template <class T> static inline T *okl_within(T *first, long index, okl_word length) {
  return (T *)OKL_TELL(narrow, (okl_word)first, length * sizeof(T), index * sizeof(T));
}
template <class T> static inline T *okl_element(T *first, long index, okl_word length) {
  return __builtin_expect((okl_word)index < length, 1) ? first + index : okl_within(first, index, length);
}
template <class T> static inline T okl_dimension(int site, T index, long extent) {
  if ((okl_word)index >= (okl_word)extent) OKL_TELL(fault, site, index, extent);
  return index;
}
template <class T> static inline T *okl_real(T *pointer) { return (T *)OKL_TELL(real, (okl_word)pointer); }
template <class T> static inline T *okl_lend(T *pointer) { return (T *)OKL_TELL(lend, (okl_word)pointer); }
template <class T> static inline T *okl_trust(T *address) {
  return address ? (T *)((okl_word)address | 0xfffeul << 48) : address;
}

template <class T> static inline T *okl_read(int site, T *pointer, okl_word &taint) {
  const okl_place place = OKL_TELL(read, site, (okl_word)pointer, sizeof(T));
  taint = place.taint;
  return (T *)place.address;
}
template <class T> static inline T *okl_read(int site, T *pointer) {
  return (T *)OKL_TELL(read, site, (okl_word)pointer, sizeof(T)).address;
}
// A write stands between these two. The taint is that of the old value, if the write also reads it.
template <class T> static inline T *okl_open(int site, T *pointer, okl_word &taint) {
  const okl_place place = OKL_TELL(open, site, (okl_word)pointer, sizeof(T));
  taint = place.taint;
  return (T *)place.address;
}
static inline void okl_close(okl_word taint) { OKL_TELL(close, taint); }

template <class T, class U> static inline void okl_copy(T &to, const U &from) {
  __builtin_memset((void *)&to, 0, sizeof to);
  __builtin_memcpy((void *)&to, (const void *)&from, sizeof to < sizeof from ? sizeof to : sizeof from);
}
static inline void *okl_memset(int site, void *to, int byte, okl_word bytes) {
  if (void *const target = OKL_TELL(open, site, (okl_word)to, bytes).address) __builtin_memset(target, byte, bytes);
  okl_close(0);
  return to;
}
static inline void *okl_memmove(int site, void *to, int source_site, const void *from, okl_word bytes) {
  const okl_place source = OKL_TELL(read, source_site, (okl_word)from, bytes);
  void *const target = OKL_TELL(open, site, (okl_word)to, bytes).address;
  if (target && source.address) __builtin_memmove(target, source.address, bytes);
  okl_close(source.taint);
  return to;
}

static inline okl_word okl_either(okl_word a, okl_word b) { return a ? a : b; }
static inline okl_word okl_assigned(int site, okl_word taint) {
  return taint == okl_unwritten ? OKL_TELL(unassigned, site) : taint;
}
static inline void okl_decide(int site, okl_word taint) { if (taint) OKL_TELL(decide, site, taint); }
static inline void okl_assert(int site, bool holds) { if (!holds) OKL_TELL(fault, site, 0, 0); }
static inline void okl_wait(int site, okl_word passes) {
  if (passes % (1 << 20) == 0) OKL_TELL(fault, site, passes >> 20, 0);
}

// A division that cannot trap.
template <class T> static inline T okl_divide(int site, T a, T b, okl_word taint, bool is_remainder) {
  if (b == 0 && !taint) OKL_TELL(fault, site, 0, 0);
  if (b == 0) return 0;
  if ((T)-1 < 0 && b == (T)-1) return is_remainder ? 0 : (T)(0 - (okl_word)a);
  return is_remainder ? a % b : a / b;
}

// By its bits, since the user's flags may promise the compiler that there are no such values.
static inline void okl_finite(int site, double value, okl_word taint) {
  okl_word bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  if ((bits >> 52 & 0x7ff) == 0x7ff && !taint) OKL_TELL(fault, site, bits, 0);
}
