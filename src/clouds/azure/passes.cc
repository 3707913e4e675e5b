#include "clouds/azure/passes.h"

#include <array>

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "base/utc.h"
#include "clouds/azure/errors.h"
#include "clouds/azure/variables.h"
#include "clouds/calls.h"
#include "clouds/sha256.h"

namespace muster::clouds::azure {
namespace {

using namespace std::chrono_literals;
using net::Document;

constexpr const char* signed_version = "2020-12-06";
/// Azure allows seven days, by its own clock.
constexpr Millis longest_delegation = std::chrono::days(7) - 1h;

struct SigningKey {
  std::string value;       ///< In base64.
  net::Fields delegation;  ///< In the order in which they are signed. None for an account's key.
};

std::string signed_query(const SigningKey& key, const ContainerName& name, Access access,
                         Instant expiry) {
  const std::string rights = access == Access::write ? "racwdl" : "rl";
  // Each field has a line, which is empty if it is not used. A start would need the clocks to
  // agree.
  std::vector<std::string> lines{rights, /*start*/ "", format_utc(expiry),
                                 fmt::format("/blob/{}/{}", name.account, name.container)};
  for (const auto& field : key.delegation) lines.push_back(field.second);
  if (key.delegation.empty()) {
    lines.emplace_back(/*stored policy*/);
  } else {
    lines.insert(lines.end(),
                 {/*authorized user*/ "", /*unauthorized user*/ "", /*correlation*/ ""});
  }
  lines.insert(lines.end(), {/*addresses*/ "", /*protocol*/ "", signed_version, /*resource*/ "c",
                             /*snapshot*/ "", /*encryption scope*/ ""});
  lines.resize(lines.size() + 5);  // The headers that a reply is to have.
  const std::string text = join(lines, "\n");
  net::Fields query{
      {"sv", signed_version}, {"sr", "c"}, {"sp", rights}, {"se", format_utc(expiry)}};
  query.insert(query.end(), key.delegation.begin(), key.delegation.end());
  query.emplace_back("sig", to_base64(hmac_sha256(from_base64(key.value), text)));
  return net::form_encoded(query);
}

/// Each search passes over what the caller may not see.
class KeySearch {
 public:
  KeySearch(const Session& session, const ContainerName& name) : session_(session), name_(name) {}

  /// Empty if Resource Manager shows the caller no such account.
  Result<Document> find_account() const {
    for (const std::string& scope : TRY(scopes())) {
      for (const Document& each :
           TRY(visible({storage, "GET", scope + storage.path("storageAccounts")}))) {
        if (each["name"].text == name_.account) return each;
      }
    }
    return Document{};
  }

  /// Empty if there is none to be had.
  Result<std::string> account_key(const Document& account) const {
    if (account["properties"]["allowSharedKeyAccess"].text == "false") return "";
    if (!account.children.empty()) {
      const Document keys =
          TRY(session_.send({storage, "POST", account["id"].text + "/listKeys"}, forbidden_codes));
      if (!keys.children.empty()) return keys["keys"][""]["value"].text;
    }
    for (const std::string& scope : TRY(scopes())) {
      const Call workspaces{machine_learning, "GET", scope + machine_learning.path("workspaces")};
      for (const Document& workspace : TRY(visible(workspaces))) {
        std::string key = TRY(datastore_key(workspace["id"].text));
        if (!key.empty()) return key;
      }
    }
    return "";
  }

 private:
  Result<std::vector<Document>> visible(const Call& call) const {
    auto all = session_.list(call);
    if (all || all.error().remedy == Remedy::retry) return all;
    return std::vector<Document>();
  }

  /// The default subscription comes first.
  Result<std::vector<std::string>> scopes() const {
    TRY(session_.token(Audience::management));
    std::vector<std::string> all;
    if (const auto usual = session_.subscription()) all.push_back("/subscriptions/" + *usual);
    for (const Document& each : TRY(visible({subscriptions, "GET", "/subscriptions"}))) {
      if (all.empty() || each["id"].text != all.front()) all.push_back(each["id"].text);
    }
    return all;
  }

  Result<std::string> datastore_key(const std::string& workspace) const {
    for (const Document& each :
         TRY(visible({machine_learning, "GET", workspace + "/datastores"}))) {
      const Document& store = each["properties"];
      if (store["accountName"].text != name_.account ||
          store["containerName"].text != name_.container ||
          store["credentials"]["credentialsType"].text != "AccountKey") {
        continue;
      }
      const Call secrets{machine_learning, "POST", each["id"].text + "/listSecrets"};
      return TRY(session_.send(secrets, forbidden_codes))["key"].text;
    }
    return "";
  }

