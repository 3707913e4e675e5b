#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time.h"
#include "health/pattern.h"
#include "health/progress_bar.h"

namespace muster::health {

/// Refuses what cannot serve as `RecoveryPolicy::step_pattern`, and says why.
Result<> check_step_pattern(const std::string& pattern);

/// What a piece of output says of the process that printed it.
struct Reading {
  /// The last step in it, if that differs from the one before. Where a progress bar starts again
  /// with each epoch and names it, steps count on across epochs.
  std::optional<std::int64_t> step;
  /// It holds something other than the same step drawn again.
  bool shows_life = false;
  std::optional<std::int64_t> total_steps;  ///< If it was printed with `step`.
  std::optional<double> loss;               ///< The last in it.
};

/// Finds training steps in one process's output, wherever that is cut into pieces. Under a flood
/// it reads only a sample, so its cost per second is bounded.
class StepReader {
 public:
  /// `pattern` has passed `check_step_pattern`, or is empty for the formats that are built in.
  explicit StepReader(const std::string& pattern);

  /// `now` is on any steady clock.
  Reading read(std::string_view bytes, Millis now);
  /// Whether a debugger has prompted, or called for someone to attach, since the last step.
  bool is_at_debugger() const { return is_at_debugger_; }

 private:
  /// A counter's place: "step 12" in a line, or a bar at 12.
  using Count = std::optional<std::int64_t>;

  std::string_view sample_of(std::string_view bytes, Millis now);
  void read_line(bool is_whole, Reading& reading);
  bool read_by_pattern(std::string_view line, bool is_whole, Reading& reading);
  bool read_bar(std::string_view line, Reading& reading);
  bool read_report(std::string_view line, bool is_whole, Reading& reading);
  void report(std::int64_t step, Count& last_of_its_kind, Reading& reading);

  std::optional<Pattern> pattern_;
  std::int64_t allowance_;  ///< How many more bytes may be read now.
  Millis last_read_{};
  std::string line_;             ///< The start of the line being written.
  bool lost_its_start_ = false;  ///< That line began in bytes that were skipped.

  TrainingBar training_bar_;
  Count last_drawn_;  ///< By any bar.
  Count last_bar_step_;
  Count last_line_step_;
  Count last_record_step_;
  Count last_epoch_;
  Count last_step_;
  bool is_at_debugger_ = false;
};

}  // namespace muster::health
