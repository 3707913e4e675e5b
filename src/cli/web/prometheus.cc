// The live runs, in Prometheus's text format.

#include <map>

#include <fmt/core.h>

#include "cli/watching/insight.h"
#include "cli/web/routes.h"

namespace muster::cli::web {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

/// The format wants each metric's lines together.
class Gauges {
 public:
  void add(const std::string& name, std::string_view labels, std::optional<double> value) {
    if (value && std::isfinite(*value))
      lines_[name] += fmt::format("muster_{}{{{}}} {}\n", name, labels, *value);
  }

  template <class Figures>
  void add_all(const std::string& prefix, std::string_view labels, const Figures& figures) {
    protocol::for_each_figure<Figures>([&](std::string_view name, auto figure) {
      if (name != "index") add(prefix + std::string(name), labels, figures.*figure);
    });
  }

  std::string text() const {
    std::string text;
    for (const auto& [name, lines] : lines_)
      text += fmt::format("# TYPE muster_{} gauge\n{}", name, lines);
    return text;
  }

 private:
  std::map<std::string, std::string> lines_;
};

void add_run(Gauges& gauges, const api::Measures& measures) {
  const api::Run& run = measures.run;
  const Insight insight = Insight::of(measures);
  const std::string own = fmt::format("{},{},{}", label("run", run.id), label("name", run.name),
                                      label("user", run.user));
  gauges.add(
      "run_info",
      fmt::format("{},{},{}", own, label("state", name_of(run.state)), label("where", run.where)),
      1);
  gauges.add("run_attempts", own, run.attempts);
  gauges.add("run_step", own, run.step);
  gauges.add("run_loss", own, insight.loss);
  gauges.add("run_step_seconds", own, insight.step_seconds);
  gauges.add("run_tokens_per_second", own,
             insight.tokens_per_second(insight.step_seconds.value_or(0)));
  gauges.add("run_mfu_ratio", own, insight.mfu);
  gauges.add("run_goodput_ratio", own, run.goodput);
  gauges.add("run_usd", own, run.usd);
  gauges.add("run_usd_per_hour", own, run.usd_per_hour);
  gauges.add("run_projected_usd", own, insight.projected_usd);
  for (const api::NodeMeasures& node : measures.nodes) {
    if (!node.latest || api::is_final(run.state)) continue;
    const std::string of_node = fmt::format("{},node=\"{}\"", own, node.rank);
    gauges.add("node_sample_timestamp_seconds", of_node,
               std::chrono::duration<double>(node.latest->to.time_since_epoch()).count());
    gauges.add_all("node_", of_node, node.latest->host);
    for (const protocol::GpuSample& gpu : node.latest->gpus) {
      gauges.add_all("gpu_", fmt::format("{},gpu=\"{}\"", of_node, gpu.index), gpu);
    }
  }
}

}  // namespace

Answer prometheus(Call& call) {
  const std::vector<api::Run> runs = TRY(list_all(call.client, {.live_only = true})).runs;
  Gauges gauges;
  for (const api::State state : {api::State::pending, api::State::provisioning, api::State::running,
                                 api::State::recovering}) {
    gauges.add("runs", label("state", name_of(state)),
               std::ranges::count(runs, state, &api::Run::state));
  }
  for (const api::Run& run : runs) {
    add_run(gauges, TRY(call.client.call(api::Measure{.id = run.id, .latest_only = true})));
  }
  return Response{.body = gauges.text(), .type = "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace muster::cli::web
