// Diffusion on a ring that is cut among the ranks. Run it in this folder, with a device's properties as the optional
// argument.

#include <mpi.h>

#include <occa.hpp>

static const int cellsPerRank = 64;
static const int steps = 50;

// Slices count elements in both dialects, so copying whole slices needs no count.
static void exchangeEdges(const occa::memory &field, int rank, int ranks) {
  const int left = (rank + ranks - 1) % ranks;
  const int right = (rank + 1) % ranks;
  double first = 0;
  double last = 0;
  field.slice(1, 1).copyTo(&first);
  field.slice(cellsPerRank, 1).copyTo(&last);
  MPI_Sendrecv_replace(&first, 1, MPI_DOUBLE, left, 0, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(&last, 1, MPI_DOUBLE, right, 0, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  field.slice(0, 1).copyFrom(&last);
  field.slice(cellsPerRank + 1, 1).copyFrom(&first);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // A sine wave keeps its shape, and shrinks by the same factor at each step.
  const double angle = 2 * std::acos(-1.0) / (ranks * cellsPerRank);
  const double decay = std::pow(0.5 + 0.5 * std::cos(angle), steps);
  std::vector<double> initial(cellsPerRank + 2);
  for (int i = 1; i <= cellsPerRank; ++i) {
    initial[i] = std::sin(angle * (rank * cellsPerRank + i));
  }

  occa::device device(std::string(argc > 1 ? argv[1] : "{mode: 'Serial'}"));
  const occa::kernel diffuse = device.buildKernel("kernels.okl", "diffuse", {{"defines/BLOCK", 32}});
  occa::memory before = device.malloc<double>(initial.size(), initial.data());
  occa::memory after = before.clone();
  for (int step = 0; step < steps; ++step) {
    exchangeEdges(before, rank, ranks);
    diffuse(cellsPerRank, before, after);
    before.swap(after);
  }

  std::vector<double> result(initial.size());
  before.copyTo(result.data());
  int wrongCells = 0;
  for (int i = 1; i <= cellsPerRank; ++i) {
    const bool isClose = std::abs(result[i] - decay * initial[i]) < 1e-12;
    wrongCells += isClose ? 0 : 1;
  }
  MPI_Allreduce(MPI_IN_PLACE, &wrongCells, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    std::cout << wrongCells << " wrong cells on " << ranks << " ranks\n";
  }
  MPI_Finalize();
  return wrongCells == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
