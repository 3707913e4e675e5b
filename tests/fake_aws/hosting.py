"""SageMaker's real-time endpoints, with their autoscaling and their logs."""

import re
import struct
from dataclasses import dataclass, field
from zlib import crc32

from fake_aws.account import ACCOUNT
from fake_aws.ecr import repository_arn
from fake_aws.faults import insist
from fake_aws.listing import page
from fake_aws.policy import checks_access
from fake_aws.quotas import ML_TYPES
from fake_aws.s3 import s3_arn
from fake_aws.sagemaker import SageMaker
from fake_aws.shapes import model_of
from fake_aws.signatures import authenticate
from fake_cloud.server import Reply
from fake_cloud.serving import Group, Serving
from fake_cloud.stand_in import SHORT_WHILE, now

INVOCATION = re.compile(r"/endpoints/([^/]+)/invocations-response-stream")


@dataclass
class Variant:
    group: Group
    weight: float
    count: int


@dataclass
class Endpoint:
    """`groups` are all that it has tried, by the names of their variants."""

    tags: list
    config: str
    status: str = "Creating"
    reason: str | None = None
    variants: dict = field(default_factory=dict)
    groups: dict = field(default_factory=dict)


class Hosting(Serving, SageMaker):
    """`models`, `configs` and `endpoints` are by name, in all regions alike.

    `scalable` holds each target of Application Auto Scaling by its id, with its policy.
    """

    def __init__(self):
        super().__init__()
        self.models, self.configs, self.endpoints, self.scalable = {}, {}, {}, {}

    def create_model(self, caller, region, request):
        name = request["ModelName"]
        _valid(name not in self.models, f"Cannot create already existing model {name}.")
        self._pass_role(caller, request["ExecutionRoleArn"], "sagemaker", asker="sagemaker")
        role = self._role_to_assume(request["ExecutionRoleArn"]).session("SageMaker")
        repository = re.split("[/@]", request["PrimaryContainer"]["Image"], maxsplit=2)[1]
        may_pull = role.may("ecr:BatchGetImage", repository_arn(region, ACCOUNT, repository))
        _valid(may_pull, "The role cannot pull the image.")
        self._files_of(request, region)
        self.models[name] = request
        return {"ModelArn": _arn(region, "model", name)}

    def describe_model(self, _caller, region, parameters):
        name = parameters["ModelName"]
        made = {x: y for x, y in _found(self.models, name, "model").items() if x != "Tags"}
        return made | {"ModelArn": _arn(region, "model", name), "CreationTime": now()}

    def list_models(self, _caller, region, parameters):
        return _listing("Model", "model", self.models, region, parameters)

    def delete_model(self, _caller, _region, parameters):
        _found(self.models, parameters["ModelName"], "model")
        del self.models[parameters["ModelName"]]

    def create_endpoint_config(self, _caller, region, request):
        name = request["EndpointConfigName"]
        _valid(name not in self.configs, f"Cannot create already existing configuration {name}.")
        for variant in request["ProductionVariants"]:
            _found(self.models, variant["ModelName"], "model")
            assert variant["InstanceType"] in (*ML_TYPES, "ml.g6e.xlarge"), variant
        self.configs[name] = request["ProductionVariants"]
        return {"EndpointConfigArn": _arn(region, "endpoint-config", name)}

    def describe_endpoint_config(self, _caller, region, parameters):
        name = parameters["EndpointConfigName"]
        variants = _found(self.configs, name, "endpoint configuration")
        arn = _arn(region, "endpoint-config", name)
        return parameters | {
            "ProductionVariants": variants,
            "EndpointConfigArn": arn,
            "CreationTime": now(),
        }

    def list_endpoint_configs(self, _caller, region, parameters):
        return _listing("EndpointConfig", "endpoint-config", self.configs, region, parameters)

    def delete_endpoint_config(self, _caller, _region, parameters):
        name = parameters["EndpointConfigName"]
        _found(self.configs, name, "endpoint configuration")
        # AWS allows it, but may then lose track of the instances, which go on billing.
        assert all(each.config != name for each in self.endpoints.values()), f"{name} is in use"
        del self.configs[name]

    def create_endpoint(self, _caller, region, request):
        name = request["EndpointName"]
        _valid(name not in self.endpoints, f"Cannot create already existing endpoint {name}.")
        endpoint = Endpoint(request.get("Tags", []), request["EndpointConfigName"])
        self._deploy(endpoint, endpoint.config, region)
        self.endpoints[name] = endpoint
        return {"EndpointArn": _arn(region, "endpoint", name)}

    def update_endpoint(self, _caller, region, request):
        name, config = request["EndpointName"], request["EndpointConfigName"]
        endpoint = self._at_rest(name, "update")
        _valid(endpoint.status == "InService", f"Cannot update failed endpoint {name}.")
        _valid(config != endpoint.config, "Cannot update endpoint with the currently in use one.")
        staying = {each["VariantName"] for each in self.configs.get(config, [])}
        bound = [x for x in set(endpoint.variants) - staying if _id(name, x) in self.scalable]
        _valid(not bound, f"The variant(s) {bound} must be deregistered as scalable targets.")
        self._deploy(endpoint, config, region)
        endpoint.status = "Updating"
        return {"EndpointArn": _arn(region, "endpoint", name)}

    def update_endpoint_weights_and_capacities(self, _caller, region, request):
        endpoint = self._at_rest(request["EndpointName"], "update")
        for change in request["DesiredWeightsAndCapacities"]:
            variant = _found(endpoint.variants, change["VariantName"], "variant")
            variant.weight = change.get("DesiredWeight", variant.weight)
            variant.count = change.get("DesiredInstanceCount", variant.count)
        endpoint.status = "Updating"
        self._later(SHORT_WHILE, lambda: setattr(endpoint, "status", "InService"))
        return {"EndpointArn": _arn(region, "endpoint", request["EndpointName"])}

    def describe_endpoint(self, _caller, region, parameters):
        name = parameters["EndpointName"]
        endpoint = _found(self.endpoints, name, "endpoint")
        facts = self._summary_of(name, region) | {"EndpointConfigName": endpoint.config}
        variants = [
            {"VariantName": own, "CurrentWeight": each.weight}
            | dict.fromkeys(("CurrentInstanceCount", "DesiredInstanceCount"), each.count)
            for own, each in endpoint.variants.items()
        ]
        optional = {"ProductionVariants": variants, "FailureReason": endpoint.reason}
        return facts | {key: value for key, value in optional.items() if value}

    def list_endpoints(self, _caller, region, parameters):
        return page("Endpoints", [self._summary_of(x, region) for x in self.endpoints], parameters)

    def delete_endpoint(self, _caller, _region, parameters):
        endpoint = self._at_rest(parameters["EndpointName"], "delete")
        endpoint.status = "Deleting"
        for each in endpoint.variants.values():
            each.group.is_ended = True
        self._later(SHORT_WHILE, lambda: self.endpoints.pop(parameters["EndpointName"]))

    @checks_access
    def list_tags(self, caller, region, parameters):
        _, is_endpoint, name = parameters["ResourceArn"].partition(":endpoint/")
        if is_endpoint:
            return {"Tags": _found(self.endpoints, name, "endpoint").tags}
        return super().list_tags(caller, region, parameters)

    def register_scalable_target(self, _caller, _region, request):
        _, name, _, variant = request["ResourceId"].split("/")
        _found(self._at_rest(name, "scale").variants, variant, "variant")
        self.scalable.setdefault(request["ResourceId"], {})["target"] = request

    def put_scaling_policy(self, _caller, _region, request):
        self._scalable(request)["policy"] = request
        return {"PolicyARN": "arn:aws:autoscaling:::scalingPolicy"}

    def deregister_scalable_target(self, _caller, _region, request):
        self._scalable(request)
        del self.scalable[request["ResourceId"]]

    def describe_scalable_targets(self, _caller, _region, request):
        found = [self.scalable[x]["target"] for x in request["ResourceIds"] if x in self.scalable]
        more = {"RoleARN": "arn:aws:iam:::role/scaling", "CreationTime": now()}
        return {"ScalableTargets": [each | more for each in found]}

    def describe_scaling_policies(self, _caller, _region, request):
        policy = self.scalable.get(request["ResourceId"], {}).get("policy")
        more = {"PolicyARN": "arn:aws:autoscaling:::scalingPolicy", "CreationTime": now()}
        return {"ScalingPolicies": [policy | more] if policy else []}

    def describe_log_streams(self, _caller, _region, request):
        names = [x for x in self._streams(request) if x.startswith(request["logStreamNamePrefix"])]
        return {"logStreams": [{"logStreamName": each} for each in names]}

    def get_log_events(self, _caller, _region, request):
        lines = self._streams(request)[request["logStreamName"]][-request["limit"] :]
        return {"events": [{"message": each} for each in lines if each]}

    def _invoke(self, request):
        operation = model_of("sagemaker-runtime").operation_model(
            "InvokeEndpointWithResponseStream"
        )
        authenticate(request, operation, self.keys)
        variants = self.endpoints[INVOCATION.fullmatch(request.path)[1]].variants.values()
        reply = self._predict({each.group: each.weight for each in variants}, request)
        if reply.status != 200:
            return Reply(424, f'{{"Message": "Received server error ({reply.status})"}}')
        parts = (reply.body[at : at + 7] for at in range(0, len(reply.body), 7))
        return Reply(200, b"".join(map(event_of, parts)))

    def _scalable(self, request):
        is_there = request["ResourceId"] in self.scalable
        insist(is_there, "ObjectNotFoundException", "No scalable target registered")
        return self.scalable[request["ResourceId"]]

    def _streams(self, request):
        endpoint = self.endpoints.get(
            request["logGroupName"].removeprefix("/aws/sagemaker/Endpoints/")
        )
        insist(endpoint, "ResourceNotFoundException", "The specified log group does not exist.")
        groups = endpoint.groups.items()
        return {f"{x}/{host}": lines for x, group in groups for host, lines in group.logs().items()}

    def _summary_of(self, name, region):
        facts = {"EndpointName": name, "EndpointArn": _arn(region, "endpoint", name)}
        times = dict.fromkeys(("CreationTime", "LastModifiedTime"), now())
        return facts | times | {"EndpointStatus": self.endpoints[name].status}

    def _at_rest(self, name, verb):
        endpoint = _found(self.endpoints, name, "endpoint")
        is_idle = endpoint.status in ("InService", "Failed")
        _valid(is_idle, f"Cannot {verb} in-progress endpoint {name}.")
        return endpoint

    def _files_of(self, model, region):
        """By their paths in the container."""
        if not (source := model["PrimaryContainer"].get("ModelDataSource", {}).get("S3DataSource")):
            return {}
        assert (source["S3DataType"], source["CompressionType"]) == ("S3Prefix", "None")
        name, _, prefix = source["S3Uri"].removeprefix("s3://").partition("/")
        _valid(source["S3Uri"].endswith("/"), "A prefix must end with a forward slash.")
        bucket, role = self.buckets[name], self._entity_at(model["ExecutionRoleArn"]).session("")
        found = {key: each.body for key, each in bucket.objects.items() if key.startswith(prefix)}
        _valid(
            found and bucket.region == region, f"Could not find model data at {source['S3Uri']}."
        )
        may_read = all(role.may("s3:GetObject", s3_arn(name, key)) for key in found)
        assert may_read, f"its role cannot read {source['S3Uri']}"
        assert role.may("s3:ListBucket", s3_arn(name), {"s3:prefix": prefix})
        return {f"/opt/ml/model/{key.removeprefix(prefix)}": body for key, body in found.items()}

    def _deploy(self, endpoint, config, region):
        """Blue and green: a whole new fleet, which takes over only if all of it is healthy."""
        fresh = {}
        for each in _found(self.configs, config, "endpoint configuration"):
            model = _found(self.models, each["ModelName"], "model")
            group = Group(
                model["PrimaryContainer"]["Image"],
                8080,
                "/ping",
                "/invocations",
                each["ContainerStartupHealthCheckTimeoutInSeconds"],
                each["InitialInstanceCount"],
                arguments=("serve",),
                files=self._files_of(model, region),
                on_boot=self.on_boot,
            )
            endpoint.groups[each["VariantName"]] = self._start_group(group)
            fresh[each["VariantName"]] = Variant(group, each["InitialVariantWeight"], group.count)
        self._in_background(self._take_over, endpoint, config, fresh)

    def _take_over(self, endpoint, config, fresh):
        with self._lock:
            groups = [each.group for each in fresh.values()]
            self._lock.wait_for(lambda: self._is_closing or None not in [x.trouble for x in groups])
            failed = [name for name, each in fresh.items() if each.group.trouble != ""]
            for each in (fresh if failed else endpoint.variants).values():
                each.group.is_ended = True
            endpoint.reason = failed and (
                f"The primary container for production variant {failed[0]} did not pass the ping "
                "health check. Please check CloudWatch logs for this endpoint."
            )
            if not failed:
                endpoint.variants, endpoint.config = fresh, config
            endpoint.status = "InService" if endpoint.variants else "Failed"
            self._lock.notify_all()

    def _leftovers(self):
        kinds = {"model": self.models, "config": self.configs, "endpoint": self.endpoints}
        own = [f"{kind} {name}" for kind, names in kinds.items() for name in names]
        return super()._leftovers() + own + list(self.scalable)


def event_of(payload):
    """A PayloadPart, in AWS's event stream encoding."""
    fields = {":event-type": "PayloadPart", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(text)) + text.encode()
        for name, text in fields.items()
    )
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + payload
    return message + struct.pack(">I", crc32(message))


def _valid(condition, message):
    insist(condition, "ValidationException", message)


def _found(things, name, noun):
    _valid(name in things, f'Could not find {noun} "{name}".')
    return things[name]


def _arn(region, kind, name):
    return f"arn:aws:sagemaker:{region}:{ACCOUNT}:{kind}/{name}"


def _id(endpoint, variant):
    return f"endpoint/{endpoint}/variant/{variant}"


def _listing(noun, kind, things, region, parameters):
    found = [
        {f"{noun}Name": name, f"{noun}Arn": _arn(region, kind, name), "CreationTime": now()}
        for name in things
        if parameters["NameContains"] in name
    ]
    return page(f"{noun}s", found, parameters)
