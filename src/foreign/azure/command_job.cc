// The YAML of a command job, for `az ml job create --file`.

#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/format.h"
#include "foreign/prelude.h"
#include "foreign/variables.h"
#include "spec/characters.h"

namespace muster::foreign {
namespace {

constexpr std::string_view asset_prefix = "azureml:";
constexpr std::size_t longest_command = 1U << 20U;

bool recognises(const Field& file) {
  return holds(text_at(file, "$schema"), "azuremlschemas") || text_at(file, "type") == "command" ||
         (file.find("command") && (file.find("compute") || file.find("code") ||
                                   text_at(file, "environment").starts_with(asset_prefix)));
}

std::string without(std::string_view prefix, std::string_view text) {
  return std::string(text.starts_with(prefix) ? text.substr(prefix.size()) : text);
}

/// A `path`, as one of Muster's locations.
Result<std::string> location_of(const Field& field) {
  std::string path(trim(TRY(field.text())));
  if (path.starts_with("azureml://datastores/")) return path;
  if (path.starts_with(asset_prefix))
    return field.refuse("a registered data asset has no equivalent",
                        "write its path, as azureml://datastores/NAME/paths/PATH");
  const std::size_t scheme = path.find("://");
  if (scheme == std::string::npos) return own_location(without("file:", path));

  const std::size_t domain = path.find(".blob.core.windows.net/");
  if (domain == std::string::npos)
    return field.refuse("only datastores, Blob Storage and your own files can be read");
  const std::string host = path.substr(scheme + 3, domain - scheme - 3);
  const std::string rest = path.substr(path.find('/', domain));
  if (holds(host, "@")) return "az://" + host + rest;
  const std::size_t end = std::min(rest.find('/', 1), rest.size());
  return fmt::format("az://{}@{}{}", rest.substr(1, end - 1), host, rest.substr(end));
}

class Reader {
 public:
  Reader(const Field& file, Draft& draft) : file_(file), draft_(draft), variables_(draft) {}

  Result<> read() {
    const std::string type = text_at(file_, "type");
    if ((!type.empty() && type != "command") || !stated(file_, "command"))
      return file_.refuse("of Azure ML's files, only a command job has an equivalent");
    TRY(draft_.account_for(
        file_,
        "$schema type name display_name experiment_name tags command code environment "
        "environment_variables distribution compute resources limits inputs outputs",
        {{"description properties", Gap::harmless, ""},
         {"services", Gap::harmless, "`muster exec` opens a shell, and `--port` forwards a port"},
         {"identity", Gap::harmless, "the job reads its data as its cluster does"},
         {"queue_settings", Gap::harmless, "`--spot` chooses the tier"}}));
    draft_.set_name(stated(file_, stated(file_, "name") ? "name" : "display_name"));
    draft_.copy(file_, "tags", {"labels"});
    draft_.copy(file_, "experiment_name", {"azureml", "experiment"});
    if (const auto code = stated(file_, "code"))
      draft_.set_workdir(TRY(code->text()), ".amlignore", *code);
    if (const auto env = stated(file_, "environment_variables")) {
      for (const Field& entry : TRY(env->entries()))
        TRY(variables_.set(entry.key().text(), TRY(entry.literal()), entry));
    }
    if (const auto environment = stated(file_, "environment")) TRY(read_environment(*environment));
    if (const auto distribution = stated(file_, "distribution"))
      TRY(read_distribution(*distribution));
    TRY(read_machines());
    TRY(read_bindings("inputs", &Reader::read_input));
    TRY(read_bindings("outputs", &Reader::read_output));

    const Field command = TRY(file_.require("command"));
    links_.add("\"$MUSTER_OUTPUT_DIR\"", path_word("outputs"), Links::Need::optional);
    draft_.set({"setup"}, links_.script() + folders_, command);
    draft_.set({"run"},
               "set +e\nexport NODE_RANK=$MUSTER_NODE_RANK\n" + variables_.exports() + "\n" +
                   as_lines(TRY(bound(command))),
               command);
    return {};
  }

 private:
  Result<> read_environment(const Field& environment) {
    if (draft_.has_flag_for("image")) return {};
    if (environment.is_map()) {
      draft_.copy(environment, "image", {"image"});
      return draft_.account_for(environment, "image",
                                {{"name version description os_type tags", Gap::harmless, ""},
                                 {"conda_file build", Gap::fatal,
                                  "register the environment and name it, or give `--image`"}});
    }
    const std::string name = without(asset_prefix, TRY(environment.text()));
    if (holds(name, "@") || holds(name, "/"))
      return environment.refuse("an environment must be one of the workspace's, with its version",
                                "write azureml:NAME:VERSION, or give `--image`");
    draft_.set({"azureml", "environment"}, name, environment);
    return {};
  }

