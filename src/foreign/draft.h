#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spec/field.h"
#include "spec/job_file.h"

namespace muster::foreign {

using spec::cite;
using spec::Field;

/// `hosts` are an SSH pool, which is a part of the config.
enum class Kind { job, service, pool, hosts };
std::string_view name_of(Kind kind);

/// Fields that have no equivalent here.
struct Gap {
  enum Effect {
    harmless,  ///< The job means the same without them.
    fatal,
  };

  std::string_view keys;  ///< Separated by spaces.
  Effect effect;
  std::string_view hint;
};

/// One of the values that would do for a field, or why it will not do here.
struct Alternative {
  Result<std::string> value;
  Field from;
};

/// The value at `key`, unless it is absent, blank, or an empty list or map.
std::optional<Field> stated(const Field& map, std::string_view key);
/// Its items, or none.
std::vector<Field> items_at(const Field& map, std::string_view key);
/// Its text, or nothing.
std::string text_at(const Field& map, std::string_view key);

/// Whatever the order of their keys.
bool is_same(const spec::Node& one, const spec::Node& other);

bool holds(std::string_view text, std::string_view phrase);
/// Whether `phrase` stands anywhere in the file of `field`.
bool mentions(const Field& field, std::string_view phrase);

/// Muster's file as it is being written. Each value remembers the field that it came `from`.
class Draft {
 public:
  using Path = std::initializer_list<std::string_view>;

  Draft(const spec::JobInput& input, Kind kind, const Field& file);

  const spec::JobInput& input() const { return input_; }
  Kind kind() const { return kind_; }
  /// Whether a flag overrides this field of Muster's.
  bool has_flag_for(std::string_view field) const;

  void set(Path path, std::string text, const Field& from);
  void graft(Path path, const spec::Node& value);
  /// Appends to a list, unless it has that already.
  void add(Path path, const std::string& text, const Field& from);
  /// Sets `path` to the value at `key`, if one is stated.
  void copy(const Field& map, std::string_view key, Path path);
  /// A value, or the first of a list. Null if it is not set.
  const spec::Node* find(Path path) const;

  /// Made fit for Muster. Without one, what stays is called after its file.
  std::string fit_name(const std::optional<Field>& name);
  void set_name(const std::optional<Field>& name);
  /// A folder of this machine, relative to the file. None is sent if this is never called.
  void set_workdir(const std::string& path, std::string_view own_ignore_file, const Field& from);

  /// Lists those that will do, and warns of the others. It fails if none will, unless a flag
  /// overrides `field` anyway.
  Result<> choose_among(std::string_view field, std::span<const Alternative> alternatives);

  /// Sees to it that no key of `map` is dropped in silence: each is among those that the caller
  /// reads, or among the gaps, or is refused as unknown. One that is `false` asks for nothing.
  Result<> account_for(const Field& map, std::string_view read_keys,
                       std::initializer_list<Gap> gaps = {});
  /// A cap on the hourly price can be left out only where there is a budget.
  Result<> account_for_price_cap(const std::optional<Field>& cap);

  void warn(const Field& field, std::string what, std::string hint = {});
  void warn(Error warning);

  spec::Node tree() const;
  const std::vector<Error>& warnings() const { return warnings_; }

 private:
  /// A value, a list, or else a map.
  struct Branch {
    std::string key;
    spec::Origin origin;
    std::optional<spec::Node> value;
    std::vector<spec::Node> items;
    std::vector<Branch> branches;

    spec::Node node() const;
  };
  Branch& branch_at(Path path, const spec::Origin& origin);
  bool wants(const std::string& warning) const;

  const spec::JobInput& input_;
  Kind kind_;
  Field file_;
  Branch root_;
  std::vector<Error> warnings_;
};

}  // namespace muster::foreign
