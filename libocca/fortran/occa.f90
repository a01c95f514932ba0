! OCCA's Fortran interface, implemented by okl. Compile this file with the application's own compiler, since module
! files differ between compilers, and link with libocca.
!
! The procedures are those of occa.h. A string that goes to one must end with a null, which F_C_str adds. One that comes
! back is a pointer, which C_F_str reads.
!
! Each has its own interface body. With `procedure(shared)`, gfortran 12 passes a `value` argument by reference in
! every call but the first.

module fc_string_m
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: C_F_str, F_C_str

  interface
    integer(c_size_t) function strlen(text) bind(C, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! A null pointer gives an empty string.
  function C_F_str(C_string) result(text)
    type(c_ptr), intent(in) :: C_string
    character(len=:), allocatable :: text
    character(kind=c_char), pointer :: characters(:)

    if (.not. c_associated(C_string)) then
      text = ""
      return
    end if
    call c_f_pointer(C_string, characters, [strlen(C_string)])
    allocate(character(len=size(characters)) :: text)
    text = transfer(characters, text)
  end function

  ! Trailing blanks are dropped.
  pure function F_C_str(F_string) result(text)
    character(len=*, kind=c_char), intent(in) :: F_string
    character(len=len_trim(F_string) + 1, kind=c_char) :: text

    text = trim(F_string) // c_null_char
  end function
end module

module occa_typedefs_m
  use, intrinsic :: iso_c_binding, c_ptr => c_ptr, C_char_ptr => c_ptr, C_void_ptr => c_ptr, &
      c_int64_t => c_int64_t, occaDim_t => c_int64_t, occaUDim_t => c_int64_t
  implicit none

  type, bind(C) :: occaDim
    integer(occaUDim_t) :: x, y, z
  end type

  type, bind(C) :: occaUnion
    integer(c_int64_t) :: data
  end type

  type, bind(C) :: occaType
    integer(c_int) :: magicHeader
    integer(c_int) :: type
    integer(c_int64_t) :: bytes
    logical(c_bool) :: needsFree
    type(occaUnion) :: value
  end type

  ! These are constants, and not bindings to the library's variables: a module defines every variable that it binds,
  ! and some linkers would then give the program a second copy, full of zeros.
  enum, bind(C)
    enumerator :: OCCA_C_UNDEFINED, OCCA_C_DEFAULT, OCCA_C_NULL, OCCA_C_PTR, OCCA_C_BOOL
    enumerator :: OCCA_C_INT8, OCCA_C_UINT8, OCCA_C_INT16, OCCA_C_UINT16, OCCA_C_INT32
    enumerator :: OCCA_C_UINT32, OCCA_C_INT64, OCCA_C_UINT64, OCCA_C_FLOAT, OCCA_C_DOUBLE
    enumerator :: OCCA_C_STRUCT, OCCA_C_STRING, OCCA_C_DEVICE, OCCA_C_KERNEL, OCCA_C_KERNELBUILDER
    enumerator :: OCCA_C_MEMORY, OCCA_C_MEMORYPOOL, OCCA_C_STREAM, OCCA_C_STREAMTAG, OCCA_C_DTYPE
    enumerator :: OCCA_C_SCOPE, OCCA_C_JSON
  end enum

  integer(c_int), parameter, private :: defined = int(z'3030CE64'), undefined = int(z'770C2D18')
  integer(occaUDim_t), parameter :: occaAllBytes = -1

  type(occaType), parameter :: occaUndefined = occaType(undefined, OCCA_C_UNDEFINED, 0, .false., occaUnion(0))
  type(occaType), parameter :: occaDefault = occaType(defined, OCCA_C_DEFAULT, 8, .false., occaUnion(0))
  type(occaType), parameter :: occaNull = occaType(defined, OCCA_C_NULL, 8, .false., occaUnion(0))
  type(occaType), parameter :: occaTrue = occaType(defined, OCCA_C_BOOL, 1, .false., occaUnion(1))
  type(occaType), parameter :: occaFalse = occaType(defined, OCCA_C_BOOL, 1, .false., occaUnion(0))

  type(occaType), parameter :: occaDtypeNone = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(0))
  type(occaType), parameter :: occaDtypeVoid = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(1))
  type(occaType), parameter :: occaDtypeByte = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(2))
  type(occaType), parameter :: occaDtypeBool = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(3))
  type(occaType), parameter :: occaDtypeChar = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(4))
  type(occaType), parameter :: occaDtypeShort = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(5))
  type(occaType), parameter :: occaDtypeInt = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(6))
  type(occaType), parameter :: occaDtypeLong = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(7))
  type(occaType), parameter :: occaDtypeFloat = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(8))
  type(occaType), parameter :: occaDtypeDouble = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(9))
  type(occaType), parameter :: occaDtypeInt8 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(10))
  type(occaType), parameter :: occaDtypeUint8 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(11))
  type(occaType), parameter :: occaDtypeInt16 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(12))
  type(occaType), parameter :: occaDtypeUint16 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(13))
  type(occaType), parameter :: occaDtypeInt32 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(14))
  type(occaType), parameter :: occaDtypeUint32 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(15))
  type(occaType), parameter :: occaDtypeInt64 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(16))
  type(occaType), parameter :: occaDtypeUint64 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(17))
  type(occaType), parameter :: occaDtypeChar2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(18))
  type(occaType), parameter :: occaDtypeChar3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(19))
  type(occaType), parameter :: occaDtypeChar4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(20))
  type(occaType), parameter :: occaDtypeUchar2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(21))
  type(occaType), parameter :: occaDtypeUchar3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(22))
  type(occaType), parameter :: occaDtypeUchar4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(23))
  type(occaType), parameter :: occaDtypeShort2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(24))
  type(occaType), parameter :: occaDtypeShort3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(25))
  type(occaType), parameter :: occaDtypeShort4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(26))
  type(occaType), parameter :: occaDtypeUshort2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(27))
  type(occaType), parameter :: occaDtypeUshort3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(28))
  type(occaType), parameter :: occaDtypeUshort4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(29))
  type(occaType), parameter :: occaDtypeInt2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(30))
  type(occaType), parameter :: occaDtypeInt3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(31))
  type(occaType), parameter :: occaDtypeInt4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(32))
  type(occaType), parameter :: occaDtypeUint2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(33))
  type(occaType), parameter :: occaDtypeUint3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(34))
  type(occaType), parameter :: occaDtypeUint4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(35))
  type(occaType), parameter :: occaDtypeLong2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(36))
  type(occaType), parameter :: occaDtypeLong3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(37))
  type(occaType), parameter :: occaDtypeLong4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(38))
  type(occaType), parameter :: occaDtypeUlong2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(39))
  type(occaType), parameter :: occaDtypeUlong3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(40))
  type(occaType), parameter :: occaDtypeUlong4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(41))
  type(occaType), parameter :: occaDtypeFloat2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(42))
  type(occaType), parameter :: occaDtypeFloat3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(43))
  type(occaType), parameter :: occaDtypeFloat4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(44))
  type(occaType), parameter :: occaDtypeDouble2 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(45))
  type(occaType), parameter :: occaDtypeDouble3 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(46))
  type(occaType), parameter :: occaDtypeDouble4 = occaType(defined, OCCA_C_DTYPE, 8, .false., occaUnion(47))
