"""The metadata services: IMDSv2, and the one that gives a container its keys."""

import json

from fake_aws.ec2_images import Ec2Images
from fake_aws.instance import shows_tags
from fake_cloud.guest import POWER_OFF_PATH
from fake_cloud.server import Reply

ROLES = "iam/security-credentials/"
TTL = "x-aws-ec2-metadata-token-ttl-seconds"


def is_metadata(request):
    is_known = request.path in ("/checkip", "/container", POWER_OFF_PATH)
    return is_known or request.path.startswith("/latest/")


class Metadata(Ec2Images):
    """A caller that is no instance is told of a role "trainer", which may do anything."""

    def _tell_metadata(self, request):
        headers = request.headers
        found = (each for each in self.instances if each.private_address == request.source)
        instance = next(found, None)
        options = instance.request.get("MetadataOptions", {}) if instance else {}
        token = f"session-{request.source}"
        match request.method, request.path:
            case "GET", "/checkip":
                return Reply(200, f"{request.source}\n")
            case "GET", "/container":
                owner = f"container with {headers.get('authorization')}"
                return Reply(200, _keys_text(self.issue_keys(owner)))
            case "PUT", path if path == POWER_OFF_PATH:
                self._power_off(instance)
                return Reply(200)
            case _ if options.get("HttpEndpoint") == "disabled":
                return Reply(403)
            case "PUT", "/latest/api/token":
                assert 1 <= int(headers[TTL]) <= 21600
                return Reply(200, token, {TTL: headers[TTL]})
        assert request.method == "GET", request
        if headers.get("x-aws-ec2-metadata-token") != token:
            return Reply(401)
        path = request.path.removeprefix("/latest/meta-data/")
        text = self._fact_of(instance, path) if instance else self._fact_of_stranger(path)
        return Reply(404, "404 - Not Found") if text is None else Reply(200, text)

    def _fact_of_stranger(self, path):
        assert path in (ROLES, f"{ROLES}trainer"), path
        return "trainer" if path == ROLES else _keys_text(self.issue_keys("instance"))

    def _fact_of(self, instance, path):
        if path.startswith(ROLES.rstrip("/")):
            role = instance.profile and instance.profile.role
            if not role or not role.trusts("ec2.amazonaws.com"):
                return None
            if path == ROLES + role.name:
                return _keys_text(self._keys_for(role.session(instance.id)))
            return None if path[len(ROLES) :] else role.name
        if path.startswith("tags/instance"):
            if not shows_tags(instance.request):
                return None
            key = path[len("tags/instance/") :]
            return instance.tags.get(key) if key else "\n".join(instance.tags)
        return {
            "ami-launch-index": str(instance.facts["AmiLaunchIndex"]),
            "instance-id": instance.id,
            "instance-life-cycle": instance.market or "on-demand",
            "instance-type": instance.type.name,
            "local-ipv4": instance.private_address,
            "placement/availability-zone": instance.zone,
            "placement/region": instance.region,
            "public-ipv4": instance.public_address,
            "spot/instance-action": instance.notice and json.dumps(instance.notice),
        }[path]


def _keys_text(keys):
    keys["Token"] = keys.pop("SessionToken")
    return json.dumps(
        {"Code": "Success", "Type": "AWS-HMAC"} | keys, indent=2, separators=(",", " : ")
    )
