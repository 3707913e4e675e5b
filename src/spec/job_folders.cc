#include "spec/job_folders.h"

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"
#include "spec/job_mounts.h"
#include "spec/job_storage.h"
#include "spec/path_reader.h"
#include "spec/paths.h"

namespace muster::spec {
namespace {

Result<std::string> read_workdir(const std::optional<Field>& field, const PathReader& paths) {
  if (field && to_lower(field->value().text()) == "false") return "";
  std::string path = field ? TRY(paths.own_path(*field)) : tidy_path(paths.file_folder());
  const Origin origin = field ? field->value().origin() : Origin{};
  if (!is_text(path)) return origin.refuse(fmt::format("the path {} is not UTF-8", cite(path)));
  if (std::error_code ignored; fs::is_directory(path, ignored)) return path;
  return origin.refuse(fmt::format("the work folder {} {}", cite(path),
                                   path_exists(path) ? "is not a folder" : "does not exist"),
                       "set `workdir` to the folder that holds the job's code");
}

}  // namespace

Result<> read_folders(const Field& file, const JobInput& input, const TargetRules& rules,
                      Job& job) {
  const PathReader paths(input, rules, job);
  job.workdir = TRY(read_workdir(file.find("workdir"), paths));
  if (const auto field = file.find("mounts")) TRY(read_mounts(*field, paths, job));

  return read_storage(file, paths, job);
}

}  // namespace muster::spec
