#include "spec/job_limits.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include <fmt/core.h>

#include "base/text.h"
#include "health/steps.h"
#include "spec/characters.h"
#include "spec/job_keys.h"
#include "spec/money.h"

namespace muster::spec {
namespace {

using namespace std::chrono_literals;

constexpr int most_restarts = 10000;
constexpr int most_tries = 1000;
/// The numbers of real-time signals differ between C libraries.
constexpr int last_standard_signal = 31;

/// In `{budget: $2,500}`, YAML ends the value at the comma and takes `500` for the next key.
Result<> check_no_split_number(const Field& limits) {
  for (const Field& entry : TRY(limits.entries())) {
    const std::string& key = entry.key().text();
    if (key.empty() || !is_digit(key.front()) || !limits.find("budget")) continue;
    return entry.refuse_key("between `{` and `}`, a comma ends the amount",
                            "quote the amount, or leave the comma out");
  }
  return {};
}

Result<Limits> read_bounds(const Field& map) {
  TRY(check_no_split_number(map));
  TRY(map.check_keys(job_vocabulary(), "limits"));
  Limits limits;
  if (const auto field = map.find("restarts")) {
    limits.restarts = TRY(field->integer(0, most_restarts));
  }
  if (const auto field = map.find("budget")) limits.budget = TRY(field->as(parse_usd));
  if (const auto field = map.find("time")) limits.time = TRY(field->duration(1s));
  if (const auto field = map.find("deadline")) limits.deadline = TRY(field->duration(1s));
  if (const auto field = map.find("idle"); field && !field->is_off()) {
    limits.idle = TRY(field->duration(5s));
  }
  return limits;
}

Result<int> parse_signal(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  const std::string name = lower.substr(lower.starts_with("sig") ? 3 : 0);
  for (int signal = 1; signal <= last_standard_signal; ++signal) {
    if (name != to_lower(::sigabbrev_np(signal)) && lower != std::to_string(signal)) continue;
    if (signal != SIGKILL && signal != SIGSTOP) return signal;
    return bad_input(fmt::format("a job cannot catch {}, so it could not save", cite(text)),
                     "use SIGTERM, SIGINT or SIGUSR1");
  }
  return bad_input(fmt::format("{} is not a signal", cite(text)),
                   "write a name such as SIGUSR1, or its number");
}

Result<std::string> parse_step_pattern(const std::string& pattern) {
  if (has_control(pattern)) {
    return bad_input("the pattern holds a line break or another control character",
                     "write it on one line, in single quotes so that `\\` stays as typed");
  }
  TRY(health::check_step_pattern(pattern));
  return pattern;
}

Result<> read_hang_timeout(const Field& field, protocol::RecoveryPolicy& policy) {
  policy.detect_hangs = !field.is_off();
  if (field.is_off() || to_lower(field.value().text()) == "auto") return {};
  auto timeout = field.duration(1s);
  if (!timeout) {
    timeout.error().hint = "write `auto`, `off`, or a number and a unit, such as 90s or 10m";
  }
  policy.hang_timeout = TRY(timeout);
  return {};
}

Result<protocol::RecoveryPolicy> read_recovery(const Field& map) {
  protocol::RecoveryPolicy policy;
  if (!map.is_map() && !map.value().is(Node::Kind::null)) {
    auto enabled = map.boolean();
    if (!enabled) enabled.error().hint = "write `false`, or a map such as `{hang_timeout: 10m}`";
    policy.enabled = TRY(enabled);
    return policy;
  }
  TRY(map.check_keys(job_vocabulary(), "recovery"));
  if (const auto field = map.find("enabled")) policy.enabled = TRY(field->boolean());
  if (const auto field = map.find("tries")) policy.tries = TRY(field->integer(1, most_tries));
  if (const auto field = map.find("wait")) policy.wait = TRY(field->duration(0s));
  if (const auto field = map.find("hang_timeout")) TRY(read_hang_timeout(*field, policy));
  if (const auto field = map.find("step_pattern")) {
    policy.step_pattern = TRY(field->as(parse_step_pattern));
  }
  if (const auto field = map.find("signal")) policy.signal = TRY(field->as(parse_signal));
  if (const auto field = map.find("grace")) policy.grace = TRY(field->duration(0s));
  return policy;
}

}  // namespace

Result<> read_limits(const Field& file, Job& job) {
  if (const auto field = file.find("limits")) job.limits = TRY(read_bounds(*field));
  if (const auto field = file.find("recovery")) job.recovery = TRY(read_recovery(*field));
  if (const auto field = file.find("keep"); field && !field->is_off()) {
    job.keep = TRY(field->duration(0s));
  }
  return {};
}

Result<> check_idle_limit(const Field& file, const Job& job) {
  if (!job.limits.idle || job.picks_gpus || std::ranges::any_of(job.gpus, &GpuNeed::count))
    return {};
  return file.find("limits")->find("idle")->refuse_key(
      "`idle` watches the job's GPUs, and it has none", "give it `gpus`, or use `limits.time`");
}

}  // namespace muster::spec
