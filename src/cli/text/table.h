#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/text/palette.h"

namespace muster::cli {

/// Cells are printable, and may be coloured.
using Row = std::vector<std::string>;

/// A table that has only its headings so far.
std::vector<Row> headed(Row headings, Palette palette);

/// Lines of left-aligned columns. A column that is empty in every row takes no room.
std::string format_table(const std::vector<Row>& rows, std::string_view indent = {});

}  // namespace muster::cli
