#include "resources/hosts/charter.h"

#include "base/codec_impl.h"
#include "base/text.h"

namespace muster::resources::hosts {
namespace {

constexpr const char* charter_file = "charter.json";
constexpr const char* report_file = "report.json";

}  // namespace

Result<std::optional<Charter>> Papers::charter() const {
  const fs::path file = folder / charter_file;
  const Result<std::string> text = read_file(file);
  if (!text && !path_exists(file)) return std::nullopt;
  Charter found = TRY(text.and_then(decode_json<Charter>));
  if (found.format > Charter().format)
    return fail(printable(file.native()) + " was written by a later release", "use that release");
  return found;
}

Result<> Papers::write(const Charter& charter) const {
  return write_file_atomically(folder / charter_file, encode_json(charter));
}

Report Papers::report() const {
  return read_file(folder / report_file).and_then(decode_json<Report>).value_or(Report{});
}

Result<> Papers::write(const Report& report) const {
  const std::string text = encode_json(report);
  return read_file(folder / report_file) == text
             ? Result<>()
             : write_file_atomically(folder / report_file, text);
}

void Papers::erase() const {
  for (const char* name : {charter_file, report_file}) remove_tree(folder / name);
}

}  // namespace muster::resources::hosts
