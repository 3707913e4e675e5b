#include "cli/web/intake.h"

#include <fcntl.h>

#include <fmt/core.h>

#include "archive/compression.h"
#include "archive/unpacker.h"
#include "base/crypto.h"
#include "spec/characters.h"

namespace muster::cli {
namespace {

constexpr std::string_view zstd_start = "\x28\xB5\x2F\xFD";
constexpr Millis upload_lifetime = std::chrono::days(1);
/// What each entry counts against the limit, besides its content.
constexpr std::int64_t entry_size = 4 * kib;
constexpr int most_depth = 64;
/// Of the largest size, for each user.
constexpr int uploads_kept = 4;
/// The targets read a registry's password from the server's environment, where a name of the
/// member's choice could be LD_PRELOAD.
constexpr std::string_view password_prefix = "MUSTER_SECRET_";

fs::path uploads_of(const web::Call& call) {
  return call.site.home.state / "uploads" / digest_of(call.user.name);
}

/// Removes the oldest files, down to `limit` bytes.
void make_room(const fs::path& folder, std::int64_t limit) {
  remove_stale_files(folder, upload_lifetime);
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_age;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    by_age.emplace(entry->last_write_time(error), entry->path());
  }
  for (const auto& [time, path] : by_age) {
    limit -= static_cast<std::int64_t>(fs::file_size(path, error)) + entry_size;
    if (limit < 0) fs::remove(path, error);
  }
}

/// It could lead the listing of the folder to files outside.
bool misleads(const archive::Member& member) {
  return std::ranges::count(member.path, ".git") > 0 ||
         (member.path.filename() == ".musterignore" && member.type != archive::Member::Type::file);
}

}  // namespace

Result<std::string> store_upload(web::Call& call) {
  const fs::path folder = uploads_of(call);
  TRY(make_folder(folder));
  make_room(folder, uploads_kept * call.site.settings.folder_size);
  AtomicFile file = TRY(AtomicFile::create(folder));
  archive::Compressor compressor(file.fd());
  Digest digest;
  std::string start;
  TRY(call.read_body(call.site.settings.folder_size, [&](std::string_view piece) -> Result<> {
    digest.add(piece);
    if (start.size() < zstd_start.size()) piece = start.append(piece);
    if (start.size() < zstd_start.size()) return {};
    return start.starts_with(zstd_start) ? file.write(piece) : compressor.write(piece);
  }));
  if (start.size() < zstd_start.size()) return bad_input("the body is not a tar archive");
  if (!start.starts_with(zstd_start)) TRY(compressor.finish());
  std::string name = digest.finish();
  TRY(file.commit(name));
  return name;
}

Result<> unpack_upload(web::Call& call, const std::string& name, const fs::path& work) {
  // With this, git's rules are not looked for in the folders above.
  TRY(make_folder(work / ".git"));
  if (name.empty()) return {};
  if (!spec::is_word(name, "") || !touch(uploads_of(call) / name)) {
    return bad_input("you have uploaded no such `folder`", "uploads are kept for a day");
  }
  const Fd file = TRY(open_file(uploads_of(call) / name, O_RDONLY));
  archive::Tree tree = TRY(archive::Tree::open(work));
  archive::Unpacker unpacker(tree);
  const std::int64_t limit = call.site.settings.folder_size;
  std::int64_t room = limit;
  Result<> unpacked = archive::read_tar(
      file.get(), [&](const archive::Member& member, const archive::Content& content) -> Result<> {
        if (std::distance(member.path.begin(), member.path.end()) > most_depth) {
          return bad_input(fmt::format("the work folder is more than {} folders deep", most_depth));
        }
        room -= std::clamp<std::int64_t>(member.size, 0, limit) + entry_size;
        if (room >= 0) return misleads(member) ? Result<>() : unpacker.add(member, content);
        return call.refuse(
            413, "the work folder is larger than the server's limit of " + format_size(limit),
            "list data in `.musterignore`, and give it to the job through `inputs`");
      });
  if (!unpacked) unpacked.error().remedy = Remedy::fix_input;
  return unpacked ? unpacker.finish() : unpacked;
}

void lend_context(targets::Context& context, std::span<spec::Job> jobs,
                  const Environment& secrets) {
  for (spec::Job& job : jobs) {
    if (!job.registry_auth) continue;
    std::string& name = job.registry_auth->password_env;
    const std::string password = value_of(secrets, name);
    context.env[name.insert(0, password_prefix)] = password;
  }
  // They may hold keys.
  std::erase_if(context.env,
                [](const auto& variable) { return variable.first.starts_with("RCLONE_"); });
}

void restore_password_name(spec::Job& job) {
  if (job.registry_auth && job.registry_auth->password_env.starts_with(password_prefix)) {
    job.registry_auth->password_env.erase(0, password_prefix.size());
  }
}

}  // namespace muster::cli
