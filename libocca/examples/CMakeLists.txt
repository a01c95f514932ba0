# Builds the examples as an application would: against a prefix in CMAKE_PREFIX_PATH, or with a vendored libocca.

cmake_minimum_required(VERSION 3.18)
project(examples LANGUAGES C CXX Fortran)

option(VENDORED "Build libocca as a part of this project" OFF)
if(VENDORED)
  set(OCCA_ENABLE_FORTRAN ON)
  add_subdirectory(.. libocca)
else()
  find_package(OCCA REQUIRED)
endif()

add_executable(axpy_cpp axpy.cpp)
target_link_libraries(axpy_cpp PRIVATE OCCA::libocca)

add_executable(axpy_c axpy.c)
target_link_libraries(axpy_c PRIVATE OCCA::libocca)

add_executable(axpy_fortran axpy.f90)
target_link_libraries(axpy_fortran PRIVATE OCCA::libocca)
if(NOT OCCA_FORTRAN_ENABLED)
  target_sources(axpy_fortran PRIVATE "${OCCA_FORTRAN_SOURCE}")
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  add_executable(diffusion_mpi diffusion_mpi.cpp)
  target_link_libraries(diffusion_mpi PRIVATE OCCA::libocca MPI::MPI_CXX)
endif()
