// Lets in the runs of sweeps, in turn.

#include <ranges>

#include "controller/admission.h"
#include "controller/controller.h"

namespace muster::controller {

void Controller::admit_waiting() {
  admitting_.reset();
  std::map<std::string, api::Sweep> sweeps;
  for (const auto& [id, run] : live_) {
    const auto& sweep = run->submission().sweep;
    if (sweep && run->state().phase == Phase::admitting) sweeps.try_emplace(sweep->id, *sweep);
  }
  for (const auto& [id, sweep] : sweeps) admit_sweep(sweep);
}

void Controller::admit_sweep(const api::Sweep& sweep) {
  const auto is_of_sweep = [&](const Submission& run) {
    return run.sweep && run.sweep->id == sweep.id;
  };
  int active = 0;
  for (const auto& [id, run] : live_) {
    const RunState& state = run->state();
    if (is_of_sweep(run->submission()) && state.phase != Phase::admitting && !state.is_final)
      ++active;
  }
  if (active >= sweep.max_parallel.value_or(sweep.size)) return;

  // If the store cannot be read, the next change of any run brings us here again.
  const auto records = store_.runs();
  if (!records) return;
  std::vector<std::string> ids;
  std::vector<RunState> states;
  for (const store::RunRecord& record : std::views::reverse(*records)) {
    if (record.submission.find(sweep.id) == std::string::npos) continue;
    auto run = load(record.id);
    if (!run) return;
    if (!is_of_sweep(run->submission)) continue;
    ids.push_back(record.id);
    states.push_back(std::move(run->state));
  }
  for (std::size_t i = 0; i < ids.size() && active < sweep.max_parallel.value_or(sweep.size); ++i) {
    if (states[i].phase != Phase::admitting) continue;
    Supervisor& run = *live_.at(ids[i]);
    run.handle(event::Admitted{next_share(sweep, states)});
    states[i] = run.state();
    ++active;
  }
}

}  // namespace muster::controller
