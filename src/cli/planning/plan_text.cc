#include "cli/planning/plan_text.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/planning/prices.h"
#include "cli/planning/shortlist.h"
#include "cli/text/layout_text.h"
#include "cli/text/quantities.h"
#include "cli/text/table.h"

namespace muster::cli {
namespace {

using planner::Candidate;
using planner::Sizing;

std::string format_hours(double hours) {
  if (hours >= 48) return fmt::format("{:.{}f}d", hours / 24, hours < 240 ? 1 : 0);
  if (hours >= 1) return fmt::format("{:.{}f}h", hours, hours < 10 ? 1 : 0);
  return hours * 60 >= 1 ? fmt::format("{:.0f}m", hours * 60)
                         : fmt::format("{:.0f}s", std::max(hours * 3600, 1.0));
}

std::string format_gib(double bytes) { return fmt::format("{:.1f}", bytes / gib); }

/// "8.0B", "124M".
std::string format_large(double count) {
  for (const auto& [scale, letter] : {std::pair{1e12, 'T'}, {1e9, 'B'}, {1e6, 'M'}}) {
    if (count >= scale) {
      return fmt::format("{:.{}f}{}", count / scale, count < 100 * scale ? 1 : 0, letter);
    }
  }
  return format_count(count);
}

std::string describe_model(const spec::Model& model, Palette palette) {
  if (!model.shape) return "";
  std::vector<std::string> parts{format_large(model.shape->parameters()) + " parameters"};
  if (model.lora_rank > 0) parts.push_back(fmt::format("LoRA of rank {}", model.lora_rank));
  if (model.tokens) parts.push_back(format_large(static_cast<double>(*model.tokens)) + " tokens");
  if (model.steps) parts.push_back(counted(*model.steps, "step"));
  parts.push_back(fmt::format("sequences of {}", model.seq_len));
  parts.push_back(model.framework +
                  (model.framework_is_guessed ? " (a guess; see `model.framework`)" : ""));
  return fmt::format("{}: {}\n\n", palette.bold(printable(model.name)), join(parts, ", "));
}

/// One row for each candidate. Columns that none has anything for are left out.
std::string format_candidates(std::span<const Candidate* const> candidates, PriceWriter& prices,
                              Palette palette) {
  std::vector<Row> rows{
      {"WHERE", "MACHINE", "GPUS", "NODES", "AN HOUR", "TIME", "COST", "1B TOKENS"}};
  for (const Candidate* each : candidates) {
    const catalog::Offer& offer = *each->offer;
    Row& row = rows.emplace_back(Row{
        printable(offer.place()) + (offer.spot ? " spot" : ""), printable(offer.machine->name),
        format_gpus(*offer.machine, each->sizing.gpus_per_node), std::to_string(each->sizing.nodes),
        prices.hourly(offer, each->sizing.nodes), "", "", ""});
    if (const auto& hours = each->hours) {
      row[5] =
          format_hours(hours->expected) +
          palette.dim(fmt::format(" ({}-{})", format_hours(hours->low), format_hours(hours->high)));
      row[6] = "unknown";
    }
    if (const auto& usd = each->usd) {
      row[6] = prices.mark(offer, format_rough_usd(usd->expected));
      if (usd->high > 0)
        row[6] += palette.dim(
            fmt::format(" ({}-{})", format_rough_usd(usd->low), format_rough_usd(usd->high)));
    } else if (const auto rate = each->usd_per_billion_tokens()) {
      row[7] = prices.mark(offer, format_rough_usd(*rate));
    }
  }
  for (std::size_t column = 0; column < rows[0].size(); ++column) {
    const bool is_empty = std::all_of(rows.begin() + 1, rows.end(),
                                      [&](const Row& row) { return row[column].empty(); });
    rows[0][column] = is_empty ? "" : palette.dim(rows[0][column]);
  }
  return format_table(rows, "  ");
}

std::string describe_memory(const Candidate& candidate) {
  const performance::Memory& memory = candidate.sizing.fit->memory;
  if (candidate.sizing.gpus_per_node == 0) {
    return format_gib(memory.total()) + " GiB for each process";
  }
  return fmt::format("{} of {} GiB on each GPU", format_gib(memory.total()),
                     format_gib(candidate.sizing.capacity));
}

std::string describe_basis(const Sizing& sizing) {
  switch (sizing.basis) {
    case planner::Basis::measured: return "as run " + sizing.measurement->run_id + " measured";
    case planner::Basis::scaled: return "scaled from run " + sizing.measurement->run_id;
    case planner::Basis::extrapolated:
      return "predicted, with no published run of its kind to go by";
    default: return "predicted";
  }
}

std::string format_best(const Candidate& best, const spec::Job& job, Palette palette) {
  std::vector<Row> rows;
  const auto add = [&](std::string_view name, std::string text) {
    rows.push_back({palette.dim(name), std::move(text)});
  };
  const Sizing& sizing = best.sizing;
  if (sizing.fit) {
    const performance::Memory& memory = sizing.fit->memory;
    add("Layout", format_arrangement(sizing.fit->arrangement));
    add("Memory", describe_memory(best));
    add("", fmt::format(
                "weights {}, gradients {}, optimizer {}, activations {}, logits {}, overhead {}",
                format_gib(memory.weights), format_gib(memory.gradients),
                format_gib(memory.optimizer), format_gib(memory.activations),
                format_gib(memory.logits), format_gib(memory.overhead)));
    if (memory.host > 0) {
      add("", format_gib(memory.host) + " GiB of each host's own, for what is offloaded");
    }
  }
  if (sizing.tokens_per_second) {
    const auto mfu = best.mfu(*job.model);
    add("Speed", fmt::format("{} tokens a second{}, {}", format_count(*sizing.tokens_per_second),
                             mfu ? ", MFU " + format_share(*mfu) : "", describe_basis(sizing)));
  }
  if (best.hours) {
    std::vector<std::string> parts{format_hours(*sizing.work_hours) + " of training"};
    if (!sizing.tokens_per_second) parts.back() += ", " + describe_basis(sizing);
    if (best.changeover_hours > 0) {
      parts.push_back(format_hours(best.changeover_hours) + " to start and stage data");
    }
    if (best.preemptions >= 0.05) {
      parts.push_back(fmt::format("{:.1f} preemptions expected", best.preemptions));
    }
    add("Time", join(parts, ", "));
  }
  if (best.egress_usd > 0) add("Egress", format_rough_usd(best.egress_usd) + " of the cost");
  return format_table(rows, "  ");
}

/// Machine types with the same GPUs mostly fail alike, so the nearest miss stands for them all.
std::string format_rejections(const planner::Plan& plan, const spec::Job& job, std::size_t most) {
  std::set<std::pair<const catalog::GpuModel*, std::optional<int>>> taken_gpus;
  for (const Candidate& each : plan.candidates)
    taken_gpus.insert({each.offer->machine->gpu, each.offer->machine->gpus});
  std::set<std::string> subjects;
  std::vector<Row> rows;
  std::size_t left_out = 0;
  for (const planner::Rejection& rejection : plan.rejected) {
    const catalog::Offer* offer = rejection.offer;
    std::string subject = printable(to_string(job.where[rejection.choice]));
    if (offer != nullptr && offer->cloud != nullptr) {
      const catalog::MachineType& machine = *offer->machine;
      const bool is_for_gpus =
          machine.gpu != nullptr && !taken_gpus.contains({machine.gpu, machine.gpus});
      subject = is_for_gpus ? format_gpus(machine, *machine.gpus) : printable(machine.name);
    }
    if (subjects.insert(subject).second) rows.push_back({subject, printable(rejection.reason)});
  }
  if (rows.size() > most) left_out = rows.size() - most;
  rows.resize(rows.size() - left_out);
  return format_table(rows, "  ") +
         (left_out > 0 ? fmt::format("  and {} more; `--top N` shows them\n", left_out) : "");
}

}  // namespace

std::string format_gpus(const catalog::MachineType& machine, int count) {
  if (count == 0) return machine.gpus ? "none" : "";
  return fmt::format("{}:{}", machine.gpu != nullptr ? printable(machine.gpu->name) : "any", count);
}

std::string format_plan(const planner::Plan& plan, const spec::Job& job, std::size_t top,
                        Palette palette) {
  std::string text = job.model ? describe_model(*job.model, palette) : "";
  const auto add = [&](std::string_view heading, const std::string& body) {
    if (!body.empty()) text += fmt::format("{}\n{}\n", palette.bold(heading), body);
  };
  PriceWriter prices;
  if (!plan.candidates.empty()) {
    add("Best first", format_candidates(best_distinct(plan, top), prices, palette));
    add("The first", format_best(plan.candidates.front(), job, palette));
  }
  if (plan.frontier.size() > 1) {
    std::vector<const Candidate*> points;
    points.reserve(plan.frontier.size());
    for (const Candidate& point : plan.frontier) points.push_back(&point);
    add("Cheapest to fastest", format_candidates(points, prices, palette));
  }
  add("Rejected", format_rejections(plan, job, top));
  const std::string legend = prices.legend();
  if (legend.empty() && !text.empty()) text.pop_back();
  return text + legend;
}

std::string summarise(const Candidate& candidate) {
  const Sizing& sizing = candidate.sizing;
  std::string text = fmt::format("Layout: {}; {}", format_arrangement(sizing.fit->arrangement),
                                 describe_memory(candidate));
  if (!candidate.hours || !std::isfinite(candidate.hours->expected)) return text + "\n";
  text += "\nExpected: " + format_hours(candidate.hours->expected);
  if (candidate.usd && candidate.usd->expected > 0) {
    text += " and " + format_rough_usd(candidate.usd->expected);
  }
  return text + ", " + describe_basis(sizing) + "\n";
}

}  // namespace muster::cli
