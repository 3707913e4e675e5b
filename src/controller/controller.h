#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "api/messages.h"
#include "controller/supervisor.h"

namespace muster::controller {

/// Supervises all of one installation's runs, and answers requests about them.
class Controller {
 public:
  /// `on_change` is told of every run that may have something new to show.
  Controller(EventLoop& loop, Home home, store::Store store, OpenTarget open_target,
             std::function<void(const std::string& run_id)> on_change);

  /// Takes over the runs that the store has as live.
  Result<> adopt_runs();
  bool has_live_runs() const { return !live_.empty(); }

  Result<api::Update> answer(const api::Submit& request);
  Result<api::Runs> answer(const api::List& request);
  Result<api::Update> answer(const api::Cancel& request);
  Result<api::ShellAccess> answer(const api::OpenShell& request);
  Result<api::OutputSources> answer(const api::FindOutputs& request);
  Result<api::Recipe> answer(const api::Recall& request);
  Result<api::Update> answer(const api::Extend& request);
  Result<api::Update> answer(const api::Renew& request);
  Result<api::Holdings> answer(const api::ListHoldings& request);
  Result<api::Measures> answer(const api::Measure& request);
  Result<api::Runs> answer(const api::CopyStore& request);

  struct News {
    api::Update update;
    std::string records;
  };
  /// Nothing if the request should wait for a change; its cursor may have moved on all the same.
  Result<std::optional<News>> look(api::Watch& request);

 private:
  struct StoredRun {
    Submission submission;
    RunState state;
  };

  static Result<StoredRun> decode_run(const store::RunRecord& record);
  Result<StoredRun> load(const std::string& id);
  Result<api::Run> view(const std::string& id);
  Result<api::Run> view(const store::RunRecord& record);
  Result<api::Update> update(const std::string& id);
  Result<> adopt(const store::RunRecord& record);
  /// Starts `submission` on the machines that another run has kept.
  Result<> take_over(Submission submission, const RunSecrets& secrets, const api::Reuse& reuse);
  Result<> add(const Submission& submission, const RunSecrets& secrets, const Event& first,
               const std::optional<store::RunRecord>& predecessor = {});
  /// Lets in the runs of sweeps whose turn has come.
  void admit_waiting();
  void admit_sweep(const api::Sweep& sweep);
  void forget(const std::string& run_id);
  std::vector<const targets::Lease*> held_leases() const;

  Home home_;
  store::Store store_;
  Placer placer_;
  Services services_;
  Subscription admitting_;
  std::map<std::string, std::unique_ptr<Supervisor>> live_;
};

}  // namespace muster::controller
