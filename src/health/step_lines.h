#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// What single lines of a training log say. Each is given as `plain_text`.
namespace muster::health {

/// The step that a line reports as done: "step 12 loss 3.4", " iteration 12/ 100 |", "Iter #12:".
/// A line that only mentions a step has none.
std::optional<std::int64_t> step_in_line(std::string_view line);

/// The training loss that a line gives: "loss 3.4", "'loss': 2.9", "lm loss: 1.0E+01", "loss=nan".
std::optional<double> loss_in_line(std::string_view line);

/// The 100 of "12/100", where `step` is 12. A count within an epoch has none.
std::optional<std::int64_t> total_in_line(std::string_view line, std::int64_t step);

/// The epoch of a training record from Hugging Face's Trainer, which holds no step:
/// "{'loss': 2.9, 'learning_rate': 5e-05, 'epoch': 0.02}".
std::optional<double> epoch_in_trainer_record(std::string_view line);

/// The epoch of a line that reports a loss for it: "Epoch 3/40 loss 0.3".
std::optional<std::int64_t> epoch_in_line(std::string_view line);

/// Whether a word, in lower case, tells of work beside training: evaluating, saving or loading.
bool is_side_work(std::string_view word);

/// Whether a debugger prompts here, or waits for someone to attach.
bool is_debugger_call(std::string_view line);

}  // namespace muster::health
