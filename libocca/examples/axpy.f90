! Computes y += a x. Run it in this folder, with a device's properties as the optional argument.
program axpy_example
  use occa
  implicit none

  integer(occaUDim_t), parameter :: n = 1000
  real(c_double), target :: x(n), y(n)
  character(len=256) :: info = "{mode: 'Serial'}"
  type(occaDevice) :: device
  type(occaJson) :: props
  type(occaKernel) :: axpy
  type(occaMemory) :: device_x, device_y
  integer(occaUDim_t) :: i, count

  x = [(real(i, c_double), i = 1, n)]
  y = 1
  if (command_argument_count() > 0) call get_command_argument(1, info)

  device = occaCreateDeviceFromString(F_C_str(info))
  props = occaCreateJson()
  call occaJsonObjectSet(props, F_C_str("defines/BLOCK"), occaInt(256))
  axpy = occaDeviceBuildKernel(device, F_C_str("kernels.okl"), F_C_str("axpy"), props)
  device_x = occaDeviceTypedMalloc(device, n, occaDtypeDouble, c_loc(x), occaDefault)
  device_y = occaDeviceTypedMalloc(device, n, occaDtypeDouble, c_loc(y), occaDefault)

  call occaKernelRun(axpy, occaInt(n), occaReal(2.0_c_double), device_x, device_y)
  ! A copy and the size count in the same unit, so this is right in both dialects.
  count = occaMemorySize(device_y)
  call occaCopyMemToPtr(c_loc(y), device_y, count, 0_occaUDim_t, occaDefault)

  if (any(abs(y - (2 * x + 1)) > 0)) error stop "y is wrong"
  print "(4a)", "correct on ", C_F_str(occaDeviceMode(device)), ", counting ", &
      trim(merge("elements", "bytes   ", count == n))

  call occaFree(device_y)
  call occaFree(device_x)
  call occaFree(axpy)
  call occaFree(props)
  call occaFree(device)
end program
