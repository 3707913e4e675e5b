#include "targets/slurm/slurm.h"

#include <array>
#include <future>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "spec/characters.h"
#include "targets/clusters/cluster_target.h"
#include "targets/command_link.h"
#include "targets/rented/rented_target.h"
#include "targets/rented/settings.h"
#include "targets/slurm/allocation.h"

namespace muster::targets::slurm {
namespace {

constexpr const char* usual_folder = ".local/state/muster-slurm";
/// In place of a login node's name.
constexpr std::string_view this_machine = "local";

/// Takes a job, a node, and the rest of the arguments of `srun`.
constexpr const char* step_line =
    R"(job=$1 node=$2; shift 2; exec srun --quiet --overlap --mpi=none --nodes=1 --ntasks=1 )"
    R"(--chdir=/ "--jobid=$job" "--nodelist=$node" "$@")";

/// Once the job has left a node, an agent on the login node serves the journal. It would take on
/// any other run, which must never happen there.
constexpr const char* link_line =
    R"(restarts=$3 agent=$4 folder=$5 run=$6; )"
    R"(jobs=$(squeue --noheader --me --all --Format='JobID:|,RestartCnt:|,State:|') || exit; )"
    R"(if ! echo "$jobs" | grep -Eq "^$1[|]$restarts[|](RUNNING|SUSPENDED)[|]"; then )"
    R"(grep -qsF "$run" "$folder/agent/tags.json" && exec "$agent" link "$folder"; )"
    R"(echo "the job $1 has left it" >&2; exit 1; fi; )"
    R"(set -- "$1" "$2" --unbuffered "$agent" join "$folder"; )";

constexpr const char* engine_line =
    "if srun --help | grep -q container-image; then echo pyxis; else "
    "for each in apptainer singularity; do command -v $each >/dev/null && echo $each && break; "
    "done; fi; true";

class SlurmTarget final : public clusters::ClusterTarget {
 public:
  SlurmTarget(const spec::Place& place, spec::Block defaults, const Setting& setting)
      : ClusterTarget(place, std::move(defaults), setting),
        login_(place.path.empty() || place.path[0] == this_machine ? "" : place.path[0], env_) {}

  Capabilities capabilities() const override {
    Capabilities own = ClusterTarget::capabilities();
    own.acts_as_caller = login_.is_this_machine();
    return own;
  }

  Result<> check(const spec::Job& job) const override {
    for (const spec::Mount& mount : job.mounts) {
      if (mount.from.starts_with('/') &&
          (mount.from + mount.to).find_first_of(",:") == std::string::npos)
        continue;
      return bad_input(fmt::format("Slurm cannot mount {}", printable(mount.from)),
                       "name a folder that the nodes have, by a whole path with no comma or colon");
    }
    std::vector<std::string> bound{job.checkpoints, job.outputs};
    for (const protocol::Input& input : job.inputs) bound.push_back(input.from);
    for (const std::string& path : bound) {
      if (job.image.empty() || !protocol::is_in_place(path) ||
          path.find_first_of(",:") == std::string::npos)
        continue;
      return bad_input(fmt::format("Slurm cannot give a container {}", printable(path)),
                       "name a folder with no comma or colon");
    }
    return {};
  }

  Result<std::shared_ptr<const Survey>> survey(const spec::Job& job,
                                               Instant /*not_before*/) const override {
    const Options options = options_of(job);
    // Each is a login, which is most of the time that a launch takes.
    auto installing = std::async(std::launch::async, [&] {
      return login_.install_agent(options.one("folder", usual_folder));
    });
    const Partition partition = TRY(partition_for(options));
    const hosts::Host host = TRY(installing.get());
    const std::string container_engine = TRY(engine_for(job, options));
    Record record{.root = host.facts.root,
                  .agent = host.agent,
                  .engine = container_engine,
                  .partition = partition.name,
                  .longest_job = partition.longest_job};
    if (!record.engine.empty()) record.home = TRY(login_.run(R"(echo "$HOME")"));
    if (job.registry_auth && !record.engine.empty()) {
      return fail(record.engine + " takes no `registry_auth`",
                  "log in to the registry on the cluster");
    }
    TRY(remember(place_.path.empty() ? "" : place_.path[0]));
    return offer(job, {.leaves_journals = true},
                 [partition, record, type = options.one("gpu_type")](
                     const Demand& demand, const spec::GpuNeed& need) -> Result<std::string> {
                   Record fitted = record;
                   fitted.fit = TRY(partition.fit(demand, need, type));
                   return encode_json(fitted);
                 });
  }

