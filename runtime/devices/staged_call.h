// One call's host tensors, copied to a device so that any number of configurations can run on them.
//
// Outputs and workspace start as all ones, which is NaN in every floating type, and every buffer lies between
// guard bytes. So an element left unwritten or a store out of bounds shows on the GPU too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/devices/device.h"
#include "tilewright/request.h"

namespace tw::runtime {

class StagedCall {
 public:
  /// `inputs` holds each `In` and `InOut` tensor exactly as `type_of` gives it, and is never changed. All the
  /// arguments must outlive this object.
  StagedCall(const Device& device, const Kernel& kernel, const Problem& problem, const Tensors& inputs);

  /// Poisons outputs and workspace, restores `InOut` tensors, and binds. The result can be launched any number of
  /// times, until the next `prepare`.
  BoundPlan prepare(const Executable& executable);

  /// Waits, and returns the `Out` and `InOut` tensors, which are valid until the next call. Throws `Error` of kind
  /// `Failure` if a guard byte changed.
  Tensors& collect();

  /// `prepare`, one launch, and `collect`.
  Tensors& run(const Executable& executable, sim::Statistics* statistics = nullptr);

 private:
  struct Buffer {
    std::string name;
    Memory memory;  ///< Null for a tensor that is left out.
    std::size_t bytes = 0;
    Shape shape;

    [[nodiscard]] std::byte* data() const;
  };

  [[nodiscard]] Buffer allocate(const std::string& name, std::size_t bytes) const;
  void set_guards(const Buffer& buffer) const;
  void check_guards(const Buffer& buffer) const;

  const Device* device_;
  const Kernel* kernel_;
  const Problem* problem_;
  const Tensors* inputs_;
  std::vector<Buffer> buffers_;  ///< In the order of `Kernel::tensors`.
  Buffer workspace_;
  Tensors outputs_;
};

}  // namespace tw::runtime
