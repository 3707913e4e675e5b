// The JSON of `aws sagemaker create-training-job --cli-input-json`.

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/format.h"
#include "foreign/prelude.h"
#include "foreign/variables.h"
#include "spec/characters.h"

namespace muster::foreign {
namespace {

/// SageMaker's SDK writes each hyperparameter as JSON.
std::string_view unquoted(std::string_view text) {
  return text.size() > 1 && text.starts_with('"') && text.ends_with('"')
             ? text.substr(1, text.size() - 2)
             : text;
}

class Reader {
 public:
  Reader(const Field& file, Draft& draft) : file_(file), draft_(draft), variables_(draft) {}

  Result<> read() {
    TRY(draft_.account_for(file_,
                           "TrainingJobName HyperParameters AlgorithmSpecification RoleArn "
                           "InputDataConfig OutputDataConfig ResourceConfig "
                           "VpcConfig StoppingCondition Tags EnableManagedSpotTraining "
                           "CheckpointConfig Environment RetryStrategy",
                           {{"DebugHookConfig DebugRuleConfigurations ProfilerConfig "
                             "ProfilerRuleConfigurations DetailedObservabilityConfig",
                             Gap::harmless, "`muster top` and `profile` measure a run"},
                            {"TensorBoardOutputConfig ExperimentConfig MlflowConfig "
                             "RemoteDebugConfig InfraCheckConfig SessionChainingConfig",
                             Gap::harmless, ""},
                            {"EnableNetworkIsolation EnableInterContainerTrafficEncryption "
                             "ServerlessJobConfig ModelPackageConfig",
                             Gap::fatal, ""}}));
    draft_.set_name(stated(file_, "TrainingJobName"));
    draft_.set({"where"}, "sagemaker", stated(file_, "AlgorithmSpecification").value_or(file_));
    draft_.copy(file_, "EnableManagedSpotTraining", {"spot"});
    if (const auto role = stated(file_, "RoleArn"))
      draft_.graft({"sagemaker", "role"}, role->value());
    for (const Field& tag : items_at(file_, "Tags"))
      draft_.set({"labels", text_at(tag, "Key")}, text_at(tag, "Value"), tag);
    if (const auto env = stated(file_, "Environment")) {
      for (const Field& entry : TRY(env->entries()))
        TRY(variables_.set(entry.key().text(), TRY(entry.literal()), entry));
    }
    TRY(read_machines());
    TRY(read_limits());
    TRY(read_storage());
    return read_algorithm(TRY(file_.require("AlgorithmSpecification")));
  }

 private:
  void copy_seconds(const Field& map, std::string_view key, Draft::Path path) {
    if (const auto field = stated(map, key)) draft_.set(path, text_at(map, key) + "s", *field);
  }

  Result<> read_machines() {
    const Field config = TRY(file_.require("ResourceConfig"));
    TRY(draft_.account_for(
        config,
        "InstanceType InstanceCount VolumeSizeInGB KeepAlivePeriodInSeconds TrainingPlanArn",
        {{"VolumeKmsKeyId InstanceGroups InstancePlacementConfig InstancePreferences", Gap::fatal,
          ""}}));
    const Field type = TRY(config.require("InstanceType"));
    const std::string name = TRY(type.text());
    draft_.set({"instance_type"}, name.starts_with("ml.") ? name.substr(3) : name, type);
    draft_.copy(config, "InstanceCount", {"nodes"});
    draft_.copy(config, "VolumeSizeInGB", {"disk"});
    draft_.copy(config, "TrainingPlanArn", {"sagemaker", "training_plan"});
    copy_seconds(config, "KeepAlivePeriodInSeconds", {"keep"});
    const auto network = stated(file_, "VpcConfig");
    if (!network) return {};
    draft_.copy(*network, "Subnets", {"sagemaker", "subnet"});
    draft_.copy(*network, "SecurityGroupIds", {"sagemaker", "security_groups"});
    return draft_.account_for(*network, "Subnets SecurityGroupIds");
  }

