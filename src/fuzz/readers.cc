#include "fuzz/readers.h"

#include <algorithm>
#include <array>

#include "base/codec.h"
#include "base/frame.h"
#include "clouds/aws/errors.h"
#include "clouds/azure/errors.h"
#include "clouds/gcp/errors.h"
#include "foreign/foreign.h"
#include "health/diagnosis.h"
#include "health/gpus.h"
#include "health/steps.h"
#include "net/document.h"
#include "protocol/events.h"
#include "protocol/link.h"
#include "protocol/output.h"
#include "protocol/sample.h"
#include "spec/characters.h"
#include "spec/env_file.h"
#include "spec/loose_json.h"
#include "spec/model_config.h"
#include "spec/table.h"
#include "spec/yaml.h"

namespace muster::fuzz {
namespace {

/// It is also the fence, so no path in a sample leads to a real file.
constexpr const char* nowhere = "/nonexistent";

/// As `read_source` would hand it on, or else empty.
spec::Source source_of(std::string_view bytes) {
  const bool is_clean = spec::is_text(bytes) && bytes.find('\r') == std::string_view::npos;
  return {.path = "sample.yaml", .text = std::string(is_clean ? bytes : "")};
}

spec::JobInput input_of(std::string_view bytes) {
  return {.file = source_of(bytes), .caller_folder = nowhere, .fence = nowhere};
}

bool is_a_job(spec::JobInput input) {
  static const spec::TargetRules rules{
      .names = {"local", "ssh", "ec2"},
      .default_place = {.target = "local"},
      .check = [](const spec::Place& /*place*/, const spec::Job& /*job*/) { return Result<>(); },
      .sees_caller_files = [](const spec::Place& place) { return place.target == "local"; }};
  input.overrides.push_back({.field = "workdir", .value = "false"});
  return spec::load_job(input, rules).has_value();
}

Result<bool> job(std::string_view bytes) { return is_a_job(input_of(bytes)); }

/// What `convert` prints must read back as what it was printed from.
Result<bool> other_tools_file(std::string_view bytes) {
  spec::JobInput input = input_of(bytes);
  const auto translation =
      foreign::translate(input, foreign::Wanted::whatever_it_declares).value_or(std::nullopt);
  if (!translation) return false;
  const std::string printed = foreign::to_yaml(translation->tree);
  if (foreign::to_yaml(TRY(spec::parse_yaml({.text = printed}))) != printed)
    return fail("this reads back as something else:\n" + printed);
  input.translation = translation->tree;
  is_a_job(input);
  return true;
}

Result<bool> env(std::string_view bytes) {
  return spec::parse_env_file(source_of(bytes)).has_value();
}

Result<bool> model(std::string_view bytes) {
  return spec::read_model_config(source_of(bytes)).has_value();
}

Result<bool> loose(std::string_view bytes) {
  const spec::Source source = source_of(bytes);
  return source.text.starts_with('{') && spec::parse_loose_map(source, 0).has_value();
}

Result<bool> table(std::string_view bytes) {
  constexpr std::array<std::string_view, 3> columns{"gpu", "nodes", "price"};
  const auto parsed = spec::Table::parse(source_of(bytes), columns);
  if (!parsed) return false;
  const auto understood = std::ranges::count_if(parsed->rows(), [](const spec::Table::Row& row) {
    return !row.plain_cells().empty() && row.whole_field("nodes") && row.amount("price");
  });
  return understood > 0;
}

Result<bool> shell(std::string_view bytes) {
  const spec::Script script = spec::read_script({.text = source_of(bytes).text}, {}, {}, nowhere);
  return spec::read_trainer(script, {}).command.has_value();
}

/// A frame's checksum would keep the fuzzer from its payload, so the bytes are taken for both.
Result<bool> messages(std::string_view bytes) {
  std::string_view stream = bytes;
  const std::array verdicts{take_frame(stream).value_or(std::nullopt).has_value(),
                            decode<protocol::ToAgent>(bytes).has_value(),
                            decode<protocol::FromAgent>(bytes).has_value(),
                            decode<protocol::Event>(bytes).has_value(),
                            protocol::Output::parse(bytes).has_value(),
                            protocol::Sample::unpack(bytes).has_value()};
  return std::ranges::count(verdicts, true) > 0;
}

Result<bool> log(std::string_view bytes) {
  health::diagnose({}, bytes, {});
  health::StepReader reader("");
  const std::size_t half = bytes.size() / 2;
  const bool has_early_step = reader.read(bytes.substr(0, half), Millis(1)).step.has_value();
  return reader.read(bytes.substr(half), Millis(2)).step.has_value() || has_early_step;
}

Result<bool> gpus(std::string_view bytes) {
  return !health::GpuReader({}, {}).gpus_in(bytes).empty();
}

Result<bool> replies(std::string_view bytes) {
  for (const int status : {400, 403, 404, 409, 429, 500}) {
    const net::Response refusal{.status = status, .body = std::string(bytes)};
    for (const auto read :
         {clouds::aws::error_in, clouds::azure::error_in, clouds::gcp::error_in}) {
      if (read(refusal, "call").what.empty()) return fail("an error names no cause");
    }
  }
  return net::parse_json(bytes).has_value() || net::parse_xml(bytes).has_value();
}

}  // namespace

std::span<const Reader> all_readers() {
  static constexpr std::array<Reader, 11> readers{{{"job", job},
                                                   {"foreign", other_tools_file},
                                                   {"env", env},
                                                   {"model", model},
                                                   {"loose", loose},
                                                   {"table", table},
                                                   {"shell", shell},
                                                   {"messages", messages},
                                                   {"log", log},
                                                   {"gpus", gpus},
                                                   {"replies", replies}}};
  return readers;
}

}  // namespace muster::fuzz
