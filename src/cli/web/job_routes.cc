#include <ranges>

#include "base/crypto.h"
#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/planning/proposal.h"
#include "cli/submission.h"
#include "cli/visit.h"
#include "cli/web/body.h"
#include "cli/web/budget.h"
#include "cli/web/intake.h"
#include "cli/web/routes.h"
#include "protocol/location.h"
#include "storage/local_files.h"

namespace muster::cli::web {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view job_keys =
    "job file folder folder_name flags command secrets dry_run key";

/// A request's job, laid out as if a command had been given it in its work folder.
class Reception {
 public:
  explicit Reception(Call& call) : call_(call) {}

  Result<Arguments> receive(const Body& body, const Subcommand& subcommand) {
    visit_.is_trusted = call_.is_admin();
    visit_.places = call_.site.settings.places;
    visit_.only_plans = subcommand.name == "plan";
    visit_.secrets =
        TRY(body.find<Environment>("secrets", "an object of strings")).value_or(Environment());
    Words words = TRY(body.find<Words>("flags", "a list of strings")).value_or(Words());
    const Words command = TRY(body.find<Words>("command", "a list of strings")).value_or(Words());
    if (!command.empty()) words.emplace_back("--");
    words.insert(words.end(), command.begin(), command.end());
    if (!std::ranges::all_of(words, spec::is_text) ||
        !std::ranges::all_of(std::views::values(visit_.secrets), spec::is_text)) {
      return bad_input("a flag, a command or a secret holds a NUL");
    }
    Subcommand without_operands = subcommand;
    without_operands.operands.clear();
    Arguments arguments = TRY(Arguments::parse(without_operands, words));
    if (arguments.has("--help")) return bad_input("`--help` is no flag of a job");
    TRY(lay_out(body));
    arguments.set_visit(visit_);
    return arguments;
  }

  const Visit& visit() const { return visit_; }

 private:
  Result<> lay_out(const Body& body) {
    scratch_.emplace(TRY(storage::PartialFolder::make_in(call_.site.home.state / "scratch")));
    const std::string name = TRY(body.text("folder_name"));
    const bool is_usable =
        spec::is_word(name, "._- +") && !name.starts_with('.') && name.size() < 200;
    visit_.work = fs::canonical(scratch_->path()) / (is_usable ? name : "job");
    TRY(unpack_upload(call_, TRY(body.text("folder")), visit_.work));

    const Json job = body["job"];
    if (job.is_null()) return {};
    const std::string given = TRY(body.text("file"));
    const fs::path path = fs::path(given.empty() ? "job.yaml" : given).lexically_normal();
    if (path.is_absolute() || *path.begin() == ".." || !spec::is_text(given)) {
      return bad_input("`file` must be a path within the work folder");
    }
    // From a file, it is taken in all the forms that files arrive in.
    const fs::path copy = scratch_->path() / ".job";
    TRY(write_file_atomically(copy, job.is_string() ? job.get<std::string>() : dump(job)));
    visit_.file = TRY(spec::read_source(copy));
    visit_.file->path = path;
    return {};
  }

