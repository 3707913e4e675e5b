#include "cli/planning/planning.h"

#include <algorithm>
#include <map>

#include "api/client.h"
#include "base/units.h"
#include "catalog/constants.h"
#include "catalog/gpus.h"
#include "targets/registry.h"
#include "targets/target.h"

namespace muster::cli {
namespace {

using catalog::MachineType;

/// A host that no one has looked at is taken to have whichever GPU the job names.
MachineType machine_of(const targets::Stock& stock, const spec::Job& job) {
  MachineType machine{.cpus = stock.cpus,
                      .memory = stock.memory,
                      .gpus = stock.gpus,
                      .gpu_memory = stock.gpu_memory_mib * mib,
                      .network = stock.network_gbit * performance::bytes_per_gbit,
                      .rdma = stock.rdma};
  if (stock.gpus > 0) {
    std::optional<double> memory_gib;
    if (stock.gpu_memory_mib > 0) memory_gib = static_cast<double>(stock.gpu_memory_mib) / 1024;
    machine.gpu = catalog::find_gpu(stock.gpu_name, memory_gib).value_or(nullptr);
    // A slice of a GPU, or one of a size that we do not know, has neither its memory nor its speed.
    const bool is_whole = machine.gpu != nullptr && memory_gib.value_or(machine.gpu->nominal_gib) >
                                                        0.85 * machine.gpu->nominal_gib;
    if (!is_whole) machine.gpu = nullptr;
  }
  const spec::GpuNeed& need = job.gpus.front();
  if (!stock.gpus && !need.model.empty()) {
    machine.gpu = catalog::find_gpu(need.model).value_or(nullptr);
    machine.gpus = need.count;
  }
  return machine;
}

std::optional<planner::Measurement> measurement_in(const api::Run& run) {
  if (run.nodes.empty()) return std::nullopt;
  const api::Node& node = run.nodes.front();
  planner::Measurement measurement{.run_id = run.id,
                                   .place = run.where,
                                   .gpus_per_node = static_cast<int>(node.gpus.size()),
                                   .nodes = run.node_count,
                                   .arrangement = run.arrangement,
                                   .step_seconds = run.step_seconds};
  if (!node.gpus.empty()) measurement.gpu = catalog::find_gpu(node.gpu_model).value_or(nullptr);
  if (run.state == api::State::succeeded && run.attempts == 1 && !run.continued) {
    measurement.hours = Hours(run.running_time).count();
  }
  return measurement;
}

/// Asks the clouds' services whether they could run a job on an offer.
class Vetting {
 public:
  Vetting(spec::Job job, const Planning::Sources& sources)
      : job_(std::move(job)), sources_(sources) {}

  /// A service's checks turn on the region, or on the type and the market, but not on both.
  Result<> check(const catalog::Offer& offer) {
    const std::string target(offer.target);
    std::vector<std::string> path{std::string(offer.region)};
    if (!offer.zone.empty()) path.emplace_back(offer.zone);
    TRY(check_place({target, std::move(path)}));
    const catalog::MachineType& machine = *offer.machine;
    const int gpus = machine.gpus.value_or(0);
    const spec::Rental rental{.instance_type = machine.name,
                              .spot = offer.spot,
                              .gpu_model = machine.gpu != nullptr ? machine.gpu->name : "",
                              .gpus = job_.gpus.empty() ? 0 : gpus,
                              .fabric = machine.fabric,
                              .gpus_fitted = gpus};
    return check_place({target, {}, rental});
  }

  /// Whether the service could run the job on some machine.
  bool suits(std::string_view target) { return check_place({std::string(target)}).has_value(); }

 private:
  Result<> check_place(spec::Place place) {
    const auto [verdict, is_new] =
        verdicts_.try_emplace({hardware_key_of(place), place.rental && place.rental->spot});
    if (is_new && targets::is_rented(place)) {
      job_.where = {std::move(place)};
      verdict->second = targets::check_places(job_, sources_.context, sources_.home);
    }
    return verdict->second;
  }

