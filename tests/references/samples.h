// Arguments for the references, made without the kernels that they belong to.
#pragma once

#include <map>
#include <random>
#include <string>

#include "tilewright/kernel.h"

namespace references {

using Shapes = std::map<std::string, tw::Shape>;

/// Standard normal f32 tensors, and i32 tensors of zeros.
inline tw::SampleArgs sample(const Shapes& floats, const Shapes& integers = {}) {
  tw::SampleArgs args;
  args.problem.variant.dtype = tw::DType::F32;
  std::normal_distribution<double> normal;
  for (const auto& [name, shape] : floats) {
    tw::HostTensor& tensor = args.tensors[name] = tw::HostTensor(tw::DType::F32, shape);
    for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, normal(args.random));
  }
  for (const auto& [name, shape] : integers) args.tensors[name] = tw::HostTensor(tw::DType::I32, shape);
  return args;
}

/// The sample in float64, with `outputs` as zeros.
inline tw::ExactArgs widen(const tw::SampleArgs& sample, const Shapes& outputs) {
  tw::ExactArgs args{.problem = sample.problem};
  for (const auto& [name, tensor] : sample.tensors) args.tensors.emplace(name, tensor);
  for (const auto& [name, shape] : outputs) args.tensors[name] = tw::ExactTensor(shape);
  return args;
}

}  // namespace references
