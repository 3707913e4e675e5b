"""The stand-in as a whole: it takes each request to its service, or to a scripted fault."""

import json
import re
from contextlib import ExitStack

from fake_azure.blobs import Blobs
from fake_azure.endpoints import SCORING_PATH, Endpoints
from fake_azure.entra import MANAGEMENT, openid_configuration, read_form
from fake_azure.faults import RefusalError, insist, json_reply, only
from fake_azure.groups import Groups
from fake_azure.images import Images
from fake_azure.jobs import HISTORY_PATH
from fake_azure.logins import Logins
from fake_azure.metadata import is_metadata
from fake_azure.prices import PRICES_PATH, Prices
from fake_azure.registries import Registries
from fake_azure.routes import RESOURCES, target_of
from fake_azure.schemas import check_body
from fake_azure.subscription import HOME, Call, endpoint_variables, is_within, squeezed
from fake_azure.workflows import Workflows
from fake_azure.workspaces import DISCOVERY_PATH
from fake_cloud.server import Reply
from testbed.commands import scratch_folder

# A new service is a subclass of `Subscription` with methods marked by `serves`, and goes here.
SERVICES = (Endpoints, Logins, Blobs, Workflows, Images, Registries, Groups, Prices)


class FakeAzure(*SERVICES):
    """Every service of one subscription, at `url`.

    With a `bed`, instances and jobs run on its hosts. `StandIn` tells of `url` and `close`.

    An action is a type of resource and a verb, such as "virtualMachineScaleSets.put", "jobs.list"
    or "jobs.cancel". Outside Resource Manager there are "oauth2.token", "identity.token",
    "prices.list", "runs.details" and "blobs.put" with its like. `calls` holds each `Call`, but for
    those to Resource Manager with a bad token. `faults` holds, by action or by (action, region),
    what its next calls get: a `RefusalError`, an `OperationError`, the text of a body, `LOST_REPLY`
    or a `Hold`. The actions in `outage` get status 503. Each service's class tells of its controls.
    """

    def __init__(self, bed=None):
        super().__init__()
        self._routes = {
            (route.method, route.shape): (route, getattr(self, name))
            for name in dir(type(self))
            for route in getattr(getattr(type(self), name), "routes", ())
        }
        self._cleanup = ExitStack()
        self._cleanup.callback(lambda: self._forget(self.all("containers")))
        self._folder = self._cleanup.enter_context(scratch_folder())
        self._serve(bed)
        self._in_background(self._keep_time)

    def close(self):
        with self._cleanup:
            super().close()

    def env(self, permissions=None, login="secret"):
        """The variables of the caller "user", with `permissions` as `add_user` takes them.

        `login` is one of `LOGINS`.
        """
        with self._lock:
            own = self._log_in(self.add_user("user", permissions), login, self._folder)
        return endpoint_variables(self.url) | own | {"MUSTER_CHECKIP_URL": f"{self.url}/checkip"}

    def client(self, api, permissions=None, credential=None):
        """Microsoft's own client for the test's process, as "tester" unless it has a `credential`.

        `api` is "compute", "ml", "network", "resource" or "storage".
        """
        from fake_azure import clients  # Most tests can do without the second that this takes.

        if not credential:
            credential = clients.credential_of(self.local_url, self.add_user("tester", permissions))
        return clients.make_client(self.local_url, api, credential)

    def made(self, action):
        """Each `Call` of that action, refused or not."""
        return [call for call in self.calls if call.action == action]

    def _respond(self, request):
        call, path = Call(request), request.path
        if is_metadata(request):
            return self._tell_metadata(call), call.fault
        if path.startswith(SCORING_PATH):
            return self._score(request), None
        if path == DISCOVERY_PATH:
            return json_reply({"api": call.root, "history": call.root}), None
        if path.endswith("/v2.0/.well-known/openid-configuration"):
            return openid_configuration(call), None
        if re.fullmatch(r"/[^/]+/oauth2/v2\.0/token", path):
            serve, word = self._call_entra, RefusalError.oauth_reply
        elif path == PRICES_PATH:
            serve, word = self._call_prices, RefusalError.reply
        elif path.startswith(HISTORY_PATH):
            serve, word = self._tell_history, RefusalError.reply
        elif is_within("/" + path.lstrip("/"), "/subscriptions"):
            serve, word = self._call_manager, RefusalError.reply
        else:
            assert re.match(r"/[a-z0-9]{3,24}(/|$)", path), "that path is not modelled"
            serve, word = self._call_blobs, RefusalError.blob_reply
        try:
            return serve(call), call.fault
        except RefusalError as refusal:
            return word(refusal), call.fault

    def _admit(self, call):
        """Records the call, and gives the reply that is scripted for it, if any."""
        self.calls.append(call)
        insist(call.action not in self.outage, "ServiceUnavailable", "It is unavailable.", 503)
        call.fault = self._next_fault(call.action, call.place)
        if isinstance(call.fault, RefusalError):
            raise call.fault
        return Reply(200, call.fault) if isinstance(call.fault, str) else None

    def _call_entra(self, call):
        call.action, call.body = "oauth2.token", read_form(call.request)
        return self._admit(call) or self._grant(call)

    def _call_prices(self, call):
        call.action = "prices.list"
        return self._admit(call) or self._list_prices(call)

    def _call_manager(self, call):
        handler = self._read_call(call)
        self._authenticate(call, MANAGEMENT)
        if scripted := self._admit(call):
            return scripted
        is_ours = is_within(call.id, HOME) or not (call.target.scope or call.target.names)
        is_ours = is_ours or is_within(call.target.scope, HOME)
        insist(is_ours, "SubscriptionNotFound", "The subscription could not be found.", 404)
        if call.route.needs:
            self._need(call, call.route.needs, call.id)
        self._check_surroundings(call)
        result = handler(call)
        return result if isinstance(result, Reply) else json_reply(result)

    def _read_call(self, call):
        """Fills in the call from its request, and gives its handler."""
        request, call.target = call.request, target_of(call.request.path)
        key = request.method, call.target.shape
        assert key in self._routes, f"{' '.join(key)} is not modelled"
        route, handler = self._routes[key]
        call.route, call.action = route, route.action
        version = call.query.get("api-version")
        assert version in route.versions, f"the api-version is {version}, not {route.versions[0]}"
        only(call.query, f"api-version $skipToken {route.query}")
        if request.body:
            kind = request.headers.get("content-type", "")
            assert kind.startswith("application/json"), f"the body is sent as {kind!r}"
            call.body = json.loads(request.body, object_pairs_hook=_without_repeats)
        elif request.method in ("PUT", "POST"):
            assert "content-length" in request.headers, "Azure answers 411 to a body with no length"
        if request.method == "PUT":
            check_body(route.kind, call.body)
        call.place = self._place_of(call)
        return handler

    def _place_of(self, call):
        named = re.search(r"/locations/([^/]+)", call.request.path)
        if text := (named[1] if named else call.body.get("location")):
            return squeezed(text)
        around = [x for x in self.resources.values() if x.location and is_within(call.id, x.id)]
        return max(around, key=lambda each: len(each.id)).location if around else None

    def _check_surroundings(self, call):
        """What the path leads through must exist, and for a PUT, be fit to take something new."""
        target, is_put = call.target, call.request.method == "PUT"
        group = re.match(r"(?i)(/subscriptions/[^/]+/resourcegroups/[^/]+)(/?)", call.request.path)
        if group and (group[2] or (is_put and group[1].lower() in self.resources)):
            is_going = self._find(group[1]).state == "Deleting"
            message = (
                "The resource group is in deprovisioning state and cannot perform this operation."
            )
            insist(not (is_put and is_going), "ResourceGroupBeingDeleted", message, 409)
        if "/providers/" in target.scope:
            self._find(target.scope)
        if group and call.route.namespace != RESOURCES and len(target.words) > 2:
            self._find(target.id_of(1))
        message = f"The subscription is not registered to use namespace '{call.route.namespace}'."
        is_registered = call.route.namespace not in self.unregistered
        insist(is_registered or not is_put, "MissingSubscriptionRegistration", message, 409)


def _without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), f"a field is given twice: {pairs}"
    return dict(pairs)