  Result<> read_limits() {
    if (const auto retry = stated(file_, "RetryStrategy")) {
      TRY(draft_.account_for(*retry, "MaximumRetryAttempts"));
      draft_.copy(*retry, "MaximumRetryAttempts", {"recovery", "tries"});
    }
    const auto stopping = stated(file_, "StoppingCondition");
    if (!stopping) return {};
    copy_seconds(*stopping, "MaxRuntimeInSeconds", {"limits", "time"});
    copy_seconds(*stopping, "MaxPendingTimeInSeconds", {"sagemaker", "wait"});
    return draft_.account_for(*stopping, "MaxRuntimeInSeconds MaxPendingTimeInSeconds",
                              {{"MaxWaitTimeInSeconds", Gap::harmless,
                                "`sagemaker.wait` bounds each wait for machines"}});
  }

  Result<> read_channel(const Field& channel) {
    TRY(draft_.account_for(
        channel, "ChannelName DataSource InputMode",
        {{"ContentType CompressionType RecordWrapperType ShuffleConfig", Gap::harmless, ""}}));
    const Field sources = TRY(channel.require("DataSource"));
    TRY(draft_.account_for(sources, "S3DataSource",
                           {{"FileSystemDataSource DatasetSource", Gap::fatal, ""}}));
    const Field source = TRY(sources.require("S3DataSource"));
    TRY(draft_.account_for(
        source, "S3Uri S3DataType S3DataDistributionType",
        {{"AttributeNames InstanceGroupNames ModelAccessConfig HubAccessConfig", Gap::fatal, ""}}));
    const std::string mode =
        stated(channel, "InputMode")
            ? text_at(channel, "InputMode")
            : text_at(TRY(file_.require("AlgorithmSpecification")), "TrainingInputMode");
    if (mode == "Pipe" || text_at(source, "S3DataType") != "S3Prefix" ||
        text_at(source, "S3DataDistributionType") == "ShardedByS3Key") {
      return channel.refuse("a channel must be an `S3Prefix` that every node gets whole, as files");
    }
    const Field name = TRY(channel.require("ChannelName"));
    std::string variable = TRY(name.text());
    if (!spec::is_word(variable, "._-"))
      return name.refuse(fmt::format("{} is not a channel's name", cite(variable)));
    const std::string path = "/opt/ml/input/data/" + variable;
    for (char& c : variable)
      c = spec::is_alphanumeric(c) ? static_cast<char>(std::toupper(c)) : '_';
    const Field uri = TRY(source.require("S3Uri"));
    draft_.set({"inputs", variable, "from"}, TRY(uri.text()), uri);
    draft_.set({"inputs", variable, "mode"}, mode == "FastFile" ? "auto" : "copy", uri);
    const std::string folder = fmt::format("\"$MUSTER_INPUT_{}\"", variable);
    links_.add(folder, path);
    exports_ += exported("SM_CHANNEL_" + variable, folder);
    return {};
  }

  Result<> read_storage() {
    const std::vector<Field> channels = items_at(file_, "InputDataConfig");
    for (const Field& channel : channels) TRY(read_channel(channel));

    if (const auto output = stated(file_, "OutputDataConfig")) {
      TRY(draft_.account_for(*output, "S3OutputPath CompressionType",
                             {{"KmsKeyId", Gap::fatal, "make that key the bucket's default"}}));
      const Field path = TRY(output->require("S3OutputPath"));
      const std::string uri = TRY(path.text());
      draft_.set({"outputs"}, uri + (uri.ends_with('/') ? "" : "/") + "${MUSTER_RUN_ID}", path);
      if (text_at(*output, "CompressionType") != "NONE")
        draft_.warn(path, "the model is stored as its files, and not as `model.tar.gz`");
    }
    const auto checkpoints = stated(file_, "CheckpointConfig");
    if (!checkpoints) return {};
    draft_.copy(*checkpoints, "S3Uri", {"checkpoints"});
    draft_.warn(
        *checkpoints,
        "checkpoints are stored in Muster's format, so those that are there now are not restored");
    links_.add("\"$MUSTER_CHECKPOINT_DIR\"",
               path_word(stated(*checkpoints, "LocalPath") ? text_at(*checkpoints, "LocalPath")
                                                           : "/opt/ml/checkpoints"));
    return draft_.account_for(*checkpoints, "S3Uri LocalPath");
  }

