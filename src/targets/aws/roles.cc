#include "targets/aws/roles.h"

#include <fmt/core.h>

#include "clouds/aws/errors.h"

namespace muster::targets::aws {
namespace {

using clouds::aws::iam;

constexpr const char* path = "/muster/";
constexpr const char* policy_name = "run";

Call tagged(Call call, const Lease& lease) {
  add_tags(call.fields, "Tags.member", tags_of(lease.name, lease.tags));
  return call;
}

}  // namespace

Call set_policy(const Lease& lease, std::span<const Statement> needs) {
  return {iam,
          "PutRolePolicy",
          {{"RoleName", lease.name},
           {"PolicyName", policy_name},
           {"PolicyDocument", policy_of(needs, false)}}};
}

std::vector<Call> role_calls(const Lease& lease, const clouds::aws::Service& user,
                             std::span<const Statement> needs) {
  const std::string trust = fmt::format(
      R"({{"Version":"2012-10-17","Statement":[{{"Effect":"Allow","Action":"sts:AssumeRole",)"
      R"("Principal":{{"Service":"{}.amazonaws.com"}}}}]}})",
      user.name);
  const std::string& name = lease.name;
  std::vector<Call> calls{
      tagged({iam,
              "CreateRole",
              {{"RoleName", name}, {"Path", path}, {"AssumeRolePolicyDocument", trust}}},
             lease),
      set_policy(lease, needs)};
  if (user.name != clouds::aws::ec2.name) return calls;
  calls.push_back(tagged(
      {iam, "CreateInstanceProfile", {{"InstanceProfileName", name}, {"Path", path}}}, lease));
  calls.push_back(
      {iam, "AddRoleToInstanceProfile", {{"InstanceProfileName", name}, {"RoleName", name}}});
  return calls;
}

Result<> make_role(const Region& region, const Lease& lease, std::span<const Call> calls) {
  for (const Call& call : calls) {
    // A profile holds one role, so adding it again exceeds a limit.
    auto made = region.send(call, call.action == "AddRoleToInstanceProfile" ? "LimitExceeded" : "");
    if (made) continue;
    if (clouds::aws::has_code(made.error(), "NoSuchEntity")) {
      made.error().remedy = Remedy::retry;  // It is too new.
    }
    if (!clouds::aws::has_code(made.error(), "EntityAlreadyExists")) {
      return Unexpected(made.error());
    }
    if (call.action == "CreateRole") TRY(tag_role(region, lease));
  }
  return {};
}

Result<> tag_role(const Region& region, const Lease& lease) {
  TRY(region.send(tagged({iam, "TagRole", {{"RoleName", lease.name}}}, lease)));
  return {};
}

std::string role_arn(const std::string& account, const Lease& lease) {
  return fmt::format("arn:aws:iam::{}:role{}{}", account, path, lease.name);
}

Result<std::vector<Resource>> list_roles(const Region& region) {
  std::vector<Resource> roles;
  for (const net::Document& listed :
       TRY(region.list({iam, "ListRoles", {{"PathPrefix", path}}}, "Roles"))) {
    const std::string& name = listed["RoleName"].text;
    if (name.starts_with(service_role_prefix)) continue;
    const net::Document reply =
        TRY(region.send({iam, "GetRole", {{"RoleName", name}}}, "NoSuchEntity"));
    roles.push_back(resource_of(role_kind, {.name = "global"}, name, false,
                                reply["GetRoleResult"]["Role"]["Tags"]));
  }
  return roles;
}

Result<> remove_role(const Region& region, const std::string& name) {
  for (const Call& call : std::initializer_list<Call>{
           {iam,
            "RemoveRoleFromInstanceProfile",
            {{"InstanceProfileName", name}, {"RoleName", name}}},
           {iam, "DeleteInstanceProfile", {{"InstanceProfileName", name}}},
           {iam, "DeleteRolePolicy", {{"RoleName", name}, {"PolicyName", policy_name}}},
           {iam, "DeleteRole", {{"RoleName", name}}}}) {
    TRY(region.send(call, "NoSuchEntity"));
  }
  return {};
}

}  // namespace muster::targets::aws
