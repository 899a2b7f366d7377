#include "tests/support/command.h"

#include <iostream>
#include <sstream>

#include "tests/support/environment.h"
#include "tilewright/main.h"

namespace support {
namespace {

std::vector<std::string> arguments_of(const std::string& line) {
  std::vector<std::string> arguments = {build_directory() / "bin/tilewright"};
  std::istringstream in(line);
  for (std::string word; in >> word;) arguments.push_back(word);
  return arguments;
}

}  // namespace

Finished run_command(const std::string& line) { return tw::runtime::run_process(arguments_of(line)); }

Finished run_command(const std::string& line, const std::vector<tw::Kernel>& kernels) {
  const std::vector<std::string> arguments = arguments_of(line);
  std::vector<const char*> argv;
  argv.reserve(arguments.size());
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  std::stringbuf output;
  std::stringbuf errors;
  std::streambuf* const real_output = std::cout.rdbuf(&output);
  std::streambuf* const real_errors = std::cerr.rdbuf(&errors);
  const int status = tw::main(static_cast<int>(argv.size()), argv.data(), kernels);
  std::cout.rdbuf(real_output);
  std::cerr.rdbuf(real_errors);
  return {.status = status, .output = output.str(), .errors = errors.str()};
}

}  // namespace support
