"""Google's discovery documents: which method a request is for, and what it may hold."""

import json
import re
from datetime import datetime
from functools import cache
from urllib.parse import parse_qsl, unquote

from googleapiclient.discovery_cache import get_static_doc

VERSIONS = {
    "aiplatform": "v1",
    "artifactregistry": "v1",
    "cloudbilling": "v1",
    "cloudresourcemanager": "v1",
    "compute": "v1",
    "container": "v1",
    "iamcredentials": "v1",
    "logging": "v2",
    "serviceusage": "v1beta1",
    "storage": "v1",
}
TYPES = {
    "any": object,
    "array": list,
    "boolean": bool,
    "integer": int,
    "number": (int, float),
    "object": dict,
    "string": str,
}
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[-+]\d\d:\d\d)"
FORMATS = {
    "byte": r"[-_+/A-Za-z0-9]*={0,2}",
    "date-time": TIME,
    "google-datetime": TIME,
    "google-duration": r"-?\d+(\.\d{1,9})?s",
    "int32": r"-?\d{1,10}",
    "int64": r"-?\d{1,19}",
    "uint32": r"\d{1,10}",
    "uint64": r"\d{1,20}",
}
OUTPUT_ONLY = re.compile(r"\[?output only", re.IGNORECASE)


class Api:
    def __init__(self, name):
        self.name = name
        self.document = json.loads(get_static_doc(name, VERSIONS[name]))
        self._routes = {}  # By verb and number of segments.
        for method in _methods_in(self.document):
            segments = method.get("flatPath", method["path"]).split("/")
            self._routes.setdefault((method["httpMethod"], len(segments)), []).append(
                (segments, method)
            )

    def route(self, verb, path):
        """The method for a path below the API's own, and the parameters in that path."""
        given = path.split("/")
        fitting = [
            (sum("{" not in each for each in segments), method)
            for segments, method in self._routes.get((verb, len(given)), [])
            if all(map(self._fits, segments, given))
        ]
        assert fitting, f"{self.name} has no method {verb} {path}"
        method = max(fitting, key=lambda pair: pair[0])[1]
        pattern = re.sub(r"\{\+(\w+)\}", r"(?P<\1>.+)", method["path"])
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)
        found = {}
        for name, text in re.fullmatch(pattern, path).groupdict().items():
            found[name] = text if f"{{+{name}}}" in method["path"] else unquote(text)
            _check_text(found[name], method["parameters"][name], name)
        return method, found

    def _fits(self, segment, given):
        if "{" not in segment:
            return segment == given
        custom_verb = segment.partition("}")[2]
        if self.document["servicePath"]:  # The older APIs have no custom verbs.
            return bool(given)
        return given.endswith(custom_verb) if custom_verb else bool(given) and ":" not in given

    def read_query(self, method, text):
        """A parameter that may be repeated is a list, and any other is text."""
        own = method.get("parameters", {})
        known = self.document["parameters"] | {
            name: schema for name, schema in own.items() if schema["location"] == "query"
        }
        if method["id"].endswith(".aggregatedList"):
            # Compute Engine's reference has it, though not every revision of the document does.
            known.setdefault("returnPartialSuccess", {"type": "boolean"})
        query = {}
        for name, value in parse_qsl(text, keep_blank_values=True):
            assert name in known, f"{method['id']} has no parameter {name}"
            if (name, value) != ("alt", "media") or not method.get("supportsMediaDownload"):
                _check_text(value, known[name], name)
            if known[name].get("repeated"):
                query.setdefault(name, []).append(value)
            else:
                assert name not in query, f"{name} is given twice"
                query[name] = value
        missing = [name for name in known if known[name].get("required") and name not in query]
        assert not missing, f"{method['id']} requires {missing}"
        return query

    def check_request(self, method, body):
        if "request" in method:
            self._check(body, method["request"], method["request"]["$ref"], method["id"])
        else:
            assert not body, f"{method['id']} takes no body"

    def check_reply(self, method, body):
        self._check(body, method["response"], method["response"]["$ref"], None)

    def _check(self, value, schema, where, request_to):
        schema = self.document["schemas"][schema["$ref"]] if "$ref" in schema else schema
        kind = schema["type"]
        is_right = isinstance(value, TYPES[kind])
        assert is_right, f"{where} must be of the type {kind}: {value!r}"
        if isinstance(value, bool):
            assert kind in ("boolean", "any"), f"{where} must be of the type {kind}: {value!r}"
        elif kind in ("string", "integer"):
            _check_text(str(value), schema, where)
        elif kind == "array":
            for index, item in enumerate(value):
                self._check(item, schema["items"], f"{where}[{index}]", request_to)
        elif kind == "object":
            self._check_fields(value, schema, where, request_to)

    def _check_fields(self, value, schema, where, request_to):
        fields = schema.get("properties", {})
        for name, item in value.items():
            field = fields.get(name, schema.get("additionalProperties"))
            assert field, f"{where} has no field {name}"
            is_output = field.get("readOnly") or OUTPUT_ONLY.match(field.get("description", ""))
            assert not (request_to and is_output), f"{where}.{name} is read-only"
            self._check(item, field, f"{where}.{name}", request_to)
        for name, field in fields.items() if request_to else ():
            if request_to.endswith(".insert"):
                is_needed = request_to in field.get("annotations", {}).get("required", ())
                assert name in value or not is_needed, f"{where}.{name} is required"
            elif field.get("description", "").startswith("Required."):
                assert value.get(name), f"{where}.{name} is required, and may not be empty"


@cache
def api_named(name):
    assert name in VERSIONS, f"the API {name} is not modelled"
    return Api(name)


def _methods_in(node):
    yield from node.get("methods", {}).values()
    for child in node.get("resources", {}).values():
        yield from _methods_in(child)


def _check_text(text, schema, where):
    assert text in schema.get("enum", [text]), f"{where} cannot be {text!r}"
    form = "true|false" if schema["type"] == "boolean" else FORMATS.get(schema.get("format"))
    for pattern in filter(None, (form, schema.get("pattern"))):
        assert re.fullmatch(pattern, text), f"{where} must match {pattern}: {text!r}"


def read_time(text):
    """None unless it is in the form of RFC 3339."""
    return datetime.fromisoformat(text) if re.fullmatch(TIME, text) else None


def utc_text(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}"


def seconds_in(duration):
    """Compute Engine's durations are objects, and those of the other APIs are text."""
    if isinstance(duration, str):
        return float(duration.removesuffix("s"))
    return int(duration.get("seconds", 0)) + duration.get("nanos", 0) / 1e9
