// Holds every exact scalar op to its result in docs/language.md, on edge operands, wherever it can be computed.
#include <doctest/doctest.h>

#include <bit>
#include <climits>
#include <cmath>
#include <regex>

#include "dsl/base/text.h"
#include "lowering/compile.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/support/files.h"
#include "runtime/support/process.h"
#include "tests/support/environment.h"
#include "tilewright/run.h"
#include "tilewright/tilewright.h"

namespace {

using tw::bf16, tw::f16, tw::f32, tw::i32, tw::Index;
using Long = std::int64_t;

const std::vector<double> integers = {0,  1,  -1,  2,     -7,      16,      31,        32,
                                      33, 64, -63, 65520, INT_MAX, INT_MIN, 134742017, -134742017};
const std::vector<double> floats = {0,      -0.0,    1,       -1.5,  47,       3,        0x1p-140,  0x1p-126,
                                    0x1p31, -0x1p32, 0x1p127, 65520, 0x1.01p0, INFINITY, -INFINITY, NAN};

template <tw::Element In> const std::vector<double>& edges = std::is_same_v<In, i32> ? integers : floats;

template <tw::Element In, tw::Element Out> struct Op {
  using Host = std::conditional_t<std::is_same_v<In, i32>, Long, float>;
  std::string name;
  std::function<tw::Scalar<Out>(tw::Scalar<In>, tw::Scalar<In>)> device;
  std::function<double(Host, Host)> right;
  bool divides = false;  ///< A divisor that is a constant 0 is refused.
};

#define OP(on_device, on_host, ...)                                                        \
  {#on_device, []([[maybe_unused]] auto a, [[maybe_unused]] auto b) { return on_device; }, \
   []([[maybe_unused]] auto a, [[maybe_unused]] auto b) -> double { return on_host; }, __VA_ARGS__}

int wrap(Long value) { return static_cast<int>(value); }
int truth(bool value) { return value ? 1 : 0; }
bool is_count(Long b) { return b >= 0 && b < 32; }
int saturate(double value) {
  return std::isnan(value) ? 0 : static_cast<int>(std::clamp<double>(value, INT_MIN, INT_MAX));
}

/// To the nearest number of this many bits, or an even one, as a format with these exponents has them.
double nearest(double value, int bits, int least_exponent, int end_exponent) {
  if (value == 0 || !std::isfinite(value)) return value;
  const double unit = std::ldexp(1, std::max(std::ilogb(value), least_exponent) - bits + 1);
  const double rounded = std::nearbyint(value / unit) * unit;
  return std::abs(rounded) < std::ldexp(1, end_exponent) ? rounded : value * INFINITY;
}

const std::vector<Op<i32, i32>> integer_ops = {
    OP(a + b, wrap(a + b)),
    OP(a - b, wrap(a - b)),
    OP(a* b, wrap(a* b)),
    OP(a / b, b == 0 ? 0 : wrap(a / b), true),
    OP(a % b, b == 0 ? 0 : a % b, true),
    OP(tw::ceil_div(a, b), b == 0 ? 0 : wrap(static_cast<Long>(std::ceil(1.0L * a / b))), true),
    OP(tw::ceil_div(a, 16), wrap(static_cast<Long>(std::ceil(a / 16.0)))),
    OP((a & 255) / (b & 15 & a), (b & 15 & a) == 0 ? 0 : (a & 255) / (b & 15 & a), true),
    OP((a & 255) % (b & 15 & a), (b & 15 & a) == 0 ? 0 : (a & 255) % (b & 15 & a), true),
    OP(a << b, is_count(b) ? wrap(a << b) : 0),
    OP(a >> b, is_count(b) ? a >> b : -truth(a < 0)),
    OP((a * b) >> 8, wrap(a* b) >> 8),
    OP(tw::min(a + b, 5), std::min(wrap(a + b), 5)),
    OP(tw::max(a << b, -a), std::max(is_count(b) ? wrap(a << b) : 0, wrap(-a))),
    OP(tw::abs(a) / 2, wrap(std::abs(a)) / 2),  // NOLINT(bugprone-integer-division): the quotient is meant to be whole.
    OP((a | b) ^ (a & b), a ^ b),
    OP(tw::bit_width(a), std::bit_width(static_cast<unsigned>(a))),
    OP(tw::cast<i32>(a < b) + 2 * tw::cast<i32>(a <= b) + 4 * tw::cast<i32>(a != b),
       truth(a < b) + 2 * truth(a <= b) + 4 * truth(a != b)),
    OP(tw::select(a == b || !tw::cast<tw::boolean>(b), a, 3), a == b || b == 0 ? a : 3),
};

const std::vector<Op<f32, f32>> float_ops = {
    OP(a + b, a + b),
    OP(a - b, a - b),
    OP(a* b, a* b),
    OP(a / b, a / b),
    OP(tw::min(a, b), a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b)),
    OP(tw::max(a, b), a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b)),
    OP(-a, -a),
    OP(tw::abs(a), std::abs(a)),
    OP(tw::floor(a), std::floor(a)),
    OP(tw::select(a < b, a, b), a < b ? a : b),
};