  Result<Progress> acquire(const Lease& lease, const Launch& launch) const override {
    return TRY(allocation_of(lease)).advance(launch.job, options_of(launch.job));
  }

  Result<Progress> release(const Lease& lease) const override {
    return TRY(allocation_of(lease)).release();
  }

  /// A job's nodes go together.
  Result<Progress> discard(const Lease& lease, const Machine& /*machine*/) const override {
    return Progress{.lease = lease};
  }

  Result<std::optional<Error>> ending_of(const Lease& lease,
                                         const Machine& machine) const override {
    return TRY(allocation_of(lease)).ending_of(machine);
  }

  void adapt(protocol::Assignment& assignment, const Lease& lease,
             const Machine& /*machine*/) const override {
    const Record record = decode_json<Record>(lease.record).value_or(Record{});
    if (record.engine.empty()) return;
    for (std::string* path : {&assignment.checkpoints.in_place, &assignment.outputs.in_place})
      *path = record.in_home(*path);
    for (protocol::Input& input : assignment.inputs) input.from = record.in_home(input.from);
    assignment.image.reset();  // The agent is inside it already.
    assignment.mounts.clear();
  }

  Result<std::unique_ptr<AgentLink>> connect(EventLoop& loop, const Machine& machine,
                                             const protocol::Attach& attach,
                                             AgentLink::Handlers handlers) const override {
    const Start start = Start::of(machine);
    const Command command = login_.command(
        std::string(link_line) + step_line,
        {start.job, machine.name, start.restarts, machine.agent, machine.folder, attach.run_id});
    return link_through(loop, command, attach, std::move(handlers),
                        [login = login_](ExitStatus status, std::string_view errors) {
                          return rented::as_passing(login.explain(status, errors));
                        });
  }

  Result<Command> agent_command(const Machine& machine, const std::vector<std::string>& arguments,
                                bool terminal) const override {
    // The files outlast the job.
    const bool needs_node = arguments.front() != "pack";
    std::vector<std::string> words;
    if (needs_node)
      words = {Start::of(machine).job, machine.name, terminal ? "--pty" : "--unbuffered"};
    words.push_back(machine.agent);
    words.insert(words.end(), arguments.begin(), arguments.end());
    return login_.command(needs_node ? step_line : R"(exec "$@")", words, terminal);
  }

  Inventory inventory() const override {
    const auto jobs = list_jobs(login_);
    if (!jobs) return {.problems = {jobs.error()}};
    Inventory all;
    for (const BatchJob& job : *jobs) {
      if (!job.is_live() || job.tags().run_id.empty()) continue;
      all.resources.push_back({.kind = "batch job",
                               .id = job.id,
                               .active = true,
                               .tags = job.tags(),
                               .lease = job.name});
    }
    return all;
  }

  Result<> remove(const Resource& resource) const override {
    TRY(login_.run(R"(scancel --quiet "$1")", {resource.id}));
    return {};
  }

  std::vector<Finding> examine() const override {
    const std::string subject = to_string(place_);
    const Result<Partition> partition = partition_for(options_of({}));
    if (!partition)
      return {{subject, Health::error, partition.error().what, partition.error().hint}};
    const std::string engine = login_.run(engine_line).value_or("");
    return {
        {subject, Health::ok,
         fmt::format("{} in the partition {}{}{}", counted(std::ssize(partition->nodes), "node"),
                     partition->name, engine.empty() ? "" : "; containers by ", engine)}};
  }

