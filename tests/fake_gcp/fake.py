"""The stand-in as a whole: it takes each request to its service, or to a scripted fault."""

import json
import re
from contextlib import ExitStack

import httplib2
from google.oauth2.credentials import Credentials
from google_auth_httplib2 import AuthorizedHttp
from googleapiclient.discovery import build_from_document

from fake_cloud.server import Reply
from fake_gcp.artifacts import Artifacts
from fake_gcp.billing import Billing
from fake_gcp.discovery import VERSIONS, api_named
from fake_gcp.endpoints import PREDICTION, Endpoints
from fake_gcp.faults import RefusalError, insist, json_reply, only
from fake_gcp.gke import Gke
from fake_gcp.groups import Groups
from fake_gcp.images import Images
from fake_gcp.listing import selected
from fake_gcp.metadata import is_metadata
from fake_gcp.oauth import TOKEN_PATHS, Oauth, read_form
from fake_gcp.objects import split_upload
from fake_gcp.project import NUMBER, PROJECT, Call, endpoint_variables
from fake_gcp.resource_manager import ResourceManager
from testbed.commands import scratch_folder, write_file

# Any other parameter of a query is a violation, even if the discovery document has it.
MODELLED_QUERY = """
    alt currencyCode delimiter destinationPredefinedAcl endpointId fields filter forceCreate
    generation ifGenerationMatch maxResults name optionsRequestedPolicyVersion pageSize pageToken
    permissions port predefinedAcl prefix prettyPrint project projection queryPath readMask
    repositoryId requestId returnPartialSuccess sourceGeneration start startOffset updateMask
    uploadType variableKey versions view
"""

# A new service is a subclass of `Project` with methods marked by `serves`, and goes here.
SERVICES = (
    Artifacts,
    Billing,
    Endpoints,
    Gke,
    Images,
    Groups,
    ResourceManager,
    Oauth,
)


