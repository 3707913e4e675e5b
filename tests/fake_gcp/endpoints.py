"""Vertex AI's models and endpoints, and what Cloud Logging has of them."""

import re

from fake_cloud.serving import Group, Serving
from fake_cloud.stand_in import SHORT_WHILE
from fake_gcp.discovery import api_named, seconds_in
from fake_gcp.faults import insist, only
from fake_gcp.listing import check_labels, filtered, if_any
from fake_gcp.metadata import Resident
from fake_gcp.project import VERTEX_AGENT, serves
from fake_gcp.vertex import Vertex
from fake_gcp.vertex_rules import check_machine

PREDICTION = re.compile(r"/aiplatform/v1/(.+):streamRawPredict")
SCALING = ("minReplicaCount", "maxReplicaCount", "autoscalingMetricSpecs")


class Endpoints(Serving, Vertex):
    """`models` and `endpoints` hold the JSON of each, by its path."""

    def __init__(self):
        super().__init__()
        self.models, self.endpoints = {}, {}
        self._deployed = {}  # The latest `Group` of each deployed model, by its id.
        self._serving_operations = {}

    def _leftovers(self):
        return [*super()._leftovers(), *self.models, *self.endpoints]

    def _begin_on(self, path, finish=lambda: None, is_ready=lambda: True):
        """`finish` may give the message of an error."""
        name = f"{path}/operations/{self._new_number()}"
        operation = self._serving_operations[name] = {"name": name}

        def end():
            self._lock.wait_for(lambda: is_ready() or self._is_closing)
            trouble = finish()
            operation.update(
                {"error": {"code": 9, "message": trouble}} if trouble else {}, done=True
            )

        self._later(SHORT_WHILE, end)
        return dict(operation)

    @serves("aiplatform.operations.get", needs=None)
    def _get_serving_operation(self, call):
        return self._serving_operations[call["name"]]

    @serves("aiplatform.operations.list", needs=None)
    def _list_serving_operations(self, call):
        start, known = f"{call['name']}/operations/", self._serving_operations
        return if_any("operations", [known[name] for name in known if name.startswith(start)])

    @serves("aiplatform.models.upload")
    def _upload_model(self, call):
        model, path = call.body["model"], f"{call['parent']}/models/{call.body['modelId']}"
        only(model, "artifactUri containerSpec displayName labels")
        check_labels(model["labels"])
        insist(re.fullmatch(r"[a-z_][a-z0-9_-]{0,62}", call.body["modelId"]), "Invalid model ID.")
        insist(path not in self.models, "The Model already exists.", 409)
        if uri := model.get("artifactUri"):
            bucket, prefix = self._locate(uri)
            insist(any(x.startswith(prefix) for x in bucket.index), "There are no files there.")
        self.models[path] = model | {"name": path}
        return self._begin_on(path)

    @serves("aiplatform.models.get")
    def _get_model(self, call):
        return _found(self.models, call["name"])

    @serves("aiplatform.models.list")
    def _list_models(self, call):
        return if_any(
            "models", filtered(self.models.values(), call["filter"], {"labels": "labels"})
        )

    @serves("aiplatform.models.delete")
    def _delete_model(self, call):
        path = _found(self.models, call["name"])["name"]
        used = [x["model"] for each in self.endpoints.values() for x in each["deployedModels"]]
        insist(path not in used, "The Model is deployed.", code="FAILED_PRECONDITION")
        del self.models[path]
        return self._begin_on(call["name"].partition("/models/")[0])

    @serves("aiplatform.endpoints.create")
    def _create_endpoint(self, call):
        only(call.body, "displayName labels")
        check_labels(call.body["labels"])
        path = f"{call['parent']}/endpoints/{call['endpointId']}"
        insist(path not in self.endpoints, "The Endpoint already exists.", 409)
        self.endpoints[path] = call.body | {"name": path, "deployedModels": [], "trafficSplit": {}}
        return self._begin_on(path)

    @serves("aiplatform.endpoints.get")
    def _get_endpoint(self, call):
        return _found(self.endpoints, call["name"])

    @serves("aiplatform.endpoints.list")
    def _list_endpoints(self, call):
        here = [x for path, x in self.endpoints.items() if path.startswith(f"{call['parent']}/")]
        return if_any("endpoints", here)

    @serves("aiplatform.endpoints.patch")
    def _patch_endpoint(self, call):
        assert call["updateMask"] == "trafficSplit", "only traffic is modelled"
        endpoint = _found(self.endpoints, call["name"])
        endpoint["trafficSplit"] = _split(call.body["trafficSplit"], _by_id(endpoint))
        return endpoint

    @serves("aiplatform.endpoints.delete")
    def _delete_endpoint(self, call):
        is_empty = not _found(self.endpoints, call["name"])["deployedModels"]
        insist(is_empty, "The Endpoint has deployed models.", code="FAILED_PRECONDITION")
        del self.endpoints[call["name"]]
        return self._begin_on(call["name"].partition("/endpoints/")[0])

    @serves("aiplatform.endpoints.deployModel")
    def _deploy_model(self, call):
        endpoint, asked = _found(self.endpoints, call["endpoint"]), call.body["deployedModel"]
        own, model = asked["id"], _found(self.models, asked["model"])
        insist(re.fullmatch(r"\d{1,10}", own) and own not in _by_id(endpoint), "Invalid ID.")
        assert own not in self._deployed or self._deployed[own].trouble is not None, (
            "deployed twice"
        )
        check_machine(asked["dedicatedResources"]["machineSpec"])
        split = {own if x == "0" else x: y for x, y in call.body.get("trafficSplit", {}).items()}
        split = split and _split(split, [own, *_by_id(endpoint)])
        group = self._deployed[own] = self._start_group(self._group_for(asked, model))

        def finish():
            if group.trouble != "":
                return "Model server exited unexpectedly. Model server logs can be found at ..."
            endpoint["deployedModels"].append(asked)
            endpoint["trafficSplit"] = split or endpoint["trafficSplit"]
            return None

        return self._begin_on(endpoint["name"], finish, lambda: group.trouble is not None)

    @serves("aiplatform.endpoints.mutateDeployedModel")
    def _mutate_deployed_model(self, call):
        endpoint, asked = _found(self.endpoints, call["endpoint"]), call.body["deployedModel"]
        held = _found(_by_id(endpoint), asked["id"])["dedicatedResources"]
        for path in call.body["updateMask"].split(","):
            name = path.removeprefix("dedicatedResources.")
            insist(name in SCALING, f"{path} cannot be changed.")
            held[name] = asked["dedicatedResources"].get(name, [])
        return self._begin_on(endpoint["name"])

    @serves("aiplatform.endpoints.undeployModel")
    def _undeploy_model(self, call):
        endpoint, own = _found(self.endpoints, call["endpoint"]), call.body["deployedModelId"]
        deployed = _found(_by_id(endpoint), own)
        rest = set(_by_id(endpoint)) - {own}
        split = call.body.get("trafficSplit") or endpoint["trafficSplit"]
        endpoint["trafficSplit"] = (
            _split({x: y for x, y in split.items() if x != own}, rest) if rest else {}
        )
        endpoint["deployedModels"].remove(deployed)
        self._deployed[own].is_ended = True
        return self._begin_on(endpoint["name"])

    @serves("logging.entries.list", needs="logging.logEntries.list")
    def _list_entries(self, call):
        assert call.body["orderBy"] == "timestamp desc"
        group = self._deployed.get(re.search(r'deployed_model_id="(\d+)"', call.body["filter"])[1])
        entries = [
            {"jsonPayload": {"message": line}, "labels": {"replica_id": replica}}
            for replica, lines in (group.logs() if group else {}).items()
            for line in reversed(lines)
        ]
        return if_any("entries", entries[: call.body["pageSize"]])

    def _stream_raw_predict(self, request):
        method, named = api_named("aiplatform").route(
            "POST", request.path.removeprefix("/aiplatform/")
        )
        self._authenticate(request, method)
        split = _found(self.endpoints, named["endpoint"])["trafficSplit"]
        return self._predict({self._deployed[own]: share for own, share in split.items()}, request)

    def _group_for(self, deployed, model):
        spec = model["containerSpec"]
        port = spec["ports"][0]["containerPort"]

        def give_identity(host):
            self.residents[host.address] = Resident(deployed.get("serviceAccount", VERTEX_AGENT))

        return Group(
            spec["imageUri"],
            port,
            spec["healthRoute"],
            spec["predictRoute"],
            seconds_in(spec["deploymentTimeout"]),
            deployed["dedicatedResources"]["minReplicaCount"],
            env={"AIP_HTTP_PORT": str(port), "AIP_STORAGE_URI": model.get("artifactUri", "")},
            on_boot=give_identity,
        )


def _found(things, name):
    insist(name in things, f"{name} is not found.", 404)
    return things[name]


def _by_id(endpoint):
    return {each["id"]: each for each in endpoint["deployedModels"]}


def _split(shares, known):
    insist(set(shares) <= set(known), "The traffic split names a model that is not deployed.")
    insist(sum(shares.values()) == 100, "The traffic split must add up to 100.")
    return shares
