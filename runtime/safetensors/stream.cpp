#include "runtime/safetensors/stream.h"

#include <algorithm>
#include <bit>
#include <istream>
#include <ostream>

#include "dsl/base/elements.h"
#include "runtime/safetensors/header.h"
#include "runtime/support/errors.h"

namespace tw::runtime::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::uint64_t largest_header = 100'000'000;  // The format's own limit.
constexpr std::int64_t length_bytes = 8;

void read_at(std::istream& in, std::int64_t offset, void* to, std::int64_t bytes) {
  if (bytes > 0 && !in.seekg(offset).read(static_cast<char*>(to), bytes)) failure("reading stopped short");
}

std::string readable_types() {
  std::vector<std::string_view> names;
  for (const ElementInfo& element : element_table) names.push_back(element.in_safetensors);
  return join(names, ", ");
}

}  // namespace

Tensors read(std::istream& in, const std::set<std::string>* names, std::vector<std::string>* passed_over) {
  const std::int64_t size = in.seekg(0, std::ios::end).tellg();
  if (size < 0) bad_input("it is a stream, not a file");
  if (size < length_bytes) bad_input("it is truncated: it has only ", size, " bytes");
  std::uint64_t length = 0;
  read_at(in, 0, &length, length_bytes);
  if (length > largest_header) bad_input("it is not a safetensors file: its header would take ", length, " bytes");
  const std::int64_t data_start = length_bytes + static_cast<std::int64_t>(length);
  if (data_start > size) bad_input("it is truncated: its header takes ", length, " bytes, but the file has ", size);
  std::string json(length, '\0');
  read_at(in, length_bytes, json.data(), std::ssize(json));

  Tensors tensors;
  for (const auto& [name, entry] : parse_header(json, size - data_start)) {
    if (names != nullptr && !names->contains(name)) {
      if (passed_over != nullptr) passed_over->push_back(name);
      continue;
    }
    const auto type = dtype_named(entry.dtype);
    if (!type) bad_input("tensor ", name, " is ", entry.dtype, ", but only ", readable_types(), " can be read");
    HostTensor& tensor = tensors[name] = HostTensor(*type, entry.shape);
    read_at(in, data_start + entry.begin, tensor.bytes().data(), entry.end - entry.begin);
  }
  return tensors;
}

void write(std::ostream& out, const Tensors& tensors) {
  // With the widest elements first, every tensor is aligned for a reader that maps the file.
  std::vector<const Tensors::value_type*> in_order;
  for (const auto& item : tensors) in_order.push_back(&item);
  std::ranges::sort(in_order, {},
                    [](const auto* item) { return std::pair(-size_of(item->second.dtype()), item->first); });
  Header header;
  std::int64_t offset = 0;
  for (const auto* item : in_order) {
    const auto& [name, tensor] = *item;
    header[name] = {std::string(info_of(tensor.dtype()).in_safetensors), tensor.shape(), offset,
                    offset + std::ssize(tensor.bytes())};
    offset += std::ssize(tensor.bytes());
  }
  const std::string json = format_header(header);
  const std::uint64_t length = json.size();
  out.write(reinterpret_cast<const char*>(&length), length_bytes) << json;
  for (const auto* item : in_order) {
    out.write(reinterpret_cast<const char*>(item->second.bytes().data()), std::ssize(item->second.bytes()));
  }
}

}  // namespace tw::runtime::safetensors