class FakeGcp(*SERVICES):
    """Every service of the project "proj", at `url`.

    With a `bed`, instances and jobs run on its hosts. `StandIn` tells of `url` and `close`.

    An action is a collection and a verb, such as "instances.bulkInsert". Resource Manager's begin
    with "cloudresourcemanager.", and tokens come from "oauth2.token" and "sts.token". `calls` holds
    each `Call` that had a good token. `faults` holds, by action or by (action, zone or region),
    what its next calls get: a `RefusalError`, an `OperationError`, the text of a body, `LOST_REPLY`
    or a `Hold`. The actions in `outage` get status 503. Each service's class tells of its controls.
    """

    def __init__(self, bed=None):
        super().__init__()
        self._handlers = {
            method: (getattr(self, name), permission)
            for name in dir(type(self))
            for method, permission in getattr(getattr(type(self), name), "permissions", {}).items()
        }
        self._cleanup = ExitStack()
        self._cleanup.callback(self._close_store)
        self._folder = self._cleanup.enter_context(scratch_folder())
        self._serve(bed)
        self._in_background(self._keep_time)

    def close(self):
        with self._cleanup:
            super().close()

    def env(self, permissions=None):
        """The variables of a caller, `USER`, with a key. By default it may do anything."""
        email = self.add_account("user", ["*"] if permissions is None else permissions)
        key = write_file(self._folder / "key.json", json.dumps(self.key_credentials(email)))
        return endpoint_variables(self.url) | {
            "GOOGLE_APPLICATION_CREDENTIALS": str(key),
            "GOOGLE_CLOUD_PROJECT": PROJECT,
            "CLOUDSDK_CONFIG": str(self._folder / "gcloud"),
            "MUSTER_CHECKIP_URL": f"{self.url}/checkip",
        }

    def client(self, api, permissions=("*",), credentials=None):
        """Google's own client for the test's process, as "tester" unless it has `credentials`."""
        if not credentials:
            credentials = Credentials(self.issue_token(self.add_account("tester", permissions)))
        document = api_named(api).document
        root = f"{self.local_url}/" + ("" if document["servicePath"] else f"{api}/")
        link = httplib2.Http(proxy_info=None)
        link.redirect_codes -= {308}  # A resumable upload's way to ask for more.
        # The client adds to the document that it is given.
        text = json.dumps(document | {"rootUrl": root, "mtlsRootUrl": root})
        return build_from_document(text, http=AuthorizedHttp(credentials, link, ()))

    def made(self, action):
        """Each `Call` of that action, refused or not."""
        return [call for call in self.calls if call.action == action]

    def _respond(self, request):
        if is_metadata(request):
            return self._tell_metadata(request), None
        _, name, *_ = re.sub(r"^/(upload|download)(?=/storage/)", "", request.path).split("/")
        call = Call("", None, None, {}, {}, request=request)
        try:
            if request.path in TOKEN_PATHS:
                call.action, call.body = TOKEN_PATHS[request.path], read_form(request)
                reply = self._admit(call) or self._grant(call)
            elif PREDICTION.fullmatch(request.path):
                reply = self._stream_raw_predict(request)
            elif name == "storage" and "upload_id" in request.query:
                reply = self._continue_upload(request)
            else:
                reply = self._call_api(api_named(name), call)
        except RefusalError as refusal:
            reply = refusal.reply(name)
        return reply, call.fault

    def _admit(self, call):
        """Records the call, and gives the reply that is scripted for it, if any."""
        self.calls.append(call)
        insist(call.action not in self.outage, "The service is currently unavailable.", 503)
        place = call.place
        if place in self._zones() and not self.faults.get((call.action, place)):
            place = place[:-2]
        call.fault = self._next_fault(call.action, place)
        if isinstance(call.fault, RefusalError):
            raise call.fault
        return Reply(200, call.fault) if isinstance(call.fault, str) else None

    def _call_api(self, api, call):
        method = _read_call(api, call)
        name = ".".join([api.name, *method["id"].split(".")[-2:]])
        assert name in self._handlers, f"{method['id']} is not modelled"
        handler, permission = self._handlers[name]
        call.action = name if api.name == "cloudresourcemanager" else name.partition(".")[2]
        call.caller = self._authenticate(call.request, method)
        if scripted := self._admit(call):
            return scripted
        self._check_project(api, call)
        if permission:
            self._need(call, permission)
        is_change = api.name == "compute" and "requestId" in method["parameters"]
        result = self._change(call, handler) if is_change else handler(call)
        if isinstance(result, Reply):
            return result
        api.check_reply(method, result)
        return json_reply(selected(result, call.parameters.get("fields", "")))

    def _check_project(self, api, call):
        if payer := call.request.headers.get("x-goog-user-project"):
            may_use = self._may(call.caller, "serviceusage.services.use")
            message = f"Caller does not have required permission to use project {payer}."
            insist(
                payer in (PROJECT, NUMBER) and may_use, message, 403, cause="USER_PROJECT_DENIED"
            )
        message = f"{api.document['title']} has not been used in project {NUMBER} or is disabled."
        is_enabled = api.name not in self.disabled
        insist(is_enabled, message, 403, "accessNotConfigured", cause="SERVICE_DISABLED")
        named = re.match(r"(?:\w+/)?projects/([^/:]+)", call.path)
        project = named[1] if named else call.parameters.get("project", PROJECT)
        is_shared = call.action.startswith(("images.", "serviceAccounts."))
        message = f"Permission denied on resource project {project}."
        insist(project in (PROJECT, NUMBER) or is_shared, message, 403, cause="CONSUMER_INVALID")
        if call.place and api.name == "compute":
            kind, known = ("zone", self._zones()) if "zone" in call.parameters else ("region", None)
            message = f"Invalid value for field '{kind}': '{call.place}'. Unknown {kind}."
            insist(call.place in (known or self.regions), message)


def _read_call(api, call):
    """Fills in the call from its request, and gives its method."""
    request = call.request
    root = f"/{api.name}/" + (f"{VERSIONS[api.name]}/" if api.document["servicePath"] else "")
    media, is_below, call.path = request.path.partition(root)
    assert is_below, f"the path does not start with {root}"
    method, in_path = api.route(request.method, call.path)
    query = api.read_query(method, request.query_text)
    only(query, MODELLED_QUERY)
    call.parameters = in_path | query
    text = request.body
    if media == "/upload":
        assert method.get("supportsMediaUpload"), f"{method['id']} takes no upload"
        text = split_upload(request)[0]
    elif text:
        kind = request.headers.get("content-type", "")
        assert kind.startswith("application/json"), f"the body is sent as {kind!r}"
    call.body = (json.loads(text, object_pairs_hook=_without_repeats) if text else None) or {}
    if text or media != "/upload":
        api.check_request(method, call.body)
    if place := re.search(r"projects/[^/]+/(?:zones|regions|locations)/([^/]+)", call.path):
        call.place = place[1]
    return method


def _without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), f"a field is given twice: {pairs}"
    return dict(pairs)
