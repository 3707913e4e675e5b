#include "foreign/foreign.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "spec/testing.h"
#include "spec/yaml.h"

namespace muster::foreign {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Foreign : public testing::Test {
 protected:
  Result<std::optional<Translation>> translated(const std::string& text,
                                                Wanted wanted = Wanted::whatever_it_declares) {
    input().file = spec::Source{.path = "project/task.yaml", .text = text};
    return translate(input(), wanted);
  }
  Translation translation(const std::string& text) {
    return must(translated(text)).value_or(Translation{spec::Node::null({})});
  }

  std::string native(const std::string& text) { return to_yaml(translation(text).tree); }
  std::string error(const std::string& text) { return error_of(translated(text)); }
  std::string warnings(const std::string& text) {
    std::string all;
    for (const Error& warning : translation(text).warnings) all += warning.what + "\n";
    return all;
  }

  void give(const std::string& field, const std::string& value) {
    input().overrides.push_back({"--" + field, field, value});
  }
  spec::JobInput& input() { return bench_.input; }
  spec::JobBench& bench() { return bench_; }

 private:
  spec::JobBench bench_;
};

std::string sky(const std::string& resources) { return "run: x\nresources: " + resources + "\n"; }
std::string task(const std::string& fields) {
  return "type: task\ncommands: [x]\n" + fields + "\n";
}

TEST_F(Foreign, LeavesMustersOwnFilesAlone) {
  for (const char* text :
       {"run: x", "name: a\nsetup: s\nrun: x\nworkdir: .", "run: x\ngpus: 1\nenvs: {}",
        "kind: job\nrun: echo $SKYPILOT_NODE_RANK", "kind: pool\ntype: task", "command: x",
        "run: echo $SKYPILOT_NODE_RANK\noutputs: /o", "[", "", "- a"}) {
    EXPECT_FALSE(must(translated(text))) << text;
  }
  EXPECT_TRUE(must(translated("run: echo $SKYPILOT_NODE_RANK")));
  EXPECT_FALSE(must(translated(native(sky("{cpus: 2}")))));
}

TEST_F(Foreign, LaterErrorsPointIntoTheOtherToolsFile) {
  input().translation = translation("run: x\nresources:\n  memory: lots\n").tree;
  EXPECT_EQ(spec::place_of(spec::load_job(input(), bench().rules)), "3:11+4");
}

TEST_F(Foreign, NamesWhatItDoesNotKnowOrCannotDo) {
  EXPECT_THAT(error(sky("{acelerators: T4}")),
              AllOf(HasSubstr("`acelerators`"), HasSubstr("`accelerators`")));
  EXPECT_THAT(warnings(sky("{disk_tier: best}")), HasSubstr("`disk_tier` has no equivalent"));
  EXPECT_THAT(error(task("schedule: {cron: '* * * * *'}")),
              HasSubstr("`schedule` has no equivalent"));
  EXPECT_EQ(warnings(task("docker: false\nprivileged: no\ngroups: []")), "");
  EXPECT_THAT(error("type: dev-environment"), HasSubstr("no equivalent"));
}

TEST_F(Foreign, APipelineIsTakenOnlyIfItHasOneTask) {
  const std::string stage = "---\nname: b\n" + sky("{cpus: 2}");
  EXPECT_THAT(native("name: a\n" + stage), AllOf(HasSubstr("name: a\n"), HasSubstr("cpus: 2")));
  EXPECT_THAT(error("name: a\n" + stage + stage), HasSubstr("several tasks"));
}

TEST_F(Foreign, GroupsMustBeAlikeAndNameNodesThatExist) {
  const auto second = [](const std::string& fields) {
    return "type: task\ngroups: [{commands: [a], ports: [80]}, {" + fields + "}]";
  };
  EXPECT_THAT(native(second("nodes: 3, commands: [b]")),
              AllOf(HasSubstr("nodes: 4"), HasSubstr("80")));
  EXPECT_THAT(error(second("commands: [b], resources: {gpu: L4}")), HasSubstr("all alike"));
  EXPECT_THAT(error(second("commands: [b], ports: [81]")), HasSubstr("first node's ports"));
  EXPECT_THAT(error(second("nodes: 1")), HasSubstr("needs its `commands`"));
  EXPECT_THAT(error(second("commands: ['${{ groups[1].nodes[1].IP_ADDRESS }}']")),
              HasSubstr("no equivalent"));
  EXPECT_TRUE(
      translated("type: task\ngroups: [{commands: [a], resources: {cpu: 1, gpu: L4}},"
                 "{commands: [b], resources: {gpu: L4, cpu: 1}}]"));
  give("nodes", "3");
  EXPECT_THAT(error(second("commands: [b]")), HasSubstr("`--nodes`"));
}

TEST_F(Foreign, OnlyWhatTheCommandsCallIsInstalled) {
  EXPECT_THAT(native("envs: {}\nrun: |\n  # uv sync\n  python3 yuv x"), Not(HasSubstr("install")));
  EXPECT_THAT(native("envs: {}\nrun: cd a&&uv sync"),
              AllOf(HasSubstr("need_uv"), Not(HasSubstr("conda"))));
  EXPECT_THAT(native("resources: {image_id: 'docker:a'}\nrun: pip list"), Not(HasSubstr("venv")));
  EXPECT_THAT(error(task("python: 3.1; ls")), HasSubstr("no version of Python"));
}

TEST_F(Foreign, ACapOnThePriceIsDroppedOnlyForABudget) {
  EXPECT_THAT(error(task("max_price: 2")), HasSubstr("could cost more"));
  give("limits.budget", "50");
  EXPECT_THAT(warnings(task("max_price: 2")), HasSubstr("`--budget` takes the place"));
}

TEST_F(Foreign, ReadsEachWayToWriteSkyPilotsAccelerators) {
  const auto gpus = [&](const std::string& text) {
    return native(sky("{accelerators: " + text + "}"));
  };
  EXPECT_THAT(gpus("A10g"), HasSubstr("gpus: [A10G:1]\n"));
  EXPECT_THAT(gpus("{L4: 2}"), HasSubstr("gpus: [L4:2]\n"));
  EXPECT_THAT(gpus("{A100:8, A100:4, K80:1}"), HasSubstr("gpus: [A100:8, A100:4]\n"));
  EXPECT_THAT(gpus("['T4:0.5', MI300:2]"), HasSubstr("gpus: [T4:1, MI300X:2]\n"));
  EXPECT_THAT(gpus("'nvidia:141GB:8'"), HasSubstr("gpus: [H200:8, H200-NVL:8]\n"));
  EXPECT_THAT(error(sky("{accelerators: tpu-v4-8}")),
              AllOf(HasSubstr("is no GPU"), HasSubstr("`--gpus`")));
}

TEST_F(Foreign, ACloudThatMusterLacksNeedsWhere) {
  const std::string file = sky("{infra: lambda, instance_type: gpu_1x_a10}");
  EXPECT_THAT(error(file), AllOf(HasSubstr("`lambda`"), HasSubstr("`--where`")));
  EXPECT_THAT(native(sky("{any_of: [{infra: oci}, {infra: k8s/a/b}, {zone: us-central1-a}]}")),
              HasSubstr("where: [kubernetes/a/b, gce/us-central1/us-central1-a]\n"));
  give("where", "aws");
  EXPECT_THAT(native(file), Not(HasSubstr("gpu_1x_a10")));
}

TEST_F(Foreign, SkyPilotsPathsStartAtTheCaller) {
  EXPECT_THAT(native("envs: {}\nrun: x"), HasSubstr("workdir: false\n"));
  EXPECT_THAT(native("envs: {}\nrun: x\nworkdir: ."), HasSubstr("workdir: ..\n"));
  EXPECT_THAT(native("envs: {}\nrun: x\nworkdir: project/false"), HasSubstr("workdir: ./false\n"));
  bench().folder.write("project/.skyignore", "data");
  EXPECT_THAT(warnings("envs: {}\nrun: x\nworkdir: project"),
              HasSubstr("`.skyignore` is not read"));
}

TEST_F(Foreign, AVariableWithoutAValueComesFromAFlagOrTheCaller) {
  const std::string file = "envs:\n  BUCKET:\nfile_mounts: {/d: 's3://${BUCKET}/x'}\nrun: x";
  EXPECT_THAT(error(file), HasSubstr("`$BUCKET` has no value"));
  input().caller_env["BUCKET"] = "mine";
  EXPECT_THAT(native(file), AllOf(HasSubstr("secrets: [BUCKET]"), HasSubstr("from: s3://mine/x")));
  give("env", "BUCKET=ours");
  EXPECT_THAT(native(file), AllOf(Not(HasSubstr("secrets")), HasSubstr("from: s3://ours/x")));
}

TEST_F(Foreign, AWarningAboutASecretDoesNotRepeatIt) {
  const Error warning = translation("secrets: {KEY: hunter2}\nrun: x").warnings.at(0);
  EXPECT_THAT(to_string(warning) + warning.location.value_or(Location{}).line_text,
              AllOf(HasSubstr("`KEY`"), Not(HasSubstr("hunter2"))));
}

TEST_F(Foreign, ASecretIsNeverFilledIn) {
  input().caller_env["KEY"] = "hunter2";
  EXPECT_THAT(error("secrets: {KEY: }\nworkdir: {url: 'https://a:$KEY@b/c'}"),
              HasSubstr("never filled in"));
  const std::string login = sky("{image_id: 'docker:a'}") +
                            "envs: {SKYPILOT_DOCKER_USERNAME: me, SKYPILOT_DOCKER_PASSWORD: ";
  EXPECT_THAT(error(login + "hunter2}"), HasSubstr("does not belong"));
  EXPECT_THAT(native(login + "}"), HasSubstr("password_env: SKYPILOT_DOCKER_PASSWORD"));
}

TEST_F(Foreign, AnEntryPointIsNotExpanded) {
  EXPECT_THAT(native(task(R"(entrypoint: run $A; "$B" '$C' *)")),
              HasSubstr(R"(exec run \$A\; "\$B" '$C' \* x)"));
}

TEST_F(Foreign, AHugeFileIsRefused) {
  std::string ports = "ports: [1";
  for (int port = 2; port < 2000; ++port) ports += fmt::format(", {}", port);
  EXPECT_THAT(error(task(ports + "]")), HasSubstr("more than 1000 values"));
}

TEST_F(Foreign, ABucketThatIsWrittenBecomesCheckpointsOrOutputs) {
  EXPECT_THAT(native("run: x\nfile_mounts: {/ckpt: {name: a}, /out: {name: results, store: gcs}, "
                     "/in: {source: 's3://in'}}"),
              AllOf(HasSubstr("show_at \"$MUSTER_CHECKPOINT_DIR\" /ckpt\n"),
                    HasSubstr("show_at \"$MUSTER_OUTPUT_DIR\" /out\n"),
                    HasSubstr("outputs: gs://results\n"), HasSubstr("mode: mount\n")));
}

TEST_F(Foreign, ASkyPilotServiceIsAlsoAJobButDstacksIsNot) {
  const std::string file = "service: {readiness_probe: /up, replicas: 2}\n" +
                           sky("{ports: 8080, cpus: 4, accelerators: [L4, T4]}");
  EXPECT_THAT(native(file),
              AllOf(HasSubstr("kind: service\nname: project-task\nwhere: local\ngpus: "
                              "L4:1\nport: 8080\nhealth: /up\n"),
                    HasSubstr("GPUS_PER_NODE=1")));
  EXPECT_THAT(warnings(file), AllOf(HasSubstr("`cpus`"), HasSubstr("no alternatives"),
                                    HasSubstr("only one replica")));
  EXPECT_TRUE(translated(file, Wanted::job));
  EXPECT_THAT(error(file + "num_nodes: 2"), HasSubstr("`nodes`"));
  EXPECT_THAT(error_of(translated("type: service\nport: 80", Wanted::job)),
              HasSubstr("muster apply"));
}

TEST_F(Foreign, ReadsEachWayToWriteDstacksGpus) {
  const auto gpus = [&](const std::string& text) {
    return native(task("resources: {gpu: " + text + "}"));
  };
  EXPECT_THAT(gpus("2"), HasSubstr("gpus: [any:2]\n"));
  EXPECT_THAT(gpus("'0..'"), HasSubstr("gpus: [any:1, none]\n"));
  EXPECT_THAT(gpus("0"), Not(HasSubstr("gpus:")));
  EXPECT_THAT(gpus("'2..4:L4,T4'"), HasSubstr("gpus: [L4:2, T4:2]\n"));
  EXPECT_THAT(gpus("'A100:40GB'"), HasSubstr("gpus: [A100-40GB:1]\n"));
  EXPECT_THAT(gpus("{name: [L40S], total_memory: 100GB..}"), HasSubstr("gpus: [L40S:4]\n"));
  EXPECT_THAT(error(task("resources: {gpu: 'tpu:v5'}")), HasSubstr("`--gpus`"));
}

TEST_F(Foreign, AFleetNeedsAPlaceAndBounds) {
  EXPECT_THAT(error("type: fleet\nnodes: 2"), HasSubstr("`--where`"));
  EXPECT_THAT(error("type: fleet\nnodes: 0..\nregions: [us-east-1]"), HasSubstr("needs a most"));
  EXPECT_THAT(error_of(translated("type: fleet\nssh_config: {hosts: [a]}", Wanted::resource)),
              HasSubstr("muster apply"));
  give("where", "ec2/us-east-1");
  EXPECT_EQ(native("type: fleet\nname: My_Fleet\nnodes: {min: 1, max: 4}\nidle_duration: 600"),
            "kind: pool\nname: my-fleet\nnodes: 1..4\nidle: 600s\nwhere: ec2/us-east-1\n");
}

TEST_F(Foreign, BindsACommandJobsInputsAndOutputs) {
  const std::string file =
      "type: command\ninputs: {n: 3, d: {path: "
      "'https://acct.blob.core.windows.net/box/x'}}\noutputs: {m: }\ncommand: ";
  EXPECT_THAT(native(file + "a ${{inputs.n}} ${{ inputs.d }} ${{outputs.m}}"),
              AllOf(HasSubstr("a 3 ${MUSTER_INPUT_D} ${MUSTER_OUTPUT_DIR}/m\n"),
                    HasSubstr("from: az://box@acct/x\n")));
  EXPECT_THAT(error(file + "a ${{inputs.q}}"), HasSubstr("`inputs.q`"));
  EXPECT_THAT(error(file + "a ${{"), HasSubstr("is none of"));
}

TEST_F(Foreign, ATrainingJobMustNameWhatItRuns) {
  const std::string start =
      R"({"ResourceConfig": {"InstanceType": "ml.g5.xlarge"}, "AlgorithmSpecification": {"TrainingImage": "i")";
  EXPECT_THAT(error(start + "}}"), HasSubstr("names nothing to run"));
  EXPECT_THAT(native(start + R"(, "ContainerEntrypoint": ["go", "a b;"]}})"),
              AllOf(HasSubstr("exec go 'a b;'\n"), HasSubstr("instance_type: g5.xlarge\n")));
}

TEST(ToYaml, AnyTextReadsBackAsItWas) {
  for (const std::string text :
       {"", "null", "~", "a: b", "- a", " a\n", "a\n\n", "a\n\n  b\n\tc\n", "a\r\n", "#", "\"\\",
        "\x1b\x7f", "a\u0085\u2028\u00a0é\n", "a:", "---"}) {
    const spec::Node value = spec::Node::scalar({}, text);
    const spec::Node map =
        spec::Node::map({}, {{spec::Node::scalar({}, "a"), value},
                             {spec::Node::scalar({}, "b"), spec::Node::list({}, {value})}});
    const spec::Node back = must(spec::parse_yaml({.text = to_yaml(map)}));
    EXPECT_EQ(back.entries()[0].value.text(), text) << printable(text);
    EXPECT_EQ(back.entries()[1].value.items()[0].text(), text) << printable(text);
  }
}

}  // namespace
}  // namespace muster::foreign