  const Session& session_;
  const ContainerName& name_;
};

Result<SigningKey> delegated_key(const Session& session, const std::string& endpoint,
                                 Instant expiry) {
  const net::Request request{
      .method = "POST",
      .url = endpoint + "?restype=service&comp=userdelegationkey",
      .headers = {{"x-ms-version", signed_version}, {"content-type", "application/xml"}},
      .body = fmt::format("<KeyInfo><Start>{}</Start><Expiry>{}</Expiry></KeyInfo>",
                          format_utc(session.world().now() - 15min), format_utc(expiry))};
  const Document key =
      TRY(net::parse_xml(TRY(session.fetch(request, "a delegation key", Audience::storage)).body));
  return SigningKey{key["Value"].text,
                    {{"skoid", key["SignedOid"].text},
                     {"sktid", key["SignedTid"].text},
                     {"skt", key["SignedStart"].text},
                     {"ske", key["SignedExpiry"].text},
                     {"sks", key["SignedService"].text},
                     {"skv", key["SignedVersion"].text}}};
}

std::string account_named_by(const Settings& settings) {
  const std::string name = settings.variable("AZURE_STORAGE_ACCOUNT");
  return name.empty() ? settings.variable("AZURE_STORAGE_ACCOUNT_NAME") : name;
}

}  // namespace

std::optional<ContainerName> ContainerName::of(std::string_view location) {
  constexpr std::string_view scheme = "az://";
  if (!location.starts_with(scheme)) return std::nullopt;
  const std::vector<std::string_view> parts =
      split(split(location.substr(scheme.size()), '/').front(), '@');
  return ContainerName{std::string(parts.front()), parts.size() > 1 ? std::string(parts[1]) : ""};
}

std::string ContainerName::uri() const {
  return fmt::format("az://{}{}{}", container, account.empty() ? "" : "@", account);
}

bool has_own_key(const Settings& settings, const ContainerName& name) {
  // rclone's own options win over all else.
  if (settings.env().contains("RCLONE_AZUREBLOB_KEY") ||
      settings.env().contains("RCLONE_AZUREBLOB_SAS_URL"))
    return true;
  if (const std::string all = settings.variable("AZURE_STORAGE_CONNECTION_STRING"); !all.empty()) {
    return name.account.empty() ||
           (to_lower(all) + ";").find("accountname=" + name.account + ";") != std::string::npos;
  }
  const bool has_key =
      !(settings.variable("AZURE_STORAGE_KEY") + settings.variable("AZURE_STORAGE_ACCOUNT_KEY") +
        settings.variable("AZURE_STORAGE_SAS_TOKEN"))
           .empty();
  return has_key && (name.account.empty() || name.account == account_named_by(settings));
}

Result<Pass> issue_pass(const Session& session, ContainerName name, Access access, Millis life) {
  if (name.account.empty()) name.account = account_named_by(session.settings());
  if (name.account.empty() ||
      name.account.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string::npos) {
    return bad_input(fmt::format("no storage account is named for az://{}", name.container),
                     "write az://CONTAINER@ACCOUNT/PATH, or set AZURE_STORAGE_ACCOUNT");
  }
  const KeySearch search(session, name);
  const Document account = TRY(search.find_account());
  std::string endpoint = account["properties"]["primaryEndpoints"]["blob"].text;
  if (endpoint.empty() && name.account == account_named_by(session.settings())) {
    endpoint = session.settings().variable("AZURE_STORAGE_SERVICE_ENDPOINT");
  }
  if (endpoint.empty()) endpoint = fmt::format("https://{}.blob.core.windows.net/", name.account);
  if (!endpoint.ends_with('/')) endpoint += '/';

  SigningKey key{.value = TRY(search.account_key(account))};
  const Instant expiry =
      session.world().now() + (key.value.empty() ? std::min(life, longest_delegation) : life);
  if (key.value.empty()) key = TRY(delegated_key(session, endpoint, expiry));
  return Pass{endpoint + name.container + "?" + signed_query(key, name, access, expiry), expiry};
}

Result<Environment> with_pass(std::string_view location, Environment env) {
  const std::optional<ContainerName> name = ContainerName::of(location);
  if (!name || has_own_key(Settings(env), *name)) return env;
  const std::string variable = pass_variable(name->container, name->account);
  if (env.contains(variable)) return env;
  const Result<Pass> pass =
      issue_pass(*TRY(Session::of(env)), *name, Access::write, std::chrono::days(1));
  // A role in one container gives no key, and rclone can use a service principal's secret itself.
  if (!pass && !env.contains("AZURE_CLIENT_SECRET")) return Unexpected(pass.error());
  if (pass) env[variable] = pass->url;
  return env;
}

}  // namespace muster::clouds::azure
