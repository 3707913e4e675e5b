"""Azure Machine Learning's models and managed online endpoints, and their autoscale settings."""

import re
from dataclasses import dataclass, field

from fake_azure.faults import OperationError, insist, json_reply, only
from fake_azure.jobs import Jobs
from fake_azure.resources import Resource, check_name
from fake_azure.routes import serves
from fake_azure.sizes import SIZES
from fake_azure.subscription import seconds_in
from fake_azure.workspaces import WITHIN, Stored
from fake_cloud.server import Reply
from fake_cloud.serving import Group, Serving

ENDPOINT = f"{WITHIN}/onlineEndpoints/*"
DEPLOYMENT = f"{ENDPOINT}/deployments/*"
AUTOSCALE = "Microsoft.Insights/autoscalesettings/*"
SCORING_PATH = "/scoring/"
NAME = r"[a-zA-Z][a-zA-Z0-9-]{2,31}"
PULL = "Microsoft.ContainerRegistry/registries/pull/read"
MODELS = "/srv/azureml-app/azureml-models"  # Azure's is under /var, which a test host shares.


class Endpoint(Resource):
    @property
    def key(self):
        return f"key-{self.principal.id}"

    def describe(self, root):
        facts = super().describe(root)
        facts["properties"]["scoringUri"] = root + SCORING_PATH + self.name
        return facts


@dataclass(eq=False, kw_only=True)
class Deployment(Resource):
    replicas: Group | None = field(default=None, repr=False)


