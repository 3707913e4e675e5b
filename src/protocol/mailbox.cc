#include "protocol/mailbox.h"

#include <fmt/core.h>

#include "base/text.h"

namespace muster::protocol {

std::string orders_file(int node) { return fmt::format("orders-{}", node); }

std::string sample_file(int node) { return fmt::format("sample-{}", node); }

std::string journal_folder(int node) { return fmt::format("journal-{}", node); }

std::string piece_file(int node, std::uint64_t offset) {
  return fmt::format("{}/{:016}", journal_folder(node), offset);
}

std::optional<std::uint64_t> offset_of_piece(std::string_view path) {
  return parse_number<std::uint64_t>(path.substr(path.rfind('/') + 1));
}

std::string end_file(int node) { return journal_folder(node) + "/end"; }

}  // namespace muster::protocol
