#include "health/steps.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "health/step_lines.h"
#include "health/words.h"

namespace muster::health {
namespace {

constexpr std::int64_t bytes_per_millisecond = 64;
constexpr std::int64_t largest_allowance = 256 * kib;
/// A flood leaves this much of the allowance to short writes, such as the last step before a hang.
constexpr std::int64_t reserve = 16 * kib;
/// What lies further into a line is not read.
constexpr std::int64_t longest_line = 2 * kib;

/// tqdm moves back up after drawing a bar below another.
constexpr std::string_view cursor_up = "\x1b[A";
constexpr double most_epochs = 1e9;

bool ends_line(char c) { return c == '\n' || c == '\r'; }

}  // namespace

Result<> check_step_pattern(const std::string& pattern) {
  if (TRY(Pattern::compile(pattern)).group_count() > 0) return {};
  return bad_input("the pattern has no group for the step",
                   R"(put the number in parentheses, as in 'update (\d+)')");
}

StepReader::StepReader(const std::string& pattern) : allowance_(largest_allowance) {
  if (pattern.empty()) return;
  if (auto compiled = Pattern::compile(pattern)) pattern_ = *std::move(compiled);
}

Reading StepReader::read(std::string_view bytes, Millis now) {
  std::string_view unread = sample_of(bytes, now);
  Reading reading{.shows_life = unread.size() < bytes.size()};
  const Count step_before = last_step_;
  while (!unread.empty()) {
    const std::size_t length = std::ranges::find_if(unread, ends_line) - unread.begin();
    const bool is_whole = length < unread.size();
    line_ += unread.substr(0, std::min<std::size_t>(length, longest_line - line_.size()));
    // A bar or a prompt is not ended until the next is drawn, so an open line is read as well.
    if (!lost_its_start_) read_line(is_whole, reading);
    if (!is_whole) break;
    line_.clear();
    lost_its_start_ = false;
    unread.remove_prefix(length + 1);
  }
  if (last_step_ != step_before) reading.step = last_step_;
  return reading;
}

/// The end of `bytes`, or all of them, as far as the allowance goes.
std::string_view StepReader::sample_of(std::string_view bytes, Millis now) {
  const Millis passed = std::max(now - std::exchange(last_read_, now), Millis(0));
  allowance_ = std::min(allowance_ + passed.count() * bytes_per_millisecond, largest_allowance);

  const std::int64_t size = std::ssize(bytes);
  const std::int64_t available = size <= longest_line ? allowance_ : allowance_ - reserve;
  if (const std::int64_t cost = size + std::ssize(line_); cost <= available) {
    allowance_ -= cost;
    return bytes;
  }
  if (bytes.empty()) return bytes;
  const std::int64_t kept = available < 2 * longest_line ? 0 : std::min(available, size - 1);
  allowance_ -= kept;
  line_.clear();
  lost_its_start_ = !ends_line(bytes[size - kept - 1]);
  return bytes.substr(size - kept);
}

void StepReader::read_line(bool is_whole, Reading& reading) {
  const std::string line = plain_text(line_);
  if (trim(line).empty()) return;
  // First, since a step that follows a prompt on its line has ended the pause.
  if (is_debugger_call(line)) is_at_debugger_ = true;
  const Count step_before = last_step_;
  const bool is_counter = (pattern_ && read_by_pattern(line, is_whole, reading)) ||
                          read_bar(line, reading) ||
                          (!pattern_ && read_report(line, is_whole, reading));
  if (!is_counter) reading.shows_life = true;
  const bool is_new_step = last_step_ != step_before;
  if (is_new_step) reading.total_steps = total_in_line(line, *last_step_);
  // An open line may be cut within the number, unless it is a bar's, which a bracket closes.
  if (is_whole || trim(line).ends_with(']')) {
    if (const auto loss = loss_in_line(line)) reading.loss = loss;
  }
}

bool StepReader::read_by_pattern(std::string_view line, bool is_whole, Reading& reading) {
  auto group = pattern_->capture(line);
  if (!group) return false;
  take_any_of(*group, " ");
  const auto step = take_count(*group);
  if (!step) return false;
  const std::string_view rest = line.substr(group->data() - line.data());
  const bool may_be_cut = !is_whole && rest.find_first_not_of(",0123456789") == rest.npos;
  if (!may_be_cut) report(*step, last_line_step_, reading);
  return true;
}

bool StepReader::read_bar(std::string_view line, Reading& reading) {
  const auto bar = parse_bar(line);
  if (!bar) return false;
  if (std::exchange(last_drawn_, bar->count) != bar->count) reading.shows_life = true;
  if (pattern_) return true;
  if (line_.ends_with(cursor_up)) training_bar_.hear_nested(*bar);
  if (const auto step = training_bar_.step_of(*bar)) report(*step, last_bar_step_, reading);
  return true;
}

bool StepReader::read_report(std::string_view line, bool is_whole, Reading& reading) {
  const auto step = step_in_line(line);
  if (!is_whole) return step && step == last_line_step_;
  if (step) {
    if (last_line_step_ && *step > *last_line_step_) training_bar_.confirm();
    report(*step, last_line_step_, reading);
    return true;
  }
  if (const auto heading = parse_epoch_heading(line)) training_bar_.hear_heading(*heading);
  if (const auto epoch = epoch_in_trainer_record(line); epoch >= 0 && epoch < most_epochs) {
    training_bar_.confirm();
    if (last_bar_step_ || last_line_step_) return false;
    // Thousandths of an epoch stand in for steps: unlike a tally, they carry on after a restart.
    const std::int64_t thousandths = std::llround(*epoch * 1000);
    report(std::max(thousandths, last_record_step_.value_or(0) + 1), last_record_step_, reading);
  } else if (!last_bar_step_ && !last_line_step_ && !last_record_step_) {
    if (const auto whole = epoch_in_line(line)) report(*whole, last_epoch_, reading);
  }
  return false;
}

/// Each kind of counter has its own memory, or two that disagree would seem to move for ever.
void StepReader::report(std::int64_t step, Count& last_of_its_kind, Reading& reading) {
  if (std::exchange(last_of_its_kind, step) == step) return;
  last_step_ = step;
  reading.shows_life = true;
  is_at_debugger_ = false;
}

}  // namespace muster::health
