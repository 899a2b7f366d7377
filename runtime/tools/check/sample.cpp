#include "runtime/tools/check/sample.h"

#include <unistd.h>

#include <random>

#include "runtime/call/describe.h"
#include "runtime/call/signature.h"
#include "runtime/support/errors.h"
#include "runtime/support/parallel.h"

namespace tw::runtime {
namespace {

/// Each stretch of a tensor has its own generator, so that cores can share the work.
void fill_normal(HostTensor& tensor, std::uint64_t seed, std::uint64_t tensor_index) {
  constexpr std::int64_t stretch = 1 << 18;
  const std::int64_t size = tensor.size();
  parallel_for((size + stretch - 1) / stretch, [&](std::int64_t part) {
    std::seed_seq seeds{seed, seed >> 32, tensor_index, static_cast<std::uint64_t>(part)};
    std::mt19937 random(seeds);
    std::normal_distribution<float> normal;
    for (std::int64_t i = part * stretch; i < std::min(size, (part + 1) * stretch); ++i) tensor.set(i, normal(random));
  });
}

/// Allocating too much would not fail: the system would kill the process once the pages were touched.
void require_room(const Kernel& kernel, const Problem& problem) {
  constexpr double gibibyte = 1 << 30;
  double bytes = 0;
  for (const TensorInfo& tensor : kernel.tensors) {
    if (!is_present(tensor, problem.variant)) continue;
    const TensorType type = type_of(kernel, problem, tensor.name);
    bytes += static_cast<double>(element_count(type.shape)) * (size_of(type.dtype) + 8);
  }
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes > memory) {
    bad_input("the tensors of ", kernel.name, " at ", describe(kernel, problem), " and their float64 copies need ",
              static_cast<std::int64_t>(bytes / gibibyte) + 1, " GiB, but this host has ",
              static_cast<std::int64_t>(memory / gibibyte));
  }
}

}  // namespace

Tensors sample_inputs(const Kernel& kernel, const Problem& problem, std::uint64_t seed) {
  require_room(kernel, problem);
  SampleArgs args{.problem = problem, .random = std::mt19937_64(seed)};
  for (std::size_t i = 0; i < kernel.tensors.size(); ++i) {
    const TensorInfo& info = kernel.tensors[i];
    if (info.access == Access::Out || !is_present(info, problem.variant)) continue;
    const TensorType type = type_of(kernel, problem, info.name);
    HostTensor& tensor = args.tensors[info.name] = HostTensor(type.dtype, type.shape);
    if (is_float(type.dtype)) fill_normal(tensor, seed, i);
  }
  if (kernel.prepare) kernel.prepare(args);
  return std::move(args.tensors);
}

}  // namespace tw::runtime
