#include "health/step_lines.h"

#include <string>

#include "base/text.h"
#include "health/words.h"

namespace muster::health {
namespace {

/// How far back a word still tells what the step is about: "validation loss at iteration 9".
constexpr int words_of_context = 3;

/// Removes the last word, and gives it without the punctuation around it.
std::string_view take_last_word(std::string_view& text) {
  text = trim(text);
  std::string_view word = text.substr(text.rfind(' ') + 1);
  text.remove_suffix(word.size());
  while (!word.empty() && !is_letter(word.front())) word.remove_prefix(1);
  while (!word.empty() && !is_letter(word.back())) word.remove_suffix(1);
  return word;
}

bool names_a_step(std::string_view word, std::string_view before, std::string_view rest) {
  if (word == "steps") return before.empty() && contains(rest, "loss");  // DeepSpeed's pipelines.
  const bool is_qualified =
      take(word, "global_") || take(word, "train_") || take(word, "training_");
  if (!is_one_of(word, {"step", "iter", "iteration"})) return false;
  if (is_qualified || before.empty() || before.ends_with("train/")) return true;
  // Not "--step", "lr.step", "ms/step" or "_step".
  return !contains("-./_", before.substr(before.size() - 1)) && !is_digit(before.back());
}

/// "resuming from step 40", "Evaluating iter 3/10".
bool is_only_mentioned(std::string_view before) {
  const bool tells_loss = contains(before, "loss");  // "training loss at step 200: 1.3"
  for (int back = 0; back < words_of_context; ++back) {
    const std::string_view word = take_last_word(before);
    if (is_side_work(word)) return true;
    if (is_one_of(word, {"from", "until", "every", "skipping", "warmup"})) return true;
    if (back > 0) continue;
    if (is_one_of(word, {"at", "after", "on", "for", "in"}) && !tells_loss) return true;
    if (is_one_of(word, {"to", "of", "per", "max", "last", "best", "start", "total"})) return true;
  }
  return false;
}

/// Whether what follows the number makes it a time or a fraction: "step: 1172.13", "iter 12 ms".
bool is_measurement(std::string_view rest) {
  if (rest.empty()) return false;
  if (is_letter(rest[0]) || rest[0] == '%') return true;
  if (rest.size() > 1 && contains(".-", rest.substr(0, 1)) && is_digit(rest[1])) return true;
  take_any_of(rest, " ");
  return !rest.empty() && is_letter(rest[0]) &&
         is_one_of(take_word(rest), {"ms", "s", "sec", "seconds"});
}

/// A report goes on with figures, or not at all. A recipe goes on with prose: "Step 1: get data".
bool goes_on_as_report(std::string_view rest) {
  const bool has_figures = std::ranges::any_of(rest, is_digit) || contains(rest, "loss");
  const std::string_view word = take_word(rest);
  if (is_side_work(word)) return false;
  return has_figures || is_one_of(word, {"", "done", "ok", "complete", "completed", "finished"});
}

/// "Step 3/9 : RUN make" from Docker, "STEP 3/9: RUN make" from Podman.
bool is_image_build(std::string_view line) {
  if (!take(line, "Step ") && !take(line, "STEP ")) return false;
  return is_one_of(take_word(line),
                   {"ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM",
                    "HEALTHCHECK", "LABEL", "RUN", "SHELL", "USER", "VOLUME", "WORKDIR"});
}

/// One indented entry of a dump in YAML or JSON, or argparse's arguments.
bool is_setting(std::string_view line) {
  if (contains(line, "namespace(")) return true;
  if (!line.starts_with("  ")) return false;
  take_word(line);
  take_any_of(line, "\"' ");
  if (!take(line, ":") && !take(line, "=")) return false;
  take_any_of(line, " ,0123456789");
  return line.empty();
}

}  // namespace

std::optional<std::int64_t> step_in_line(std::string_view line) {
  const std::string lower = to_lower(line);
  if (!contains_any(lower, {"step", "iter"})) return std::nullopt;
  if (is_image_build(line) || is_setting(lower)) return std::nullopt;

  std::string_view unread = lower;
  for (auto word = take_word(unread); !word.empty(); word = take_word(unread)) {
    const std::string_view before(lower.data(), lower.size() - unread.size() - word.size());
    if (!names_a_step(word, before, unread)) continue;
    std::string_view rest = unread;
    take_any_of(rest, " :=#[('\"");
    const auto step = take_count(rest);
    if (!step || is_measurement(rest)) continue;
    if (take(rest, "/") || take(rest, " / ") || take(rest, " of ")) {
      take_any_of(rest, " ");
      take_count(rest);
    }
    return !is_only_mentioned(before) && goes_on_as_report(rest) ? step : std::nullopt;
  }
  return std::nullopt;
}

std::optional<double> loss_in_line(std::string_view line) {
  const std::string lower = to_lower(line);
  if (!contains(lower, "loss")) return std::nullopt;
  std::string_view unread = lower;
  for (auto word = take_word(unread); !word.empty(); word = take_word(unread)) {
    if (!is_one_of(word, {"loss", "train_loss", "training_loss", "lm_loss", "train_loss_step",
                          "reduced_train_loss"})) {
      continue;
    }
    std::string_view before(lower.data(), lower.size() - unread.size() - word.size());
    // The Trainer's last record gives the mean over the whole run.
    if (is_side_work(take_last_word(before)) || contains(lower, "train_runtime")) continue;
    std::string_view rest = unread;
    take_any_of(rest, " :='\"");
    take(rest, "tensor(");
    double loss = 0;
    if (std::from_chars(rest.begin(), rest.end(), loss).ec == std::errc{}) return loss;
  }
  return std::nullopt;
}

std::optional<std::int64_t> total_in_line(std::string_view line, std::int64_t step) {
  if (contains(line, "poch")) return std::nullopt;
  for (std::string_view rest = line; !rest.empty();) {
    const auto count = take_count(rest);
    if (!count) rest.remove_prefix(1);
    if (count != step || !(take(rest, "/") || take(rest, " / ") || take(rest, " of "))) continue;
    take_any_of(rest, " ");
    if (const auto total = take_count(rest); total >= step) return total;
  }
  return std::nullopt;
}

std::optional<double> epoch_in_trainer_record(std::string_view line) {
  std::string_view epoch = after(after(line, "{'loss': "), "'epoch': ");
  take(epoch, "'");  // Version 5 prints its figures as strings.
  return parse_number<double>(epoch.substr(0, epoch.find_first_of("',}")));
}

std::optional<std::int64_t> epoch_in_line(std::string_view line) {
  const std::string lower = to_lower(line);
  if (!contains(lower, "loss")) return std::nullopt;
  std::string_view unread = lower;
  for (auto word = take_word(unread); !word.empty(); word = take_word(unread)) {
    if (word != "epoch") continue;
    const std::string_view before(lower.data(), lower.size() - unread.size() - word.size());
    take_any_of(unread, " :=#[(");
    const auto epoch = take_count(unread);
    return is_measurement(unread) || is_only_mentioned(before) ? std::nullopt : epoch;
  }
  return std::nullopt;
}

bool is_side_work(std::string_view word) {
  return is_one_of(
      word, {"eval",       "evaluate",   "evaluating", "evaluation",  "val",      "valid",
             "validate",   "validating", "validation", "test",        "testing",  "sanity",
             "predicting", "prediction", "sampling",   "generating",  "save",     "saved",
             "saving",     "checkpoint", "ckpt",       "load",        "loaded",   "loading",
             "resume",     "resumed",    "resumes",    "resuming",    "restored", "restoring",
             "download",   "downloaded", "tokenizing", "downloading", "uploading"});
}

bool is_debugger_call(std::string_view line) {
  // pdb and its kin, and the banner of `torch.distributed.breakpoint`.
  if (contains_any(line, {"(Pdb", "ipdb>", "(gdb)", "(cuda-gdb)", "called dist.breakpoint(",
                          "RemotePdb session open"})) {
    return true;
  }
  // debugpy itself waits in silence, so this is what scripts print before they call it.
  if (!contains_any(line, {"ebug", "ttach"})) return false;
  const std::string lower = to_lower(line);
  return contains_any(lower, {"debugger", "debugpy", "client to attach"}) &&
         contains_any(lower, {"wait", "attach", "listening"});
}

}  // namespace muster::health
