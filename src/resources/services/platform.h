#pragma once

#include <map>

#include "net/streaming.h"
#include "resources/services/definition.h"

namespace muster::resources::services {

/// One version, as its platform has it.
struct Release {
  std::string version;
  int share = 0;          ///< Of the traffic, in percent.
  bool is_ready = false;  ///< At least one replica is healthy.
  Scale scale;
  std::optional<int> replicas;  ///< How many it has now.
};

struct Endpoint {
  std::string owner;
  std::string url;
  Sighting::Condition condition = Sighting::Condition::sound;
  std::string trouble;
  std::vector<Release> releases;
  bool splits_by_replicas = false;  ///< A version gets as much as its replicas are of all.
  Settings settings;                ///< What only its platform has, as are the outputs.
  Settings outputs;

  /// Null if it has none such.
  const Release* release(const std::string& version) const {
    const auto found = std::ranges::find(releases, version, &Release::version);
    return found == releases.end() ? nullptr : &*found;
  }
};

/// By version, in percent. They add up to 100.
using Shares = std::map<std::string, int>;
/// The latest lines, by the replica or version that wrote them.
using Logs = std::map<std::string, std::vector<std::string>>;

struct Question {
  std::string body;
  std::string content_type;
  std::string path;  ///< Empty for the service's `predict`.
};

/// A place that serves. But for `read` and `price`, each call blocks until its work is done, and
/// can be repeated.
class Platform {
 public:
  virtual ~Platform() = default;

  /// What only this place has, after the definition.
  virtual Result<> read(const Declaration& declaration, Resource& service) const = 0;
  virtual Result<> settle(Resource& service) const = 0;
  virtual Price price(const Resource& service) const = 0;

  virtual Result<std::optional<Endpoint>> find(const Resource& service) const = 0;
  /// Brings its version up until that is healthy, with the endpoint if there is none. Other
  /// versions keep their traffic; but unless it `is_canary`, a platform that can replace them
  /// safely in one step may.
  virtual Result<> launch(const Resource& service, bool is_canary) const = 0;
  virtual Result<> scale(const Resource& service, const std::string& version,
                         Scale scale) const = 0;
  virtual Result<> route(const Resource& service, const Shares& shares) const = 0;
  /// Removes every piece of all other versions, which have no traffic.
  virtual Result<> keep_only(const Resource& service, const Shares& kept) const = 0;
  /// Removes all that was made for it.
  virtual Result<> close(const Resource& service) const = 0;
  /// Those that may be Muster's.
  virtual Result<std::vector<Resource>> search(const Resource& pattern) const = 0;

  virtual Result<Logs> logs(const Resource& service, const std::string& version) const = 0;
  /// The body of a success goes to `sink`.
  virtual Result<net::Response> call(const Resource& service, const Question& question,
                                     const net::Sink& sink) const = 0;
};

/// How many lines of each source `Platform::logs` gives at most.
inline constexpr int most_log_lines = 500;

/// Those of the text that are whole or last.
std::vector<std::string> lines_of(std::string_view text);

}  // namespace muster::resources::services
