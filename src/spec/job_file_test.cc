#include "spec/job_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/units.h"
#include "spec/testing.h"

namespace muster::spec {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class JobFile : public testing::Test, public JobBench {};

TEST_F(JobFile, AWholeNumberMayEndInPointZero) {
  EXPECT_EQ(job("nodes: 4.0").nodes, 4);
  EXPECT_THAT(error("nodes: 4.5"), HasSubstr("whole number"));
}

TEST_F(JobFile, AJobMaySendNoFolder) { EXPECT_EQ(job("workdir: false").workdir, ""); }

TEST_F(JobFile, OnlyRunIsRequired) {
  const Job read = job("");
  EXPECT_EQ(read.name, "train");
  EXPECT_THAT(read.where, ElementsAre(rules.default_place));
  EXPECT_EQ(read.nodes, 1);
  EXPECT_THAT(read.gpus, ElementsAre(GpuNeed{}));
  EXPECT_EQ(read.workdir, folder / "project");
  EXPECT_EQ(read.run.text, "train");
  EXPECT_EQ(read.launcher, Launcher::none);
  EXPECT_EQ(read.processes_per_node, std::nullopt);
}

TEST_F(JobFile, ReadsPlainFields) {
  const Job read = job(R"(
$schema: job.schema.json
x-common: &common {nodes: 2, cpus: 8+}
<<: *common
kind: job
name: Llama_3.1-8b
where: [Yonder/Lab/a, here, HERE]
memory: 64gb+
disk: 100
spot: false
image: ghcr.io/lab/train:1.2@sha256:ab
ports: [6006, 8888, 6006]
setup: make
launcher: Torch
processes_per_node: 4
labels: {team/name: vision}
limits: {restarts: 3})");
  EXPECT_EQ(read.name, "Llama_3.1-8b");
  EXPECT_THAT(read.where, ElementsAre(Place{"yonder", {"Lab", "a"}}, Place{"here"}));
  EXPECT_EQ(read.nodes, 2);
  EXPECT_EQ(read.cpus, 8);
  EXPECT_EQ(read.memory, 64 * gib);
  EXPECT_EQ(read.disk, 100 * gib);
  EXPECT_EQ(read.image, "ghcr.io/lab/train:1.2@sha256:ab");
  EXPECT_THAT(read.ports, ElementsAre(6006, 8888));
  EXPECT_EQ(read.setup, "make");
  EXPECT_EQ(read.launcher, Launcher::torch);
  EXPECT_EQ(read.processes_per_node, 4);
  EXPECT_THAT(read.labels, ElementsAre(Pair("team/name", "vision")));
  EXPECT_EQ(read.limits.restarts, 3);
}

TEST_F(JobFile, ReadsGpusInEveryShape) {
  EXPECT_THAT(job("gpus: [any:1, none]").gpus, ElementsAre(GpuNeed{"", 1}, GpuNeed{}));
  EXPECT_THAT(job("gpus:\n  A100: 8").gpus, ElementsAre(GpuNeed{"A100", 8}));
  EXPECT_THAT(job("gpus: [h100: 8, t4]").gpus, ElementsAre(GpuNeed{"H100", 8}, GpuNeed{"T4", 1}));
}

TEST_F(JobFile, RunMayBeAnArgumentList) {
  EXPECT_THAT(must(load("run: [echo, 010, null, '']")).job.run.argv,
              ElementsAre("echo", "010", "null", ""));
}

TEST_F(JobFile, RefusesCommandsThatYamlWouldJoin) {
  for (const char* text : {"run:\n  cd src\n  python a.py\n", "run: python a.py \\\n  --lr 1\n",
                           "run: x\nsetup: make\n\n  make install # last\n"}) {
    EXPECT_THAT(error_of(load(text)), HasSubstr("YAML joins the lines")) << text;
  }
  for (const char* text : {"run: a\n  --lr\n  1 &&\n  b\nnodes: 2", "run: >-\n  a --lr 1\n  && b\n",
                           "run: 'a --lr 1\n  && b'\n", "run:\n  a --lr 1 && b # why\nnodes: 2"}) {
    EXPECT_EQ(must(load(text)).job.run.text, "a --lr 1 && b") << text;
  }
}

TEST_F(JobFile, RefusesAListOfCommands) {
  EXPECT_THAT(error_of(load("run:\n- cd src\n- python a.py")), HasSubstr("`run: |`"));
  EXPECT_THAT(error_of(load("run: [A=1, python]")), HasSubstr("not the name of a program"));
  EXPECT_EQ(must(load("run: [/opt/my tools/python]")).job.run.argv.size(), 1);
}

TEST_F(JobFile, TellsACountOfGpusFromTheirIndexes) {
  EXPECT_THAT(job("gpus: 8 x a100").gpus, ElementsAre(GpuNeed{"A100", 8}));
  EXPECT_THAT(error("gpus: [0, 1]"), HasSubstr("any:COUNT"));
}

TEST_F(JobFile, WarnsOfAVariableThatExpectsAShell) {
  EXPECT_EQ(must(load("run: x\nenv: {PATH: '/opt:$PATH'}")).warnings.size(), 1);
  EXPECT_EQ(must(load("run: x\nenv: {PRICE: $5, END: a$}")).warnings.size(), 0);
}

TEST_F(JobFile, StorageBelowAMountPointIsTheHostsFolder) {
  const std::string mounted = "image: x\nmounts: [/big:/data, /weights:/data/in:ro]\n";
  EXPECT_EQ(job(mounted + "outputs: /data/out").outputs, "/big/out");
  EXPECT_EQ(job(mounted + "outputs: /database").outputs, "/database");
  EXPECT_THAT(error(mounted + "outputs: /data/in/x"), HasSubstr("read-only"));
}

TEST_F(JobFile, NullMeansAbsentAndAnEmptyCollectionIsFine) {
  EXPECT_EQ(job("image: null\ngpus: ~\ninputs: null\nenv:\nsecrets:\nlimits:").image, "");
}

TEST_F(JobFile, DerivesAValidName) {
  const auto name_for = [&](const std::string& path) {
    fs::create_directories((folder / path).parent_path());
    input.file = Source{.path = path, .text = "run: python x.py"};
    return must(load_job(input, rules)).job.name;
  };
  EXPECT_EQ(name_for("project/job.yaml"), "project");
  EXPECT_EQ(name_for("-my run (é2).yml"), "my-run-2");
  EXPECT_EQ(name_for("模型.yaml"), "job");
  EXPECT_EQ(name_for(std::string(100, 'a')), std::string(63, 'a'));
  EXPECT_EQ(name_for("/dev/stdin"), "python");
}

TEST_F(JobFile, SaysWhatIsWrongAndWhere) {
  const struct {
    const char* fields;
    const char* message;
    const char* place;
  } cases[] = {
      {"nodse: 2", "did you mean `nodes`?", "1:1+5"},
      {"Nodes: 2", "did you mean `nodes`?", "1:1+5"},
      {"num_nodes: 2", "did you mean `nodes`?", "1:1+9"},
      {"accelerators: T4", "did you mean `gpus`?", "1:1+12"},
      {"max_restarts: 2", "`restarts`, under `limits`", "1:1+12"},
      {"restarts: 2", "`restarts` belongs under `limits`", "1:1+8"},
      {"limits.restarts: 2", "`restarts` belongs under `limits`", "1:1+15"},
      {"limits:\n  nodes: 2", "`nodes` belongs at the top level", "2:3+5"},
      {"limits: {restart: 1}", "did you mean `restarts`?", "1:10+7"},
      {"limits: {restarts:1}", "a space after the colon", "1:10+10"},
      {"limits: 3", "`limits` must be a map", "1:9+1"},
      {"nodes: 0", "from 1 to 4096", "1:8+1"},
      {"nodes: \"4097\"", "from 1 to 4096", "1:8+6"},
      {"nodes: -1", "from 1 to 4096", "1:8+2"},
      {"nodes:", "`nodes` needs a value", "1:1+5"},
      {"nodes: [1]", "not a list", "1:8+3"},
      {"where: [here, yondr/a]", "did you mean `yonder`?", "1:15+7"},
      {"where: [here, closed]", "it is closed", "1:15+6"},
      {"where: yonder//a", "not a place", "1:8+9"},
      {"where: []", "needs a value", "1:8+2"},
      {"gpus: [T4, H1000:8]", "did you mean `H100`?", "1:12+7"},
      {"gpus: {}", "not a map", "1:7+2"},
      {"memory: lots", "not a size", "1:9+4"},
      {"name: my job", "not a valid name", "1:7+6"},
      {"image: --privileged", "not the name of an image", "1:8+12"},
      {"image: a b", "not the name of an image", "1:8+3"},
      {"ports: 65536", "from 1 to 65535", "1:8+5"},
      {"launcher: torchrun", "did you mean `torch`?", "1:11+8"},
      {"spot: maybe", "`true`, `false` or `auto`", "1:7+5"},
      {"labels: {a=b: c}", "not a valid label", "1:10+3"},
  };
  for (const auto& [fields, message, place] : cases) {
    const auto result = load(std::string(fields) + "\nrun: train");
    EXPECT_THAT(error_of(result), HasSubstr(message)) << fields;
    EXPECT_EQ(place_of(result), place) << fields;
  }
}

TEST_F(JobFile, NeedsSomethingToRun) {
  EXPECT_THAT(error_of(load("# soon\n")), HasSubstr("the file is empty"));
  EXPECT_THAT(error_of(load("echo hello")), HasSubstr("the file must be a map"));
  EXPECT_THAT(error_of(load("nodes: 2")), HasSubstr("no `run`"));
  EXPECT_THAT(error_of(load("commands: [a]")), HasSubstr("did you mean `run`?"));
  EXPECT_THAT(error_of(load("run: ' '")), HasSubstr("needs a value"));
  EXPECT_THAT(error_of(load("run: []")), HasSubstr("names no program"));
}

TEST_F(JobFile, RefusesALauncherInsideALauncher) {
  EXPECT_TRUE(load("run: torchrun x.py"));
  EXPECT_THAT(error_of(load("launcher: torch\nrun: torchrun x.py")),
              HasSubstr("launcher `torchrun`"));
}

TEST_F(JobFile, TargetsSeeTheWholeJobAndKeepTheirOwnLocations) {
  rules.check = [](const Place& /*place*/, const Job& job) -> Result<> {
    return Unexpected(Error{.what = job.outputs, .location = Location{.line = 7}});
  };
  const auto result = load("where: here\noutputs: /out\nrun: x");
  EXPECT_EQ(error_of(result), "/out");
  EXPECT_EQ(result.error().location->line, 7);
}

}  // namespace
}  // namespace muster::spec
