// The arguments of a launch, on the device that the argument names.

#include "check.hpp"

namespace {

struct Affine {
  double scale;
  int shift;
  int unused;
};

// Applications derive from memory, convert their own classes, and pass constants that have no definition.
struct Vector : occa::memory {
  static const int length = 2;
  explicit Vector(const occa::memory &memory) : occa::memory(memory) {}
};

struct Span {
  int amount;
  occa::memory memory;

  operator occa::kernelArg() const {
    occa::kernelArg both(amount);
    both.add(memory);
    return both;
  }
};

void classesConvertThemselves(const occa::device &device) {
  const occa::kernel add = testKernel(device, "add");
  const Vector vector(upload(device, {1, 2}));
  add(Vector::length, 10, vector);
  add(1, Span{100, vector + 1});
  testKernel(device, "affine")(2, Affine{2, 1, 0}, vector);
  CHECK(contents(vector) == ints{23, 225});
}

void numbersAreCastAsInC(occa::device device) {
  enum class Level : short { high = 3 };
  const occa::kernel scalars = testKernel(device, "scalars");
  const occa::memory out = device.malloc<double>(6);
  scalars(2, -1, (size_t(1) << 32) + 7, -5, 0.5, 3LL, out);
  CHECK(contents<double>(out) == std::vector<double>{1, 4294967295.0, 7, -5, 0.5, 3});
  scalars(false, 'a', Level::high, 2.9, 4, 0.25f, out);
  CHECK(contents<double>(out) == std::vector<double>{0, 97, 3, 2, 4, 0.25});
}

void emptyMemoryIsNull(const occa::device &device) {
  const occa::kernel isNull = testKernel(device, "isNull");
  const occa::memory out = upload(device, ints(4, -1));
  isNull(nullptr, out);
  isNull(occa::null, out + 1);
  isNull(out + 4, out + 2);
  isNull(out, out + 3);
  CHECK(contents(out) == ints{1, 1, 1, 0});
}

void argumentsAreChecked(occa::device device) {
  const occa::kernel add = testKernel(device, "add");
  const occa::memory memory = upload(device, {1, 2});
  int raw[2];
  CHECK_THROWS("takes 3 arguments, but was given 2", add(1, memory));
  CHECK_THROWS("argument `amount` of `add`", add(1, memory, memory));
  CHECK_THROWS("argument `x` of `add`", add(1, 1, NULL));
  CHECK_THROWS("argument 3 of `add`: a raw pointer", add(1, 1, raw));
  CHECK_THROWS("expected memory of `int`, but its dtype is `float`", add(1, 1, memory.cast(occa::dtype::float_)));

  add(2, 1, memory.cast(occa::dtype::byte));
  add(2, 1, memory.cast(occa::dtype::uint2));
  testKernel(device, "swapPairs")(1, memory);
  testKernel(device, "add", {{"type_validation", false}})(1, 1, memory.cast(occa::dtype::float_));
  CHECK(contents(memory) == ints{5, 3});
}

void shortFloatsAreKeptAsIntegers(occa::device device) {
  const char *const source = R"(@kernel void scale(float16_t by, bfloat16_t plus, float16_t *x) {
    for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) x[i] = x[i] * by + plus;
  })";
  const occa::kernel scale = device.buildKernelFromString(source, "scale");
  const unsigned short one = 0x3c00;
  const occa::memory x = device.malloc<unsigned short>(1, &one);
  scale(0.5, 2, x);
  CHECK(contents<unsigned short>(x) == std::vector<unsigned short>{0x4100});
  CHECK_THROWS("expected memory of `float16_t`", scale(1, 1, device.malloc<float>(1)));
}

void argumentsCanBePushed(const occa::device &device) {
  occa::kernel add = testKernel(device, "add");
  occa::memory memory = upload(device, {1, 2});
  add.setRunDims(1, 1);
  add.pushArg(2);
  add.pushArg(10);
  add.pushArg(memory);
  add.run();
  add.run();
  add.run({1, 100, memory});
  CHECK(contents(memory) == ints{121, 22});
  memory.free();
  CHECK_THROWS("argument 3 of `add`: the memory has been freed", add.run());
}

}  // namespace

int main(int, char **arguments) {
  const occa::device device(arguments[1]);
  classesConvertThemselves(device);
  numbersAreCastAsInC(device);
  emptyMemoryIsNull(device);
  argumentsAreChecked(device);
  shortFloatsAreKeptAsIntegers(device);
  argumentsCanBePushed(device);
}
