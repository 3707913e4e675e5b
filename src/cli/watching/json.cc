#include "cli/watching/json.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/json_values.h"
#include "cli/watching/insight.h"

namespace muster::cli {
namespace {

/// With no more digits than a float has.
Json of_figure(std::optional<double> figure) {
  if (!figure || !std::isfinite(*figure)) return nullptr;
  if (*figure == std::round(*figure) && std::abs(*figure) < 1e15) return std::llround(*figure);
  return *parse_number<double>(fmt::format("{:.6g}", *figure));
}

template <class Figures>
Json of_figures(const Figures& figures) {
  Json json;
  protocol::for_each_figure<Figures>(
      [&](const char* name, auto figure) { json[name] = of_figure(figures.*figure); });
  return json;
}

Json of_sample(const std::optional<protocol::Sample>& sample) {
  if (!sample) return nullptr;
  Json json{{"time", timestamp(sample->to)}};
  json.update(of_figures(sample->host));
  json["gpus"] = array_of(sample->gpus, of_figures<protocol::GpuSample>);
  return json;
}

Json of_node(const api::NodeMeasures& node) {
  return {{"node", node.rank},
          {"host", node.host},
          {"gpu_model", or_null(node.gpu_model)},
          {"latest", of_sample(node.latest)},
          {"mean", of_sample(node.steady)}};
}

Json of_advice(const metrics::Advice& advice, const api::Run& run) {
  const auto share_of = [&](std::optional<double> usd) {
    return usd ? of_figure(*usd * advice.share) : Json();
  };
  return {{"kind", name_of(advice.kind)},     {"finding", advice.finding},
          {"evidence", advice.evidence},      {"remedy", advice.remedy},
          {"share", of_figure(advice.share)}, {"usd_per_hour", share_of(run.usd_per_hour)},
          {"usd", share_of(run.usd)}};
}

}  // namespace

std::string metrics_json(const api::Measures& measures, int indent) {
  const api::Run& run = measures.run;
  const Insight insight = Insight::of(measures);
  const auto of_stride = [&](const metrics::Stride& stride) -> Json {
    return {{"time", timestamp(stride.to)},
            {"attempt", stride.attempt},
            {"step", stride.step},
            {"loss", of_figure(stride.loss)},
            {"step_seconds", of_figure(stride.step_seconds)},
            {"tokens_per_second", of_figure(insight.tokens_per_second(stride.step_seconds))}};
  };
  return dump(
      {{"id", run.id},
       {"step", or_null(run.step)},
       {"total_steps", or_null(insight.total_steps)},
       {"loss", of_figure(insight.loss)},
       {"diverged", insight.loss && !std::isfinite(*insight.loss)},
       {"step_seconds", of_figure(insight.step_seconds)},
       {"tokens_per_second",
        of_figure(insight.tokens_per_second(insight.step_seconds.value_or(0)))},
       {"mfu", of_figure(insight.mfu)},
       {"seconds_left",
        insight.time_left ? Json(*insight.time_left / std::chrono::seconds(1)) : Json()},
       {"usd", of_figure(run.usd)},
       {"projected_usd", of_figure(insight.projected_usd)},
       {"advice", array_of(insight.advice, [&](const auto& each) { return of_advice(each, run); })},
       {"nodes", array_of(measures.nodes, of_node)},
       {"restarts", array_of(measures.restarts, timestamp)},
       {"steps", array_of(measures.strides, of_stride)},
       {"history", array_of(measures.history, of_sample)}},
      indent);
}

}  // namespace muster::cli
