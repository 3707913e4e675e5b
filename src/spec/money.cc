#include "spec/money.h"

#include <optional>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/numeral.h"
#include "spec/origin.h"

namespace muster::spec {
namespace {

constexpr double most_usd = 1e9;

std::string_view without_currency(std::string_view text) {
  for (const std::string_view sign : {"usd", "us$", "$"}) {
    if (text.starts_with(sign)) text = trim(text.substr(sign.size()));
    if (text.ends_with(sign)) text = trim(text.substr(0, text.size() - sign.size()));
  }
  return text;
}

Result<double> parse_amount(std::string_view text, std::string_view noun) {
  const std::string lower = to_lower(trim(text));
  const std::string_view number = without_currency(lower);
  // "2,50" and "0,500" have a decimal comma, and must not pass for 250 and 500.
  const bool is_numeral = number.find_first_not_of("0123456789.,") == std::string_view::npos;
  const auto plain = is_numeral ? plain_numeral(number, '.') : std::nullopt;
  const auto amount = parse_number<double>(plain.value_or(""));
  if (!amount) {
    return bad_input(fmt::format("{} is not {}", cite(text), noun),
                     "write US dollars, with a point before any cents: 2500, $2,500 or 2.50 USD");
  }
  if (*amount > most_usd) return bad_input(fmt::format("{} is over a billion dollars", cite(text)));
  return *amount;
}

}  // namespace

Result<double> parse_usd(std::string_view text) {
  const double usd = TRY(parse_amount(text, "an amount of money"));
  if (usd > 0) return usd;
  return bad_input("the amount must be above 0", "for no limit, leave it out");
}

Result<double> parse_price(std::string_view text) { return parse_amount(text, "a price"); }

}  // namespace muster::spec
