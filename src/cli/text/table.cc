#include "cli/text/table.h"

#include <algorithm>

#include "cli/text/glyphs.h"

namespace muster::cli {
namespace {

constexpr int gap = 2;

std::vector<int> column_widths(const std::vector<Row>& rows) {
  std::vector<int> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], columns_of(row[i]));
  }
  return widths;
}

}  // namespace

std::vector<Row> headed(Row headings, Palette palette) {
  for (std::string& heading : headings) heading = palette.dim(heading);
  return {std::move(headings)};
}

std::string format_table(const std::vector<Row>& rows, std::string_view indent) {
  const std::vector<int> widths = column_widths(rows);
  std::string table;
  for (const Row& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] > 0) line.append(row[i]).append(widths[i] - columns_of(row[i]) + gap, ' ');
    }
    table.append(line, 0, line.find_last_not_of(' ') + 1).push_back('\n');
  }
  return table;
}

}  // namespace muster::cli
