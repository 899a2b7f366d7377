// Properties of the layout algebra, on seeded layouts, each checked element by element.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>

#include "lowering/layout/shared_access.h"

using namespace tw::lowering;

namespace {

constexpr int trials = 200;

struct Sample {
  Distribution layout;
  Point shape;
  int threads;
};

class Sampler {
 public:
  int among(std::initializer_list<int> options) { return options.begin()[random_() % options.size()]; }

  Sample distribution() {
    const int threads = among({32, 64, 96, 128, 256});
    if (among({0, 0, 1}) == 1) {
      const int warp_columns = threads % 64 == 0 ? among({1, 2}) : 1, warp_rows = threads / 32 / warp_columns;
      const Point shape = {16 * warp_rows * among({1, 2}), 8 * warp_columns * among({1, 2, 3})};
      return {among({0, 1}) == 0 ? Distribution::accumulator(shape, warp_rows, warp_columns)
                                 : Distribution::right_operand(shape, warp_rows, warp_columns),
              shape, threads};
    }
    const Point shape = {among({1, 2, 5, 16, 24, 33}), among({1, 3, 8, 32, 96, 100})};
    return {Distribution::blocked(shape, among({0, 1, 1}), among({1, 2, 4, 8}), threads), shape, threads};
  }

  Arrangement arrangement(Point shape, int element_bytes) {
    switch (among({0, 1, 2, 3})) {
      case 0: return Arrangement::row_major(shape, among({0, 1, 8}));
      case 1: return Arrangement({{{0, shape[0]}, {1, shape[1]}}, {.bits = among({0, 2}), .base = 3, .shift = 4}});
      default: return Arrangement::swizzled(shape, element_bytes, among({32, 64, 128}));
    }
  }

 private:
  std::mt19937 random_{1};  // NOLINT(*-random-generator-seed, cert-msc*)
};

Point element(const Distribution& layout, int thread, int index) {
  const Point a = layout.thread_part(thread), b = layout.register_part(index);
  return {a[0] + b[0], a[1] + b[1]};
}

bool inside(Point at, Point shape) { return at[0] < shape[0] && at[1] < shape[1]; }

/// Whether `holds(thread, index, element)` for every register that holds an element of the tile.
bool for_all_held(const Sample& sample, const auto& holds) {
  for (int thread = 0; thread < sample.threads; ++thread) {
    for (int index = 0, count = sample.layout.registers(); index < count; ++index) {
      const Point at = element(sample.layout, thread, index);
      if (inside(at, sample.shape) && !holds(thread, index, at)) return false;
    }
  }
  return true;
}

bool owns_each_element_once(const Sample& sample) {
  std::vector<int> owners(static_cast<std::size_t>(sample.shape[0]) * sample.shape[1]);
  const bool copies_agree = for_all_held(sample, [&](int thread, int index, Point at) {
    owners[at[0] * sample.shape[1] + at[1]] += sample.layout.owner(thread) == thread ? 1 : 0;
    return element(sample.layout, sample.layout.owner(thread), index) == at;
  });
  return copies_agree && std::ranges::count(owners, 1) == std::ssize(owners);
}

/// The byte that the planned instruction puts in this register, by the PTX ISA's account of ld and ldmatrix.
int byte_delivered(const SharedAccess& access, const std::vector<int>& addresses, int thread, int place) {
  if (access.form() == SharedAccess::Form::Vector) return addresses[thread] + place * access.window().element_bytes;
  const int lane = thread % 32, rows_from = thread - lane + place / 2 * 8;
  const int across = lane / 4, along = lane % 4 * 2 + place % 2;
  return access.form() == SharedAccess::Form::Matrix ? addresses[rows_from + across] + 2 * along
                                                     : addresses[rows_from + along] + 2 * across;
}

}  // namespace

TEST_CASE("each element of a fragment has one owner, also after trimming and projecting") {
  Sampler sampler;
  for (int trial = 0; trial < trials; ++trial) {
    const auto [layout, shape, threads] = sampler.distribution();
    INFO(layout.text(), " on ", threads, " threads");
    CHECK(owns_each_element_once({layout, shape, threads}));
    const Point smaller = {(shape[0] + 1) / 2, (shape[1] + 2) / 3};
    CHECK(owns_each_element_once({layout.trimmed(smaller), smaller, threads}));
    CHECK(owns_each_element_once({layout.projected({1, 0}), {shape[1], shape[0]}, threads}));
    CHECK(owns_each_element_once({layout.projected({1, -1}), {shape[1], 1}, threads}));
    CHECK(layout.projected({1, 0}).projected({1, 0}) == layout);
    CHECK(Distribution::parse(layout.text()) == layout);
  }
}

