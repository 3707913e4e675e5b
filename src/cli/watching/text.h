#pragma once

#include <string>

#include "cli/text/palette.h"
#include "cli/watching/insight.h"

namespace muster::cli {

/// Whole lines under a heading, after a blank one; empty if there is no advice.
std::string format_advice(const Insight& insight, const api::Run& run, Palette palette);

/// All that `top` shows. Each GPU has a row of its own if the whole then fits in `rows`.
std::string format_top(const api::Measures& measures, Instant now, int rows, Palette palette);

}  // namespace muster::cli
