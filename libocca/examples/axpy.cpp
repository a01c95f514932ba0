// Computes y += a x. Run it in this folder, with a device's properties as the optional argument.

#include <occa.hpp>

int main(int argc, char **argv) {
  const int n = 1000;
  std::vector<double> x(n);
  std::vector<double> y(n, 1);
  for (int i = 0; i < n; ++i) {
    x[i] = i;
  }

  occa::device device(std::string(argc > 1 ? argv[1] : "{mode: 'Serial'}"));
  const occa::kernel axpy = device.buildKernel("kernels.okl", "axpy", {{"defines/BLOCK", 256}});
  const occa::memory deviceX = device.malloc<double>(n, x.data());
  const occa::memory deviceY = device.malloc<double>(n, y.data());

  axpy(n, 2.0, deviceX, deviceY);
  // A copy and `size()` count in the same unit, so this is right in both dialects.
  deviceY.copyTo(y.data(), deviceY.size());

  for (int i = 0; i < n; ++i) {
    if (y[i] != 2 * i + 1) {
      std::cerr << "y[" << i << "] is wrong: " << y[i] << "\n";
      return EXIT_FAILURE;
    }
  }
  std::cout << "correct on " << device.mode() << ", counting " << (deviceY.size() == n ? "elements" : "bytes") << "\n";
}
