"""Azure Machine Learning's workspaces, with their datastores, code and environments."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from fake_azure.accounts import Accounts, Container
from fake_azure.faults import insist, json_reply, only
from fake_azure.resources import Resource
from fake_azure.routes import serves
from fake_azure.signatures import make_sas
from fake_azure.subscription import utc_text

ML = "Microsoft.MachineLearningServices"
WORKSPACES = f"{ML}/workspaces"
WITHIN = f"{WORKSPACES}/*"
DEFAULT_DATASTORE = "workspaceblobstore"
DISCOVERY_PATH = "/discovery"
NAME = r"[a-zA-Z0-9][a-zA-Z0-9\-_]{0,254}"
ABOUT = "description isAnonymous isArchived properties tags"


@dataclass(eq=False, kw_only=True)
class Workspace(Resource):
    """`container` is that of its default datastore."""

    container: Container = field(repr=False)

    def describe(self, root):
        facts = super().describe(root)
        facts["properties"]["discoveryUrl"] = root + DISCOVERY_PATH
        return facts


@dataclass(eq=False, kw_only=True)
class Stored(Resource):
    """A datastore or a version of code: the blobs of a container below a prefix."""

    container: Container = field(repr=False)
    prefix: str = ""


class Workspaces(Accounts):
    """There is none until a test adds one."""

    def add_workspace(self, name="lab", group="ml", region="eastus", *, has_key=True):
        """Without `has_key` its storage takes no keys, and its datastores go by identity."""
        with self._lock:
            guid = self._new_guid()
            storage = f"{re.sub('[^a-z0-9]', '', name)[:9]}storage{guid[:8]}"
            account = self.add_storage(storage, region=region, group=group, takes_keys=has_key)
            container = self._add_container(account, f"azureml-blobstore-{guid}")
            body = {"properties": {"storageAccount": account.id, "workspaceId": guid}}
            workspace = self._add_stock(
                group, WORKSPACES, name, region, Workspace, body=body, container=container
            )
            self.add_datastore(workspace, DEFAULT_DATASTORE, account.name, container.name)
            return workspace

    def add_datastore(self, workspace, name, account, container):
        with self._lock:
            found = self._container(account, container)
            facts = {
                "datastoreType": "AzureBlob",
                "accountName": account,
                "containerName": container,
                "endpoint": "core.windows.net",
                "protocol": "https",
                "isDefault": name == DEFAULT_DATASTORE,
                "credentials": {
                    "credentialsType": "AccountKey" if found.account.takes_keys else "None"
                },
            }
            link, kind = f"{workspace.id}/datastores/{name}", f"{WORKSPACES}/datastores"
            self._add(Stored(id=link, kind=kind, body={"properties": facts}, container=found))

    def _workspace(self, call):
        return self._find(call.target.id_of(1))

    @serves("GET", WITHIN)
    def _get_workspace(self, call):
        return self._get(call)

    @serves("GET", WORKSPACES)
    def _list_workspaces(self, call):
        return self._list(call)

    @serves("GET", f"{WITHIN}/datastores", query="count isDefault orderByAsc")
    def _list_datastores(self, call):
        is_narrow = call.query.get("isDefault", "").lower() == "true"
        return self._list(call, lambda each: each.properties["isDefault"] or not is_narrow)

    @serves("GET", f"{WITHIN}/datastores/*")
    @serves("GET", f"{WITHIN}/codes/*/versions/*")
    @serves("GET", f"{WITHIN}/environments/*/versions/*")
    def _get_part(self, call):
        return self._part(call.id).describe(call.root)

    def _part(self, link):
        """The service has but one code for most mistakes."""
        name = link.rpartition("/workspaces/")[2]
        insist(link.lower() in self.resources, "UserError", f"{name} was not found.", 404)
        return self.resources[link.lower()]

    @serves("POST", f"{WITHIN}/datastores/*/listSecrets")
    def _list_secrets(self, call):
        only(call.body, "expirableSecret expireAfterHours")
        container = self._part(call.id).container
        insist(container.account.takes_keys, "UserError", "The datastore has no credentials.")
        if not call.body.get("expirableSecret"):
            return {"secretsType": "AccountKey", "key": container.account.key}
        token = self._container_sas(container, call.body.get("expireAfterHours", 1))
        return {"secretsType": "Sas", "sasToken": token}

    def _container_sas(self, container, hours):
        expiry = utc_text(self._platform_time() + timedelta(hours=hours))
        account, fields = container.account, {"sr": "c", "sp": "racwdl", "se": expiry}
        return make_sas(account.key, fields, account.name, container.name)

    @serves("POST", f"{WITHIN}/codes/*/versions/*/startPendingUpload", needs=None)
    def _start_upload(self, call):
        self._need(call, f"{WORKSPACES}/codes/versions/write", call.id)
        only(call.body, "pendingUploadId pendingUploadType")
        assert call.body["pendingUploadType"] == "TemporaryBlobReference"
        account, guid = self._workspace(call).container.account, self._new_guid()
        assert account.takes_keys, "an upload to storage that takes no keys is not modelled"
        container = self._add_container(account, f"{guid[:8]}-upload")
        uri = f"{call.root}/{account.name}/{container.name}"
        signed = f"{uri}?{self._container_sas(container, 1)}"
        reference = {"blobUri": uri, "storageAccountArmId": account.id}
        reference["credential"] = {"credentialType": "SAS", "sasUri": signed}
        return call.body | {"pendingUploadId": guid, "blobReferenceForConsumption": reference}

    @serves("PUT", f"{WITHIN}/codes/*/versions/*")
    def _put_code(self, call):
        asked = call.body["properties"]
        only(asked, f"{ABOUT} codeUri")
        uri = urlsplit(asked["codeUri"])
        account, name, prefix = [*unquote(uri.path).strip("/").split("/", 2), "", ""][:3]
        container = self._container(account, name)
        is_own = container and container.account is self._workspace(call).container.account
        is_valid = is_own and not uri.query and asked["codeUri"].startswith(call.root)
        insist(is_valid, "UserError", "The code URI is not in the workspace's storage.")
        message = "Asset paths cannot be updated."
        return self._put_asset(call, "codeUri", message, Stored, container=container, prefix=prefix)

    @serves("PUT", f"{WITHIN}/environments/*/versions/*")
    def _put_environment(self, call):
        only(call.body["properties"], f"{ABOUT} image inferenceConfig osType")
        insist(
            call.body["properties"].get("image"), "UserError", "An image or a build is required."
        )
        is_free = not call.target.names[1].lower().startswith(("azureml", "microsoft"))
        insist(is_free, "UserError", "That prefix is reserved for curated environments.")
        message = "The environment is already registered and cannot be changed."
        return self._put_asset(call, "image", message, Resource)

    def _put_asset(self, call, fixed, message, form, **more):
        insist(
            re.fullmatch(NAME, call.target.names[1]), "UserError", "The asset's name is invalid."
        )
        old = self.resources.get(call.id.lower())
        is_same = not old or old.properties[fixed] == call.body["properties"][fixed]
        insist(is_same, "UserError", message)
        asset, status = self._store(call, form, **more)
        return json_reply(asset.describe(call.root), status)
