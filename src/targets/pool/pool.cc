#include "targets/pool/pool.h"

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "clouds/calls.h"
#include "storage/local_files.h"
#include "targets/registry.h"
#include "targets/sole_lock.h"

namespace muster::targets::pool {
namespace {

constexpr const char* state_file = "state.json";

}  // namespace

Result<Service> Service::open(const Shape& shape, const Environment& env, const Home& home) {
  // Not the user's config, in which a later change must not reach machines that stand.
  const std::string config =
      fmt::format(R"({{"{}":{}}})", shape.place.target,
                  clouds::json_of({shape.account.begin(), shape.account.end()}));
  const auto target = TRY(open_target(shape.place, {env, {.text = config}}, home));
  const auto* fleet = dynamic_cast<const rented::Fleet*>(target.get());
  if (fleet == nullptr) return fail(shape.place.target + " has no bare machines");
  return Service{target, fleet};
}

Pool::Pool(const std::string& name, Environment env, Home home)
    : name_(name),
      env_(std::move(env)),
      home_(std::move(home)),
      folder_(home_.target("pool") / name) {}

std::vector<std::string> Pool::names(const Home& home) {
  std::vector<std::string> names = storage::names_in(home.target("pool"));
  std::erase_if(names, [&](const std::string& name) {
    return !path_exists(home.target("pool") / name / state_file);
  });
  std::ranges::sort(names);
  return names;
}

Result<std::optional<State>> Pool::find() const {
  const fs::path file = folder_ / state_file;
  const Result<std::string> text = read_file(file);
  if (!text && !path_exists(file)) return std::nullopt;
  Result<State> state = text.and_then(decode_json<State>);
  if (!state) return fail(fmt::format("{}: {}", printable(file.native()), state.error().what));
  if (state->format > State().format)
    return fail(printable(file.native()) + " was written by a later release", "use that release");
  return std::move(*state);
}

Result<State> Pool::read() const {
  std::optional<State> state = TRY(find());
  if (!state) return fail(fmt::format("pool/{} has been destroyed", name_));
  return std::move(*state);
}

Result<State> Pool::change(const std::function<void(State&)>& edit) const {
  if (!path_exists(folder_)) return read();
  const Fd lock = TRY(lock_file(folder_ / "state.lock"));
  State state = TRY(read());
  const std::string before = encode_json(state);
  edit(state);
  if (encode_json(state) != before) TRY(write(state));
  return state;
}

Result<> Pool::create(const State& state) const {
  TRY(make_private_folder(folder_));
  return write(state);
}

void Pool::erase() const {
  const Result<Fd> lock = lock_file(folder_ / "state.lock");
  remove_tree(folder_);
}

Result<> Pool::write(const State& state) const {
  return write_file_atomically(folder_ / state_file, encode_json(state));
}

Result<Fd> Pool::try_to_take_charge() const { return try_lock(folder_ / "charge.lock"); }

Result<Service> Pool::service(const State& state) const {
  const std::scoped_lock lock(mutex_);
  if (!service_.target || served_lease_ != state.lease.name) {
    service_ = TRY(Service::open(state.shape, env_, home_));
    served_lease_ = state.lease.name;
  }
  return service_;
}

Result<std::string> Pool::agent_digest() const {
  const std::scoped_lock lock(mutex_);
  if (agent_digest_.empty())
    agent_digest_ = TRY(hosts::own_agent().and_then(hosts::digest_of_file));
  return agent_digest_;
}

}  // namespace muster::targets::pool
