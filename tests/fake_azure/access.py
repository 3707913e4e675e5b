"""Role-based access control: roles, their assignments, and who may therefore do what."""

import re
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from fake_azure.entra import Entra
from fake_azure.faults import insist, json_reply, only
from fake_azure.routes import serves
from fake_azure.subscription import HOME, is_guid, is_within
from fake_cloud.server import Reply

DEFINITIONS = "Microsoft.Authorization/roleDefinitions"
ASSIGNMENTS = "Microsoft.Authorization/roleAssignments"
BLOB_SERVICES = "Microsoft.Storage/storageAccounts/blobServices"
BLOBS = f"{BLOB_SERVICES}/containers/blobs"
DELEGATE = f"{BLOB_SERVICES}/generateUserDelegationKey/action"
LISTS = ("actions", "notActions", "dataActions", "notDataActions")
EVERYTHING = {"actions": ["*"], "dataActions": ["*"]}

OWNER = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"
CONTRIBUTOR = "b24988ac-6180-42a0-ab88-20f7382dd24c"
READER = "acdd72a7-3385-48ef-bd42-f606fba81ae7"
BLOB_CONTRIBUTOR = "ba92f5b4-2d11-453d-a403-e96b0029c9fe"
BLOB_READER = "2a2b9908-6ea1-4ae2-8e65-a410df84e7d1"
ACR_PULL = "7f951dda-4ed3-4680-a7ca-43fe172d538d"
BUILT_IN = {
    ACR_PULL: ("AcrPull", {"actions": ["Microsoft.ContainerRegistry/registries/pull/read"]}),
    OWNER: ("Owner", {"actions": ["*"]}),
    CONTRIBUTOR: (
        "Contributor",
        {
            "actions": ["*"],
            "notActions": ["Microsoft.Authorization/*/Delete", "Microsoft.Authorization/*/Write"],
        },
    ),
    READER: ("Reader", {"actions": ["*/read"]}),
    BLOB_CONTRIBUTOR: (
        "Storage Blob Data Contributor",
        {
            "actions": [DELEGATE]
            + [f"{BLOB_SERVICES}/containers/{verb}" for verb in ("delete", "read", "write")],
            "dataActions": [f"{BLOBS}/*"],
        },
    ),
    BLOB_READER: (
        "Storage Blob Data Reader",
        {
            "actions": [DELEGATE, f"{BLOB_SERVICES}/containers/read"],
            "dataActions": [f"{BLOBS}/read"],
        },
    ),
}


@dataclass(eq=False)
class Role:
    guid: str
    name: str
    permissions: dict
    scopes: tuple = ("/",)
    is_stock: bool = True

    @property
    def lists(self):
        return {name: list(self.permissions.get(name, ())) for name in LISTS}

    def allows(self, action):
        granted, withheld = LISTS[2:] if _is_data(action) else LISTS[:2]
        return self._lists(granted, action) and not self._lists(withheld, action)

    def describe(self):
        facts = {"roleName": self.name, "permissions": [self.lists]}
        facts["type"] = "BuiltInRole" if self.guid in BUILT_IN else "CustomRole"
        facts["assignableScopes"] = list(self.scopes)
        return _envelope(HOME, DEFINITIONS, self.guid, facts)

    def _lists(self, name, action):
        return any(fnmatchcase(action.lower(), x.lower()) for x in self.permissions.get(name, ()))


@dataclass(eq=False)
class Assignment:
    guid: str
    principal_id: str
    role: Role
    scope: str
    made: datetime | None = None  # None for those that a test has set up.

    def describe(self):
        facts = {"principalId": self.principal_id, "principalType": "ServicePrincipal"}
        facts |= {"scope": self.scope, "roleDefinitionId": self.role.describe()["id"]}
        return _envelope(self.scope, ASSIGNMENTS, self.guid, facts)