end module

module occa
  use fc_string_m
  use occa_typedefs_m, occaType => occaType, occaDevice => occaType, occaKernel => occaType, occaMemory => occaType, &
      occaStream => occaType, occaStreamTag => occaType, occaDtype => occaType, occaJson => occaType, &
      occaProperties => occaType
  implicit none

  private :: from_logical1, from_logical4, from_logical8, push

  interface occaInt
    type(occaType) function occaInt8(value) bind(C, name="occaInt8")
      import
      integer(c_int8_t), value :: value
    end function
    type(occaType) function occaInt16(value) bind(C, name="occaInt16")
      import
      integer(c_int16_t), value :: value
    end function
    type(occaType) function occaInt32(value) bind(C, name="occaInt32")
      import
      integer(c_int32_t), value :: value
    end function
    type(occaType) function occaInt64(value) bind(C, name="occaInt64")
      import
      integer(c_int64_t), value :: value
    end function
  end interface

  interface occaReal
    type(occaType) function occaFloat(value) bind(C, name="occaFloat")
      import
      real(c_float), value :: value
    end function
    type(occaType) function occaDouble(value) bind(C, name="occaDouble")
      import
      real(c_double), value :: value
    end function
  end interface

  interface occaBool
    module procedure from_logical1, from_logical4, from_logical8
  end interface

  ! Values.
  interface
    logical(c_bool) function occaIsUndefined(value) bind(C, name="occaIsUndefined")
      import
      type(occaType), value :: value
    end function
    logical(c_bool) function occaIsDefault(value) bind(C, name="occaIsDefault")
      import
      type(occaType), value :: value
    end function
    type(occaType) function occaPtr(value) bind(C, name="occaPtr")
      import
      type(c_ptr), value :: value
    end function
    type(occaType) function occaStruct(value, bytes) bind(C, name="occaStruct")
      import
      type(c_ptr), value :: value
      integer(occaUDim_t), value :: bytes
    end function
    type(occaType) function occaString(str) bind(C, name="occaString")
      import
      character(kind=c_char), intent(in) :: str(*)
    end function
    subroutine occaFree(value) bind(C, name="occaFree")
      import
      type(occaType), intent(inout) :: value
    end subroutine
  end interface

  ! The default device.
  interface
    type(occaType) function occaSettings() bind(C, name="occaSettings")
      import
    end function
    type(occaType) function occaHost() bind(C, name="occaHost")
      import
    end function
    type(occaType) function occaGetDevice() bind(C, name="occaGetDevice")
      import
    end function
    type(occaType) function occaDeviceProperties() bind(C, name="occaDeviceProperties")
      import
    end function
    type(occaType) function occaGetStream() bind(C, name="occaGetStream")
      import
    end function
    type(occaType) function occaTagStream() bind(C, name="occaTagStream")
      import
    end function
    type(occaType) function occaCreateJson() bind(C, name="occaCreateJson")
      import
    end function
    type(occaType) function occaCreateProperties() bind(C, name="occaCreateProperties")
      import
    end function
    pure subroutine occaPrintModeInfo() bind(C, name="occaPrintModeInfo")
    end subroutine
    subroutine occaFinish() bind(C, name="occaFinish")
    end subroutine
    subroutine occaSetDeviceFromString(info) bind(C, name="occaSetDeviceFromString")
      import
      character(kind=c_char), intent(in) :: info(*)
    end subroutine
    type(occaType) function occaCreateStream(props) bind(C, name="occaCreateStream")
      import
      type(occaType), value :: props
    end function
    subroutine occaSetStream(stream) bind(C, name="occaSetStream")
      import
      type(occaType), value :: stream
    end subroutine
    subroutine occaStreamFinish(stream) bind(C, name="occaStreamFinish")
      import
      type(occaType), value :: stream
    end subroutine
    subroutine occaWaitForTag(tag) bind(C, name="occaWaitForTag")
      import
      type(occaType), value :: tag
    end subroutine
    real(c_double) function occaTimeBetweenTags(startTag, endTag) bind(C, name="occaTimeBetweenTags")
      import
      type(occaType), value :: startTag, endTag
    end function
    type(occaType) function occaBuildKernel(filename, kernelName, props) bind(C, name="occaBuildKernel")
      import
      character(kind=c_char), intent(in) :: filename(*), kernelName(*)
      type(occaType), value :: props
    end function
    type(occaType) function occaBuildKernelFromBinary(filename, kernelName, props) &
        bind(C, name="occaBuildKernelFromBinary")
      import
      character(kind=c_char), intent(in) :: filename(*), kernelName(*)
      type(occaType), value :: props
    end function
    type(occaType) function occaBuildKernelFromString(str, kernelName, props) bind(C, name="occaBuildKernelFromString")
      import
      character(kind=c_char), intent(in) :: str(*), kernelName(*)
      type(occaType), value :: props
    end function
    type(occaType) function occaMalloc(bytes, src, props) bind(C, name="occaMalloc")
      import
      integer(occaUDim_t), value :: bytes
      type(c_ptr), value :: src
      type(occaType), value :: props
    end function
    type(occaType) function occaTypedMalloc(entries, type, src, props) bind(C, name="occaTypedMalloc")
      import
      integer(occaUDim_t), value :: entries
      type(occaType), value :: type, props
      type(c_ptr), value :: src
    end function
  end interface

  ! Devices.
  interface
    type(occaType) function occaCreateDevice(info) bind(C, name="occaCreateDevice")
      import
      type(occaType), value :: info
    end function
    type(occaType) function occaCreateDeviceFromString(info) bind(C, name="occaCreateDeviceFromString")
      import
      character(kind=c_char), intent(in) :: info(*)
    end function
    type(c_ptr) function occaDeviceMode(device) bind(C, name="occaDeviceMode")
      import
      type(occaType), value :: device
    end function
    logical(c_bool) function occaDeviceIsInitialized(device) bind(C, name="occaDeviceIsInitialized")
      import
      type(occaType), value :: device
    end function
    logical(c_bool) function occaDeviceHasSeparateMemorySpace(device) bind(C, name="occaDeviceHasSeparateMemorySpace")
      import
      type(occaType), value :: device
    end function
    type(occaType) function occaDeviceGetProperties(device) bind(C, name="occaDeviceGetProperties")
      import
      type(occaType), value :: device
    end function
    type(occaType) function occaDeviceGetKernelProperties(device) bind(C, name="occaDeviceGetKernelProperties")
      import
      type(occaType), value :: device
    end function
    type(occaType) function occaDeviceGetMemoryProperties(device) bind(C, name="occaDeviceGetMemoryProperties")
      import
      type(occaType), value :: device
    end function
    type(occaType) function occaDeviceGetStreamProperties(device) bind(C, name="occaDeviceGetStreamProperties")
      import
      type(occaType), value :: device
    end function
    type(occaType) function occaDeviceGetStream(device) bind(C, name="occaDeviceGetStream")
      import
      type(occaType), value :: device
    end function
    type(occaType) function occaDeviceTagStream(device) bind(C, name="occaDeviceTagStream")
      import
      type(occaType), value :: device
    end function
    integer(occaUDim_t) function occaDeviceMemorySize(device) bind(C, name="occaDeviceMemorySize")
      import
      type(occaType), value :: device
    end function
    integer(occaUDim_t) function occaDeviceMemoryAllocated(device) bind(C, name="occaDeviceMemoryAllocated")
      import
      type(occaType), value :: device
    end function
    subroutine occaSetDevice(device) bind(C, name="occaSetDevice")
      import
      type(occaType), value :: device
    end subroutine
    subroutine occaDeviceFinish(device) bind(C, name="occaDeviceFinish")
      import
      type(occaType), value :: device
    end subroutine
    subroutine occaDeviceFinishAll(device) bind(C, name="occaDeviceFinishAll")
      import
      type(occaType), value :: device
    end subroutine
    type(occaType) function occaDeviceCreateStream(device, props) bind(C, name="occaDeviceCreateStream")
      import
      type(occaType), value :: device, props
    end function
    subroutine occaDeviceSetStream(device, stream) bind(C, name="occaDeviceSetStream")
      import
      type(occaType), value :: device, stream
    end subroutine
    subroutine occaDeviceWaitForTag(device, tag) bind(C, name="occaDeviceWaitForTag")
      import
      type(occaType), value :: device, tag
    end subroutine
    real(c_double) function occaDeviceTimeBetweenTags(device, startTag, endTag) &
        bind(C, name="occaDeviceTimeBetweenTags")
      import
      type(occaType), value :: device, startTag, endTag
    end function
    type(occaType) function occaDeviceBuildKernel(device, filename, kernelName, props) &
        bind(C, name="occaDeviceBuildKernel")
      import
      type(occaType), value :: device, props
      character(kind=c_char), intent(in) :: filename(*), kernelName(*)
    end function
    type(occaType) function occaDeviceBuildKernelFromBinary(device, filename, kernelName, props) &
        bind(C, name="occaDeviceBuildKernelFromBinary")
      import
      type(occaType), value :: device, props
      character(kind=c_char), intent(in) :: filename(*), kernelName(*)
    end function
    type(occaType) function occaDeviceBuildKernelFromString(device, str, kernelName, props) &
        bind(C, name="occaDeviceBuildKernelFromString")
      import
      type(occaType), value :: device, props
      character(kind=c_char), intent(in) :: str(*), kernelName(*)
    end function
    type(occaType) function occaDeviceMalloc(device, bytes, src, props) bind(C, name="occaDeviceMalloc")
      import
      type(occaType), value :: device, props
      integer(occaUDim_t), value :: bytes
      type(c_ptr), value :: src
    end function
    type(occaType) function occaDeviceTypedMalloc(device, entries, dtype, src, props) &
        bind(C, name="occaDeviceTypedMalloc")
      import
      type(occaType), value :: device, dtype, props
      integer(occaUDim_t), value :: entries
      type(c_ptr), value :: src
    end function
  end interface

  ! Memory. Sizes and copies count in the dialect of the installed prefix.
  interface
    logical(c_bool) function occaMemoryIsInitialized(memory) bind(C, name="occaMemoryIsInitialized")
      import
      type(occaType), value :: memory
    end function
    integer(occaUDim_t) function occaMemorySize(memory) bind(C, name="occaMemorySize")
      import
      type(occaType), value :: memory
    end function
    type(occaType) function occaMemoryGetDevice(memory) bind(C, name="occaMemoryGetDevice")
      import
      type(occaType), value :: memory
    end function
    type(occaType) function occaMemoryGetProperties(memory) bind(C, name="occaMemoryGetProperties")
      import
      type(occaType), value :: memory
    end function
    type(occaType) function occaMemoryClone(memory) bind(C, name="occaMemoryClone")
      import
      type(occaType), value :: memory
    end function
    type(c_ptr) function okl_memory_pointer(memory) bind(C, name="occaMemoryPtr")
      import
      type(occaType), value :: memory
    end function
    type(occaType) function occaMemorySlice(memory, offset, bytes) bind(C, name="occaMemorySlice")
      import
      type(occaType), value :: memory
      integer(occaUDim_t), value :: offset, bytes
    end function
    subroutine occaMemoryDetach(memory) bind(C, name="occaMemoryDetach")
      import
      type(occaType), value :: memory
    end subroutine
    subroutine occaCopyMemToMem(dest, src, bytes, destOffset, srcOffset, props) bind(C, name="occaCopyMemToMem")
      import
      type(occaType), value :: dest, src, props
      integer(occaUDim_t), value :: bytes, destOffset, srcOffset
    end subroutine
    subroutine occaCopyPtrToMem(dest, src, bytes, offset, props) bind(C, name="occaCopyPtrToMem")
      import
      type(occaType), value :: dest, props
      type(c_ptr), value :: src
      integer(occaUDim_t), value :: bytes, offset
    end subroutine
    subroutine occaCopyMemToPtr(dest, src, bytes, offset, props) bind(C, name="occaCopyMemToPtr")
      import
      type(c_ptr), value :: dest
      type(occaType), value :: src, props
      integer(occaUDim_t), value :: bytes, offset
    end subroutine
    type(occaType) function occaWrapCpuMemory(device, ptr, bytes, props) bind(C, name="occaWrapCpuMemory")
      import
      type(occaType), value :: device, props
      type(c_ptr), value :: ptr
      integer(occaUDim_t), value :: bytes
    end function
  end interface

  ! Kernels.
  interface
    logical(c_bool) function occaKernelIsInitialized(kernel) bind(C, name="occaKernelIsInitialized")
      import
      type(occaType), value :: kernel
    end function
    type(occaType) function occaKernelGetProperties(kernel) bind(C, name="occaKernelGetProperties")
      import
      type(occaType), value :: kernel
    end function
    type(occaType) function occaKernelGetDevice(kernel) bind(C, name="occaKernelGetDevice")
      import
      type(occaType), value :: kernel
    end function
    type(c_ptr) function occaKernelName(kernel) bind(C, name="occaKernelName")
      import
      type(occaType), value :: kernel
    end function
    type(c_ptr) function occaKernelSourceFilename(kernel) bind(C, name="occaKernelSourceFilename")
      import
      type(occaType), value :: kernel
    end function
    type(c_ptr) function occaKernelBinaryFilename(kernel) bind(C, name="occaKernelBinaryFilename")
      import
      type(occaType), value :: kernel
    end function
    type(c_ptr) function occaKernelHash(kernel) bind(C, name="occaKernelHash")
      import
      type(occaType), value :: kernel
    end function
    type(c_ptr) function occaKernelFullHash(kernel) bind(C, name="occaKernelFullHash")
      import
      type(occaType), value :: kernel
    end function
    integer(c_int) function occaKernelMaxDims(kernel) bind(C, name="occaKernelMaxDims")
      import
      type(occaType), value :: kernel
    end function
    type(occaDim) function occaKernelMaxOuterDims(kernel) bind(C, name="occaKernelMaxOuterDims")
      import
      type(occaType), value :: kernel
    end function
    type(occaDim) function occaKernelMaxInnerDims(kernel) bind(C, name="occaKernelMaxInnerDims")
      import
      type(occaType), value :: kernel
    end function
    subroutine occaKernelSetRunDims(kernel, outerDims, innerDims) bind(C, name="occaKernelSetRunDims")
      import
      type(occaType), value :: kernel
      type(occaDim), value :: outerDims, innerDims
    end subroutine
    subroutine occaKernelPushArg(kernel, arg) bind(C, name="occaKernelPushArg")
      import
      type(occaType), value :: kernel, arg
    end subroutine
    subroutine occaKernelClearArgs(kernel) bind(C, name="occaKernelClearArgs")
      import
      type(occaType), value :: kernel
    end subroutine
    subroutine occaKernelRunFromArgs(kernel) bind(C, name="occaKernelRunFromArgs")
      import
      type(occaType), value :: kernel
    end subroutine
  end interface

  ! Dtypes.
  interface
    type(occaType) function occaCreateDtype(name, bytes) bind(C, name="occaCreateDtype")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: bytes
    end function
    type(occaType) function occaCreateDtypeTuple(dtype, size) bind(C, name="occaCreateDtypeTuple")
      import
      type(occaType), value :: dtype
      integer(c_int), value :: size
    end function
    type(c_ptr) function occaDtypeName(dtype) bind(C, name="occaDtypeName")
      import
      type(occaType), value :: dtype
    end function
    integer(c_int) function occaDtypeBytes(dtype) bind(C, name="occaDtypeBytes")
      import
      type(occaType), value :: dtype
    end function
    subroutine occaDtypeRegisterType(dtype) bind(C, name="occaDtypeRegisterType")
      import
      type(occaType), value :: dtype
    end subroutine
    logical(c_bool) function occaDtypeIsRegistered(dtype) bind(C, name="occaDtypeIsRegistered")
      import
      type(occaType), value :: dtype
    end function
    subroutine occaDtypeAddField(dtype, field, fieldType) bind(C, name="occaDtypeAddField")
      import
      type(occaType), value :: dtype, fieldType
      character(kind=c_char), intent(in) :: field(*)
    end subroutine
    logical(c_bool) function occaDtypesAreEqual(a, b) bind(C, name="occaDtypesAreEqual")
      import
      type(occaType), value :: a, b
    end function
    logical(c_bool) function occaDtypesMatch(a, b) bind(C, name="occaDtypesMatch")
      import
      type(occaType), value :: a, b
    end function
    type(occaType) function occaDtypeFromJson(json) bind(C, name="occaDtypeFromJson")
      import
      type(occaType), value :: json
    end function
    type(occaType) function occaDtypeFromJsonString(str) bind(C, name="occaDtypeFromJsonString")
      import
      character(kind=c_char), intent(in) :: str(*)
    end function
    type(occaType) function occaDtypeToJson(dtype) bind(C, name="occaDtypeToJson")
      import
      type(occaType), value :: dtype
    end function
  end interface

  ! JSON.
  interface
    type(occaType) function occaJsonParse(c) bind(C, name="occaJsonParse")
      import
      character(kind=c_char), intent(in) :: c(*)
    end function
    type(occaType) function occaCreatePropertiesFromString(c) bind(C, name="occaCreatePropertiesFromString")
      import
      character(kind=c_char), intent(in) :: c(*)
    end function
    type(occaType) function occaJsonRead(filename) bind(C, name="occaJsonRead")
      import
      character(kind=c_char), intent(in) :: filename(*)
    end function
    subroutine occaJsonWrite(j, filename) bind(C, name="occaJsonWrite")
      import
      type(occaType), value :: j
      character(kind=c_char), intent(in) :: filename(*)
    end subroutine
    type(c_ptr) function occaJsonDump(j, indent) bind(C, name="occaJsonDump")
      import
      type(occaType), value :: j
      integer(c_int), value :: indent
    end function
    logical(c_bool) function occaJsonIsBoolean(j) bind(C, name="occaJsonIsBoolean")
      import
      type(occaType), value :: j
    end function
    logical(c_bool) function occaJsonIsNumber(j) bind(C, name="occaJsonIsNumber")
      import
      type(occaType), value :: j
    end function
    logical(c_bool) function occaJsonIsString(j) bind(C, name="occaJsonIsString")
      import
      type(occaType), value :: j
    end function
    logical(c_bool) function occaJsonIsArray(j) bind(C, name="occaJsonIsArray")
      import
      type(occaType), value :: j
    end function
    logical(c_bool) function occaJsonIsObject(j) bind(C, name="occaJsonIsObject")
      import
      type(occaType), value :: j
    end function
    logical(c_bool) function occaJsonGetBoolean(j) bind(C, name="occaJsonGetBoolean")
      import
      type(occaType), value :: j
    end function
    subroutine occaJsonCastToBoolean(j) bind(C, name="occaJsonCastToBoolean")
      import
      type(occaType), value :: j
    end subroutine
    subroutine occaJsonCastToNumber(j) bind(C, name="occaJsonCastToNumber")
      import
      type(occaType), value :: j
    end subroutine
    subroutine occaJsonCastToString(j) bind(C, name="occaJsonCastToString")
      import
      type(occaType), value :: j
    end subroutine
    subroutine occaJsonCastToArray(j) bind(C, name="occaJsonCastToArray")
      import
      type(occaType), value :: j
    end subroutine
    subroutine occaJsonCastToObject(j) bind(C, name="occaJsonCastToObject")
      import
      type(occaType), value :: j
    end subroutine
    subroutine occaJsonArrayPop(j) bind(C, name="occaJsonArrayPop")
      import
      type(occaType), value :: j
    end subroutine
    subroutine occaJsonArrayClear(j) bind(C, name="occaJsonArrayClear")
      import
      type(occaType), value :: j
    end subroutine
    type(occaType) function occaJsonGetNumber(j, type) bind(C, name="occaJsonGetNumber")
      import
      type(occaType), value :: j
      integer(c_int), value :: type
    end function
    type(c_ptr) function occaJsonGetString(j) bind(C, name="occaJsonGetString")
      import
      type(occaType), value :: j
    end function
    type(occaType) function occaJsonObjectGet(j, key, defaultValue) bind(C, name="occaJsonObjectGet")
      import
      type(occaType), value :: j, defaultValue
      character(kind=c_char), intent(in) :: key(*)
    end function
    type(occaType) function occaPropertiesGet(j, key, defaultValue) bind(C, name="occaPropertiesGet")
      import
      type(occaType), value :: j, defaultValue
      character(kind=c_char), intent(in) :: key(*)
    end function
    subroutine occaJsonObjectSet(j, key, value) bind(C, name="occaJsonObjectSet")
      import
      type(occaType), value :: j, value
      character(kind=c_char), intent(in) :: key(*)
    end subroutine
    subroutine occaPropertiesSet(j, key, value) bind(C, name="occaPropertiesSet")
      import
      type(occaType), value :: j, value
      character(kind=c_char), intent(in) :: key(*)
    end subroutine
    logical(c_bool) function occaJsonObjectHas(j, key) bind(C, name="occaJsonObjectHas")
      import
      type(occaType), value :: j
      character(kind=c_char), intent(in) :: key(*)
    end function
    logical(c_bool) function occaPropertiesHas(j, key) bind(C, name="occaPropertiesHas")
      import
      type(occaType), value :: j
      character(kind=c_char), intent(in) :: key(*)
    end function
    integer(c_int) function occaJsonArraySize(j) bind(C, name="occaJsonArraySize")
      import
      type(occaType), value :: j
    end function
    type(occaType) function occaJsonArrayGet(j, index) bind(C, name="occaJsonArrayGet")
      import
      type(occaType), value :: j
      integer(c_int), value :: index
    end function
    subroutine occaJsonArrayPush(j, value) bind(C, name="occaJsonArrayPush")
      import
      type(occaType), value :: j, value
    end subroutine
    subroutine occaJsonArrayInsert(j, index, value) bind(C, name="occaJsonArrayInsert")
      import
      type(occaType), value :: j, value
      integer(c_int), value :: index
    end subroutine
  end interface

