#include "spec/job_file.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"
#include "spec/field.h"
#include "spec/job_commands.h"
#include "spec/job_env.h"
#include "spec/job_folders.h"
#include "spec/job_keys.h"
#include "spec/job_limits.h"
#include "spec/job_model.h"
#include "spec/job_needs.h"
#include "spec/job_profile.h"
#include "spec/launchers.h"
#include "spec/overrides.h"
#include "spec/path_reader.h"
#include "spec/yaml.h"

namespace muster::spec {
namespace {

constexpr std::size_t longest_name = 63;
constexpr std::string_view name_punctuation = "._-";

/// The file's map with the flags written in, and with no unknown key at its top.
Result<Field> read_tree(const JobInput& input, const TargetRules& rules) {
  const Node tree = TRY(input.tree());
  if (tree.is(Node::Kind::null)) {
    return tree.origin().refuse("the file is empty", "a job needs at least `run: COMMAND`");
  }
  Field file(TRY(apply_overrides(tree, input)));
  Vocabulary vocabulary = job_vocabulary();
  std::vector<std::string> blockless;
  for (const std::string& name : rules.names) {
    (rules.block_readers.contains(name) ? vocabulary.paths : blockless).push_back(name);
  }
  TRY(check_available(file, blockless));
  TRY(file.check_keys(vocabulary, ""));
  return file;
}

Result<std::string> parse_name(const std::string& name) {
  if (is_word(name, name_punctuation) && is_alphanumeric(name.front()) &&
      name.size() <= longest_name) {
    return name;
  }
  return bad_input(fmt::format("{} is not a valid name", cite(name)),
                   fmt::format("use at most {} letters, digits and `{}`, starting with a letter or "
                               "a digit",
                               longest_name, name_punctuation));
}

std::string made_valid_name(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (is_alphanumeric(c) || (!name.empty() && is_one_of(c, name_punctuation))) {
      name += c;
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  name.resize(std::min(name.size(), longest_name));
  name.erase(name.find_last_not_of('-') + 1);
  return name.empty() ? "job" : name;
}

std::string default_name(const JobInput& input, const Program& run) {
  const auto path = job_file_path(input);
  if (!path) return made_valid_name(program_name(run));
  const fs::path name = path->stem() == "job" ? path->parent_path().filename() : path->stem();
  return made_valid_name(name.native());
}

Result<> read_labels(const Field& labels, Job& job) {
  for (const Field& label : TRY(labels.entries())) {
    const std::string& key = label.key().text();
    if (!is_word(key, "._-/")) {
      return label.refuse_key(fmt::format("{} is not a valid label", cite(key)),
                              "use letters, digits and `._-/`");
    }
    const std::string value = TRY(label.literal());
    if (has_control(value)) return label.refuse("a label must be one line of plain text");
    job.labels[key] = value;
  }
  return {};
}

Result<Place> parse_place(std::string_view text, const TargetRules& rules) {
  const std::vector<std::string_view> parts = split(trim(text), '/');
  if (std::ranges::count(parts, "") > 0 || has_control(trim(text))) {
    return bad_input(fmt::format("{} is not a place", cite(text)), "write TARGET or TARGET/NAME");
  }
  Place place{.target = to_lower(parts.front()), .path = {parts.begin() + 1, parts.end()}};
  if (std::ranges::count(rules.names, place.target) > 0) return place;
  return bad_input(fmt::format("unknown target {}", cite(parts.front())),
                   suggest(place.target, rules.names));
}

/// An entry of `where`, with what it takes to refuse it once the whole job is known.
struct NamedPlace {
  Place place;
  Origin origin;
};

Result<std::vector<NamedPlace>> read_places(const Field& file, const TargetRules& rules) {
  const auto where = file.find("where");
  if (!where) return std::vector{NamedPlace{.place = rules.default_place}};
  std::vector<NamedPlace> places;
  for (const Field& item : TRY(alternatives_in(*where))) {
    const Place place =
        TRY(item.as([&](std::string_view text) { return parse_place(text, rules); }));
    if (std::ranges::count(places, place, &NamedPlace::place) > 0) continue;
    places.push_back({place, item.value().origin()});
  }
  return places;
}

Result<std::string> parse_image(std::string_view text) {
  std::string image(trim(text));
  if (is_word(image, "._-/:@+[]") && !image.starts_with('-')) return image;
  return bad_input(fmt::format("{} is not the name of an image", cite(image)),
                   "write [REGISTRY/]NAME[:TAG], with no spaces or options");
}

Result<std::vector<int>> read_ports(const Field& field) {
  std::vector<int> ports;
  std::set<int> seen;
  for (const Field& item : field.items()) {
    const int port = TRY(item.integer(1, 65535));
    if (seen.insert(port).second) ports.push_back(port);
  }
  return ports;
}

/// Reads the fields that need to know nothing of the caller or the targets.
Result<Job> read_own_fields(const Field& file) {
  Job job;
  // First, so that a `run` indented under `limits` is reported as misplaced, not as missing.
  TRY(read_limits(file, job));
  if (const auto field = file.find("name")) job.name = TRY(field->as(parse_name));
  if (const auto field = file.find("labels")) TRY(read_labels(*field, job));
  if (const auto field = file.find("image")) job.image = TRY(field->as(parse_image));
  if (const auto field = file.find("ports")) job.ports = TRY(read_ports(*field));
  TRY(read_needs(file, job));
  TRY(read_variables(file, job));
  TRY(read_commands(file, job));
  return job;
}

Reading read_scripts(const Field& file, const Job& job, const fs::path& fence) {
  Reading reading;
  for (const auto& [key, value] : file.value().entries()) {
    reading.fields[key.text()] = value.origin();
  }
  reading.setup = read_script({.text = job.setup}, reading.fields["setup"], job, fence);
  reading.run = read_script(job.run, reading.fields["run"], job, fence);
  reading.trainer = read_trainer(reading.run, reading.setup);
  return reading;
}

}  // namespace

Result<Node> JobInput::tree() const {
  if (translation) return *translation;
  return file ? parse_yaml(*file) : Node::map({}, {});
}

Result<LoadedJob> load_job(const JobInput& input, const TargetRules& rules) {
  const Field file = TRY(read_tree(input, rules));
  Job job = TRY(read_own_fields(file));
  if (job.name.empty()) job.name = default_name(input, job.run);

  const std::vector<NamedPlace> places = TRY(read_places(file, rules));
  for (const NamedPlace& named : places) job.where.push_back(named.place);
  for (const auto& [target, read] : rules.block_readers) {
    if (const auto block = file.find(target)) job.blocks[target] = TRY(read(*block));
  }
  TRY(read_folders(file, input, rules, job));
  Reading reading = read_scripts(file, job, input.fence);
  TRY(settle_starter(reading.run, job));
  if (reading.trainer.command && reading.trainer.is_certain && !job.processes_per_node) {
    job.processes_per_node = rank_flags_of(*reading.trainer.command).value_or(RankFlags{}).per_node;
  }
  std::vector<Error> warnings = warnings_about_variables(file, input.caller_env);
  warnings.insert(warnings.begin(), input.translation_warnings.begin(),
                  input.translation_warnings.end());
  job.model = TRY(read_model(file, PathReader(input, rules, job), job, reading.trainer, warnings));
  TRY(read_profile(file, job));
  TRY(check_idle_limit(file, job));
  for (const auto& [place, origin] : places) {
    const Result<> usable = rules.check(place, job);
    if (!usable) return Unexpected(origin.blame(usable.error()));
  }
  return LoadedJob{std::move(job), std::move(warnings), std::move(reading)};
}

}  // namespace muster::spec
