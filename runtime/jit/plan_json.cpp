#include "runtime/jit/plan_json.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "runtime/support/errors.h"

namespace tw::runtime {
namespace {

using Json = nlohmann::ordered_json;
using detail::ScalarOp;
using plan::Parameter;
using plan::Term;

// Each in the order of its enumeration.
constexpr std::array term_kinds = {"constant", "extent", "scalar", "multiprocessors", "compute"};
constexpr std::array parameter_kinds = {"pointer", "stride", "term", "scalar", "tensor_map"};
constexpr std::array accesses = {"in", "out", "in_out"};
constexpr std::array operations = {"add",  "sub",        "mul",    "div",        "rem",         "min",   "max",
                                   "and",  "or",         "xor",    "shift_left", "shift_right", "equal", "not_equal",
                                   "less", "less_equal", "select", "cast",       "neg",         "abs",   "bit_width"};
static_assert(operations.size() == static_cast<std::size_t>(ScalarOp::BitWidth) + 1);

[[noreturn]] void damaged(const auto&... parts) { bad_input("the launch plan is damaged: ", parts...); }

const char* name_in(const auto& names, auto value) { return names.at(static_cast<std::size_t>(value)); }

template <class Enum> Enum named(const auto& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) damaged("'", name, "' has no meaning");
  return static_cast<Enum>(found - names.begin());
}

Json to_json(const Term& term) {
  Json json = {{"kind", name_in(term_kinds, term.kind)}};
  if (term.kind == Term::Kind::Constant) json["value"] = term.value;
  if (term.kind == Term::Kind::Extent || term.kind == Term::Kind::Scalar) json["name"] = term.name;
  if (term.kind == Term::Kind::Compute) {
    json["op"] = name_in(operations, term.op);
    json["operands"] = term.operands;
  }
  return json;
}

Json to_json(const plan::Check& check) { return {{"condition", check.condition}, {"message", check.message}}; }

Json to_json(const plan::Tensor& tensor) {
  return {{"name", tensor.name},
          {"type", name_of(tensor.type)},
          {"access", name_in(accesses, tensor.access)},
          {"in_workspace", tensor.in_workspace},
          {"extents", tensor.extents},
          {"alignment", tensor.alignment}};
}

Json to_json(const plan::TensorMap& map) {
  return {{"tensor", map.tensor}, {"box", map.box}, {"swizzle_bytes", map.swizzle_bytes}};
}

Json to_json(const Parameter& parameter) {
  Json json = {{"kind", name_in(parameter_kinds, parameter.kind)}};
  if (parameter.kind == Parameter::Kind::Scalar) {
    json["name"] = parameter.name;
  } else {
    json["index"] = parameter.index;
  }
  if (parameter.kind == Parameter::Kind::Stride) json["axis"] = parameter.axis;
  return json;
}

Json to_json(const plan::Launch& launch);

template <class Item> Json list_of(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(to_json(item));
  return json;
}

Json to_json(const plan::Launch& launch) {
  return {{"entry", launch.entry},
          {"blocks", launch.blocks},
          {"threads", launch.threads},
          {"shared_bytes", launch.shared_bytes},
          {"cluster", launch.cluster},
          {"overlaps_previous", launch.overlaps_previous},
          {"tensor_maps", list_of(launch.tensor_maps)},
          {"parameters", list_of(launch.parameters)}};
}

int index_into(std::size_t size, const Json& json, const char* what) {
  const auto index = json.get<std::int64_t>();
  if (index < 0 || index >= static_cast<std::int64_t>(size)) damaged("there is no ", what, " ", index);
  return static_cast<int>(index);
}

int integer_in(const Json& json, const char* key, int low, int high) {
  const auto value = json.at(key).get<std::int64_t>();
  if (value < low || value > high) damaged(key, " is ", value);
  return static_cast<int>(value);
}

std::size_t operand_count(ScalarOp op) {
  if (op == ScalarOp::Select) return 3;
  return op < ScalarOp::Select ? 2 : 1;
}

/// Reads the parts in order, so that each can refer only to earlier ones.
class Reader {
 public:
  plan::Plan read(const Json& json) {
    for (const Json& item : json.at("terms")) plan_.terms.push_back(term(item));
    for (const Json& item : json.at("checks")) {
      plan_.checks.push_back({term_id(item.at("condition")), item.at("message")});
    }
    for (const Json& item : json.at("tensors")) plan_.tensors.push_back(tensor(item));
    for (const Json& item : json.at("launches")) plan_.launches.push_back(launch(item));
    return std::move(plan_);
  }

