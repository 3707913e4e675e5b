#include "cli/consent.h"

#include "cli/terminal.h"

namespace muster::cli {

Result<> get_consent(const Arguments& arguments, std::string_view question, std::string refusal) {
  if (arguments.has("--yes")) return {};
  if (!can_ask()) return bad_input(std::move(refusal), "add `--yes` to agree");
  const auto answer = ask(std::string(question) + " [y/N] ");
  if (answer == "y" || answer == "yes") return {};
  return bad_input(std::move(refusal));
}

}  // namespace muster::cli
