#include "tilewright/host_tensor.h"

#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "dsl/base/half.h"
#include "dsl/base/text.h"
#include "tilewright/error.h"

namespace tw {
namespace {

[[noreturn]] void throw_outside(std::int64_t flat, std::size_t size) {
  throw Error(Error::Kind::BadInput, concat("position ", flat, " is outside a tensor of ", size, " elements"));
}

template <class Stored> std::size_t offset_of(const std::vector<std::byte>& bytes, std::int64_t flat) {
  const std::size_t size = bytes.size() / sizeof(Stored);
  if (static_cast<std::size_t>(flat) >= size) throw_outside(flat, size);
  return flat * sizeof(Stored);
}

template <class Integer> Integer nearest(double value) {
  constexpr double lowest = std::numeric_limits<Integer>::min();
  const double rounded = std::nearbyint(value);
  if (rounded >= lowest && rounded < -lowest) return static_cast<Integer>(rounded);
  throw Error(Error::Kind::BadInput, concat(value, " does not fit in a tensor of i", 8 * sizeof(Integer)));
}

template <class Stored> Stored load(const std::vector<std::byte>& bytes, std::int64_t flat) {
  Stored value;
  std::memcpy(&value, bytes.data() + offset_of<Stored>(bytes, flat), sizeof value);
  return value;
}

template <class Stored> void store(std::vector<std::byte>& bytes, std::int64_t flat, Stored value) {
  std::memcpy(bytes.data() + offset_of<Stored>(bytes, flat), &value, sizeof value);
}

}  // namespace

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

std::int64_t detail::flat_index(const Shape& shape, std::initializer_list<std::int64_t> index) {
  bool inside = index.size() == shape.size();
  std::int64_t flat = 0;
  for (std::size_t axis = 0; inside && axis < shape.size(); ++axis) {
    const std::int64_t position = index.begin()[axis];
    inside = position >= 0 && position < shape[axis];
    flat = flat * shape[axis] + position;
  }
  if (inside) return flat;
  throw Error(Error::Kind::BadInput,
              concat("index [", join(index, ", "), "] is outside a tensor of shape [", join(shape, ", "), "]"));
}

HostTensor::HostTensor(DType type, Shape shape)
    : type_(type), shape_(std::move(shape)), bytes_(element_count(shape_) * size_of(type)) {}

double HostTensor::get(std::int64_t flat) const {
  switch (type_) {
    case DType::Bool: return load<std::uint8_t>(bytes_, flat);
    case DType::I32: return load<std::int32_t>(bytes_, flat);
    case DType::I64: return static_cast<double>(load<std::int64_t>(bytes_, flat));
    case DType::F16: return from_f16(load<std::uint16_t>(bytes_, flat));
    case DType::BF16: return from_bf16(load<std::uint16_t>(bytes_, flat));
    case DType::F32: break;
  }
  return load<float>(bytes_, flat);
}

void HostTensor::set(std::int64_t flat, double value) {
  switch (type_) {
    case DType::Bool: store<std::uint8_t>(bytes_, flat, value != 0 ? 1 : 0); break;
    case DType::I32: store(bytes_, flat, nearest<std::int32_t>(value)); break;
    case DType::I64: store(bytes_, flat, nearest<std::int64_t>(value)); break;
    case DType::F16: store(bytes_, flat, to_f16(rounded_to_odd(value))); break;
    case DType::BF16: store(bytes_, flat, to_bf16(rounded_to_odd(value))); break;
    case DType::F32: store(bytes_, flat, static_cast<float>(value)); break;
  }
}

void HostTensor::reshape(Shape shape) {
  if (element_count(shape) != size()) {
    throw Error(Error::Kind::BadInput,
                concat("cannot reshape [", join(shape_, ", "), "] to [", join(shape, ", "), "]"));
  }
  shape_ = std::move(shape);
}

ExactTensor::ExactTensor(Shape shape) : shape_(std::move(shape)), values_(element_count(shape_)) {}

ExactTensor::ExactTensor(const HostTensor& tensor) : ExactTensor(tensor.shape()) {
  for (std::int64_t i = 0; i < std::ssize(values_); ++i) values_[i] = tensor.get(i);
}

double round_to(DType type, double value) {
  switch (type) {
    case DType::F16: return from_f16(to_f16(rounded_to_odd(value)));
    case DType::BF16: return from_bf16(to_bf16(rounded_to_odd(value)));
    case DType::F32: return static_cast<float>(value);
    case DType::Bool: return value != 0 ? 1 : 0;
    default: return std::nearbyint(value);
  }
}

}  // namespace tw
