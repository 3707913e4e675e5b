#include "storage/bucket_uri.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "storage/buckets.h"

namespace muster::storage {
namespace {

struct Naming {
  Service service;
  std::string_view scheme;
  std::string_view noun;
  std::string_view punctuation;  ///< What a name may hold between its first and last character.
  std::size_t longest;
  std::string_view rule;
  bool has_accounts = false;  ///< A name may be followed by `@ACCOUNT`.
};

constexpr std::size_t shortest = 3;

// S3 no longer makes buckets with capitals, underscores or over 63 characters, but old ones remain.
constexpr std::array namings{
    Naming{Service::s3, "s3", "bucket", "-._ABCDEFGHIJKLMNOPQRSTUVWXYZ", 255,
           "a name has 3 to 63 lower-case letters, digits, dots and hyphens"},
    Naming{Service::gcs, "gs", "bucket", "-._", 222,
           "a name has 3 to 63 lower-case letters, digits, dots, hyphens and underscores"},
    Naming{Service::azure, "az", "container", "-", 63,
           "write az://CONTAINER@ACCOUNT/PATH; a container's name has 3 to 63 lower-case letters, "
           "digits and hyphens",
           true},
};

bool is_made_of(std::string_view name, std::string_view more) {
  return std::ranges::all_of(name, [&](char c) {
    return (c >= 'a' && c <= 'z') || is_digit(c) || more.find(c) != std::string_view::npos;
  });
}

bool is_valid(std::string_view name, const Naming& naming) {
  const auto is_mark = [](char c) { return c == '-' || c == '.' || c == '_'; };
  return name.size() >= shortest && name.size() <= naming.longest &&
         is_made_of(name, naming.punctuation) && !is_mark(name.front()) && !is_mark(name.back());
}

std::string_view hint_for(std::string_view scheme) {
  if (scheme == "gcs") return "write gs://";
  if (scheme == "s3a" || scheme == "s3n") return "write s3://";
  if (scheme == "azure" || scheme.starts_with("abfs") || scheme.starts_with("wasb")) {
    return "write az://CONTAINER@ACCOUNT/PATH";
  }
  return "a bucket starts with s3://, gs:// or az://";
}

constexpr std::string_view datastores = "azureml://datastores/";

/// Takes the datastore's name, and the `/paths` after it, from the front of `rest`.
Result<BucketUri> take_datastore(std::string_view& rest) {
  const std::vector<std::string_view> parts = split(rest, '/');
  if (parts.size() < 3 || parts[0] != "datastores" || parts[2] != "paths" || parts[1].empty() ||
      !is_made_of(to_lower(parts[1]), "-_")) {
    return bad_input("this is not a path on a datastore",
                     fmt::format("write {}NAME/paths/PATH", datastores));
  }
  rest.remove_prefix(parts[0].size() + parts[1].size() + parts[2].size() + 2);
  return BucketUri{
      .service = Service::azure, .bucket = std::string(parts[1]), .is_datastore = true};
}

/// Takes the bucket's name from the front of `rest`.
Result<BucketUri> take_bucket(const std::string& scheme, std::string_view& rest) {
  const auto* naming = std::ranges::find(namings, scheme, &Naming::scheme);
  if (naming == namings.end()) {
    return bad_input(fmt::format("unknown kind of storage `{}://`", printable(scheme)),
                     std::string(hint_for(scheme)));
  }
  const std::string_view whole = rest.substr(0, rest.find('/'));
  rest.remove_prefix(whole.size());
  const std::size_t at = whole.find('@');
  BucketUri parsed{.service = naming->service, .bucket = std::string(whole.substr(0, at))};
  if (at != std::string_view::npos) {
    // The account may come with its host's name, as in an abfs:// URI.
    parsed.account = split(whole.substr(at + 1), '.').front();
    const bool is_account = parsed.account.size() >= shortest && parsed.account.size() <= 24 &&
                            is_made_of(parsed.account, "");
    // What stands before the `@` may be a secret, so it is not repeated.
    if (!naming->has_accounts) {
      return bad_input("a bucket's name cannot hold `@`", "credentials come from the environment");
    }
    if (!is_account || !is_valid(parsed.bucket, *naming)) {
      return bad_input("this names no container of a storage account", std::string(naming->rule));
    }
  }
  if (is_valid(parsed.bucket, *naming)) return parsed;
  return bad_input(fmt::format("no {} can be named `{}`", naming->noun, printable(parsed.bucket)),
                   std::string(naming->rule));
}

}  // namespace

Result<BucketUri> BucketUri::parse(std::string_view uri) {
  constexpr std::string_view separator = "://";
  const std::size_t end = uri.find(separator);
  if (end == std::string_view::npos) {
    return bad_input(fmt::format("`{}` is not a URI", printable(uri)), std::string(hint_for("")));
  }
  const std::string scheme = to_lower(uri.substr(0, end));
  std::string_view rest = uri.substr(end + separator.size());
  while (rest.ends_with('/')) rest.remove_suffix(1);
  BucketUri parsed = TRY(scheme == "azureml" ? take_datastore(rest) : take_bucket(scheme, rest));
  if (rest.empty()) return parsed;

  parsed.key = rest.substr(1);
  if (printable(parsed.key) != parsed.key) {
    return bad_input(fmt::format("`{}` holds a character that is not text", printable(uri)));
  }
  for (const std::string_view name : split(parsed.key, '/')) {
    if (!name.empty() && name != "." && name != "..") continue;
    return bad_input(fmt::format("`{}` has {} in its path", uri,
                                 name.empty() ? "`//`" : fmt::format("`{}`", name)),
                     "a bucket takes paths literally: write it in its plain form");
  }
  return parsed;
}

std::string BucketUri::text() const {
  const std::string_view scheme = std::ranges::find(namings, service, &Naming::service)->scheme;
  const std::string path = key.empty() ? "" : "/" + key;
  if (is_datastore) return fmt::format("{}{}/paths{}", datastores, bucket, path);
  return fmt::format("{}://{}{}{}{}", scheme, bucket, account.empty() ? "" : "@", account, path);
}

Result<std::string> parse_bucket(std::string_view uri) { return TRY(BucketUri::parse(uri)).text(); }

}  // namespace muster::storage
