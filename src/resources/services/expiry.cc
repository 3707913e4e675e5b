#include "resources/services/expiry.h"

#include <fcntl.h>

#include <thread>

#include "base/text.h"
#include "base/utc.h"
#include "resources/records.h"
#include "resources/services/definition.h"
#include "targets/sole_lock.h"

namespace muster::resources::services {
namespace {

using namespace std::chrono_literals;

constexpr int most_tries = 30;

fs::path file_of(const Home& home, const std::string& service) {
  return folder_of(home, service) / "expiry";
}

Result<Fd> try_to_reap(const Home& home, const std::string& service) {
  return targets::try_lock(folder_of(home, service) / "reaper.lock");
}

}  // namespace

Result<std::string> read_expiry(const spec::Field& field) {
  const std::string text = TRY(field.text());
  if (field.is_off() || to_lower(text) == "never") return "never";
  if (text.find('-') == std::string::npos) return field.duration(1s).map(idle_text);
  const std::optional<Instant> at = parse_timestamp(text.size() == 10 ? text + "T00:00:00Z" : text);
  if (at) return format_utc(*at);
  return field.refuse("`expires` is a duration, a date or a time",
                      "write one such as 8h, or 2027-03-01T18:00:00Z");
}

Expiry expiry_of(const Home& home, const std::string& service) {
  const std::string text = read_file(file_of(home, service)).value_or("");
  const std::size_t gap = text.find(' ');
  if (gap == std::string::npos) return {};
  return {text.substr(0, gap), parse_timestamp(text.substr(gap + 1))};
}

Expiry Expiry::changed_to(const std::string& wanted) const {
  if (wanted == Expiry().setting) return {};
  if (wanted == setting && at > wall_time()) return *this;
  return {wanted,
          parse_timestamp(wanted).value_or(wall_time() + parse_duration(wanted).value_or(0s))};
}

Result<> set_expiry(const Home& home, const std::string& service, const Expiry& expiry,
                    const Environment& env) {
  TRY(write_file_atomically(file_of(home, service),
                            expiry.at ? expiry.setting + " " + format_utc(*expiry.at) : ""));
  ensure_reaper(home, service, env);
  return {};
}

void ensure_reaper(const Home& home, const std::string& service, const Environment& env) {
  if (!expiry_of(home, service).at || !try_to_reap(home, service).value_or(Fd())) return;
  const Result<Fd> log = open_file(home.controller_log(), O_WRONLY | O_CREAT | O_APPEND);
  std::ignore =
      spawn({{own_executable(), "reaper", service}, env, "/"}, {.err = log ? log->get() : -1});
}

Result<> reap(const Home& home, const std::string& service) {
  const Fd lock = TRY(try_to_reap(home, service));
  for (int tries = 0; lock;) {
    const std::optional<Instant> at = expiry_of(home, service).at;
    if (!at) break;
    if (wall_time() >= *at) {
      // An `apply` that is under way may put it off.
      if (Records(home).lock([] {}) && expiry_of(home, service).at != at) continue;
      const Captured ran = TRY(capture(
          {{own_executable(), "destroy", "service/" + service, "--yes"}, current_environment()},
          2 * patience));
      if (ran.status.ok()) break;
      if (++tries == most_tries)
        return fail("cannot destroy service/" + service + ":" + tail_of(ran));
    }
    std::this_thread::sleep_for(tries == 0 ? 1s : 60s);
  }
  return {};
}

}  // namespace muster::resources::services
