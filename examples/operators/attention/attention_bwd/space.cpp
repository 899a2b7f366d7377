#include "operators/attention/attention_bwd/space.h"

#include <algorithm>

#include "operators/attention/arguments.h"

namespace kernels::attention {
namespace {

using Config = BackwardConfig;

/// What a thread's tiles may take, beside its addresses.
int registers_for_tiles(int threads) { return std::min(232, 61440 / threads) - 32; }

tw::Space<QueryConfig> query_space(int width, const tw::Target& target) {
  return tw::Space<QueryConfig>(
             {{.block_T = 128, .threads = 256}, {.block_T = 192, .threads = 384}, {.block_T = 64, .threads = 128}})
      .vary(&QueryConfig::block_S, {16, 32, 64, 96, 128})
      .vary(&QueryConfig::stages, {1, 2, 3})
      .require("only wide heads need so few keys",
               [=](const QueryConfig& cfg) { return cfg.block_S > 32 || width > 64; })
      .require("too few registers",
               [=](const QueryConfig& cfg) { return width / 2 + cfg.block_S <= registers_for_tiles(cfg.threads); })
      .require("too little shared memory", [=](const QueryConfig& cfg) {
        return (cfg.block_T + cfg.stages * cfg.block_S) * width * 4 + 1024 <= target.shared_bytes;
      });
}

}  // namespace

Config backward_defaults(const tw::Variant& variant, const tw::Target& target) {
  const int width = width_of(variant);
  if (!target.has(tw::Feature::Wgmma)) {
    if (width <= 128) return {32, 64, 2, 128, {64, 32, 2, 128}};
    return {16, 32, 2, 128, {64, 16, 2, 128}};
  }
  // The loads queue behind the adds to dq, so they must start a trip earlier.
  if (width <= 128) return variant["deterministic"] == 0 ? Config{.stages = 3, .staged = 1} : Config{};
  return {.block_S = 64, .dq = {.block_S = 32}};
}

tw::Space<Config> backward_space(const tw::Variant& variant, const tw::Target& target) {
  const bool adds_dq = variant["deterministic"] == 0;
  const int width = backward_width(width_of(variant), adds_dq);
  const QueryConfig dq = backward_defaults(variant, target).dq;
  std::vector<Config> tiles;
  for (const auto& [keys, threads] : {std::pair(128, 256), {64, 128}, {64, 256}, {32, 128}}) {
    if (keys > 32 || !target.has(tw::Feature::Wgmma)) tiles.push_back({.block_S = keys, .threads = threads, .dq = dq});
  }
  tw::Space<Config> space(tiles);
  space.vary(&Config::block_T, target.has(tw::Feature::Wgmma) ? std::vector{64, 128} : std::vector{16, 32, 64})
      .vary(&Config::stages, {1, 2, 3})
      .vary(&Config::staged, adds_dq && target.has(tw::Feature::Tma) ? std::vector{0, 1} : std::vector{0})
      .require("only wide heads need to share a row among warps",
               [=](const Config& cfg) { return cfg.keeps_rows() || width > 64; })
      .require("too few registers",
               [=](const Config& cfg) {
                 const int passing = std::max(2 * cfg.block_S, adds_dq ? width : 0) * cfg.block_T;
                 return (2 * cfg.block_S * width + passing) / cfg.threads <= registers_for_tiles(cfg.threads);
               })
      .require("too little shared memory", [=](const Config& cfg) {
        const int scores = cfg.keeps_rows() ? static_cast<int>(adds_dq) : 2;
        const int elements = 2 * (cfg.block_S + cfg.stages * cfg.block_T) * width + scores * cfg.block_S * cfg.block_T;
        return 2 * elements + 4 * cfg.staged * cfg.block_T * width + 1024 * cfg.stages <= target.shared_bytes;
      });
  return adds_dq ? space : space.part(&Config::dq, query_space(width, target));
}

}  // namespace kernels::attention
