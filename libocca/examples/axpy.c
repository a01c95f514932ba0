/* Computes y += a x. Run it in this folder, with a device's properties as the optional argument. */

#include <occa.h>
#include <stdio.h>

enum { n = 1000 };

int main(int argc, char **argv) {
  double x[n];
  double y[n];
  for (int i = 0; i < n; ++i) {
    x[i] = i;
    y[i] = 1;
  }

  occaDevice device = occaCreateDeviceFromString(argc > 1 ? argv[1] : "{mode: 'Serial'}");
  occaJson props = occaCreateJson();
  occaJsonObjectSet(props, "defines/BLOCK", occaInt(256));
  occaKernel axpy = occaDeviceBuildKernel(device, "kernels.okl", "axpy", props);
  occaMemory deviceX = occaDeviceTypedMalloc(device, n, occaDtypeDouble, x, occaDefault);
  occaMemory deviceY = occaDeviceTypedMalloc(device, n, occaDtypeDouble, y, occaDefault);

  occaKernelRun(axpy, occaInt(n), occaDouble(2), deviceX, deviceY);
  /* A copy and the size count in the same unit, so this is right in both dialects. */
  const occaUDim_t size = occaMemorySize(deviceY);
  occaCopyMemToPtr(y, deviceY, size, 0, occaDefault);

  for (int i = 0; i < n; ++i) {
    if (y[i] != 2 * i + 1) {
      fprintf(stderr, "y[%d] is wrong: %g\n", i, y[i]);
      return EXIT_FAILURE;
    }
  }
  printf("correct on %s, counting %s\n", occaDeviceMode(device), size == n ? "elements" : "bytes");

  occaFree(&deviceY);
  occaFree(&deviceX);
  occaFree(&axpy);
  occaFree(&props);
  occaFree(&device);
  return EXIT_SUCCESS;
}
