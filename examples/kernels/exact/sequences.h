// Sequences of tokens, either one to a batch entry or packed end to end by `cu_seqlens`.
#pragma once

#include <cstdint>
#include <vector>

#include "tilewright/kernel.h"

namespace kernels::exact {

/// Tokens are numbered through the whole batch.
struct Span {
  std::int64_t first = 0;
  std::int64_t length = 0;
};

/// The sequences of a `[batch, tokens]` input. Throws where `cu_seqlens` does not describe it.
std::vector<Span> sequences(tw::ExactArgs& args, std::int64_t batch, std::int64_t tokens);

/// The same for a sample. Where it has `cu_seqlens`, first draws ragged lengths: of three or more, one is empty.
std::vector<Span> draw_sequences(tw::SampleArgs& args, std::int64_t batch, std::int64_t tokens);

}  // namespace kernels::exact
