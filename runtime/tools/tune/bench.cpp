#include "runtime/tools/tune/bench.h"

#include <algorithm>
#include <cstring>

#include "runtime/tools/check/sample.h"
#include "tilewright/error.h"

namespace tw::tuning {
namespace {

constexpr std::int64_t probe_elements = 10'000'000;

bool same_bits(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    const auto bytes = x.second.bytes();
    return bytes.empty() || std::memcmp(bytes.data(), y.second.bytes().data(), bytes.size()) == 0;
  });
}

}  // namespace

Bench::Bench(SharedGpu& gpu, const Case& tuned, const TuneOptions& options) try
    : gpu_(gpu),
      case_(tuned),
      options_(options),
      probe_(tuned, probe_elements),
      seeded_(tuned.inputs != nullptr ? Tensors() : runtime::sample_inputs(*tuned.kernel, tuned.problem, /*seed=*/0)) {
} catch (const Error& error) {
  throw BenchFailure(error.what());
}

Bench::~Bench() {
  const std::scoped_lock turn(gpu_.turn);
  staged_.reset();
}

Bench::Staged::Staged(std::shared_ptr<RemoteGpu> remote, const Bench& bench)
    : gpu(std::move(remote)),
      small(*gpu, *bench.case_.kernel, bench.probe_.problem, bench.probe_.inputs),
      full(*gpu, bench.case_, bench.case_.inputs != nullptr ? *bench.case_.inputs : bench.seeded_) {}

const runtime::Executable& Bench::Staged::load(const Code& code) {
  auto& program = programs[&code];
  const auto& [plan, ptx] = code.compiled();
  try {
    if (!program && !code.machine_code().cubin.empty()) program = gpu->load(plan, code.machine_code().cubin);
  } catch (const Error&) {
    if (!gpu->alive()) throw;  // Otherwise ptxas may be newer than the driver, which can still take the PTX.
  }
  if (!program) program = gpu->load(plan, ptx);
  return *program;
}

Bench::Staged& Bench::staged() try {
  if (!gpu_.remote->alive()) gpu_.remote = std::make_shared<RemoteGpu>(options_.device, options_.timeout_seconds);
  if (!staged_ || staged_->gpu != gpu_.remote) staged_.emplace(gpu_.remote, *this);
  return *staged_;
} catch (const Error& error) {
  throw BenchFailure(error.what());
}

std::string Bench::check(const Code& code) {
  static_cast<void>(code.machine_code());  // The other cases need not wait for the assembler.
  std::unique_lock turn(gpu_.turn);
  Staged& here = staged();
  const Tensors& outputs = here.small.run(here.load(code));
  turn.unlock();
  if (same_bits(outputs, last_right_)) return {};
  std::string faults = probe_.faults(outputs);
  if (faults.empty()) last_right_ = outputs;
  return faults;
}

void Bench::run(const Code& code, const std::function<void(Workload&, const runtime::Executable&)>& work) {
  static_cast<void>(code.machine_code());
  const std::scoped_lock turn(gpu_.turn);
  Staged& here = staged();
  work(here.full, here.load(code));
}

}  // namespace tw::tuning
