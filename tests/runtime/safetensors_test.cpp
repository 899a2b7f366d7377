#include "tilewright/safetensors.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "runtime/support/files.h"
#include "tests/runtime/toys.h"
#include "tests/support/expect.h"

using support::expect_bad_input;
using tw::DType;
using namespace tw::runtime;

namespace {

struct File {
  TemporaryDirectory directory;
  std::filesystem::path path = directory.path() / "in.safetensors";

  void write(std::uint64_t stated_length, const std::string& rest) const {
    write_file(path, std::string(reinterpret_cast<const char*>(&stated_length), 8) + rest);
  }
  /// The header is given with single quotes.
  void write(std::string header, const std::string& data) const {
    std::ranges::replace(header, '\'', '"');
    write(header.size(), header + data);
  }
};

}  // namespace

TEST_CASE_FIXTURE(File, "tensors survive a file, and every truncation of it is refused") {
  const tw::Tensors written = {{"a \"quoted\" name", toys::counting(DType::BF16, {3})},
                               {"empty", toys::counting(DType::F16, {0, 4})},
                               {"scalar", toys::counting(DType::I64, {})},
                               {"z", toys::counting(DType::F32, {2, 2})}};
  tw::write_safetensors(path, written);
  const tw::Tensors read = tw::read_safetensors(path);
  CHECK(read.size() == written.size());
  for (const auto& [name, tensor] : written) {
    CHECK(read.at(name).dtype() == tensor.dtype());
    CHECK(read.at(name).shape() == tensor.shape());
    CHECK(std::ranges::equal(read.at(name).bytes(), tensor.bytes()));
  }
  const std::string whole = read_file(path);
  for (std::size_t length = 0; length < whole.size(); ++length) {
    write_file(path, whole.substr(0, length));
    expect_bad_input("in.safetensors: it is truncated", [&] { tw::read_safetensors(path); });
  }
}

TEST_CASE_FIXTURE(File, "metadata, any order, and tensors of other types are taken") {
  write(
      "{'x':{'data_offsets':[9,13],'shape':[1],'dtype':'I32'},'__metadata__':{'format':'pt','shape':'any'},"
      "'wide':{'dtype':'F64','shape':[],'data_offsets':[0,8]},'new':{'dtype':'F4','shape':[2],'data_offsets':[8,9]}}  ",
      std::string("123456789\7\0\0\0", 13));
  const tw::Tensors read = tw::read_safetensors(path, {"x", "absent"});
  CHECK(read.size() == 1);
  CHECK(read.at("x")(0) == 7);
  expect_bad_input("tensor wide is F64", [&] { tw::read_safetensors(path, {"wide"}); });
}

TEST_CASE_FIXTURE(File, "an oversized or inconsistent header is refused") {
  const auto refused = [&](const std::string& header, const char* part) {
    write(header, "12345678");
    expect_bad_input(part, [&] { tw::read_safetensors(path); });
  };
  const auto f32 = [](const std::string& name, const std::string& shape, const std::string& offsets) {
    return "'" + name + "':{'dtype':'F32','shape':" + shape + ",'data_offsets':" + offsets + "}";
  };
  refused("", "not JSON");
  refused("[]", "not a JSON object");
  refused("{'x':1}", "malformed entry for x");
  refused("{'x':{'dtype':'F32'}}", "must have a dtype, a shape and two data_offsets");
  refused("{" + f32("x", std::string(100'000, '['), "[0,8]") + "}", "malformed shape for x");
  refused("{" + f32("x", "[-2]", "[0,8]") + "}", "malformed shape for x");
  refused("{" + f32("x", "[2]", "[0,8.0]") + "}", "malformed data_offsets for x");
  refused("{" + f32("x", "[3]", "[0,8]") + "}", "takes 12 bytes, but its offsets span 8");
  refused("{" + f32("x", "[2]", "[8,0]") + "}", "ends before it begins");
  refused("{" + f32("x", "[4294967296,4294967296,0]", "[0,0]") + "}", "impossible shape");
  refused("{" + f32("x", "[1000000000000]", "[0,4000000000000]") + "}", "it is truncated");
  refused("{" + f32("x", "[1]", "[4,8]") + "}", "unused bytes before it");
  refused("{" + f32("x", "[1]", "[0,4]") + "}", "take 4 bytes, but 8 follow");
  refused("{" + f32("x", "[2]", "[0,8]") + "," + f32("y", "[1]", "[4,8]") + "}", "tensor y overlaps another");
  refused("{" + f32("x", "[1]", "[0,4]") + "," + f32("x", "[1]", "[4,8]") + "}", "holds tensor x twice");

  write(~0ULL, "{}");
  expect_bad_input("it is not a safetensors file", [&] { tw::read_safetensors(path); });
  expect_bad_input("it is a directory", [&] { tw::read_safetensors(directory.path()); });
}
