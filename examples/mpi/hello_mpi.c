// Point-to-point, collective and one-sided MPI on any number of ranks, with every word checked.
//
//   mpicc hello_mpi.c -o hello_mpi
//   belfry run --spread -- mpirun -n 2 ./hello_mpi
//
// MPI ends the job when one of its calls fails, so their results are not looked at.
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// In 32-bit words. A short message travels in a Send, and a long one by RDMA after a handshake.
enum { kLongest = 65537, kBlock = 1000 };
static const int kLengths[] = {1, 61, 2000, kLongest};

enum Step { kRing = 1, kBroadcast, kAllToAll, kReduce, kPut, kGet };

static int rank;
static int ranks;

// Differs for each step, sender and position, so that stale or misplaced data is noticed.
static uint32_t WordOf(enum Step step, int sender, int index) {
  return 2654435761U * (uint32_t)(index + 1) + ((uint32_t)step << 24) + ((uint32_t)sender << 16);
}

static void Fill(uint32_t* words, enum Step step, int sender, int first, int count) {
  for (int i = 0; i < count; ++i) words[i] = WordOf(step, sender, first + i);
}

static void Expect(const char* what, int index, uint32_t found, uint32_t expected) {
  if (found == expected) return;
  fprintf(stderr, "rank %d: %s: word %d is %#x, not %#x\n", rank, what, index, found, expected);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void Check(const char* what, const uint32_t* words, enum Step step, int sender, int first,
                  int count) {
  for (int i = 0; i < count; ++i) Expect(what, i, words[i], WordOf(step, sender, first + i));
}

static void Passed(const char* what) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("%s: ok\n", what);
}

static int Next(void) { return (rank + 1) % ranks; }
static int Previous(void) { return (rank + ranks - 1) % ranks; }

static void PointToPoint(uint32_t* out, uint32_t* in) {
  for (size_t i = 0; i < sizeof kLengths / sizeof *kLengths; ++i) {
    const int length = kLengths[i];
    Fill(out, kRing, rank, length, length);
    MPI_Sendrecv(out, length, MPI_UINT32_T, Next(), 0, in, length, MPI_UINT32_T, Previous(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    Check("send", in, kRing, Previous(), length, length);
  }
  Passed("point to point, 4 B to 256 KiB");
}

static void Collectives(uint32_t* out, uint32_t* in) {
  if (rank == 0) Fill(in, kBroadcast, 0, 0, kBlock);
  MPI_Bcast(in, kBlock, MPI_UINT32_T, 0, MPI_COMM_WORLD);
  Check("broadcast", in, kBroadcast, 0, 0, kBlock);

  Fill(out, kAllToAll, rank, 0, ranks * kBlock);
  MPI_Alltoall(out, kBlock, MPI_UINT32_T, in, kBlock, MPI_UINT32_T, MPI_COMM_WORLD);
  for (int sender = 0; sender < ranks; ++sender) {
    Check("all to all", in + (size_t)sender * kBlock, kAllToAll, sender, rank * kBlock, kBlock);
  }

  Fill(out, kReduce, rank, 0, kBlock);
  MPI_Allreduce(out, in, kBlock, MPI_UINT32_T, MPI_BXOR, MPI_COMM_WORLD);
  for (int i = 0; i < kBlock; ++i) {
    uint32_t expected = 0;
    for (int sender = 0; sender < ranks; ++sender) expected ^= WordOf(kReduce, sender, i);
    Expect("reduction", i, in[i], expected);
  }
  Passed("broadcast, all to all, reduction");
}

// Each rank's window holds a counter, a block that its neighbour writes and one that it reads.
static void OneSided(uint32_t* out, uint32_t* in) {
  struct Window {
    uint64_t counter;
    uint32_t written[kBlock];
    uint32_t read[kBlock];
  }* own = calloc(1, sizeof *own);
  Fill(own->read, kGet, rank, 0, kBlock);
  Fill(out, kPut, rank, 0, kBlock);
  const uint64_t addend = (uint64_t)rank + 1;

  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(own, sizeof *own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, kBlock, MPI_UINT32_T, Next(), offsetof(struct Window, written), kBlock, MPI_UINT32_T,
          window);
  MPI_Get(in, kBlock, MPI_UINT32_T, Next(), offsetof(struct Window, read), kBlock, MPI_UINT32_T,
          window);
  MPI_Accumulate(&addend, 1, MPI_UINT64_T, 0, offsetof(struct Window, counter), 1, MPI_UINT64_T,
                 MPI_SUM, window);
  MPI_Win_fence(0, window);

  Check("put", own->written, kPut, Previous(), 0, kBlock);
  Check("get", in, kGet, Next(), 0, kBlock);
  if (rank == 0)
    Expect("accumulate", 0, (uint32_t)own->counter, (uint32_t)(ranks * (ranks + 1) / 2));
  MPI_Win_free(&window);
  free(own);
  Passed("put, get, accumulate");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const size_t words = kLongest + (size_t)ranks * kBlock;
  uint32_t* const out = calloc(words, sizeof *out);
  uint32_t* const in = calloc(words, sizeof *in);

  PointToPoint(out, in);
  Collectives(out, in);
  OneSided(out, in);
  if (rank == 0) printf("%d ranks: every word checked\n", ranks);

  MPI_Finalize();
  free(out);
  free(in);
  return 0;
}