TEST_CASE("a run's elements are neighbours") {
  Sampler sampler;
  for (int trial = 0; trial < trials; ++trial) {
    const Sample sample = sampler.distribution();
    const int axis = sampler.among({0, 1}), run = sample.layout.run(axis);
    CHECK(for_all_held(sample, [&](int thread, int index, Point at) {
      at.at(axis) -= index % run;
      return element(sample.layout, thread, index - index % run) == at;
    }));
  }
}

TEST_CASE("a projection needs no conversion, and registers that are said to hold an element do") {
  Sampler sampler;
  int matches = 0;
  for (int trial = 0; trial < 3 * trials; ++trial) {
    const Sample reader = sampler.distribution();
    const int first = sampler.among({0, 1});
    const Use use{.axes = {first, sampler.among({1 - first, -1})}};
    const bool projects = trial % 3 == 0;
    const Distribution source = projects ? reader.layout.projected(use.axes) : sampler.distribution().layout;
    const auto registers = source.registers_for(reader.layout, reader.shape, use);
    INFO(reader.layout.text(), " reads ", source.text());
    CHECK((registers || !projects));
    if (!registers) continue;
    ++matches;
    CHECK(for_all_held(reader, [&](int thread, int index, Point at) {
      return element(source, thread, (*registers)[index]) ==
             Point{at.at(first), use.axes[1] < 0 ? 0 : at.at(1 - first)};
    }));
  }
  CHECK(matches >= trials);
}

TEST_CASE("accumulators and right operands are laid out as the PTX ISA says of m16n8k16") {
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int group = lane / 4, pair = lane % 4 * 2 + i % 2;
      CHECK(element(Distribution::accumulator({16, 8}, 1, 1), lane, i) == Point{group + i / 2 * 8, pair});
      CHECK(element(Distribution::right_operand({16, 8}, 1, 1), lane, i) == Point{pair + i / 2 * 8, group});
    }
  }
}

TEST_CASE("each element of a shared buffer has aligned bytes of its own inside the buffer") {
  Sampler sampler;
  for (int trial = 0; trial < trials; ++trial) {
    const Point shape = sampler.distribution().shape;
    const int bytes = sampler.among({2, 4});
    const Arrangement layout = sampler.arrangement(shape, bytes);
    const Arrangement parsed = Arrangement::parse(layout.text()).value_or(Arrangement({}));
    INFO(layout.text());
    std::set<int> taken;
    for (int i = 0; i < shape[0] * shape[1]; ++i) {
      const Point at = {i / shape[1], i % shape[1]};
      const int byte = layout.byte_of(at, bytes);
      if (byte % bytes == 0 && byte == parsed.byte_of(at, bytes)) taken.insert(byte);
    }
    REQUIRE(std::ssize(taken) == shape[0] * shape[1]);
    CHECK(*taken.rbegin() + bytes <= layout.bytes(bytes));
  }
}

TEST_CASE("a planned access is aligned, and delivers each element to its register") {
  Sampler sampler;
  std::set<SharedAccess::Form> forms;
  for (int trial = 0; trial < trials; ++trial) {
    const Sample sample = sampler.distribution();
    const bool transposed = sampler.among({0, 1}) == 1;
    const int bytes = sampler.among({2, 2, 4});
    const Point corner = {sampler.among({0, 0, 8, 3}), sampler.among({0, 0, 8, 2})};
    const auto in_buffer = [&](Point at) {
      return Point{corner[0] + at.at(transposed ? 1 : 0), corner[1] + at.at(transposed ? 0 : 1)};
    };
    const Arrangement buffer = sampler.arrangement(in_buffer(sample.shape), bytes);
    const SharedAccess access({buffer, bytes, sample.shape, {corner}, transposed}, sample.layout, sample.threads, true);
    INFO(sample.layout.text(), " from ", buffer.text());
    forms.insert(access.form());
    const int width = access.elements(), alignment = access.form() == SharedAccess::Form::Vector ? width * bytes : 16;
    std::vector<std::vector<int>> addresses;
    for (int first = 0; first < sample.layout.registers(); first += width) addresses.push_back(access.offsets(first));
    CHECK(for_all_held(sample, [&](int thread, int index, Point at) {
      const std::vector<int>& given = addresses[index / width];
      return given[thread] % alignment == 0 &&
             byte_delivered(access, given, thread, index % width) == buffer.byte_of(in_buffer(at), bytes);
    }));
  }
  CHECK(forms.size() == 3);
}

TEST_CASE("each standard swizzle frees ldmatrix of bank conflicts") {
  const Point shape = {16, 64};
  const auto passes = [&](const Arrangement& buffer) {
    return SharedAccess({buffer, 2, shape, {{0, 0}}}, Distribution::accumulator(shape, 1, 1), 32, true).passes();
  };
  for (const int bytes : {32, 64, 128}) CHECK(passes(Arrangement::swizzled(shape, 2, bytes)) == 16);
  CHECK(passes(Arrangement::row_major(shape)) == 8 * 16);
}
