#include "targets/kubernetes/kubectl.h"

#include <algorithm>

#include "base/text.h"
#include "targets/clusters/cluster_target.h"
#include "targets/kubernetes/require_kubectl.h"

namespace muster::targets::kubernetes {
namespace {

/// Its own `--request-timeout` would keep kubectl from using a pod's account.
constexpr Millis patience = std::chrono::minutes(2);

}  // namespace

Result<Kubectl> Kubectl::pinned() const {
  TRY(require_kubectl(env_));
  const Document config = TRY(net::parse_json(TRY(run({"config", "view", "--output=json"}))));
  Scope scope = scope_;
  if (scope.context.empty()) scope.context = config["current-context"].text;
  if (scope.context.empty()) {
    if (env_.contains("KUBERNETES_SERVICE_HOST")) return *this;
    return fail("kubectl has no current context", "name one, as in `where: kubernetes/CONTEXT`");
  }
  std::vector<std::string> names;
  for (const Document& each : config["contexts"].children) {
    names.push_back(each["name"].text);
    if (names.back() != scope.context) continue;
    if (scope.space.empty()) scope.space = each["context"]["namespace"].text;
    if (scope.space.empty()) scope.space = "default";
    return Kubectl(scope, env_);
  }
  return fail("kubectl has no context called " + printable(scope.context),
              names.empty() ? "check KUBECONFIG" : "it has " + printable(join(names, ", ")));
}

Command Kubectl::command(const std::vector<std::string>& arguments) const {
  Command command{.argv = {"kubectl"}, .env = env_};
  if (!scope_.context.empty()) command.argv.push_back("--context=" + scope_.context);
  if (!scope_.space.empty()) command.argv.push_back("--namespace=" + scope_.space);
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return command;
}

Result<std::string> Kubectl::run(const std::vector<std::string>& arguments, int input) const {
  Result<Captured> ran = capture(command(arguments), patience, input);
  if (!ran) return fail(Remedy::retry, ran.error().what);
  if (!ran->status.ok()) return Unexpected(explain(ran->status, ran->err));
  return std::move(ran->out);
}

Result<std::vector<Document>> Kubectl::list(const std::string& kind,
                                            std::vector<std::string> flags) const {
  flags.insert(flags.begin(), {"get", kind, "--output=json"});
  return TRY(net::parse_json(TRY(run(flags))))["items"].children;
}

Result<Document> Kubectl::find(const std::string& kind, const std::string& name) const {
  const std::string text = TRY(run({"get", kind, name, "--ignore-not-found", "--output=json"}));
  return trim(text).empty() ? Document{} : net::parse_json(text);
}

Result<> Kubectl::create(const std::string& object) const {
  const Fd input = TRY(clusters::as_input(object));
  const auto made = run({"create", "--filename=-"}, input.get());
  if (made || made.error().what.find("(AlreadyExists)") != std::string::npos) return {};
  return Unexpected(made.error());
}

Result<> Kubectl::patch(const std::string& kind, const std::string& name,
                        const std::string& changes) const {
  TRY(run({"patch", kind, name, "--type=merge", "--patch=" + changes}));
  return {};
}

Error explain(ExitStatus status, std::string_view errors) {
  const std::string_view line = last_line(errors);
  if (line.empty()) return {Remedy::retry, "kubectl " + to_string(status)};
  const auto says = [&](const char* words) { return errors.find(words) != std::string_view::npos; };
  Error error{.what = printable(line.substr(line.starts_with("error: ") ? 7 : 0))};
  if (says("(Forbidden)") || says(" is forbidden")) {
    error.hint = "`muster doctor kubernetes --policy` prints a role with what is needed";
  } else if (says("You must be logged in") || says("(Unauthorized)") ||
             says("getting credentials")) {
    error.hint = "log in again, until `kubectl get pods` works";
  } else if (std::ranges::none_of(
                 std::initializer_list<const char*>{
                     "is invalid", "(BadRequest)", "(Invalid)", "denied the request",
                     "doesn't have a resource type", "x509", "error validating data",
                     "error loading config", "error when creating \"STDIN\": namespaces"},
                 says)) {
    error.remedy = Remedy::retry;
  }
  return error;
}

const Document& condition_of(const Document& object, std::string_view type) {
  for (const Document& each : object["status"]["conditions"].children) {
    if (each["type"].text == type) return each;
  }
  static const Document none;
  return none;
}

}  // namespace muster::targets::kubernetes
