#include "spec/job_keys.h"

#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "spec/testing.h"
#include "spec/yaml.h"

namespace muster::spec {
namespace {

constexpr const char* schema_text =
#include "job.schema.json.inc"
    ;

/// Adds the path of every property that `schema` allows, following `$ref` into `definitions`.
void collect_keys(const Node& schema, const Node& definitions, const std::string& prefix,
                  std::set<std::string>& keys) {
  for (const Node& choice : schema.items()) collect_keys(choice, definitions, prefix, keys);
  for (const auto& [keyword, value] : schema.entries()) {
    if (keyword.text() == "$ref") {
      const std::string name = fs::path(value.text()).filename();
      collect_keys(definitions.find(name)->value, definitions, prefix, keys);
    } else if (keyword.text() == "items" || keyword.text() == "anyOf") {
      collect_keys(value, definitions, prefix, keys);
    } else if (keyword.text() == "additionalProperties") {
      collect_keys(value, definitions, prefix + "NAME.", keys);
    } else if (keyword.text() == "properties") {
      for (const auto& [name, property] : value.entries()) {
        if (property.find("$comment") != nullptr) continue;  // Another folder reads it.
        keys.insert(prefix + name.text());
        EXPECT_NE(property.find("description"), nullptr) << name.text();
        collect_keys(property, definitions, prefix + name.text() + ".", keys);
      }
    }
  }
}

TEST(JobKeys, TheSchemaHasTheReadersKeys) {
  const Node schema = must(parse_yaml({.path = "job.schema.json", .text = schema_text}));
  std::set<std::string> keys;
  collect_keys(schema, schema.find("definitions")->value, "", keys);
  keys.erase("$schema");
  EXPECT_EQ(keys, std::set(supported_job_keys().begin(), supported_job_keys().end()));
}

TEST(JobKeys, NoSupportedKeyIsIgnored) {
  JobBench bench;
  for (const std::string& path : supported_job_keys()) {
    if (path.find('.') != std::string::npos) continue;
    const std::string rest = path == "run" ? ": [[]]" : ": [[]]\nrun: x";
    EXPECT_EQ(place_of(bench.load(path + rest)).substr(0, 2), "1:") << path;
  }
}

TEST(JobKeys, WhatOnlyOtherFilesMayHoldIsRefused) {
  JobBench bench;
  EXPECT_THAT(bench.error("where: [{ref: a}]"), testing::HasSubstr("cannot stand in this field"));
  EXPECT_THAT(bench.error("kind: service\nreplicas: 2"), testing::HasSubstr("cannot be run"));
  EXPECT_THAT(bench.error("Yonder: {subnet: a}"), testing::HasSubstr("no block of settings"));
}

}  // namespace
}  // namespace muster::spec