  Call& call_;
  Bench bench_{call_.site.benches};
  std::optional<storage::PartialFolder> scratch_;
  Visit visit_;
};

/// The work folder is gone once the run is submitted, and the server's other files are not a
/// member's.
Result<> check_locations(const spec::Job& job, const Visit& visit) {
  Words locations{job.checkpoints, job.outputs};
  for (const protocol::Input& input : job.inputs) locations.push_back(input.from);
  for (const std::string& location : locations) {
    const bool is_servers =
        protocol::kind_of(location) == protocol::LocationKind::controller_folder;
    if (location.find(visit.work.native()) == std::string::npos &&
        (visit.is_trusted || !is_servers))
      continue;
    return bad_input(
        "through a server, `inputs`, `checkpoints` and `outputs` cannot be folders of your machine",
        "use a bucket or a folder of the nodes; the work folder is sent in any case");
  }
  return {};
}

/// With a key, the same request always makes the same ids.
std::string run_id_for(const Call& call, const std::string& key, std::size_t index) {
  if (key.empty()) return api::new_run_id();
  return digest_of(fmt::format("{} {} {}", call.user.name, index, key)).substr(0, 12);
}

Result<std::vector<api::Run>> made_with(Call& call, const std::string& key) {
  std::vector<api::Run> runs;
  while (!key.empty()) {
    const std::string id = run_id_for(call, key, runs.size());
    api::Runs found = TRY(call.client.call(api::List{.reference = id}));
    if (found.runs.empty() || found.runs.front().id != id) break;
    runs.push_back(std::move(found.runs.front()));
  }
  return runs;
}

/// All of them or none.
Result<std::vector<api::Run>> submit_all(api::Client& client,
                                         std::span<const api::Submit> requests) {
  std::vector<api::Run> runs;
  for (const api::Submit& request : requests) {
    Result<api::Update> reply = client.call(request);
    if (reply) {
      runs.push_back(std::move(reply->run));
      continue;
    }
    for (const api::Run& run : std::views::reverse(runs))
      std::ignore = client.call(api::Cancel{.id = run.id});
    return Unexpected(reply.error());
  }
  return runs;
}

Result<std::vector<api::Run>> launch(Call& call, Draft& draft, const Visit& visit,
                                     const std::string& key) {
  lend_context(draft.checked.context, draft.checked.jobs, visit.secrets);
  std::vector<api::Submit> requests = TRY(requests_for(draft, draft.checked.warnings));
  for (std::size_t i = 0; i < requests.size(); ++i) {
    api::Submit& request = requests[i];
    request.id = run_id_for(call, key, i);
    request.user = call.user.name;
    // One user's own site may lend the job that user's keys to buckets.
    Environment& secrets = call.site.team ? request.own_secrets.emplace() : request.context.env;
    for (const std::string& name : request.job.secrets)
      secrets[name] = value_of(visit.secrets, name);
  }
  const std::scoped_lock lock(call.site.spending);
  std::vector<api::Run> earlier = TRY(made_with(call, key));
  if (earlier.size() == requests.size()) return earlier;
  if (!earlier.empty())
    return call.refuse(409, "a request with this `key` failed part way", "submit it anew");
  const std::optional<double> budget = TRY(budget_for_each(call, draft));
  for (api::Submit& request : requests) request.job.limits.budget = budget;
  return submit_all(call.client, requests);
}

Answer carry_out(Call& call, Draft draft, const Body& body, const Visit& visit) {
  TRY(require_secrets(draft.checked.jobs.front(), visit.secrets));
  std::vector<api::Run> runs;
  const bool is_dry = TRY(body.flag("dry_run"));
  if (is_dry) {
    draft.checked.jobs.front().limits.budget = TRY(budget_for_each(call, draft));
    call.action.clear();
  } else {
    runs = TRY(launch(call, draft, visit, TRY(body.text("key"))));
    for (const api::Run& run : runs) call.subject += (call.subject.empty() ? "" : " ") + run.id;
  }
  return reply_with({{"runs", array_of(runs, of_run)},
                     {"warnings", array_of(draft.checked.warnings, of_error)},
                     {"summary", or_null(draft.checked.plan_summary)},
                     {"quote", or_null(quote_for(draft, Palette()))}},
                    is_dry ? 200 : 201);
}

}  // namespace

Answer store_folder(Call& call) {
  const std::string name = TRY(store_upload(call));
  return reply_with({{"folder", name}}, 201);
}

Answer check_job(Call& call) {
  const Body body = TRY(Body::of(call, job_keys));
  Reception reception(call);
  const Arguments arguments = TRY(reception.receive(body, check_command()));
  const CheckedJob checked = TRY(cli::check_job(arguments, Purpose::check));
  TRY(check_locations(checked.jobs.front(), reception.visit()));
  return Response{.body = check_json(checked)};
}

Answer plan_job(Call& call) {
  const Body body = TRY(Body::of(call, job_keys));
  Reception reception(call);
  const Proposal proposal = TRY(Proposal::make(TRY(reception.receive(body, plan_command()))));
  Json plan = Json::parse(proposal.json());
  plan["text"] = proposal.text(Palette());
  plan["hint"] = or_null(proposal.refusal().value_or(Error{}).hint);
  return reply_with(plan);
}

Answer submit_job(Call& call) {
  const Body body = TRY(Body::of(call, job_keys));
  Reception reception(call);
  const Arguments arguments = TRY(reception.receive(body, run_command()));
  Draft draft = TRY(draft_run(arguments, call.client, Purpose::run));
  // Its machines have its files, and perhaps its daemons.
  if (draft.predecessor) TRY(call.check_owner(draft.predecessor->run));
  for (const spec::Job& job : draft.checked.jobs) TRY(check_locations(job, reception.visit()));
  return carry_out(call, std::move(draft), body, reception.visit());
}

Answer resume_run(Call& call) {
  const Body body = TRY(Body::of(call, "flags secrets dry_run key"));
  const api::Run run = TRY(call.own_run());
  Reception reception(call);
  const Arguments arguments = TRY(reception.receive(body, resume_command()));
  Draft draft = TRY(draft_resumption(run, arguments, call.client));
  spec::Job& job = draft.checked.jobs.front();
  restore_password_name(job);
  for (const spec::Place& place : job.where) {
    TRY(check_place_for(reception.visit(), place, draft.checked.context, call.site.home));
  }
  return carry_out(call, std::move(draft), body, reception.visit());
}

}  // namespace muster::cli::web