const std::vector<Op<f32, i32>> float_tests = {
    OP(tw::cast<i32>(a), saturate(a)),
    OP(tw::cast<i32>(tw::cast<tw::boolean>(a)), truth(a != 0)),
    OP(tw::cast<i32>(a == b) + 2 * tw::cast<i32>(a != b) + 4 * tw::cast<i32>(a >= b),
       truth(a == b) + 2 * truth(a != b) + 4 * truth(a >= b)),
};

const std::vector<Op<i32, f32>> widening = {OP(tw::cast<f32>(a), nearest(a, 24, -126, 128))};

template <tw::Element In>
const std::vector<Op<In, f32>> narrowing = {
    OP(tw::cast<f32>(tw::cast<bf16>(a)), nearest(a, 8, -126, 128)),
    OP(tw::cast<f32>(tw::cast<f16>(a)), nearest(a, 11, -14, 16)),
};

enum class Operands : std::uint8_t { FromMemory, SecondConstant, BothConstant, OnTheHost, Parameters };

/// y[op, i, j] = op(edges[i], edges[j]). Where the operands are given at launch, y[op, 0, 0] = op(a, b).
template <tw::Element In, tw::Element Out> struct Edges {
  static inline const std::vector<Op<In, Out>>* ops = nullptr;
  using N = tw::Static<"N", 1>;

  struct Config {
    int operands = 0;
    TW_FIELDS(operands)
  };
  using Types = tw::Types<f32>;

  template <tw::Element> struct Args {
    tw::In<In, N> x;
    tw::Number<In> a, b;
    tw::Out<Out, tw::Static<"Ops", 1>, N, N> y;
    TW_FIELDS(x, a, b, y)
  };

  static tw::Scalar<In> constant(int i) { return static_cast<Op<In, Out>::Host>(edges<In>[i]); }

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    const auto operands = static_cast<Operands>(cfg.operands);
    const int count = io.x.extent(N{});
    std::vector<tw::Scalar<Out>> on_host;
    for (const auto& op : *ops) on_host.push_back(op.device(io.a, io.b));
    tw::launch(tw::grid(1), 32, [&](Index) {
      for (int o = 0; o < std::ssize(*ops); ++o) {
        const Op<In, Out>& op = (*ops)[o];
        if (operands == Operands::OnTheHost) tw::copy(on_host[o], io.y.at(o, 0, 0));
        if (operands == Operands::Parameters) tw::copy(op.device(io.a, io.b), io.y.at(o, 0, 0));
        if (operands >= Operands::OnTheHost) continue;
        for (int j = 0; j < count; ++j) {
          const bool may_fold =
              operands != Operands::FromMemory && !(op.divides && (static_cast<Long>(edges<In>[j]) & 15) == 0);
          const tw::Scalar<In> b = may_fold ? constant(j) : io.x(j);
          const auto apply = [&](Index i, tw::Scalar<In> a) { tw::copy(op.device(a, b), io.y.at(o, i, j)); };
          if (operands != Operands::BothConstant) tw::loop(count, [&](Index i) { apply(i, io.x(i)); });
          for (int i = 0; i < count && operands == Operands::BothConstant; ++i) {
            try {
              apply(i, constant(i));
            } catch (const tw::Error& error) {
              REQUIRE((op.divides && error.kind() == tw::Error::Kind::Refused));
              apply(i, io.x(i));
            }
          }
        }
      }
    });
  }
};

