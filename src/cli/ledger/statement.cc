#include "cli/ledger/statement.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/text/csv.h"
#include "cli/text/quantities.h"
#include "cli/text/table.h"

namespace muster::cli {
namespace {

std::string heading_of(const Grouping& by) {
  switch (by.kind) {
    case Grouping::Kind::run: return "RUN";
    case Grouping::Kind::target: return "TARGET";
    case Grouping::Kind::month: return "MONTH";
    default: return printable(by.label);
  }
}

std::string format_cost(const Spending& spending) {
  if (spending.usd()) return format_usd(spending.known_usd);
  return spending.known_usd > 0 ? format_usd(spending.known_usd) + " + unknown" : "unknown";
}

std::string csv_number(double number) { return fmt::format("{:.6f}", number); }

}  // namespace

std::string format_ledger(const Ledger& ledger, Palette palette) {
  const bool by_run = ledger.by.kind == Grouping::Kind::run;
  std::vector<Row> rows =
      headed({heading_of(ledger.by), by_run ? "NAME" : "RUNS", "NODE-HOURS", "COST"}, palette);
  const auto add = [&](std::string key, std::string_view name, const Spending& spending) {
    rows.push_back({std::move(key), by_run ? printable(name) : std::to_string(spending.runs),
                    fmt::format("{:.2f}", spending.node_hours), format_cost(spending)});
  };
  for (const LedgerRow& row : ledger.rows) {
    add(printable(row.key.value_or("(none)")), row.name, row.spending);
  }
  add("Total", "", ledger.total);
  for (std::string& cell : rows.back()) cell = palette.bold(cell);
  return format_table(rows);
}

std::string ledger_csv(const Ledger& ledger) {
  const bool by_run = ledger.by.kind == Grouping::Kind::run;
  std::string csv = format_csv_line(Row{to_string(ledger.by), by_run ? "name" : "runs",
                                        "node_hours", "usd", "known_usd", "unpriced_node_hours"});
  for (const auto& [key, name, spending] : ledger.rows) {
    csv += format_csv_line(Row{key.value_or(""), by_run ? name : std::to_string(spending.runs),
                               csv_number(spending.node_hours),
                               spending.usd() ? csv_number(spending.known_usd) : "unknown",
                               csv_number(spending.known_usd),
                               csv_number(spending.unpriced_node_hours)});
  }
  return csv;
}

}  // namespace muster::cli
