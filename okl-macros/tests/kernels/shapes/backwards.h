#define STEP(x) -x
