// What a launch plan's enumerators are called in JSON and, in capitals, in exported C. Manifests store these names.
#pragma once

#include "dsl/base/table.h"
#include "lowering/launch_plan.h"

namespace tw::runtime {

struct Named {
  std::string_view name;
};

constexpr Named term_kind_row(plan::Term::Kind kind) {
  switch (kind) {
    case plan::Term::Kind::Constant: return {"constant"};
    case plan::Term::Kind::Extent: return {"extent"};
    case plan::Term::Kind::Scalar: return {"scalar"};
    case plan::Term::Kind::Multiprocessors: return {"multiprocessors"};
    case plan::Term::Kind::Compute: return {"compute"};
  }
  return {};
}

constexpr Named parameter_kind_row(plan::Parameter::Kind kind) {
  switch (kind) {
    case plan::Parameter::Kind::Pointer: return {"pointer"};
    case plan::Parameter::Kind::Stride: return {"stride"};
    case plan::Parameter::Kind::Term: return {"term"};
    case plan::Parameter::Kind::Scalar: return {"scalar"};
    case plan::Parameter::Kind::TensorMap: return {"tensor_map"};
  }
  return {};
}

constexpr Named access_row(Access access) {
  switch (access) {
    case Access::In: return {"in"};
    case Access::Out: return {"out"};
    case Access::InOut: return {"in_out"};
  }
  return {};
}

inline constexpr auto term_kinds = table_of<plan::Term::Kind, term_kind_row>();
inline constexpr auto parameter_kinds = table_of<plan::Parameter::Kind, parameter_kind_row>();
inline constexpr auto accesses = table_of<Access, access_row>();

std::string_view name_in(const auto& table, auto enumerator) { return table[static_cast<int>(enumerator)].name; }

}  // namespace tw::runtime
