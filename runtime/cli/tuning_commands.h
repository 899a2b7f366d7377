// The commands `tune`, `merge` and `export`.
#pragma once

#include <string>
#include <vector>

#include "runtime/cli/commands.h"
#include "tilewright/export.h"
#include "tilewright/tune.h"

namespace tw::cli {

/// The kernels and problems that a command works on.
struct Selection {
  std::vector<std::string> kernels;  ///< Empty: all of them. With `cases`, only the lines of these count.
  std::string cases;                 ///< A file with a line for each: `KERNEL NAME=VALUE... +TENSOR... @INPUTS`.
};

struct Selected {
  const Kernel* kernel = nullptr;
  Request request;
  std::string inputs;  ///< A safetensors file, or empty.
};

/// `request` applies to each kernel that has its names, and overrides the file. Throws `Error`.
std::vector<Selected> select_cases(const Kernels& kernels, const Selection& selection, const Request& request);

struct TuneCommand {
  Common common;
  Selection selection;
  TuneOptions options;
  std::string inputs;
  std::string shard;  ///< "I/N", or empty.
  double budget = -1;
  int top = 5;
  bool verbose = false;
};
int execute(const TuneCommand& command, const Kernels& kernels);

/// The counts, the `top` fastest, and what went wrong; with `verbose`, every configuration.
std::string format_report(const TuneReport& report, int top, bool verbose);

struct MergeCommand {
  std::vector<std::string> inputs;  ///< Stores or JSON dumps. Empty: the default store.
  std::string output;               ///< A store, a file that ends in .json, or "-".
  std::string ship;                 ///< Instead of `output`: the directory that has a folder for each kernel.
};
int execute(const MergeCommand& command, const Kernels& kernels);

struct ExportCommand {
  Request request;
  Selection selection;
  ExportOptions options;
  std::string output;
};
int execute(const ExportCommand& command, const Kernels& kernels);

}  // namespace tw::cli