  spec::Job job_;
  const Planning::Sources& sources_;
  std::map<std::pair<std::string, bool>, Result<>> verdicts_;
};

}  // namespace

Result<std::unique_ptr<Planning>> Planning::make(spec::Job job, const Sources& sources) {
  auto planning = std::make_unique<Planning>();
  planning->job_ = std::move(job);
  for (const spec::Place& place : planning->job_.where) {
    const bool is_listed = sources.catalog != nullptr && sources.catalog->covers(place);
    planning->offers_.push_back(is_listed ? sources.catalog->offers(place)
                                          : std::vector<catalog::Offer>());
    if (!is_listed) TRY(planning->add_own_offers(place, sources));
  }
  if (sources.catalog != nullptr) {
    for (const catalog::Cloud& cloud : sources.catalog->clouds()) {
      planning->clouds_.push_back(&cloud);
    }
  }
  if (planning->job_.model) planning->constants_ = TRY(catalog::read_constants());
  if (sources.recalls_runs) TRY(planning->recall_runs(sources.home));
  planning->plan_ = planner::make_plan(planning->request_for(planning->job_));
  if (sources.is_to_run) TRY(planning->keep_runnable(sources));
  return planning;
}

Result<> Planning::keep_runnable(const Sources& sources) {
  Vetting vetting(job_, sources);
  const auto check = [&](const catalog::Offer& offer) {
    return offer.cloud == nullptr ? Result<>() : vetting.check(offer);
  };
  const Result<> best =
      plan_.candidates.empty() ? Result<>() : check(*plan_.candidates.front().offer);
  std::size_t dropped = 0;
  for (std::vector<catalog::Offer>& offers : offers_) {
    dropped += std::erase_if(offers, [&](const catalog::Offer& offer) { return !check(offer); });
  }
  if (dropped > 0) plan_ = planner::make_plan(request_for(job_));
  return plan_.candidates.empty() ? best : Result<>();
}

Result<> Planning::add_own_offers(const spec::Place& place, const Sources& sources) {
  const auto target = TRY(targets::open_target(place, sources.context, sources.home));
  catalog::Offer offer{.target = own_places_.emplace_back(to_string(place)),
                       .spot = target->capabilities().is_spot};
  if (const auto price = target->usd_per_hour(job_)) offer.usd_per_hour = *price / job_.nodes;
  std::vector<targets::Stock> stocks = target->stock(job_, sources.may_connect);
  if (stocks.empty()) stocks.push_back({.nodes = job_.nodes});
  for (const targets::Stock& stock : stocks) {
    offer.machine = &own_machines_.emplace_back(machine_of(stock, job_));
    offer.most_nodes = stock.nodes;
    offers_.back().push_back(offer);
  }
  return {};
}

Result<> Planning::recall_runs(const Home& home) {
  if (!path_exists(home.database())) return {};
  api::Client client(home);
  const api::Runs found = TRY(client.call(api::List{.signature = signature_of(job_)}));
  for (const api::Run& run : found.runs) {
    if (auto measurement = measurement_in(run)) measurements_.push_back(std::move(*measurement));
  }
  return {};
}

std::optional<Error> doubt_about_best(const Planning& planning, const Planning::Sources& sources) {
  if (planning.plan().candidates.empty()) return std::nullopt;
  const catalog::Offer& best = *planning.plan().candidates.front().offer;
  Vetting vetting(planning.job(), sources);
  if (best.cloud == nullptr || !vetting.suits(best.target)) return std::nullopt;
  const Result<> verdict = vetting.check(best);
  if (verdict) return std::nullopt;
  return Error{.what = "`run` would pass over the first offer: " + verdict.error().what,
               .hint = verdict.error().hint};
}

Result<> check_in_catalog(const spec::Place& place, const spec::Job& job,
                          const catalog::Catalog& catalog) {
  for (const std::string& name : job.instance_types) TRY(catalog.check_instance_type(name));
  for (const spec::GpuNeed& need : job.gpus) TRY(catalog::check_not_retired(need.model));
  return catalog.check(place);
}

catalog::LivePrices live_prices_in(const Home& home) {
  return {home.state / "prices", wall_time()};
}

Result<catalog::Catalog> load_catalog(const targets::Context& context) {
  return catalog::Catalog::load(TRY(targets::read_config(context)).prices,
                                live_prices_in(TRY(Home::of(context.env))));
}

}  // namespace muster::cli
