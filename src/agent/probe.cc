#include "agent/probe.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "agent/container.h"
#include "base/crypto.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/text.h"
#include "health/nvidia_smi.h"

namespace muster::agent {
namespace {

/// Containers share a kernel's boot id, but not its host name.
std::string host_id() {
  const std::string boot = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  return digest_of(boot + read_file("/proc/sys/kernel/hostname").value_or(""));
}

/// The address that SSH arrived at, which behind NAT or a jump host is the private one.
std::string own_address(const Environment& env) {
  const std::string connection = value_of(env, "SSH_CONNECTION");
  const auto fields = split(connection, ' ');  // Client, its port, server, its port.
  const auto is_routable = [](std::string_view address) {
    return !address.starts_with("127.") && address != "::1" && !address.starts_with("fe80:");
  };
  if (fields.size() == 4 && is_routable(fields[2])) return std::string(fields[2]);
  for (const Interface& interface : interfaces()) {
    if (is_routable(interface.address)) return interface.address;
  }
  return "127.0.0.1";
}

int usable_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
}

std::int64_t free_disk(fs::path folder) {
  std::error_code error;
  while (!path_exists(folder) && folder.has_relative_path()) folder = folder.parent_path();
  const auto space = fs::space(folder, error);
  return error ? 0 : static_cast<std::int64_t>(space.available);
}

Result<std::vector<protocol::Gpu>> list_gpus(const Environment& env) {
  if (!find_program("nvidia-smi", env)) return {};
  const Captured listed = TRY(health::query_gpus(health::identifying_fields, env));
  const auto gpus = parse_gpus(listed.out);
  if (gpus.empty() && !listed.status.ok()) {
    return fail("nvidia-smi failed: " + health::complaint_in(listed));
  }
  const auto limit = env.find("CUDA_VISIBLE_DEVICES");
  return limit == env.end() ? gpus : visible_gpus(gpus, limit->second);
}

}  // namespace

std::vector<protocol::Gpu> parse_gpus(std::string_view text) {
  std::vector<protocol::Gpu> gpus;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, ',');
    const auto index = parse_number<int>(trim(fields[0]));
    if (!index || fields.size() != 4) continue;
    gpus.push_back({.index = *index,
                    .uuid = std::string(trim(fields[1])),
                    .name = std::string(trim(fields[2])),
                    .memory_mib = parse_number<std::int64_t>(trim(fields[3])).value_or(0)});
  }
  return gpus;
}

std::vector<protocol::Gpu> visible_gpus(const std::vector<protocol::Gpu>& gpus,
                                        std::string_view visible) {
  std::vector<protocol::Gpu> allowed;
  for (const std::string_view entry : split(visible, ',')) {
    const std::string_view name = trim(entry);
    const auto found = std::ranges::find_if(gpus, [&](const protocol::Gpu& gpu) {
      return name.starts_with("GPU-") ? gpu.uuid.starts_with(name)
                                      : parse_number<int>(name) == gpu.index;
    });
    if (found == gpus.end()) break;  // As CUDA does.
    if (std::ranges::count(allowed, found->index, &protocol::Gpu::index) == 0) {
      allowed.push_back(*found);
    }
  }
  return allowed;
}

protocol::HostFacts probe_host(const fs::path& root, ProbeDepth depth) {
  const Environment env = current_environment();
  protocol::HostFacts facts{.id = host_id(),
                            .address = own_address(env),
                            .root = root,
                            .cpus = usable_cpus(),
                            .memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE),
                            .free_disk = free_disk(root)};
  if (depth.gpus) {
    const auto gpus = list_gpus(env);
    facts.gpus = gpus.value_or(std::vector<protocol::Gpu>());
    if (!gpus) facts.gpu_problem = gpus.error().what;
  }
  if (depth.containers) {
    if (const auto engine = ContainerEngine::find(env)) facts.container_engine = engine->name();
  }
  return facts;
}

}  // namespace muster::agent