contains

  type(occaType) function from_logical1(val)
    logical(kind=1), intent(in) :: val
    from_logical1 = merge(occaTrue, occaFalse, val)
  end function

  type(occaType) function from_logical4(val)
    logical(kind=4), intent(in) :: val
    from_logical4 = merge(occaTrue, occaFalse, val)
  end function

  type(occaType) function from_logical8(val)
    logical(kind=8), intent(in) :: val
    from_logical8 = merge(occaTrue, occaFalse, val)
  end function

  ! OCCA's binding has a second argument, which has no meaning.
  type(c_ptr) function occaMemoryPtr(memory, props)
    type(occaMemory), intent(in) :: memory
    type(occaJson), intent(in), optional :: props

    if (present(props)) continue
    occaMemoryPtr = okl_memory_pointer(memory)
  end function

  subroutine occaKernelRun(kernel, arg01, arg02, arg03, arg04, arg05, arg06, arg07, arg08, arg09, arg10, arg11, &
      arg12, arg13, arg14, arg15, arg16, arg17, arg18, arg19, arg20)
    type(occaKernel), intent(in) :: kernel
    type(occaType), intent(in), optional :: arg01, arg02, arg03, arg04, arg05, arg06, arg07, arg08, arg09, arg10, &
        arg11, arg12, arg13, arg14, arg15, arg16, arg17, arg18, arg19, arg20

    call occaKernelRunN(kernel, 20, arg01, arg02, arg03, arg04, arg05, arg06, arg07, arg08, arg09, arg10, arg11, &
        arg12, arg13, arg14, arg15, arg16, arg17, arg18, arg19, arg20)
  end subroutine

  ! Launches with the first argc of the arguments.
  subroutine occaKernelRunN(kernel, argc, arg01, arg02, arg03, arg04, arg05, arg06, arg07, arg08, arg09, arg10, &
      arg11, arg12, arg13, arg14, arg15, arg16, arg17, arg18, arg19, arg20)
    type(occaKernel), intent(in) :: kernel
    integer(c_int), intent(in) :: argc
    type(occaType), intent(in), optional :: arg01, arg02, arg03, arg04, arg05, arg06, arg07, arg08, arg09, arg10, &
        arg11, arg12, arg13, arg14, arg15, arg16, arg17, arg18, arg19, arg20

    call occaKernelClearArgs(kernel)
    if (argc >= 1) call push(kernel, arg01)
    if (argc >= 2) call push(kernel, arg02)
    if (argc >= 3) call push(kernel, arg03)
    if (argc >= 4) call push(kernel, arg04)
    if (argc >= 5) call push(kernel, arg05)
    if (argc >= 6) call push(kernel, arg06)
    if (argc >= 7) call push(kernel, arg07)
    if (argc >= 8) call push(kernel, arg08)
    if (argc >= 9) call push(kernel, arg09)
    if (argc >= 10) call push(kernel, arg10)
    if (argc >= 11) call push(kernel, arg11)
    if (argc >= 12) call push(kernel, arg12)
    if (argc >= 13) call push(kernel, arg13)
    if (argc >= 14) call push(kernel, arg14)
    if (argc >= 15) call push(kernel, arg15)
    if (argc >= 16) call push(kernel, arg16)
    if (argc >= 17) call push(kernel, arg17)
    if (argc >= 18) call push(kernel, arg18)
    if (argc >= 19) call push(kernel, arg19)
    if (argc >= 20) call push(kernel, arg20)
    call occaKernelRunFromArgs(kernel)
  end subroutine

  subroutine push(kernel, arg)
    type(occaKernel), intent(in) :: kernel
    type(occaType), intent(in), optional :: arg

    if (present(arg)) call occaKernelPushArg(kernel, arg)
  end subroutine
end module

! OCCA divides its interface among these modules, and an application may name one.
module occa_base_m
  use occa
end module
module occa_device_m
  use occa
end module
module occa_dtype_m
  use occa
end module
module occa_json_m
  use occa
end module
module occa_kernel_m
  use occa
end module
module occa_memory_m
  use occa
end module
module occa_stream_m
  use occa
end module
module occa_types_m
  use occa
end module
