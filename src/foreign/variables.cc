#include "foreign/variables.h"

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/prelude.h"
#include "spec/characters.h"
#include "spec/job_env.h"

namespace muster::foreign {
namespace {

Result<> check_name(const std::string& name, const Field& from) {
  if (spec::is_variable_name(name)) return {};
  return from.refuse(fmt::format("{} is not a variable's name", cite(name)),
                     "use letters, digits and `_`, and start with no digit");
}

}  // namespace

Variables::Variables(Draft& draft) : draft_(draft) {
  const spec::JobInput& input = draft.input();
  for (const spec::Override& flag : input.overrides) {
    if (flag.field != "env" && flag.field != "secrets") continue;
    const std::size_t equals = flag.value.find('=');
    const std::string name = flag.value.substr(0, equals);
    if (flag.field == "secrets") secrets_.insert(name);
    given_[name] = equals == std::string::npos ? muster::value_of(input.caller_env, name)
                                               : flag.value.substr(equals + 1);
  }
}

Result<> Variables::set(const std::string& name, const std::string& value, const Field& from) {
  TRY(check_name(name, from));
  if (given_.contains(name)) return {};
  values_[name] = value;
  if (spec::may_stand_in_env(name)) {
    draft_.set({"env", name}, value, from);
  } else {
    exports_ += exported(name, shell_quote(value));
  }
  return {};
}

Result<> Variables::require(const std::string& name, const Field& from) {
  TRY(check_name(name, from));
  if (given_.contains(name)) return {};
  draft_.add({"secrets"}, name, from);
  const auto inherited = draft_.input().caller_env.find(name);
  if (inherited != draft_.input().caller_env.end()) values_[name] = inherited->second;
  return {};
}

Result<> Variables::require_secret(const std::string& name, const Field& from) {
  secrets_.insert(name);
  return require(name, from);
}

Result<> Variables::alias(const std::string& name, const std::string& source, const Field& from) {
  TRY(check_name(name, from));
  if (given_.contains(name)) return {};
  TRY(require_secret(source, from));
  if (name != source) aliases_ += fmt::format(" {}=\"${}\"", name, source);
  return {};
}

// The aliases are set at once, since one may have the name of another's secret.
std::string Variables::exports() const {
  return (aliases_.empty() ? "" : "export" + aliases_ + "\n") + exports_;
}

std::optional<std::string> Variables::value_of(const std::string& name) const {
  if (secrets_.contains(name)) return std::nullopt;
  for (const auto* known : {&given_, &values_}) {
    if (const auto found = known->find(name); found != known->end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace muster::foreign
