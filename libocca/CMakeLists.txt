# Builds libocca with cargo and a C++ compiler, by itself or under an application's `add_subdirectory`.

cmake_minimum_required(VERSION 3.18)
project(OCCA LANGUAGES CXX)

set(OCCA_DIALECT elements CACHE STRING "What copies count: elements, as in OCCA 2, or bytes, as in OCCA 1")
set(OCCA_MAX_ARGS 128 CACHE STRING "The most arguments in a call of a kernel")
set(OCCA_CARGO_PROFILE release CACHE STRING "The profile in which the Rust code is built")
set(OCCA_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where the Rust code is built")

if(OCCA_DIALECT STREQUAL "elements")
  set(OKL_COPIES_COUNT_BYTES 0)
  set(OCCA_VERSION 2.0.0)
elseif(OCCA_DIALECT STREQUAL "bytes")
  set(OKL_COPIES_COUNT_BYTES 1)
  set(OCCA_VERSION 1.6.0)
else()
  message(FATAL_ERROR "OCCA_DIALECT must be `elements` or `bytes`, not `${OCCA_DIALECT}`")
endif()

get_directory_property(is_vendored PARENT_DIRECTORY)
if(NOT is_vendored AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(package/toolkits.cmake)

# The Rust code. This folder may be reached through a link, and cargo needs the workspace above the real one.
get_filename_component(real_source_dir "${PROJECT_SOURCE_DIR}" REALPATH)
find_program(OCCA_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)
string(REGEX REPLACE "^dev$" "debug" profile_folder "${OCCA_CARGO_PROFILE}")
set(rust_dir "${OCCA_CARGO_TARGET_DIR}/${profile_folder}")
# Cargo links with the system's C compiler, so the application's compiler and flags must not reach its crates' C code.
add_custom_target(okl_rust
  COMMAND "${CMAKE_COMMAND}" -E env --unset=CC --unset=CFLAGS
          "${OCCA_CARGO}" build --locked --profile "${OCCA_CARGO_PROFILE}" --target-dir "${OCCA_CARGO_TARGET_DIR}"
          -p libocca -p okl
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${rust_dir}/okl" "${PROJECT_BINARY_DIR}/bin/okl"
  BYPRODUCTS "${rust_dir}/libokl_c.a"
  WORKING_DIRECTORY "${real_source_dir}"
  USES_TERMINAL VERBATIM)

configure_file(package/compiledDefines.hpp.in include/occa/defines/compiledDefines.hpp @ONLY)
configure_file(package/occa.in bin/occa @ONLY)
configure_file(package/occa.pc.in package/occa.pc @ONLY)
configure_file(package/OCCAConfig.cmake.in package/OCCAConfig.cmake @ONLY)
configure_file(package/OCCAConfigVersion.cmake.in package/OCCAConfigVersion.cmake @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
add_library(libocca SHARED ${sources})
add_library(OCCA::libocca ALIAS libocca)
add_dependencies(libocca okl_rust)
set_target_properties(libocca PROPERTIES OUTPUT_NAME occa LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_compile_features(libocca PRIVATE cxx_std_11)
# The configured header comes first, in case `make` has left another among the sources.
target_include_directories(libocca PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:include>")
target_link_libraries(libocca PRIVATE "${rust_dir}/libokl_c.a" dl pthread rt util m)
# The Rust library's symbols stay private, so that they cannot clash with another Rust library in the application.
target_link_options(libocca PRIVATE "LINKER:--exclude-libs,libokl_c.a" "LINKER:--gc-sections")

# The Fortran module becomes a part of the library, and its module files lie among the headers.
set(OCCA_FORTRAN_ENABLED 0)
if(OCCA_ENABLE_FORTRAN OR (ENABLE_FORTRAN AND NOT DEFINED OCCA_ENABLE_FORTRAN))
  enable_language(Fortran)
  set(OCCA_FORTRAN_ENABLED 1)
  target_sources(libocca PRIVATE fortran/occa.f90)
  set_target_properties(libocca PROPERTIES Fortran_MODULE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
endif()
if(is_vendored)
  set(OCCA_FORTRAN_ENABLED ${OCCA_FORTRAN_ENABLED} PARENT_SCOPE)
  set(OCCA_FORTRAN_SOURCE "${PROJECT_SOURCE_DIR}/fortran/occa.f90" PARENT_SCOPE)
endif()

add_executable(OCCA::occa IMPORTED GLOBAL)
set_target_properties(OCCA::occa PROPERTIES IMPORTED_LOCATION "${PROJECT_BINARY_DIR}/bin/occa")
add_dependencies(OCCA::occa okl_rust)

install(TARGETS libocca DESTINATION lib)
install(DIRECTORY include/ DESTINATION include PATTERN compiledDefines.hpp EXCLUDE)
install(DIRECTORY "${PROJECT_BINARY_DIR}/include/" DESTINATION include)
install(FILES fortran/occa.f90 DESTINATION share/occa)
install(PROGRAMS "${PROJECT_BINARY_DIR}/bin/occa" "${PROJECT_BINARY_DIR}/bin/okl" DESTINATION bin)
install(FILES "${PROJECT_BINARY_DIR}/package/occa.pc" DESTINATION lib/pkgconfig)
install(FILES "${PROJECT_BINARY_DIR}/package/OCCAConfig.cmake" "${PROJECT_BINARY_DIR}/package/OCCAConfigVersion.cmake"
  DESTINATION lib/cmake/OCCA)
