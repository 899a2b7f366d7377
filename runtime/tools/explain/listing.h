// Compiler output as lines, each linked to the line of the user's source that it stems from.
#pragma once

#include <string>
#include <vector>

#include "lowering/thread_code.h"

namespace tw::explain {

struct ListedLine {
  std::string text;
  code::SourceLine origin;  ///< Line 0 where there is none.
};

struct Listing {
  std::string title;
  std::vector<ListedLine> lines;
};

/// Takes each line's closing `loc("file":line:column)` off, as its origin.
Listing list_mlir(const std::string& title, const std::string& text);

/// Takes the `.file` and `.loc` directives out, and gives each instruction its origin by them.
Listing list_ptx(const std::string& text);

}  // namespace tw::explain
