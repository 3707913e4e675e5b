#include "targets/gcp/gce/boot_script.h"

#include <fmt/core.h>

#include "targets/gcp/bucket.h"
#include "targets/gcp/facts.h"
#include "targets/rented/settings.h"

namespace muster::targets::gcp::gce {
namespace {

constexpr const char* gpudirect_text =
#include "gpudirect.sh.inc"
    ;
constexpr const char* boot_text =
#include "startup.sh.inc"
    ;

}  // namespace

Result<std::string> boot_script(const Project& project, const Record& record, bool runs_images,
                                const Options& options, const rented::BootKeys& keys) {
  const std::string& fabric = record.site->fabric.name;
  const Call fetch_rclone = Bucket(project, record.account.bucket).reading(record.rclone);
  const Environment variables{
      {"compute", TRY(project.session->url_of({.api = clouds::gcp::compute}))},
      {"rclone", record.rclone.empty() ? "" : TRY(project.session->url_of(fetch_rclone))},
      {"has_image", runs_images ? "yes" : ""},
      {"fabric", fabric},
      {"plugin", facts().text(fmt::format("gce.{}.plugin", fabric))},
      {"manager", facts().text(fmt::format("gce.{}.manager", fabric))}};
  return rented::boot_script(keys, rented::user_in(options), variables,
                             std::string(gpudirect_text) + boot_text);
}

protocol::FabricKit fabric_kit() {
  return {.script = "/var/lib/muster/fabric.sh",
          .folders = {"/var/lib/tcpx", "/run/tcpx", "/var/lib/tcpxo", "/dev/aperture_devices",
                      "/usr/local/gib"},
          .devices = {"/dev/dmabuf_import_helper"}};
}

}  // namespace muster::targets::gcp::gce
