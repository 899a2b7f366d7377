// A case's tensors on the GPU at full size, in enough copies that a call never finds its data in L2.
#pragma once

#include <string>
#include <vector>

#include "runtime/tools/tune/case.h"
#include "runtime/tools/tune/worker/remote_gpu.h"

namespace tw::tuning {

class Workload {
 public:
  /// All three must outlive it. `inputs` is only read.
  Workload(const RemoteGpu& gpu, const Case& tuned, const Tensors& inputs);

  /// Microseconds for one call, after a write that empties L2.
  double time_once(const runtime::Executable& program);
  /// Microseconds a call, for each of several runs of calls. `pace` is about how long one call takes.
  std::vector<double> time(const runtime::Executable& program, double pace, int samples);

  /// Runs the program on fresh tensors, and keeps its outputs for `difference`.
  void keep_outputs(const runtime::Executable& program);
  /// Runs the program on fresh tensors. Returns how its outputs differ from those kept; empty where they agree.
  std::string difference(const runtime::Executable& program);

 private:
  struct Placed {
    TensorInfo info;
    TensorType type;
    std::size_t offset = 0;  ///< In one copy.
    runtime::Memory kept;
  };

  std::vector<runtime::BoundPlan> bind(const runtime::Executable& program, int copies);
  void run_fresh(const runtime::Executable& program);

  const RemoteGpu& gpu_;
  const Case& case_;
  const Tensors& inputs_;
  std::vector<Placed> tensors_;
  std::size_t copy_bytes_ = 0;
  int copies_ = 1;
  runtime::Memory memory_;
  runtime::Memory workspace_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace tw::tuning
