! The Fortran module: its constants must equal the library's, and its interfaces must match the functions.
program bindings
  use occa
  implicit none

  call constants_agree()
  call strings_and_json_cross()
  call a_launch_takes_twenty_arguments()

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what

    if (.not. holds) then
      print *, "failed: ", what
      error stop
    end if
  end subroutine

  subroutine check_names(names, dtypes)
    character(len=*), intent(in) :: names
    type(occaDtype), intent(in) :: dtypes(:)
    character(len=:), allocatable :: found
    integer :: i

    found = ""
    do i = 1, size(dtypes)
      found = found // C_F_str(occaDtypeName(dtypes(i))) // " "
    end do
    call check(found == names, names)
  end subroutine

  subroutine check_vectors(name, dtypes)
    character(len=*), intent(in) :: name
    type(occaDtype), intent(in) :: dtypes(3)

    call check_names(name // "2 " // name // "3 " // name // "4", dtypes)
  end subroutine

  subroutine constants_agree()
    type(occaType) :: values(5)

    call check_names("none void byte bool", [occaDtypeNone, occaDtypeVoid, occaDtypeByte, occaDtypeBool])
    call check_names("char short int long", [occaDtypeChar, occaDtypeShort, occaDtypeInt, occaDtypeLong])
    call check_names("char short int long", [occaDtypeInt8, occaDtypeInt16, occaDtypeInt32, occaDtypeInt64])
    call check_names("char short int long", [occaDtypeUint8, occaDtypeUint16, occaDtypeUint32, occaDtypeUint64])
    call check_names("float double", [occaDtypeFloat, occaDtypeDouble])
    call check_vectors("char", [occaDtypeChar2, occaDtypeChar3, occaDtypeChar4])
    call check_vectors("uchar", [occaDtypeUchar2, occaDtypeUchar3, occaDtypeUchar4])
    call check_vectors("short", [occaDtypeShort2, occaDtypeShort3, occaDtypeShort4])
    call check_vectors("ushort", [occaDtypeUshort2, occaDtypeUshort3, occaDtypeUshort4])
    call check_vectors("int", [occaDtypeInt2, occaDtypeInt3, occaDtypeInt4])
    call check_vectors("uint", [occaDtypeUint2, occaDtypeUint3, occaDtypeUint4])
    call check_vectors("long", [occaDtypeLong2, occaDtypeLong3, occaDtypeLong4])
    call check_vectors("ulong", [occaDtypeUlong2, occaDtypeUlong3, occaDtypeUlong4])
    call check_vectors("float", [occaDtypeFloat2, occaDtypeFloat3, occaDtypeFloat4])
    call check_vectors("double", [occaDtypeDouble2, occaDtypeDouble3, occaDtypeDouble4])

    values = [occaInt(1_c_int16_t), occaReal(1.0d0), occaHost(), occaGetStream(), occaSettings()]
    call check(all(values%type == [OCCA_C_INT16, OCCA_C_DOUBLE, OCCA_C_DEVICE, OCCA_C_STREAM, OCCA_C_JSON]), "tags")
    call check(logical(occaIsDefault(occaDefault)), "occaDefault")
    call check(logical(occaIsUndefined(occaUndefined)), "occaUndefined")
  end subroutine

  subroutine strings_and_json_cross()
    type(occaJson) :: json

    json = occaCreateJson()
    call occaJsonObjectSet(json, F_C_str("a/text  "), occaString(F_C_str("hello")))
    call occaJsonObjectSet(json, F_C_str("flag"), occaBool(.true.))
    call check(C_F_str(occaJsonGetString(occaJsonObjectGet(json, F_C_str("a/text"), occaNull))) == "hello", "text")
    call check(logical(occaJsonGetBoolean(occaJsonObjectGet(json, F_C_str("flag"), occaNull))), "flag")
    call check(len(C_F_str(c_null_ptr)) == 0, "a null string")
    call occaFree(json)
  end subroutine

  subroutine a_launch_takes_twenty_arguments()
    character(len=*), parameter :: source = &
        "@kernel void keep(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l, " // &
        "                  int m, int n, int o, int p, int q, int r, int s, int *out) {" // &
        "  for (int once = 0; once < 1; ++once; @tile(1, @outer, @inner)) {" // &
        "    const int all[19] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s};" // &
        "    for (int at = 0; at < 19; ++at) out[at] = all[at];" // &
        "  }" // &
        "}"
    type(occaKernel) :: keep
    type(occaMemory) :: out, duplicate
    type(occaType) :: n(19)
    integer(c_int), pointer :: kept(:)
    integer :: i

    keep = occaBuildKernelFromString(F_C_str(source), F_C_str("keep"), occaDefault)
    out = occaTypedMalloc(19_occaUDim_t, occaDtypeInt, c_null_ptr, occaDefault)
    duplicate = occaMemoryClone(out)
    n = [(occaInt(i), i = 1, 19)]
    call occaKernelRun(keep, n(1), n(2), n(3), n(4), n(5), n(6), n(7), n(8), n(9), n(10), n(11), n(12), n(13), &
        n(14), n(15), n(16), n(17), n(18), n(19), out)
    call occaCopyMemToMem(duplicate, out, occaAllBytes, 0_occaUDim_t, 0_occaUDim_t, occaDefault)
    call c_f_pointer(occaMemoryPtr(duplicate), kept, [19])
    call check(all(kept == [(i, i = 1, 19)]), "twenty arguments")

    call occaFree(duplicate)
    call occaFree(out)
    call occaFree(keep)
  end subroutine
end program
