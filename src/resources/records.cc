#include "resources/records.h"

#include <unistd.h>

#include <fmt/core.h>

#include "base/codec_impl.h"
#include "base/text.h"
#include "targets/sole_lock.h"

namespace muster::resources {

Result<Fd> Records::lock(void (*before_waiting)()) const {
  TRY(make_private_folder(folder_));
  if (Fd file = TRY(targets::try_lock(folder_ / "lock"))) return file;
  before_waiting();
  return lock_file(folder_ / "lock");
}

Result<RecordMap> Records::all() const {
  RecordMap records;
  if (!path_exists(folder_)) return records;
  std::error_code error;
  for (const fs::path& path : fs::directory_iterator(folder_, error)) {
    if (path.extension() != ".json") continue;
    const Result<std::string> text = read_file(path);
    if (!text && !path_exists(path)) continue;  // It was erased meanwhile.
    const Result<Record> record = text.and_then(decode_json<Record>);
    if (!record) {
      return fail(fmt::format("{}: {}", printable(path.native()), record.error().what),
                  "remove that file, and apply the resource's own again");
    }
    if (record->format > Record().format) {
      return fail(printable(path.native()) + " was written by a later release", "use that release");
    }
    records.emplace(record->resource.key(), *record);
  }
  if (error) return fail(fmt::format("cannot list {}: {}", folder_.native(), error.message()));
  return records;
}

Result<> Records::write(const Record& record) const {
  return write_file_atomically(file_of(record.resource), encode_json(record));
}

Result<> Records::erase(const Resource& resource) const {
  const fs::path file = file_of(resource);
  if (::unlink(file.c_str()) != 0 && errno != ENOENT) return fail_errno("remove", file.native());
  return {};
}

Result<std::vector<std::string>> Records::adopted() const {
  std::vector<std::string> ids;
  if (!path_exists(folder_ / "adopted")) return ids;
  const std::string text = TRY(read_file(folder_ / "adopted"));
  for (const std::string_view line : split(trim(text), '\n')) ids.emplace_back(line);
  return ids;
}

Result<> Records::adopt(const std::string& installation) const {
  std::vector<std::string> ids = TRY(adopted());
  std::erase(ids, installation);
  ids.push_back(installation);
  return write_file_atomically(folder_ / "adopted", join(ids, "\n") + "\n");
}

fs::path Records::file_of(const Resource& resource) const {
  return folder_ / fmt::format("{}.{}.json", resource.kind, resource.name);
}

}  // namespace muster::resources
