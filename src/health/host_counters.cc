#include "health/host_counters.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "base/units.h"
#include "health/procfs.h"
#include "health/words.h"

namespace muster::health {
namespace {

/// The first `count` numbers, with 0 for those that are missing.
std::vector<std::int64_t> numbers_in(std::string_view text, std::size_t count) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view word : split(trim(text), ' ')) {
    if (const auto number = parse_number<std::int64_t>(word)) numbers.push_back(*number);
  }
  numbers.resize(count);
  return numbers;
}

/// Their traffic stays in the host, or is counted again on the interface that carries it.
bool is_virtual(std::string_view name) {
  const Phrases starts{"lo", "docker", "podman", "veth", "br-", "bond", "cni", "cali", "flannel"};
  return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
}

void count_interfaces(std::string_view table, HostCounters& counters) {
  for (const std::string_view line : split(table, '\n')) {
    if (is_virtual(trim(line))) continue;
    const auto numbers = numbers_in(after(line, ":"), 9);
    counters.received_bytes += numbers.front();
    counters.sent_bytes += numbers.back();
  }
}

/// RDMA goes past the interfaces. InfiniBand counts in words of 4 bytes; EFA has its own files.
void count_fabrics(const fs::path& devices, HostCounters& counters) {
  std::error_code error;
  for (fs::directory_iterator device(devices, error), end; device != end; device.increment(error)) {
    const auto bytes = [port = device->path() / "ports/1"](const char* words, const char* own) {
      const auto count = read_file(port / "counters" / words);
      if (count) return 4 * numbers_in(*count, 1).front();
      return numbers_in(read_file(port / "hw_counters" / own).value_or(""), 1).front();
    };
    counters.received_bytes += bytes("port_rcv_data", "rx_bytes");
    counters.sent_bytes += bytes("port_xmit_data", "tx_bytes");
  }
}

}  // namespace

HostCounters HostCounters::read(const fs::path& folder, const fs::path& root) {
  HostCounters counters;
  const std::string stat = read_file(root / "proc/stat", kib).value_or("");
  // user, nice, system, idle, iowait, irq, softirq, steal
  const auto ticks = numbers_in(std::string_view(stat).substr(0, stat.find('\n')), 8);
  counters.ticks = std::reduce(ticks.begin(), ticks.end());
  counters.idle_ticks = ticks[3] + ticks[4];

  const std::string memory = read_file(root / "proc/meminfo").value_or("");
  const auto total = proc_number(memory, "MemTotal");
  if (const auto available = proc_number(memory, "MemAvailable"); total && available) {
    counters.levels.memory_total_bytes = static_cast<float>(*total * kib);
    counters.levels.memory_bytes = static_cast<float>((*total - *available) * kib);
  }
  if (struct statvfs disk{}; ::statvfs(folder.c_str(), &disk) == 0) {
    counters.levels.disk_free_bytes = static_cast<float>(disk.f_bavail * disk.f_frsize);
  }

  const std::string paging = read_file(root / "proc/vmstat").value_or("");
  counters.read_bytes = proc_number(paging, "pgpgin").value_or(0) * kib;
  counters.written_bytes = proc_number(paging, "pgpgout").value_or(0) * kib;
  count_interfaces(read_file(root / "proc/net/dev").value_or(""), counters);
  count_fabrics(root / "sys/class/infiniband", counters);
  return counters;
}

protocol::HostSample HostCounters::since(const HostCounters& before, Millis span) const {
  const auto grown = [&](std::int64_t HostCounters::* count) {
    return static_cast<float>(std::max<std::int64_t>(this->*count - before.*count, 0));
  };
  const float seconds = std::chrono::duration<float>(std::max(span, Millis(1))).count();
  protocol::HostSample sample = levels;
  if (const float all = grown(&HostCounters::ticks); all > 0) {
    sample.cpu_percent = 100 * std::max(1 - grown(&HostCounters::idle_ticks) / all, 0.0F);
  }
  sample.disk_read_bytes_per_second = grown(&HostCounters::read_bytes) / seconds;
  sample.disk_write_bytes_per_second = grown(&HostCounters::written_bytes) / seconds;
  sample.network_in_bytes_per_second = grown(&HostCounters::received_bytes) / seconds;
  sample.network_out_bytes_per_second = grown(&HostCounters::sent_bytes) / seconds;
  return sample;
}

}  // namespace muster::health
