#include "clouds/aws/event_stream.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace muster::clouds::aws {
namespace {

// A message is its size, its headers' size, a checksum, the headers, the payload and a checksum.
// TLS has checked the bytes already.
constexpr std::size_t prelude = 12;
constexpr std::size_t checksum = 4;
constexpr std::size_t largest_message = 32 * mib;
constexpr char string_type = 7;

std::size_t take_number(std::string_view& bytes, std::size_t width) {
  std::size_t number = 0;
  for (const char byte : bytes.substr(0, width))
    number = number << 8U | static_cast<unsigned char>(byte);
  bytes.remove_prefix(std::min(width, bytes.size()));
  return number;
}

std::string take_text(std::string_view& bytes, std::size_t width) {
  const std::size_t size = take_number(bytes, width);
  std::string text(bytes.substr(0, size));
  bytes.remove_prefix(text.size());
  return text;
}

/// As far as they are strings, which all of SageMaker's are.
Environment headers_in(std::string_view bytes) {
  Environment headers;
  while (!bytes.empty()) {
    const std::string name = take_text(bytes, 1);
    if (take_number(bytes, 1) != string_type) break;
    headers[name] = take_text(bytes, 2);
  }
  return headers;
}

}  // namespace

net::Sink payloads_of_events(net::Sink sink) {
  return [sink = std::move(sink),
          held = std::string()](std::string_view piece) mutable -> Result<> {
    held += piece;
    while (held.size() >= prelude) {
      std::string_view sizes = held;
      const std::size_t whole = take_number(sizes, 4);
      const std::size_t head = take_number(sizes, 4);
      if (whole > largest_message || whole < prelude + head + checksum)
        return fail("AWS's stream of events is broken");
      if (held.size() < whole) break;
      const Environment headers = headers_in(std::string_view(held).substr(prelude, head));
      const std::string payload = held.substr(prelude + head, whole - prelude - head - checksum);
      if (value_of(headers, ":message-type") != "event") {
        return fail(printable(fmt::format("the reply broke off: {}{} {}",
                                          value_of(headers, ":exception-type"),
                                          value_of(headers, ":error-message"), payload)));
      }
      TRY(sink(payload));
      held.erase(0, whole);
    }
    return {};
  };
}

}  // namespace muster::clouds::aws
