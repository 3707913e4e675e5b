#include "clouds/azure/errors.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "clouds/calls.h"

namespace muster::clouds::azure {
namespace {

using net::Document;

constexpr std::size_t longest_message = 500;
constexpr std::string_view opening = "Azure refused ";
constexpr std::string_view nothing_found = "there are no Azure credentials";

struct Meaning {
  std::string_view codes;
  Remedy remedy;
  std::string_view hint;
};

constexpr auto meanings = std::to_array<Meaning>({
    {capacity_codes, Remedy::try_elsewhere,
     "try later, or allow more places in `where` or other `gpus`"},
    {"QuotaExceeded ClusterMinNodesExceedCoreQuota ClusterCoreQuotaReached OutOfQuota "
     "PublicIPCountLimitReached IPv4StandardSkuPublicIpCountLimitReached",
     Remedy::try_elsewhere, used_quota_hint},
    // What was just made is not yet known everywhere.
    {"PrincipalNotFound RoleDefinitionDoesNotExist ReferencedResourceNotProvisioned", Remedy::retry,
     ""},
    {"AnotherOperationInProgress RetryableError OperationPreempted "
     "StorageAccountOperationInProgress",
     Remedy::retry, ""},
    {"ExpiredAuthenticationToken InvalidAuthenticationToken InvalidAuthenticationTokenTenant",
     Remedy::ask_user, "log in again, to the tenant that has the subscription"},
    {"AuthorizationPermissionMismatch", Remedy::ask_user,
     "the identity in use needs the role Storage Blob Data Contributor there"},
    {"RequestDisallowedByPolicy", Remedy::ask_user,
     "a policy of your organisation forbids it: ask its owner what is allowed"},
    {"ScopeLocked", Remedy::ask_user, "remove the lock, with `az lock delete`"},
});

/// What stands in `text` between `before` and the next `after`; else empty.
std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after));
}

struct Complaint {
  std::string code;
  std::string message;
};

const Meaning* meaning_of(std::string_view code) {
  const auto* found = std::ranges::find_if(
      meanings, [&](const Meaning& each) { return is_among(code, each.codes); });
  return found == meanings.end() ? nullptr : found;
}

/// The true cause is often among the details.
Complaint cause_in(const Document& error) {
  Complaint complaint{error["code"].text, error["message"].text};
  // Only its message tells this from any other thing that is not allowed.
  if (const std::string_view quota = between(complaint.message, "exceeding approved ", " quota");
      !quota.empty()) {
    return {"QuotaExceeded", fmt::format("the quota {} is {}, of which {} are in use", quota,
                                         between(complaint.message, "Current Limit: ", ","),
                                         between(complaint.message, "Current Usage: ", ","))};
  }
  for (const Document& detail : error["details"].children) {
    Complaint deeper = cause_in(detail);
    if (meaning_of(deeper.code) != nullptr) return deeper;
  }
  return complaint;
}

Error interpret(const Complaint& complaint, std::string_view action, Remedy otherwise) {
  Error error{.remedy = otherwise,
              .what = fmt::format("{}{}: {}: {}", opening, action,
                                  printable(complaint.code.substr(0, longest_message)),
                                  printable(trim(complaint.message.substr(0, longest_message))))};
  if (const Meaning* meaning = meaning_of(complaint.code)) {
    error.remedy = meaning->remedy;
    error.hint = meaning->hint;
  } else if (is_among(complaint.code, forbidden_codes)) {
    // A linked check names the action that is allowed first, and then the one that is not.
    const std::string_view message = complaint.message;
    std::string_view lacking = between(message, "perform action(s) '", "'");
    if (lacking.empty()) lacking = between(message, "perform action '", "'");
    error.hint = fmt::format("the identity in use needs a role that allows {}",
                             lacking.empty() ? std::string(action) : printable(lacking));
  }
  return error;
}

}  // namespace

Error error_in(const net::Response& response, std::string_view action) {
  const int status = response.status;
  Complaint complaint = cause_in(net::parse_json(response.body).value_or(Document{})["error"]);
  // Blob Storage answers in XML.
  if (complaint.code.empty()) {
    const std::string message = net::parse_xml(response.body).value_or(Document{})["Message"].text;
    complaint = {value_of(response.headers, "x-ms-error-code"),
                 message.substr(0, message.find('\n'))};
  }
  // Compute throttles with the code that it also has for a quota.
  if (status == 429) complaint.code = "TooManyRequests";
  if (status == 404 && !complaint.code.empty()) complaint.code = missing_codes;

  const bool may_pass = status >= 500 || status == 408 || status == 429;
  const Remedy otherwise = may_pass ? Remedy::retry : Remedy::ask_user;
  if (!complaint.code.empty()) return interpret(complaint, action, otherwise);
  return {otherwise, fmt::format("Azure answered {} with HTTP {}", action, status)};
}

Error error_of_operation(const Document& error, std::string_view action) {
  Complaint complaint = cause_in(error);
  if (complaint.code.empty()) complaint = {"Failed", "it gave no reason"};
  return interpret(complaint, action, Remedy::ask_user);
}

bool has_code(const Error& error, std::string_view codes) {
  return error.what.starts_with(opening) && is_among(between(error.what, ": ", ":"), codes);
}

Error no_credentials() {
  return {
      .what = std::string(nothing_found),
      .hint = "run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET"};
}

bool lacks_credentials(const Error& error) { return error.what.starts_with(nothing_found); }

}  // namespace muster::clouds::azure