class Endpoints(Serving, Jobs):
    def _leftovers(self):
        kinds = ("onlineEndpoints", "deployments", "models/versions")
        return super()._leftovers() + [x.id for kind in kinds for x in self.all(kind)]

    @serves("PUT", f"{WITHIN}/models/*/versions/*")
    def _put_model(self, call):
        only(call.body["properties"], "modelType modelUri")
        pattern = r"azureml://subscriptions/.+/workspaces/[^/]+/datastores/([^/]+)/paths/(.+)"
        store, prefix = re.fullmatch(pattern, call.body["properties"]["modelUri"]).groups()
        container = self._part(f"{self._workspace(call).id}/datastores/{store}").container
        message = "Asset paths cannot be updated."
        return self._put_asset(
            call, "modelUri", message, Stored, container=container, prefix=prefix
        )

    @serves("GET", f"{WITHIN}/models/*/versions/*")
    @serves("GET", ENDPOINT)
    @serves("GET", DEPLOYMENT)
    @serves("GET", AUTOSCALE)
    def _get_serving_part(self, call):
        return self._get(call)

    @serves("GET", f"{WITHIN}/models/*/versions")
    @serves("GET", f"{WITHIN}/environments/*/versions")
    @serves("GET", f"{WITHIN}/onlineEndpoints")
    @serves("GET", f"{ENDPOINT}/deployments")
    def _list_serving_parts(self, call):
        return self._list(call)

    @serves("DELETE", f"{WITHIN}/models/*/versions/*")
    @serves("DELETE", f"{WITHIN}/environments/*/versions/*")
    @serves("DELETE", AUTOSCALE)
    def _delete_serving_part(self, call):
        return self._delete(call, ())

    @serves("PUT", ENDPOINT)
    def _put_endpoint(self, call):
        check_name(call, NAME, "BadRequest")
        traffic = call.body["properties"]["traffic"]
        for name in traffic:
            insist(self._find(f"{call.id}/deployments/{name}"), "BadRequest", "No such deployment.")
        insist(sum(traffic.values()) in (0, 100), "BadRequest", "Traffic must total 0 or 100.")
        return self._provision(call, *self._store(call, Endpoint))

    @serves("POST", f"{ENDPOINT}/listKeys")
    def _list_endpoint_keys(self, call):
        return {"primaryKey": self._find(call.id).key}

    @serves("DELETE", ENDPOINT)
    def _delete_endpoint(self, call):
        return self._delete(call)

    @serves("PUT", DEPLOYMENT)
    def _put_deployment(self, call):
        check_name(call, NAME, "BadRequest")
        asked, endpoint = call.body["properties"], self._find(call.target.id_of(2))
        insist(asked["instanceType"].lower() in SIZES, "BadRequest", "Invalid instance type.")
        limit = seconds_in(asked["requestSettings"]["requestTimeout"])
        insist(limit <= 180, "BadRequest", "The request timeout is at most 180 seconds.")
        assets = [self._part(asked[key]) for key in ("environmentId", "model") if key in asked]
        may_pull = any(self._may(endpoint.principal, PULL, x.id) for x in self.all("registries"))
        insist(may_pull, "BadArgument", "The endpoint's identity cannot pull the image.")
        deployment, status = self._store(call, Deployment, assets)
        self._dismantle(deployment)
        group = deployment.replicas = self._start_group(_group_for(call.body, *assets))

        def finish():
            if group.trouble:
                raise OperationError(
                    "ResourceNotReady", "User container has crashed or terminated."
                )

        how = {"is_ready": lambda: group.trouble is not None, "finish": finish}
        return self._provision(call, deployment, status, **how)

    @serves("PATCH", DEPLOYMENT)
    def _patch_deployment(self, call):
        only(call.body, "sku")
        deployment = self._find(call.id)
        deployment.body |= call.body
        return self._provision(call, deployment, 202)

    @serves("POST", f"{DEPLOYMENT}/getLogs")
    def _get_logs(self, call):
        lines = [x for own in self._find(call.id).replicas.logs().values() for x in own]
        return {"content": "\n".join(lines[-call.body["tail"] :])}

    @serves("DELETE", DEPLOYMENT)
    def _delete_deployment(self, call):
        share = self._find(call.target.id_of(2)).properties["traffic"].get(call.name)
        insist(not share, "UserError", "Can't delete deployment with non-zero traffic weight.")
        self._find(call.target.id_of(2)).properties["traffic"].pop(call.name, None)
        return self._delete(call)

    @serves("PUT", AUTOSCALE)
    def _put_autoscale(self, call):
        self._find(call.body["properties"]["targetResourceUri"])
        settings, status = self._store(call)
        return json_reply(settings.describe(call.root), status)

    def _dismantle(self, resource):
        super()._dismantle(resource)
        if isinstance(resource, Deployment) and resource.replicas:
            resource.replicas.is_ended = True

    def _score(self, request):
        name = request.path.removeprefix(SCORING_PATH)
        (endpoint,) = (each for each in self.all("onlineEndpoints") if each.name == name)
        if request.headers.get("authorization") != f"Bearer {endpoint.key}":
            return Reply(401, "key_auth_access_denied")
        shares = endpoint.properties["traffic"].items()
        deployed = {self._find(f"{endpoint.id}/deployments/{x}").replicas: y for x, y in shares}
        return self._predict(deployed, request)


def _group_for(deployment, environment, model=None):
    routes, probe = (
        environment.properties["inferenceConfig"],
        deployment["properties"]["readinessProbe"],
    )
    group = Group(
        environment.properties["image"],
        routes["scoringRoute"]["port"],
        routes["readinessRoute"]["path"],
        routes["scoringRoute"]["path"],
        seconds_in(probe["period"]) * probe["failureThreshold"],
        deployment["sku"]["capacity"],
    )
    if model:  # Its folder comes along, under its own name.
        name, _, version = model.id.split("/")[-3:]
        folder = group.env["AZUREML_MODEL_DIR"] = f"{MODELS}/{name}/{version}"
        shelf, above = model.container.shelf, model.prefix.rpartition("/")[0]
        keys = [key for key in shelf.index() if key.startswith(f"{model.prefix}/")]
        group.files = {f"{folder}/{x.removeprefix(above).lstrip('/')}": shelf.read(x) for x in keys}
    return group
