#include "targets/local/local.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "targets/hosts/host_target.h"
#include "targets/hosts/sharing.h"

namespace muster::targets::local {
namespace {

using hosts::Host;

constexpr Millis probe_patience = std::chrono::minutes(2);
constexpr double loopback_gbit = 100;
constexpr const char* host_name = "localhost";

spec::Place this_machine() { return {.target = std::string(kind.name)}; }

class LocalSurvey final : public Survey {
 public:
  explicit LocalSurvey(Host host) : host_(std::move(host)) {}

  Result<Lease> reserve(const Demand& demand) const override {
    return hosts::first_that_fits(demand, [&](const auto& need) { return reserve(demand, need); });
  }

  /// A new agent in a new folder, on the same GPUs.
  Result<Lease> replace(const Demand& demand, Lease lease,
                        const std::vector<int>& ranks) const override {
    if (hosts::is_among(host_, demand.set_aside)) {
      return fail(Remedy::try_elsewhere, "this machine is set aside");
    }
    int serial = demand.first_serial;
    for (const int rank : ranks) {
      Machine& machine = lease.machines[rank];
      machine.id = host_.facts.id;
      machine.agent = host_.agent;
      machine.serial = serial++;
      machine.folder = hosts::node_folder(host_, demand.run_id, machine.serial);
    }
    return lease;
  }

  bool complete() const override { return true; }

 private:
  /// A rehearsal of many nodes should run on a workstation's one GPU, so the nodes of a run share
  /// GPUs if the machine has too few for them all.
  Result<Lease> reserve(const Demand& demand, const spec::GpuNeed& need) const {
    const int nodes = demand.job.nodes;
    const auto present = static_cast<int>(hosts::gpus_of_model(host_, need.model).size());
    const int taken = std::clamp(present, need.count, need.count * nodes);
    const Machine whole =
        TRY(hosts::pick_hosts({&host_, 1}, demand, {.model = need.model, .count = taken}, 1))[0];

    Lease lease{
        .place = this_machine(), .ports = demand.job.ports, .usd_per_hour = 0, .standing = true};
    for (int node = 0; node < nodes; ++node) {
      Machine& machine = lease.machines.emplace_back(whole);
      machine.serial = demand.first_serial + node;
      machine.folder = hosts::node_folder(host_, demand.run_id, machine.serial);
      machine.gpus.clear();
      for (int gpu = 0; gpu < need.count; ++gpu) {
        machine.gpus.push_back(whole.gpus[(node * need.count + gpu) % taken]);
      }
    }
    if (taken < need.count * nodes) {
      lease.remark = fmt::format("the {} nodes share {}, which gloo allows and NCCL does not",
                                 nodes, counted(taken, "GPU"));
    }
    return lease;
  }

  Host host_;
};

class LocalTarget final : public hosts::HostTarget {
 public:
  LocalTarget(Environment env, fs::path root) : env_(std::move(env)), root_(std::move(root)) {}

  Capabilities capabilities() const override {
    return {.commands = true, .ports = true, .sees_caller_files = true, .acts_as_caller = true};
  }

  std::optional<double> usd_per_hour(const spec::Job& /*job*/) const override { return 0; }

  /// The nodes of a rehearsal divide the machine's GPUs among them, if they are left to choose.
  std::vector<Stock> stock(const spec::Job& job, bool /*may_connect*/) const override {
    const auto host = probe({"gpus"});
    if (!host) return {};
    Stock stock = hosts::take_stock({&*host, 1}).front();
    stock.nodes = job.nodes;
    if (job.picks_gpus && stock.gpus > 0) stock.gpus = std::max(*stock.gpus / job.nodes, 1);
    stock.network_gbit = loopback_gbit;
    return {stock};
  }

  Result<std::shared_ptr<const Survey>> survey(const spec::Job& job,
                                               Instant /*not_before*/) const override {
    std::vector<std::string> topics;
    if (wants_gpus(job)) topics.emplace_back("gpus");
    return std::make_shared<LocalSurvey>(TRY(probe(topics)));
  }

  Result<Command> agent_command(const Machine& machine, const std::vector<std::string>& arguments,
                                bool /*terminal*/) const override {
    // If that installation has been removed, any later agent can link to the running one.
    const std::string agent =
        path_exists(machine.agent) ? machine.agent : TRY(hosts::own_agent()).native();
    Command command{.argv = {agent}, .env = env_};
    command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
    return command;
  }

  std::optional<Command> forward_command(const Machine& /*machine*/, int /*port*/,
                                         int /*local_port*/) const override {
    return std::nullopt;
  }

  Result<std::string> ssh_config(const Machine& machine,
                                 const std::vector<std::string>& /*aliases*/) const override {
    return bad_input("the run is on this machine, so there is nothing to connect to",
                     "the node's files are in " + machine.folder);
  }

  std::vector<Finding> examine() const override {
    const auto host = probe({"gpus", "containers"});
    return {describe(std::string(kind.name), host ? *host : Host{.problem = host.error()})};
  }

 private:
  std::vector<std::string> host_names() const override { return {host_name}; }
  Result<Host> reach(const std::string& /*name*/) const override { return probe({}); }

  Error explain(const std::string& /*host*/, ExitStatus status,
                std::string_view errors) const override {
    if (trim(errors).empty()) return {Remedy::retry, "the link to the agent " + to_string(status)};
    return {.what = std::string(last_line(errors))};
  }

  Result<Host> probe(std::vector<std::string> arguments) const {
    Host host{.name = host_name, .agent = TRY(hosts::own_agent())};
    arguments.insert(arguments.begin(), {host.agent, "probe", root_});
    const Captured probed = TRY(capture({.argv = arguments, .env = env_}, probe_patience));
    if (!probed.status.ok()) return Unexpected(explain(host.name, probed.status, probed.err));
    host.facts = TRY(decode_json<protocol::HostFacts>(TRY(hosts::agent_answer(probed.out))));
    host.facts.address = "127.0.0.1";
    return host;
  }

  Environment env_;
  fs::path root_;
};

}  // namespace

Result<std::vector<spec::Place>> places(const Setting& /*setting*/) {
  return std::vector{this_machine()};
}

Result<std::shared_ptr<const Target>> open(const spec::Place& place, const Setting& setting) {
  if (!place.path.empty()) return bad_input("nothing may follow `local`");
  return std::make_shared<LocalTarget>(setting.context.env, setting.home.target(place.target));
}

}  // namespace muster::targets::local
