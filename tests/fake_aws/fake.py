"""The stand-in as a whole: it takes each request to its service, or to a scripted fault."""

from dataclasses import dataclass

from botocore import xform_name
from botocore.config import Config

from fake_aws import s3_wire, wire
from fake_aws.account import key_variables
from fake_aws.faults import RefusalError, insist
from fake_aws.hosting import INVOCATION, Hosting
from fake_aws.metadata import Metadata, is_metadata
from fake_aws.prices import Prices
from fake_aws.s3_buckets import S3Buckets
from fake_aws.shapes import session
from fake_aws.signatures import authenticate


@dataclass(frozen=True)
class Call:
    """`caller` is the name of a user or of a role, and `host` is the Host header."""

    action: str
    caller: str | None
    region: str | None
    host: str
    parameters: dict


class FakeAws(Metadata, Hosting, Prices, S3Buckets):
    """Every service, at `url`, which also serves as an HTTP proxy to itself.

    With a `bed`, instances and jobs run on its hosts. `StandIn` tells of `url` and `close`.

    `calls` holds each `Call` that was well signed. `faults` holds, by action or by (action,
    region), what its next calls get: a `RefusalError`, the text of a body, `LOST_REPLY` or a
    `Hold`. The actions in `outage` get status 503. Each service's class tells of its own controls.
    """

    def __init__(self, tls=None, bed=None):
        super().__init__()
        self._serve(bed, tls)

    def env(self, policy=None):
        """The variables of a caller, "user", with fresh keys that `policy` limits."""
        return key_variables(self.issue_keys("user", policy=policy)) | {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self, service, region="us-east-1", policy=None):
        """A boto3 client for the test's own process, as "tester". It never retries."""
        keys = key_variables(self.issue_keys("tester", policy=policy))
        return session().create_client(
            service,
            "us-east-1" if service == "iam" else region,
            endpoint_url=self.local_url,
            config=Config(proxies={}, retries={"total_max_attempts": 1}),
            **{name.lower(): value for name, value in keys.items()},
        )

    def made(self, action):
        """The parameters of each call of that action, refused or not."""
        return [call.parameters for call in self.calls if call.action == action]

    def _respond(self, request):
        if is_metadata(request):
            return self._tell_metadata(request), None
        if INVOCATION.fullmatch(request.path):
            return self._invoke(request), None
        is_s3 = request.method != "POST" or "/s3/aws4" in request.headers.get("authorization", "")
        protocol = s3_wire if is_s3 else wire
        operation, parameters = protocol.read_request(request)
        action, caller, region, fault = operation.name, None, None, None
        try:
            if action != "AssumeRoleWithWebIdentity":
                caller, region = authenticate(request, operation, self.keys)
            name = caller and caller.name
            self.calls.append(Call(action, name, region, request.headers["host"], parameters))
            insist(action not in self.outage, "ServiceUnavailable", "Please try again.", 503)
            fault = self._next_fault(action, region)
            if isinstance(fault, str):
                return wire.Reply(200, fault), fault
            if isinstance(fault, RefusalError):
                raise fault
            result = self._perform(operation, caller, region, parameters)
            reply = protocol.write_reply(operation, result or {})
        except RefusalError as refusal:
            reply = protocol.write_error(operation, refusal)
        if is_s3 and (bucket := self.buckets.get(parameters.get("Bucket"))):
            reply.headers["x-amz-bucket-region"] = bucket.region
        return reply, fault

    def _perform(self, operation, caller, region, parameters):
        method = getattr(self, xform_name(operation.name), None)
        assert method, f"{operation.name} is not modelled"
        assert not parameters.get("DryRun"), "DryRun is not modelled"
        if not hasattr(method, "checks_access"):
            caller.need(f"{operation.service_model.signing_name}:{operation.name}")
        return method(caller, region, parameters)
