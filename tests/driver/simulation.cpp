// Finds the configuration of `accumulate` that some PTX came from, and runs its launches in the simulator.
#include <cstring>
#include <limits>

#include "runtime/jit/compile.h"
#include "runtime/sim/simulator.h"
#include "tests/driver/accumulate.h"
#include "tests/driver/driver.h"
#include "tilewright/request.h"

namespace test_driver {
namespace {

using tw::plan::Parameter;

std::int64_t simulate(const tw::lowering::Lowered& lowered, unsigned blocks, const Arguments& arguments) {
  const tw::plan::Plan& plan = lowered.plan;
  tw::runtime::BoundPlan bound{.tensors = {plan.tensors.size(), tw::runtime::BoundTensor()}, .launches = {{blocks}}};
  std::int64_t rows = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = plan.launches[0].parameters[i];
    std::uint64_t& bits = bound.launches[0].parameters.emplace_back(0);
    std::memcpy(&bits, arguments[i].data(), std::min(arguments[i].size(), sizeof bits));
    if (parameter.kind == Parameter::Kind::Pointer) bound.tensors[parameter.index].address = bits;
    if (parameter.kind == Parameter::Kind::Term && plan.terms[parameter.index].name == "T") rows = bits;
  }
  const std::int64_t width = plan.terms[plan.tensors[0].extents[1]].value;
  for (auto& tensor : bound.tensors) tensor = {tensor.address, {rows, width}, {width, 1}};
  return tw::sim::simulate(lowered, bound, {.step_limit = std::numeric_limits<std::int64_t>::max()}).steps;
}

}  // namespace

Simulation simulation_of(const std::string& ptx) {
  if (ptx.find(".entry tw_accumulate") == std::string::npos) return {};
  const tw::Kernel kernel = accumulate();
  const tw::Variant variant = tw::resolve(kernel).problem.variant;
  for (const tw::Candidate& candidate : kernel.space(variant, {})) {
    if (!candidate.refusal.empty()) continue;
    const auto program = kernel.trace(variant, candidate.settings, {});
    if (tw::runtime::compile(*program, {}).ptx != ptx) continue;
    return [lowered = std::make_shared<tw::lowering::Lowered>(tw::lowering::lower(*program, {}))](
               unsigned blocks, const Arguments& arguments) { return simulate(*lowered, blocks, arguments); };
  }
  return {};
}

}  // namespace test_driver
