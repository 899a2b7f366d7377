#include "tilewright/error.h"

namespace tw {

std::string Location::text() const { return line > 0 ? std::string(file) + ":" + std::to_string(line) : ""; }

Error::Error(Kind kind, const std::string& message, Location where)
    : std::runtime_error((where.line > 0 ? where.text() + ": " : "") +
                         (kind == Kind::Internal ? "internal error, please report it: " : "") + message),
      kind_(kind) {}

}  // namespace tw
