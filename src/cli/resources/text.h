#pragma once

#include "cli/text/palette.h"
#include "resources/execution.h"

/// Things that stay, written out. Each function gives whole lines.
namespace muster::cli {

bool has_changes(std::span<const resources::Step> steps);
bool has_refusals(std::span<const resources::Step> steps);
/// "create", "delete".
std::string_view verb_of(resources::Action action);
/// What all will cost, less what all costs now.
resources::Price change_in_price(std::span<const resources::Step> steps);

/// For so many hours. This alone is no whole line.
std::string format_price(const resources::Price& price, double hours);
/// Those that change something, and the change in cost.
std::string format_steps(std::span<const resources::Step> steps, Palette palette);
std::string format_outputs(std::span<const resources::Step> steps,
                           std::span<const resources::Outcome> outcomes);
/// Nothing for none.
std::string format_records(const resources::RecordMap& records, Instant now, Palette palette);

}  // namespace muster::cli
