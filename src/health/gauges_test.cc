#include <gmock/gmock.h>

#include "base/testing.h"
#include "base/units.h"
#include "health/gpus.h"
#include "health/host_counters.h"

namespace muster::health {
namespace {

using namespace std::chrono_literals;
using protocol::is_known;
using testing::IsEmpty;

class GpusTest : public testing::Test {
 protected:
  void install(const std::string& script) const {
    fs::permissions(folder.write("nvidia-smi", "#!/bin/sh\n" + script), fs::perms::owner_all);
  }

  ScratchFolder folder;
  Environment env{{"PATH", folder.path().native() + ":/usr/bin:/bin"}};
};

TEST_F(GpusTest, ThoseThatAnswerComeInTheOrderAskedFor) {
  install(R"(
    echo '0, 100, 0, 121.64, 700.00, 1024, 81559, 88, 1200, 2, 0x0000000000000024, 0x0000000000000024'
    echo 'Unable to determine the device handle for GPU1: Unknown Error'
    echo '2, 0, 0, 70.00, 700.00, 1, 81559, 30, 345, 0, 0x0000000000000001, 0x0000000000000001'
    exit 15)");
  const auto gpus = GpuReader({2, 1, 0}, env).read();
  ASSERT_EQ(gpus.size(), 2);
  EXPECT_EQ(gpus[0].index, 2);
  EXPECT_EQ(gpus[0].throttled_percent, 0);
  EXPECT_EQ(gpus[1].memory_bytes, gib);
  EXPECT_EQ(gpus[1].errors, 2);
  EXPECT_EQ(gpus[1].throttled_percent, 100);
  EXPECT_EQ(gpus[1].power_capped_percent, 100);
  EXPECT_EQ(read_gpus({0}, env).at(0).watts, 122);
}

TEST_F(GpusTest, WhatMigHidesIsUnknownAndNotZero) {
  install(
      "echo '0, [N/A], [N/A], 55.10, [Not Supported], [Insufficient Permissions], "
      "[Insufficient Permissions], 31, 1410, [N/A], [N/A], [N/A]'");
  const protocol::GpuSample gpu = GpuReader({0}, env).read().at(0);
  EXPECT_FALSE(is_known(gpu.use_percent) || is_known(gpu.memory_bytes) ||
               is_known(gpu.throttled_percent));
  EXPECT_EQ(gpu.celsius, 31);
  EXPECT_EQ(read_gpus({0}, env).at(0).use_percent, std::nullopt);
}

TEST_F(GpusTest, AFieldThatAnOldDriverRefusesIsAskedForOnce) {
  install(R"(
    echo >> "$0.calls"
    case $1 in *clocks_event_reasons*)
      echo 'Field "clocks_event_reasons.active" is not a valid field to query.'; exit 2
    esac
    echo '0, 90, 40, 250.00, 300.00, 9000, 16160, 60, 1530, 0, 0x0000000000000008')");
  GpuReader reader({0}, env);
  EXPECT_EQ(reader.read().at(0).throttled_percent, 100);
  EXPECT_EQ(reader.read().at(0).use_percent, 90);
  EXPECT_EQ(must(read_file(folder / "nvidia-smi.calls")).size(), 3);
}

TEST_F(GpusTest, AProgramThatHangsOrIsAbsentGivesNone) {
  EXPECT_THAT(GpuReader({0}, {{"PATH", folder.path()}}).read(), IsEmpty());
  install("exec sleep 100");
  EXPECT_THAT(GpuReader({0}, env, 50ms).read(), IsEmpty());
}

TEST(HostCounters, GiveRatesWithRdmaAndWithoutLoopback) {
  const ScratchFolder root;
  const HostCounters before = HostCounters::read(root.path(), root.path());
  root.write("proc/stat", "cpu  20 0 5 70 5 0 0 0 0 0\ncpu0 1 1 1 1\n");
  root.write("proc/meminfo", "MemTotal:  4096 kB\nMemFree: 1 kB\nMemAvailable:  1024 kB\n");
  root.write("proc/vmstat", "pgpgin 20\npgpgout 40\n");
  root.write(
      "proc/net/dev",
      "Inter-|   Receive\n    lo: 999 1 0 0 0 0 0 0 999 1\n  eth0: 200 1 0 0 0 0 0 0 400 1\n");
  root.write("sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data", "1000\n");
  root.write("sys/class/infiniband/rdmap0/ports/1/hw_counters/tx_bytes", "600\n");
  const protocol::HostSample host = HostCounters::read(root.path(), root.path()).since(before, 2s);
  EXPECT_EQ(host.cpu_percent, 25);
  EXPECT_EQ(host.memory_bytes, 3 * mib);
  EXPECT_EQ(host.disk_write_bytes_per_second, 20 * kib);
  EXPECT_EQ(host.network_in_bytes_per_second, 2100);
  EXPECT_EQ(host.network_out_bytes_per_second, 500);
}

}  // namespace
}  // namespace muster::health