  Result<> read_distribution(const Field& distribution) {
    TRY(draft_.account_for(distribution,
                           "type process_count_per_instance worker_count parameter_server_count"));
    const std::string type = to_lower(text_at(distribution, "type"));
    if (type == "pytorch" || type == "mpi") {
      draft_.set({"launcher"}, type == "mpi" ? "mpi" : "torch", distribution);
      draft_.set({"processes_per_node"}, "1", distribution);
      draft_.copy(distribution, "process_count_per_instance", {"processes_per_node"});
      return {};
    }
    const std::string servers = text_at(distribution, "parameter_server_count");
    const std::string workers = text_at(distribution, "worker_count");
    const auto resources = stated(file_, "resources");
    if (type == "tensorflow" && (servers.empty() || servers == "0") &&
        (workers.empty() || workers == (resources ? text_at(*resources, "instance_count") : "1")))
      return {};
    return distribution.refuse(
        "this distribution has no equivalent",
        "those that have are `pytorch`, `mpi`, and `tensorflow` with one worker on each node");
  }

  Result<> read_machines() {
    const std::string compute = without(asset_prefix, text_at(file_, "compute"));
    if (compute != "local")
      draft_.set({"where"}, "azureml", stated(file_, "compute").value_or(file_));
    if (!compute.empty() && compute != "local" && compute != "serverless")
      draft_.set({"azureml", "compute"}, compute, *file_.find("compute"));
    if (const auto resources = stated(file_, "resources")) {
      TRY(draft_.account_for(*resources, "instance_count instance_type shm_size",
                             {{"docker_args properties locations", Gap::harmless, ""}}));
      draft_.copy(*resources, "instance_count", {"nodes"});
      draft_.copy(*resources, "instance_type", {"instance_type"});
    }
    if (draft_.find({"instance_type"}) == nullptr && !draft_.has_flag_for("gpus") &&
        !draft_.has_flag_for("instance_type")) {
      draft_.warn(stated(file_, "compute").value_or(file_),
                  "this does not say what machines the job needs, so it gets no GPU",
                  "give `--instance-type`, as its cluster has it, or `--gpus`");
    }
    const auto limits = stated(file_, "limits");
    if (!limits) return {};
    if (const auto timeout = stated(*limits, "timeout"))
      draft_.set({"limits", "time"}, text_at(*limits, "timeout") + "s", *timeout);
    return draft_.account_for(*limits, "timeout");
  }

  /// `read_one` gives the shell text that stands for an entry.
  Result<> read_bindings(std::string_view section,
                         Result<std::string> (Reader::*read_one)(const Field&)) {
    const auto map = stated(file_, section);
    if (!map) return {};
    for (const Field& entry : TRY(map->entries())) {
      if (!spec::is_variable_name(entry.key().text()))
        return entry.refuse_key(fmt::format("{} is not a valid name", entry.name()),
                                "use letters, digits and `_`");
      bindings_[fmt::format("{}.{}", section, entry.key().text())] = TRY((this->*read_one)(entry));
    }
    return {};
  }

  Result<std::string> read_input(const Field& input) {
    if (!input.is_map()) return input.literal();
    TRY(draft_.account_for(input, "type path mode", {{"description", Gap::harmless, ""}}));
    const Field path = TRY(input.require("path"));
    const std::string mode = text_at(input, "mode");
    if (mode == "direct") return path.text();
    if (mode.starts_with("eval_") || mode == "rw_mount")
      return input.find("mode")->refuse(fmt::format("the mode {} has no equivalent", cite(mode)));
    std::string name = input.key().text();
    const std::string location = TRY(location_of(path));
    draft_.set({"inputs", name, "from"}, location, path);
    draft_.set({"inputs", name, "mode"}, mode == "download" ? "copy" : "auto", path);
    for (char& c : name) c = static_cast<char>(std::toupper(c));
    const std::string file = text_at(input, "type") == "uri_file"
                                 ? "/" + shell_quote(fs::path(location).filename().native())
                                 : "";
    return fmt::format("${{MUSTER_INPUT_{}}}{}", name, file);
  }

  Result<std::string> read_output(const Field& output) {
    TRY(draft_.account_for(
        output, "type mode",
        {{"description name version", Gap::harmless, ""},
         {"path", Gap::fatal, "remove it; `--outputs` says where all of them go"}}));
    std::string path = "${MUSTER_OUTPUT_DIR}/" + output.key().text();
    if (text_at(output, "type") != "uri_file") folders_ += fmt::format("mkdir -p \"{}\"\n", path);
    return path;
  }

  /// Azure ML puts each value into the command as it is, with no quotes.
  Result<std::string> bound(const Field& command) const {
    const std::string text = TRY(command.text());
    std::string filled;
    std::string_view rest = text;
    for (std::size_t start = 0; (start = rest.find("${{")) != std::string_view::npos;) {
      const std::size_t end = rest.find("}}", start);
      const std::string name(trim(rest.substr(start + 3, end - start - 3)));
      const auto binding = bindings_.find(name);
      if (end == std::string_view::npos || binding == bindings_.end())
        return command.refuse(
            fmt::format("{} is none of the job's inputs and outputs", cite(name)));
      filled.append(rest.substr(0, start)).append(binding->second);
      if (filled.size() > longest_command) return command.refuse("the command comes to over 1 MiB");
      rest.remove_prefix(end + 2);
    }
    return filled.append(rest);
  }

  const Field& file_;
  Draft& draft_;
  Variables variables_;
  Links links_;
  std::string folders_;
  std::map<std::string, std::string> bindings_;
};

}  // namespace

Format command_job_format() {
  return {recognises, [](const Field& /*file*/) { return Kind::job; },
          [](const Field& file, Draft& draft) { return Reader(file, draft).read(); }};
}

}  // namespace muster::foreign