 private:
  /// Empty if the agent is to start any container.
  Result<std::string> engine_for(const spec::Job& job, const Options& options) const {
    if (job.image.empty() || options.one("engine") == "docker") return "";
    std::string engine =
        options.has("engine") ? options.one("engine") : TRY(login_.run(engine_line));
    if (!engine.empty() || !wants_gpus(job)) return engine;
    return fail(
        Remedy::try_elsewhere, "the login node has neither Pyxis nor Apptainer for the `image`",
        "name the nodes' in `slurm.engine`; `docker` is safe only for a job that has whole nodes, "
        "since it does not number the GPUs as Slurm does");
  }

  Result<Partition> partition_for(const Options& options) const {
    return Partition::read(TRY(login_.run(Partition::listing)),
                           place_.path.size() > 1 ? place_.path[1] : options.one("partition"));
  }

  Result<Allocation> allocation_of(const Lease& lease) const {
    return Allocation{login_, lease, TRY(decode_json<Record>(lease.record))};
  }

  Login login_;
};

Result<std::string> read_word(const spec::Field& field) {
  return read_name(field, "", "-_.", "research");
}

Result<std::string> read_engine(const spec::Field& field) {
  std::string name = to_lower(trim(TRY(field.text())));
  if (spec::is_listed(name, "apptainer docker pyxis singularity")) return name;
  return field.refuse(fmt::format("{} is not a container engine", spec::cite(name)),
                      "write pyxis, apptainer, singularity or docker");
}

Result<std::string> read_long_flag(const spec::Field& field) {
  std::string flag(trim(TRY(field.text())));
  if (flag.starts_with("--") && !spec::has_control(flag) &&
      spec::is_word(flag.substr(0, flag.find('=')), "-")) {
    return flag;
  }
  return field.refuse(fmt::format("{} is not a long flag", spec::cite(flag)),
                      "write one such as --exclusive or --switches=1");
}

Result<std::string> read_flag(const spec::Field& field) {
  std::string flag = TRY(read_long_flag(field));
  const std::string name = flag.substr(0, flag.find('='));
  if (!spec::is_listed(
          name,
          "--array --comment --job-name --nodes --ntasks --ntasks-per-node --output --wait --wrap"))
    return flag;
  return field.refuse(fmt::format("Muster cannot follow a job with another `{}`", name));
}

Result<std::string> read_folder(const spec::Field& field) {
  const std::string path(trim(TRY(field.text())));
  return read_name(field.with_text(path.starts_with("~/") ? path.substr(2) : path), "", "-_./+@",
                   "/scratch/muster");
}

constexpr std::array<Option, 13> options{{
    {"account", read_word},
    {"constraint",
     [](const spec::Field& field) { return read_name(field, "", "-_.&|[]()*,", "a100-80g"); }},
    {"container_flags", read_long_flag, true},
    {"engine", read_engine},
    {"flags", read_flag, true},
    {"folder", read_folder},
    {"gpu_type", read_word},
    {"partition", read_word},
    {"qos", read_word},
    {"reservation", read_word},
    {"time",
     [](const spec::Field& field) -> Result<std::string> {
       return fmt::format("{}ms", TRY(field.duration(std::chrono::minutes(1))).count());
     }},
    {"usd_per_hour", clusters::read_price},
    {"wait", rented::read_wait},
}};

Result<std::vector<spec::Place>> places(const Setting& setting) {
  return clusters::used_places(kind, setting);
}

Result<std::shared_ptr<const Target>> open(const spec::Place& place, const Setting& setting) {
  const auto is_name = [](const std::string& part) {
    return spec::is_word(part, "-_.@") && !part.starts_with('-');
  };
  if (place.path.size() > 2 || !std::ranges::all_of(place.path, is_name)) {
    return bad_input(fmt::format("{} is not a place of Slurm", spec::cite(to_string(place))),
                     "write slurm, slurm/HOST or slurm/HOST/PARTITION");
  }
  return std::make_shared<SlurmTarget>(place, TRY(rented::defaults_of(kind, setting.config)),
                                       setting);
}

}  // namespace

constinit const Kind kind{
    .name = "slurm", .has_config = true, .places = places, .open = open, .options = options};

}  // namespace muster::targets::slurm