template <tw::Element In, tw::Element Out> class Suite {
 public:
  explicit Suite(const std::vector<Op<In, Out>>& ops) : ops_(ops) { Edges<In, Out>::ops = &ops; }

  /// In the interpreter where there is no device.
  void check_on(std::optional<tw::DeviceKind> device) const {
    for (const Operands operands : {Operands::FromMemory, Operands::SecondConstant, Operands::BothConstant}) {
      INFO("operands ", static_cast<int>(operands));
      const tw::HostTensor y = results(device, operands, count_, {});
      each_pair([&](int i, int j) {
        for (int o = 0; o < std::ssize(ops_); ++o) expect(o, i, j, y(o, i, j));
      });
    }
  }

  void check_on_host() const {
    each_pair([&](int i, int j) {
      const auto text = [](double value) { return std::to_string(static_cast<Long>(value)); };
      const tw::HostTensor y = results(tw::DeviceKind::Sim, Operands::OnTheHost, 1,
                                       {{{"a", text(edges<In>[i])}, {"b", text(edges<In>[j])}}});
      for (int o = 0; o < std::ssize(ops_); ++o) expect(o, i, j, y(o, 0, 0));
    });
  }

  /// The parameters become constants only after our own passes, so that LLVM is the first to see them.
  void check_folded_by_llvm() const {
    const tw::Variant variant{tw::DType::F32, tw::DType::F32, {{"N", 1}, {"Ops", std::ssize(ops_)}}};
    const auto program = kernel_.trace(variant, {{"operands", static_cast<int>(Operands::Parameters)}}, {});
    const tw::lowering::Lowered one = tw::lowering::lower(*program, {});
    tw::lowering::Lowered all{.target = one.target};
    each_pair([&](int i, int j) {
      all.plan.launches.push_back(one.plan.launches[0]);
      all.plan.launches.back().entry += tw::concat("_", i, "_", j);
      all.functions.push_back(one.functions[0]);
      for (tw::code::Instruction& instruction : all.functions.back().body) {
        const auto* read = std::get_if<tw::code::Parameter>(&instruction.what);
        if (read == nullptr) continue;
        const tw::plan::Parameter& parameter = one.plan.launches[0].parameters[read->index];
        const std::string& name =
            parameter.kind == tw::plan::Parameter::Kind::Term ? one.plan.terms[parameter.index].name : parameter.name;
        if (!name.empty()) instruction.what = tw::code::Constant{read->result, bits_of(edges<In>[name == "a" ? i : j])};
      }
    });
    const tw::runtime::TemporaryDirectory folder;
    tw::runtime::write_file(folder.path() / "edges.ll", tw::lowering::emit_llvm(all));
    const std::string folded = tw::runtime::run_process({LLVM_OPT, "-O2", "-S", folder.path() / "edges.ll"}).output;
    const std::regex store(R"(st\.global.*, i32 (\S+)\))");
    auto stored = std::sregex_iterator(folded.begin(), folded.end(), store);
    each_pair([&](int i, int j) {
      for (int o = 0; o < std::ssize(ops_); ++o, ++stored) {
        REQUIRE(stored != std::sregex_iterator());
        const std::string text = stored->str(1);
        REQUIRE_MESSAGE(text.find_first_not_of("-0123456789") == std::string::npos, ops_[o].name, " is ", text);
        expect(o, i, j, std::is_same_v<Out, i32> ? std::stod(text) : std::bit_cast<float>(std::stoi(text)));
      }
    });
  }

 private:
  static std::uint32_t bits_of(double value) {
    return std::is_same_v<In, i32> ? static_cast<int>(value) : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }

  void each_pair(const std::function<void(int, int)>& visit) const {
    for (int pair = 0; pair < count_ * count_; ++pair) visit(pair / count_, pair % count_);
  }

  void expect(int o, int i, int j, double found) const {
    using Host = Op<In, Out>::Host;
    const double right = ops_[o].right(static_cast<Host>(edges<In>[i]), static_cast<Host>(edges<In>[j]));
    const bool same =
        std::isnan(right) ? std::isnan(found) : found == right && std::signbit(found) == std::signbit(right);
    CHECK_MESSAGE(same, ops_[o].name, " of ", edges<In>[i], " and ", edges<In>[j], " is ", found, ", not ", right);
  }

  [[nodiscard]] tw::HostTensor results(std::optional<tw::DeviceKind> device, Operands operands, int count,
                                       tw::Request request) const {
    request.values["operands"] = std::to_string(static_cast<int>(operands));
    request.values["Ops"] = std::to_string(ops_.size());
    tw::Tensors tensors = {{"x", tw::HostTensor(In::dtype, {count})}};
    for (int i = 0; i < count; ++i) tensors["x"].set(i, edges<In>[i]);
    if (device) return tw::run(kernel_, tensors, {request, {device}}).at("y");
    const auto [problem, settings] = tw::resolve(kernel_, request, {{"x", {In::dtype, {count}}}});
    tensors["y"] = tw::HostTensor(Out::dtype, tw::type_of(kernel_, problem, "y").shape);
    tw::runtime::interpret(*kernel_.trace(problem.variant, settings, {}), problem, tensors, 1);
    return tensors["y"];
  }

  const std::vector<Op<In, Out>>& ops_;
  tw::Kernel kernel_ = tw::describe<Edges<In, Out>>("edges");
  int count_ = static_cast<int>(edges<In>.size());
};

void check_all_on(std::optional<tw::DeviceKind> device) {
  Suite(integer_ops).check_on(device);
  Suite(float_ops).check_on(device);
  Suite(float_tests).check_on(device);
  Suite(widening).check_on(device);
  Suite(narrowing<i32>).check_on(device);
  Suite(narrowing<f32>).check_on(device);
}

}  // namespace

TEST_CASE("edge operands give the documented results in the interpreter") { check_all_on(std::nullopt); }

TEST_CASE("edge operands give the documented results in the simulator") { check_all_on(tw::DeviceKind::Sim); }

TEST_CASE("edge operands give the documented results (GPU)") {
  if (support::has_gpu()) check_all_on(tw::DeviceKind::Gpu);
}

TEST_CASE("edge operands give the documented results where the host computes them for a launch") {
  Suite(integer_ops).check_on_host();
}

// Narrowing to 16 bits is one PTX instruction, into which LLVM does not look.
TEST_CASE("edge operands give the documented results where LLVM folds them") {
  Suite(integer_ops).check_folded_by_llvm();
  Suite(float_ops).check_folded_by_llvm();
  Suite(float_tests).check_folded_by_llvm();
  Suite(widening).check_folded_by_llvm();
}