 private:
  [[nodiscard]] int term_id(const Json& json) const { return index_into(plan_.terms.size(), json, "term"); }
  [[nodiscard]] int tensor_id(const Json& json) const { return index_into(plan_.tensors.size(), json, "tensor"); }

  [[nodiscard]] Term term(const Json& json) const {
    Term term{.kind = named<Term::Kind>(term_kinds, json.at("kind"))};
    if (term.kind == Term::Kind::Constant) term.value = json.at("value");
    if (term.kind == Term::Kind::Extent || term.kind == Term::Kind::Scalar) term.name = json.at("name");
    if (term.kind != Term::Kind::Compute) return term;
    term.op = named<ScalarOp>(operations, json.at("op"));
    for (const Json& operand : json.at("operands")) term.operands.push_back(term_id(operand));
    if (term.op == ScalarOp::Cast || term.operands.size() != operand_count(term.op)) {
      damaged("term ", plan_.terms.size(), " cannot be computed");
    }
    return term;
  }

  [[nodiscard]] plan::Tensor tensor(const Json& json) const {
    plan::Tensor tensor{.name = json.at("name"),
                        .access = named<Access>(accesses, json.at("access")),
                        .in_workspace = json.at("in_workspace"),
                        .alignment = integer_in(json, "alignment", 1, plan::workspace_alignment)};
    const auto type = parse_dtype(json.at("type").get<std::string>());
    if (!type) damaged(tensor.name, " has an unknown type");
    tensor.type = *type;
    for (const Json& extent : json.at("extents")) tensor.extents.push_back(term_id(extent));
    return tensor;
  }

  [[nodiscard]] plan::TensorMap tensor_map(const Json& json) const {
    plan::TensorMap map{.tensor = tensor_id(json.at("tensor")),
                        .box = json.at("box"),
                        .swizzle_bytes = integer_in(json, "swizzle_bytes", 0, 128)};
    if (map.box.size() > 5 || map.box.size() != plan_.tensors[map.tensor].extents.size()) {
      damaged("a tensor map has the wrong rank");
    }
    return map;
  }

  [[nodiscard]] Parameter parameter(const Json& json, const plan::Launch& launch) const {
    using enum Parameter::Kind;
    const auto kind = named<Parameter::Kind>(parameter_kinds, json.at("kind"));
    if (kind == Scalar) return {.kind = kind, .name = json.at("name")};
    const Json& index = json.at("index");
    if (kind == Term) return {kind, term_id(index)};
    if (kind == TensorMap) return {kind, index_into(launch.tensor_maps.size(), index, "tensor map")};
    const int tensor = tensor_id(index);
    return {kind, tensor,
            kind == Stride ? index_into(plan_.tensors[tensor].extents.size(), json.at("axis"), "axis") : 0};
  }

  [[nodiscard]] plan::Launch launch(const Json& json) const {
    plan::Launch launch{.entry = json.at("entry"),
                        .blocks = term_id(json.at("blocks")),
                        .threads = integer_in(json, "threads", 1, 1024),
                        .shared_bytes = integer_in(json, "shared_bytes", 0, 1 << 20),
                        .cluster = integer_in(json, "cluster", 1, 16),
                        .overlaps_previous = json.at("overlaps_previous")};
    for (const Json& item : json.at("tensor_maps")) launch.tensor_maps.push_back(tensor_map(item));
    for (const Json& item : json.at("parameters")) launch.parameters.push_back(parameter(item, launch));
    return launch;
  }

  plan::Plan plan_;
};

}  // namespace

Json plan_to_json(const plan::Plan& plan) {
  return {{"terms", list_of(plan.terms)},
          {"checks", list_of(plan.checks)},
          {"tensors", list_of(plan.tensors)},
          {"launches", list_of(plan.launches)}};
}

plan::Plan plan_from_json(const Json& json) {
  try {
    return Reader().read(json);
  } catch (const Json::exception& error) {
    damaged(error.what());
  }
}

std::string plan_to_text(const plan::Plan& plan) {
  return plan_to_json(plan).dump(-1, ' ', false, Json::error_handler_t::replace);
}

plan::Plan plan_from_text(const std::string& text) { return plan_from_json(Json::parse(text, nullptr, false)); }

}  // namespace tw::runtime