class Access(Entra):
    """`roles` and `assignments` hold each by its GUID.

    An assignment takes effect after `role_lag` seconds. It outlives its principal, and a custom
    role outlives its scopes.
    """

    def __init__(self):
        super().__init__()
        self.roles = {guid: Role(guid, *facts) for guid, facts in BUILT_IN.items()}
        self.assignments = {}
        self.role_lag = 0

    def add_user(self, name, permissions=None, scope=HOME):
        """Gives the service principal of that name, which now has just these permissions.

        They are the GUID of a role, a list of actions, or a role's lists by their names in either
        case. By default it may do anything.
        """
        with self._lock:
            known = (each for each in self.principals.values() if each.name == name)
            principal = next(known, None) or self._add_principal(name)
            self._unassign(lambda each: each.principal_id == principal.id)
            self.assign(principal, EVERYTHING if permissions is None else permissions, scope)
            return principal

    def assign(self, principal, permissions, scope=HOME):
        with self._lock:
            guid = self._new_guid()
            if isinstance(permissions, str):
                role = self.roles[permissions]
            else:
                lists = permissions if isinstance(permissions, dict) else {"actions": permissions}
                role = Role(guid, "Tester", {x[0].lower() + x[1:]: lists[x] for x in lists})
                self.roles[guid] = role
            self.assignments[guid] = Assignment(guid, principal.id, role, scope)

    def _unassign(self, is_doomed):
        self.assignments = {x.guid: x for x in self.assignments.values() if not is_doomed(x)}

    def _roles_of(self, principal, scope):
        return [
            each.role
            for each in self.assignments.values()
            if each.principal_id == principal.id and is_within(scope, each.scope)
            if not each.made or self._since(each.made) >= self.role_lag
        ]

    def _may(self, principal, action, scope):
        return any(role.allows(action) for role in self._roles_of(principal, scope))

    def _need(self, call, action, scope, code="AuthorizationFailed"):
        who = call.principal
        message = (
            f"The client '{who.client_id}' with object id '{who.id}' does not have authorization "
            f"to perform action '{action}' over scope '{scope}' or the scope is invalid. If access "
            "was recently granted, please refresh your credentials."
        )
        insist(self._may(who, action, scope), code, message, 403)

    @serves("GET", "Microsoft.Authorization/permissions", needs=None)
    def _list_permissions(self, call):
        return self._page(
            call, [x.lists for x in self._roles_of(call.principal, call.target.scope)]
        )

    @serves("GET", f"{DEFINITIONS}/*")
    def _get_role(self, call):
        return self._role(call.name, 404).describe()

    @serves("PUT", f"{DEFINITIONS}/*")
    def _put_role(self, call):
        only(call.body, "properties")
        asked, guid = call.body["properties"], call.name.lower()
        only(asked, "assignableScopes description permissions roleName type")
        (lists,), scopes = asked["permissions"], tuple(asked["assignableScopes"])
        only(lists, " ".join(LISTS))
        insist(is_guid(guid), "InvalidRoleDefinitionId", "The role definition ID is not a GUID.")
        insist(guid not in BUILT_IN, "InvalidRoleDefinitionId", "A built-in role cannot change.")
        for scope in scopes:
            self._need(call, f"{DEFINITIONS}/write", scope, "LinkedAuthorizationFailed")
        for name, action in ((key, each) for key in lists for each in lists[key]):
            is_apt = action.endswith("*") or _is_data(action) == (name in LISTS[2:])
            insist(is_apt, "InvalidActionOrNotAction", f"'{action}' does not belong in {name}.")
        names = [each.name for each in self.roles.values() if each.guid != guid]
        message = "A custom role with the same name already exists in this directory."
        insist(asked["roleName"] not in names, "RoleDefinitionWithSameNameExists", message, 409)
        role = self.roles.setdefault(guid, Role(guid, "", {}, is_stock=False))
        role.name, role.permissions, role.scopes = asked["roleName"], lists, scopes
        return json_reply(role.describe(), 201)

    @serves("DELETE", f"{DEFINITIONS}/*")
    def _delete_role(self, call):
        role = self.roles.get(call.name.lower())
        is_used = any(each.role is role for each in self.assignments.values())
        message = "There are existing role assignments referencing role."
        insist(not is_used, "RoleDefinitionHasAssignments", message, 409)
        return self.roles.pop(role.guid).describe() if role else Reply(204)

    @serves("PUT", f"{ASSIGNMENTS}/*")
    def _put_assignment(self, call):
        only(call.body, "properties")
        asked, guid, scope = call.body["properties"], call.name.lower(), call.target.scope
        only(asked, "description principalId principalType roleDefinitionId")
        insist(is_guid(guid), "InvalidRoleAssignmentId", "The role assignment ID is not a GUID.")
        start, _, role_guid = asked["roleDefinitionId"].rpartition("/")
        assert start.endswith(f"/providers/{DEFINITIONS}"), "roleDefinitionId is not a role's id"
        role, who = self._role(role_guid, 400), self.principals.get(asked["principalId"])
        message = f"The role {role.guid} is not available for assignment at the requested scope."
        insist(any(is_within(scope, x) for x in role.scopes), "InvalidRoleDefinitionId", message)
        # A managed identity is always too new to have been replicated.
        is_known = who and (who.secret or asked.get("principalType") == "ServicePrincipal")
        message = f"Principal {asked['principalId']} does not exist in the directory."
        insist(is_known, "PrincipalNotFound", message)
        for each in self.assignments.values():
            is_alike = (each.principal_id, each.role) == (who.id, role)
            is_same = is_alike and each.scope.lower() == scope.lower()
            if each.guid == guid:
                message = "Principal ID and scope are not allowed to be updated."
                insist(is_same, "RoleAssignmentUpdateNotPermitted", message)
                return each.describe()
            insist(not is_same, "RoleAssignmentExists", "The role assignment already exists.", 409)
        self.assignments[guid] = Assignment(guid, who.id, role, scope, self._platform_time())
        return json_reply(self.assignments[guid].describe(), 201)

    @serves("GET DELETE", f"{ASSIGNMENTS}/*")
    def _get_or_delete_assignment(self, call):
        found = self.assignments.get(call.name.lower())
        is_here = found and found.scope.lower() == call.target.scope.lower()
        if call.request.method == "DELETE":
            return self.assignments.pop(found.guid).describe() if is_here else Reply(204)
        insist(is_here, "RoleAssignmentNotFound", "The role assignment is not found.", 404)
        return found.describe()

    @serves("GET", ASSIGNMENTS, query="$filter")
    def _list_assignments(self, call):
        text, scope = call.query.get("$filter", ""), call.target.scope
        asked = re.fullmatch(r"|(atScope\(\))|(?:principalId eq |assignedTo\()'(.*)'\)?", text)
        assert asked, f"the filter {text} is not modelled"
        found = [
            each.describe()
            for each in self.assignments.values()
            if is_within(scope, each.scope) or (is_within(each.scope, scope) and not asked[1])
            if asked[2] in (None, each.principal_id)
        ]
        return self._page(call, found)

    def _role(self, guid, status):
        message = f"The specified role definition with ID '{guid}' does not exist."
        insist(guid.lower() in self.roles, "RoleDefinitionDoesNotExist", message, status)
        return self.roles[guid.lower()]

    def _leftovers(self):
        """A custom role for the whole subscription is meant to be kept."""
        roles = [
            f"role {each.name}"
            for each in self.roles.values()
            if not each.is_stock and set(each.scopes) != {HOME}
        ]
        orphans = [
            f"assignment of {each.role.name} on {each.scope}"
            for each in self.assignments.values()
            if each.made and each.principal_id not in self.principals
        ]
        return super()._leftovers() + roles + orphans


def _is_data(action):
    return action.lower().startswith(f"{BLOBS}/".lower())


def _envelope(scope, kind, guid, properties):
    link = f"{scope}/providers/{kind}/{guid}"
    return {"id": link, "name": guid, "type": kind, "properties": properties}
