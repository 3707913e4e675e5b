#include "cli/resources/text.h"

#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/text/quantities.h"
#include "cli/text/table.h"
#include "targets/rented/facts.h"

namespace muster::cli {
namespace {

using resources::Action;
using resources::Price;
using resources::Step;
using targets::rented::hours_per_month;

std::string format_change(double usd_per_hour) {
  const char* sign = usd_per_hour < 0 ? "-" : "+";
  return fmt::format("{0}{1} an hour, {0}{2} a month", sign, format_usd(std::abs(usd_per_hour)),
                     format_usd(std::abs(usd_per_hour) * hours_per_month));
}

std::string format_cost(const Price& change) {
  std::string text = "Cost: " + format_change(change.least);
  if (std::abs(change.most - change.least) > 1e-6)
    text += " while idle; " + format_change(change.most) + " at full size";
  if (change.is_metered) text += "; storage is billed by use";
  if (!change.is_known) text += "; some prices are not known, and not counted";
  return text + "\n";
}

std::string format_heading(const Step& step, Palette palette) {
  const std::string verb = fmt::format("{:<7}", verb_of(step.action));
  const std::string where = step.resource.where();
  std::string text = step.doomed                     ? palette.bad(verb)
                     : step.action == Action::create ? palette.good(verb)
                                                     : palette.warning(verb);
  text += " " + palette.bold(step.resource.key()) + (where.empty() ? "" : " at " + where);
  if (const Price& price = step.makes() ? step.after : step.before; price.most > 0)
    text += ", " + format_price({price.least, price.most}, 1) + " an hour";
  return text + (step.note.empty() ? "" : ": " + step.note) + "\n";
}

/// A script is shown by its first line; `--json` has all of it.
std::string abridged(std::string_view value) {
  const std::vector<std::string_view> lines = split(trim(value), '\n');
  if (lines.size() <= 1) return printable(trim(value));
  return fmt::format("{} ... ({} lines)", printable(lines.front()), lines.size());
}

/// Scripts are shown from the first line in which they differ.
std::string format_difference(const resources::Difference& each) {
  const std::string_view common(each.from.begin(), std::ranges::mismatch(each.from, each.to).in1);
  const std::size_t start = common.rfind('\n') + 1;
  const auto rest_of = [&](const std::string& value) {
    return start == value.size() ? "none" : abridged(value.substr(start));
  };
  const auto line = std::ranges::count(common, '\n') + 1;
  return fmt::format("{}{} -> {}", line > 1 ? fmt::format("from line {}: ", line) : "",
                     rest_of(each.from), rest_of(each.to));
}

std::string format_step(const Step& step, Palette palette) {
  std::vector<Row> rows;
  const auto list = [&rows](const resources::Settings& part) {
    for (const auto& [key, value] : part) {
      if (!value.empty()) rows.push_back({key, abridged(value), ""});
    }
  };
  if (step.action == Action::create || step.action == Action::remove) list(step.resource.scope);
  if (step.action == Action::create) list(step.resource.settings);
  for (const resources::Difference& each : step.differences) {
    std::vector<std::string> remarks;
    if (each.is_drift) remarks.emplace_back("changed outside Muster");
    if (each.is_fixed) remarks.emplace_back("cannot be changed in place");
    rows.push_back({each.setting, format_difference(each), palette.dim(join(remarks, "; "))});
  }
  return format_heading(step, palette) + format_table(rows, "          ") +
         (step.contents.empty() ? ""
                                : "          " + palette.bad("it has " + step.contents) + "\n");
}

}  // namespace

std::string format_price(const Price& price, double hours) {
  if (!price.is_known) return "unknown";
  if (price.most == 0) return price.is_metered ? "by use" : "free";
  std::string text = format_usd(price.least * hours);
  if (price.most > price.least) text += " to " + format_usd(price.most * hours);
  return price.is_metered ? text + " + use" : text;
}

bool has_changes(std::span<const Step> steps) {
  return std::ranges::any_of(steps, [](const Step& step) { return step.action != Action::keep; });
}

bool has_refusals(std::span<const Step> steps) {
  return std::ranges::any_of(steps, [](const Step& step) { return step.refusal.has_value(); });
}

std::string_view verb_of(Action action) {
  return action == Action::remove ? "delete" : name_of(action);
}

Price change_in_price(std::span<const Step> steps) {
  Price change;
  for (const Step& step : steps) {
    if (step.action == Action::keep) continue;
    change.least += step.after.least - step.before.least;
    change.most += step.after.most - step.before.most;
    change.is_metered = change.is_metered || step.after.is_metered != step.before.is_metered;
    change.is_known = change.is_known && step.after.is_known && step.before.is_known;
  }
  return change;
}

std::string format_steps(std::span<const Step> steps, Palette palette) {
  if (!has_changes(steps)) return "Nothing is to be changed\n";
  std::string text;
  for (const Step& step : steps) {
    if (step.action != Action::keep) text += format_step(step, palette);
  }
  return text + "\n" + format_cost(change_in_price(steps));
}

std::string format_outputs(std::span<const Step> steps,
                           std::span<const resources::Outcome> outcomes) {
  std::vector<Row> rows;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const auto& [key, value] : outcomes[i].outputs)
      rows.push_back({steps[i].resource.key(), key, printable(value)});
  }
  return format_table(rows);
}

std::string format_records(const resources::RecordMap& records, Instant now, Palette palette) {
  if (records.empty()) return {};
  std::vector<Row> rows =
      headed({"RESOURCE", "WHERE", "STATE", "AGE", "AN HOUR", "A MONTH"}, palette);
  for (const auto& [key, record] : records) {
    rows.push_back({printable(key), printable(record.resource.where()),
                    (record.is_made ? "applied" : palette.warning("unfinished")) +
                        (record.machines ? ", " + counted(*record.machines, "machine") : ""),
                    format_duration(now - record.since), format_price(record.price, 1),
                    format_price(record.price, hours_per_month)});
  }
  return format_table(rows);
}

}  // namespace muster::cli
