#pragma once

#include <functional>
#include <map>
#include <set>

#include "agent/meter.h"
#include "agent/workload.h"
#include "health/checkup.h"
#include "health/diagnosis.h"
#include "health/steps.h"

namespace muster::agent {

/// The ranks of one attempt on this node: starts them, and reports what they do.
class Attempt {
 public:
  using OnReport = std::function<void(const Report&)>;

  Attempt(EventLoop& loop, const protocol::Assignment& assignment, const Surroundings& around,
          Workload& workload, Recorder& recorder, OnReport report);

  void on_output(int rank, std::string_view bytes);
  void on_exited(const Exited& exited);
  /// These ranks took the signal to save.
  void await_savers(const std::vector<int>& ranks) { savers_ = {ranks.begin(), ranks.end()}; }
  /// After a hang: reports this node as lost if its hardware is to blame.
  void check_host();
  /// Reports nothing of the ranks' ends from now on.
  void fall_silent();

  /// What the output has shown since the last call.
  health::Vitals take_vitals();

 private:
  void on_launcher_exited(const Exited& exited);
  void report_failure(const Exited& exited);
  void report_sockets();
  void report_gpus(const protocol::Sample& sample);

  EventLoop& loop_;
  const protocol::Assignment& assignment_;
  Recorder& recorder_;
  OnReport report_;
  health::HostWatch host_;
  Meter meter_;
  std::map<int, health::StepReader> readers_;
  std::optional<double> loss_;  ///< Until a step takes it along.
  std::map<int, health::SocketWatch> socket_watches_;
  bool expects_fabric_ = assignment_.expects_fabric();  ///< Until NCCL says otherwise.
  std::set<int> running_;
  std::optional<std::set<int>> savers_;
  bool saved_cleanly_ = true;
  bool printed_ = false;
  bool silent_ = false;
  Subscription echo_;
};

}  // namespace muster::agent
