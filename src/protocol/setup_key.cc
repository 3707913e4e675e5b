#include "protocol/setup_key.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/crypto.h"
#include "base/text.h"
#include "base/units.h"

namespace muster::protocol {
namespace {

/// Installers read these without being told to.
constexpr std::array dependency_lists{"pyproject.toml",  "setup.py",        "setup.cfg",
                                      "uv.lock",         "poetry.lock",     "pixi.lock",
                                      "environment.yml", "requirements.txt"};

/// Lock files run to several megabytes. Of a larger file, the size must do for the rest.
constexpr std::size_t most_read = 32 * mib;

std::vector<std::string> words_of(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("\t\n;&|<>()\"'=").find(c) != std::string::npos; },
      ' ');
  const auto words = split(text, ' ');
  return {words.begin(), words.end()};
}

}  // namespace

std::string setup_key(const Assignment& assignment, const fs::path& work) {
  Digest digest;
  const auto add = [&](std::string_view part) { digest.add(digest_of(part)); };
  add(assignment.setup);
  for (const auto& [name, value] : assignment.env) {
    if (assignment.setup.find(name) != std::string::npos) add(value);
  }

  const std::vector<std::string> words = words_of(assignment.setup);
  std::set<std::string> files(dependency_lists.begin(), dependency_lists.end());
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with('/')) files.insert(words[i]);
    // `pip install .` copies the code, where `pip install -e .` only points at it.
    const bool is_project = words[i] == "." || words[i].starts_with(".[");
    std::error_code error;
    const bool is_subproject = words[i].find('/') != std::string::npos &&
                               !words[i].starts_with('/') &&
                               fs::is_directory(work / words[i], error);
    if ((is_project || is_subproject) && i > 0 && words[i - 1] != "-e" &&
        words[i - 1] != "--editable" && std::ranges::count(words, "install") > 0) {
      add(assignment.snapshot);
    }
  }
  for (const std::string& name : files) {
    std::error_code error;
    if (!fs::is_regular_file(work / name, error)) continue;
    add(read_file(work / name, most_read).value_or(""));
    add(std::to_string(fs::file_size(work / name, error)));
  }
  return digest.finish();
}

}  // namespace muster::protocol
