#pragma once

#include <string>
#include <string_view>

/// What clouds sign with. Both give raw bytes.
namespace muster::clouds {

std::string sha256(std::string_view text);
/// The key may have any length.
std::string hmac_sha256(std::string_view key, std::string_view text);

}  // namespace muster::clouds
