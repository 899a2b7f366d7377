#include "runtime/support/digest.h"

#include <boost/uuid/detail/sha1.hpp>

namespace tw::runtime {

std::string digest(std::string_view bytes) {
  boost::uuids::detail::sha1 hash;
  hash.process_bytes(bytes.data(), bytes.size());
  boost::uuids::detail::sha1::digest_type parts;  // Words or bytes, by Boost's version.
  hash.get_digest(parts);
  std::string text;
  for (const auto part : parts) {
    for (int shift = 8 * sizeof part - 4; shift >= 0; shift -= 4) text += "0123456789abcdef"[(part >> shift) & 15];
  }
  return text;
}

}  // namespace tw::runtime