  /// What the training toolkit of a framework's image would do.
  Result<std::string> script_mode(const Field& parameters) {
    const std::string program(unquoted(text_at(parameters, "sagemaker_program")));
    std::string command = (program.ends_with(".py") ? "python " : "bash ") + shell_quote(program);
    for (const Field& entry : TRY(parameters.entries())) {
      const std::string& key = entry.key().text();
      const std::string value(unquoted(TRY(entry.literal())));
      if (key == "sagemaker_submit_directory" && value.starts_with("s3://")) {
        draft_.set({"inputs", "sagemaker-code"}, value, entry);
        unpacking_ =
            "tar -xf \"$MUSTER_INPUT_SAGEMAKER_CODE\"/*\n[ ! -f requirements.txt ] || pip install "
            "-r requirements.txt\n";
      } else if (key == "sagemaker_submit_directory") {
        exports_ += fmt::format("cd {}\n", path_word(value));
      } else if (key == "sagemaker_torch_distributed_enabled" && to_lower(value) == "true") {
        draft_.set({"launcher"}, "torch", entry);
      } else if (key.starts_with("sagemaker_") && key.ends_with("_enabled") &&
                 to_lower(value) == "true") {
        return entry.refuse_key(fmt::format("{} has no equivalent", cite(key)),
                                "remove it, and choose a `launcher` in the converted file");
      } else if (key.starts_with("sagemaker_")) {
        if (key != "sagemaker_program")
          draft_.warn(entry, fmt::format("{} has no equivalent, and is left out", cite(key)));
      } else {
        command += fmt::format(" {} {}", shell_quote((key.size() > 1 ? "--" : "-") + key),
                               shell_quote(value));
      }
    }
    return command;
  }

  Result<std::string> command_of(const Field& algorithm) {
    const auto parameters = stated(file_, "HyperParameters");
    std::vector<std::string> words;
    for (const std::string_view key : {"ContainerEntrypoint", "ContainerArguments"}) {
      for (const Field& word : items_at(algorithm, key))
        words.push_back(shell_quote(TRY(word.literal())));
    }
    if (stated(algorithm, "ContainerEntrypoint")) {
      if (parameters)
        return parameters->refuse_key("`hyperparameters.json` is not written",
                                      "pass these in `ContainerArguments` or `Environment`");
      return join(words, " ");
    }
    if (parameters && words.empty() && stated(*parameters, "sagemaker_program"))
      return script_mode(*parameters);
    if (!draft_.input().command.empty()) return "";
    return algorithm.refuse_key(
        "this names nothing to run, and a job cannot run its image's own command",
        "give a `ContainerEntrypoint`, or the hyperparameter `sagemaker_program`");
  }

  Result<> read_algorithm(const Field& algorithm) {
    TRY(draft_.account_for(algorithm,
                           "TrainingImage TrainingInputMode ContainerEntrypoint ContainerArguments",
                           {{"MetricDefinitions EnableSageMakerMetricsTimeSeries", Gap::harmless,
                             "`muster top` reads steps and losses from the output"},
                            {"AlgorithmName TrainingImageConfig", Gap::fatal, ""}}));
    draft_.copy(algorithm, "TrainingImage", {"image"});
    const std::string command = TRY(command_of(algorithm));
    // SageMaker itself may hold on to this path, and then stores what is written there.
    links_.add("\"$MUSTER_OUTPUT_DIR\"", "/opt/ml/model", Links::Need::optional);
    draft_.set({"setup"}, links_.script() + unpacking_, algorithm);
    draft_.set(
        {"run"},
        "export SM_MODEL_DIR=\"$MUSTER_OUTPUT_DIR\" SM_OUTPUT_DATA_DIR=\"$MUSTER_OUTPUT_DIR\"\n"
        "export SM_NUM_GPUS=$MUSTER_GPUS_PER_NODE SM_NUM_CPUS=$(nproc)\n"
        R"sh(export SM_CURRENT_HOST=$(echo $MUSTER_NODE_IPS | cut -d ' ' -f $((MUSTER_NODE_RANK + 1))))sh"
        "\n"
        R"sh(export SM_HOSTS="[\"$(echo $MUSTER_NODE_IPS | sed 's/ /", "/g')\"]")sh"
        "\n" +
            exports_ + variables_.exports() + "\n" + as_lines("exec " + command),
        algorithm);
    return {};
  }

  const Field& file_;
  Draft& draft_;
  Variables variables_;
  Links links_;
  std::string exports_;
  std::string unpacking_;
};

}  // namespace

Format training_job_format() {
  return {[](const Field& file) {
            return file.find("TrainingJobName") || file.find("AlgorithmSpecification");
          },
          [](const Field& /*file*/) { return Kind::job; },
          [](const Field& file, Draft& draft) { return Reader(file, draft).read(); }};
}

}  // namespace muster::foreign
