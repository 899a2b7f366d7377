// The options that make the driver's PTX compiler say why it failed.
#pragma once

#include <array>
#include <string>

namespace tw::driver {

class JitLog {
 public:
  static constexpr unsigned option_count = 2;

  JitLog() = default;
  JitLog(const JitLog&) = delete;
  JitLog& operator=(const JitLog&) = delete;

  [[nodiscard]] int* options() { return options_.data(); }
  [[nodiscard]] void** values() { return values_.data(); }
  /// In brackets after a space, or nothing.
  [[nodiscard]] std::string remark() const { return text_[0] == 0 ? "" : " (" + std::string(text_.data()) + ")"; }

 private:
  std::array<char, 2048> text_{};
  std::array<int, option_count> options_ = {5, 6};  // CU_JIT_ERROR_LOG_BUFFER and its _SIZE_BYTES
  std::array<void*, option_count> values_ = {text_.data(), reinterpret_cast<void*>(text_.size() - 1)};
};

}  // namespace tw::driver
