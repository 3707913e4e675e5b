#include "storage/remote.h"

#include "storage/local_files.h"
#include "storage/locations.h"

namespace muster::storage {

Result<std::vector<File>> Remote::files(const Query& query) {
  return TRY(list(query)).value_or(std::vector<File>{});
}

Result<std::map<std::string, std::string>> Remote::read(std::span<const std::string> paths) {
  std::map<std::string, std::string> contents;
  if (paths.empty()) return contents;
  const PartialFolder scratch = TRY(PartialFolder::make_temporary());
  TRY(download(paths, scratch.path()));
  FolderReader reader = TRY(FolderReader::open(scratch.path()));
  TRY(reader.read(paths, [&](const File& file, int fd) -> Result<> {
    if (fd >= 0) contents[file.path] = TRY(read_at(fd, 0, file.size, file.path));
    return {};
  }));
  return contents;
}

Result<> Remote::write(const std::string& path, std::string_view bytes) {
  const PartialFolder scratch = TRY(PartialFolder::make_temporary());
  TRY(make_folder((scratch.path() / path).parent_path()));
  const Fd file = TRY(create_file(scratch.path() / path));
  TRY(write_all(file.get(), bytes, "a temporary file"));
  return upload(scratch.path());
}

Result<std::unique_ptr<Remote>> open_remote(const Access& access, Context& context) {
  const std::string& location = access.location;
  if (location.starts_with('/')) return folder_remote(location, context.progress);
  if (!is_behind_link(location)) return bucket_remote(access, context);
  return link_remote(location.substr(protocol::link_scheme.size()), context);
}

bool is_bucket(const Access& access) { return is_bucket(access.location); }

std::string place_of(const Access& access) {
  return is_behind_link(access.location) ? "the folder on the controller's machine"
                                         : access.location;
}

bool is_current(const File& there, const File& here) {
  return there.kind == here.kind && there.size == here.size && there.target == here.target &&
         (here.kind != FileKind::regular || there.modified_ns == here.modified_ns);
}

}  // namespace muster::storage
