#include "agent/container.h"

#include <gtest/gtest.h>

#include "agent/container_reuse.h"
#include "base/testing.h"
#include "base/text.h"

namespace muster::agent {
namespace {

using Strings = std::vector<std::string>;

class ContainerTest : public testing::Test {
 protected:
  Command keeper(const ContainerEngine& engine) const {
    return engine.run_keeper(assignment, "busybox", NodeFolder("/m/r1-1"), "/opt/agent");
  }

  Strings flags(const ContainerEngine& engine, std::string_view start) const {
    Strings argv = keeper(engine).argv;
    std::erase_if(argv, [&](const std::string& each) { return !each.starts_with(start); });
    return argv;
  }

  const ContainerEngine docker{ContainerEngine::Kind::docker, "docker", {}};
  const ContainerEngine podman{ContainerEngine::Kind::podman, "podman", {}};
  protocol::Assignment assignment{.run_id = "r1", .node = 1};
};

TEST_F(ContainerTest, TheKeeperIsTheFirstProcessOnTheHostsNetwork) {
  const Strings argv = keeper(docker).argv;
  EXPECT_EQ(Strings(argv.begin(), argv.begin() + 3), (Strings{"docker", "run", "--rm"}));
  EXPECT_EQ(Strings(argv.end() - 3, argv.end()), (Strings{"busybox", "keep", "/m/r1-1"}));
  EXPECT_EQ(flags(docker, "--entrypoint"), Strings{"--entrypoint=/.muster/agent"});
  EXPECT_EQ(flags(docker, "--network"), Strings{"--network=host"});
  EXPECT_EQ(flags(docker, "--shm-size").size(), 1U);
}

TEST_F(ContainerTest, EachEngineIsAskedForGpusInItsOwnWay) {
  assignment.gpus = {3};
  EXPECT_EQ(flags(docker, "--gpus"), Strings{"--gpus=device=3"});
  assignment.gpus = {2, 5};
  EXPECT_EQ(flags(docker, "--gpus"), Strings{R"(--gpus="device=2,5")"});
  EXPECT_EQ(flags(podman, "--device"),
            (Strings{"--device=nvidia.com/gpu=2", "--device=nvidia.com/gpu=5"}));
  EXPECT_EQ(flags(podman, "--gpus"), Strings{});
}

TEST_F(ContainerTest, AJobWithoutGpusGetsNoneWhateverItsImageAsks) {
  EXPECT_EQ(flags(docker, "--gpus"), Strings{});
  EXPECT_EQ(flags(docker, "--env"), Strings{"--env=NVIDIA_VISIBLE_DEVICES=void"});
}

TEST_F(ContainerTest, EachPathIsMountedOnceAndTheJobsOwnMountWins) {
  assignment.checkpoints.in_place = "/nfs/saved";
  assignment.outputs.in_place = "/nfs/model";
  assignment.mounts = {{.from = "/other", .to = "/nfs/model"}};
  EXPECT_EQ(flags(docker, "--mount"),
            (Strings{"--mount=type=bind,source=/opt/agent,target=/.muster/agent,readonly",
                     "--mount=type=bind,source=/m/r1-1,target=/m/r1-1",
                     "--mount=type=bind,source=/other,target=/nfs/model",
                     "--mount=type=bind,source=/nfs/saved,target=/nfs/saved"}));
}

TEST_F(ContainerTest, CommasAndQuotesInAMountAreQuoted) {
  assignment.mounts = {{.from = "/a,b", .to = "/z\"z", .read_only = true}};
  EXPECT_EQ(flags(podman, "--mount").back(),
            R"(--mount=type=bind,"source=/a,b","target=/z""z",readonly)");
}

TEST_F(ContainerTest, NoSecretIsGivenToTheEngine) {
  assignment.secrets = {{"TOKEN", "private"}};
  assignment.image = protocol::Image{.name = "busybox", .username = "me", .password = "private"};
  EXPECT_EQ(join(keeper(docker).argv, " ").find("private"), std::string::npos);
  EXPECT_TRUE(keeper(docker).env.empty());
}

TEST_F(ContainerTest, AShellEntersTheNodesOwnContainer) {
  EXPECT_EQ(flags(docker, "--name"), Strings{"--name=muster-r1-1"});
  EXPECT_EQ(docker.enter(NodeFolder("/m/r1-1"), true).argv,
            (Strings{"docker", "exec", "-it", "muster-r1-1", "/.muster/agent"}));
  EXPECT_EQ(docker.enter(NodeFolder("/m/r1-1"), false).argv[2], "-i");
}

TEST_F(ContainerTest, APullUsesTheUsersLoginUnlessTheJobHasOne) {
  EXPECT_TRUE(podman.pull("a.io/b", std::nullopt).env.empty());
  const Command pull = podman.pull("a.io/b", "/login");
  EXPECT_EQ(pull.argv, (Strings{"podman", "pull", "a.io/b"}));
  EXPECT_EQ(pull.env, (Environment{{"DOCKER_CONFIG", "/login"},
                                   {"REGISTRY_AUTH_FILE", "/login/config.json"}}));
}

TEST(Images, ThoseThatNameNoRegistryComeFromDockerHub) {
  EXPECT_EQ(qualified_image("python:3.11"), "docker.io/library/python:3.11");
  EXPECT_EQ(qualified_image("pytorch/pytorch:2.9"), "docker.io/pytorch/pytorch:2.9");
  for (const char* whole : {"nvcr.io/nvidia/pytorch", "localhost/mine", "registry:5000/mine"}) {
    EXPECT_EQ(qualified_image(whole), whole);
  }
}

TEST(Images, ALoginIsForTheImagesRegistryAlone) {
  EXPECT_EQ(login_text({.name = "a.io:5000/b/c", .username = "me", .password = "pw"}),
            R"({"auths":{"a.io:5000":{"auth":"bWU6cHc="}}})");
  EXPECT_EQ(login_text({.name = "me/mine", .username = "me", .password = "pw"}),
            R"({"auths":{"https://index.docker.io/v1/":{"auth":"bWU6cHc="}}})");
}

TEST(Engines, AWorkingDockerIsPreferredAndPodmanIsKnownUnderAnyName) {
  const ScratchFolder bin;
  const auto install = [&](const char* name, const std::string& script) {
    fs::permissions(bin.write(name, "#!/bin/sh\n" + script), fs::perms::owner_all);
  };
  const auto found = [&] {
    const auto engine = ContainerEngine::find({{"PATH", bin.path()}});
    return engine ? std::string(engine->name()) : engine.error().what;
  };
  EXPECT_EQ(found(), "neither docker nor podman is installed");
  install("docker", "echo no daemon >&2; exit 1");
  EXPECT_EQ(found(), "docker does not work: no daemon");
  install("podman", "");
  EXPECT_EQ(found(), "podman");
  install("docker", "echo Client: Docker Engine");
  EXPECT_EQ(found(), "docker");
  install("docker", "echo Client: Podman Engine");
  EXPECT_EQ(found(), "podman");
}

TEST_F(ContainerTest, AKeptOneServesOnlyARunThatWouldSeeTheSameFiles) {
  const auto serves = [&](auto change) {
    protocol::Assignment next = assignment;
    change(next);
    return can_reuse_container(assignment, next);
  };
  assignment.mounts = {{.from = "/data", .to = "/data"}};
  assignment.inputs = {
      {.variable = "MUSTER_INPUT_A", .from = "s3://a", .mode = protocol::InputMode::copy}};
  EXPECT_TRUE(serves([](auto& next) { next.mounts.clear(); }));
  EXPECT_FALSE(serves([](auto& next) { next.image = {.name = "busybox"}; }));

  assignment.image = {.name = "busybox"};
  EXPECT_TRUE(serves([](auto& next) { next.run_id = "r2"; }));
  EXPECT_FALSE(serves([](auto& next) { next.image.reset(); }));
  EXPECT_FALSE(serves([](auto& next) { next.image->name = "alpine"; }));
  EXPECT_FALSE(serves([](auto& next) { next.outputs.in_place = "/out"; }));
  EXPECT_FALSE(serves([](auto& next) { next.mounts[0].to = "/mnt"; }));
  EXPECT_FALSE(serves([](auto& next) { next.mounts[0].read_only = true; }));
  EXPECT_FALSE(serves([](auto& next) { next.inputs[0].mode = protocol::InputMode::mount; }));
}

}  // namespace
}  // namespace muster::agent
