"""Requests and replies in AWS's JSON and query protocols, read and written by botocore's models."""

import json
from datetime import UTC, datetime
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from fake_aws.shapes import check, model_of
from fake_cloud.server import Reply

# By target prefix or version. A model is loaded only when a request needs it.
SERVICES = {
    "2010-05-08": "iam",
    "2011-06-15": "sts",
    "2016-11-15": "ec2",
    "AWSPriceListService": "pricing",
    "AmazonEC2ContainerRegistry_V20150921": "ecr",
    "AmazonSSM": "ssm",
    "AnyScaleFrontendService": "application-autoscaling",
    "Logs_20140328": "logs",
    "SageMaker": "sagemaker",
    "ServiceQuotasV20190624": "service-quotas",
}
READERS = {
    "boolean": {"true": True, "false": False}.__getitem__,
    "double": float,
    "integer": int,
    "long": int,
    "timestamp": datetime.fromisoformat,
}


def read_request(request):
    """Gives the operation and its parameters, or raises if the model does not allow them."""
    assert not request.query, request.query
    content_type = request.headers["content-type"]
    if target := request.headers.get("x-amz-target"):
        prefix, action = target.split(".")
        model = model_of(SERVICES[prefix])
        assert content_type == f"application/x-amz-json-{model.metadata['jsonVersion']}"
        operation = model.operation_model(action)
        parameters = _from_json(json.loads(request.body), operation.input_shape)
    else:
        assert content_type.startswith("application/x-www-form-urlencoded")
        pairs = parse_qsl(request.body.decode(), keep_blank_values=True, strict_parsing=True)
        fields = dict(pairs)
        assert len(fields) == len(pairs), f"a field is repeated in {pairs}"
        model = model_of(SERVICES[fields.pop("Version")])
        operation = model.operation_model(fields.pop("Action"))
        parameters = _take(fields, "", operation.input_shape, model.protocol == "ec2")
        assert not fields, f"{operation.name} has no {list(fields)}"
    check(parameters, operation.input_shape)
    return operation, parameters


def write_reply(operation, result):
    shape = operation.output_shape
    check(result, shape)
    if operation.service_model.protocol == "json":
        return Reply(200, json.dumps(result, default=datetime.timestamp) if shape else "")
    content = to_xml(result, shape) if shape else ""
    if shape and (wrapper := shape.serialization.get("resultWrapper")):
        content = f"<{wrapper}>{content}</{wrapper}>"
    root = f"{operation.name}Response"
    return Reply(200, f'<?xml version="1.0"?>\n<{root} xmlns="urn:aws">{content}</{root}>')


def write_error(operation, refusal):
    protocol = operation.service_model.protocol
    if protocol == "json":
        # Services differ in this, and clients must take both.
        key = "Message" if operation.service_model.service_name == "sagemaker" else "message"
        return Reply(refusal.status, json.dumps({"__type": refusal.code, key: refusal.message}))
    error = (
        f"<Error><Code>{refusal.code}</Code><Message>{escape(refusal.message)}</Message></Error>"
    )
    forms = {
        "ec2": f"<Response><Errors>{error}</Errors></Response>",
        "query": f"<ErrorResponse>{error}</ErrorResponse>",
    }
    return Reply(refusal.status, forms.get(protocol, error))


def to_xml(value, shape):
    """What goes between the tags of `value`."""

    def element(name, content, inner):
        tag = inner.serialization.get("name", name)
        if inner.serialization.get("flattened"):
            return "".join(f"<{tag}>{to_xml(item, inner.member)}</{tag}>\n" for item in content)
        return f"<{tag}>{to_xml(content, inner)}</{tag}>\n"

    match shape.type_name:
        case "structure":
            return "".join(element(name, value[name], shape.members[name]) for name in value)
        case "list":
            return "".join(element("member", item, shape.member) for item in value)
        case "timestamp":
            return f"{value:%Y-%m-%dT%H:%M:%S.000Z}"
        case "string":
            return escape(value, {'"': "&quot;"})
    return json.dumps(value)


def _from_json(value, shape):
    if shape.type_name == "structure":
        return {name: _from_json(value[name], shape.members[name]) for name in value}
    if shape.type_name == "list" and isinstance(value, list):
        return [_from_json(item, shape.member) for item in value]
    return datetime.fromtimestamp(value, UTC) if shape.type_name == "timestamp" else value


def _take(fields, path, shape, is_ec2):
    """Removes the value at `path` from a form's fields; None if it has none."""
    if path and not any(key == path or key.startswith(f"{path}.") for key in fields):
        return None
    if shape.type_name == "structure":
        found = {}
        for name, member in shape.members.items():
            key = member.serialization.get("queryName") or member.serialization.get("name", name)
            inner = f"{path}.{key[0].upper()}{key[1:]}".lstrip(".")
            if (value := _take(fields, inner, member, is_ec2)) is not None:
                found[name] = value
        return found
    if shape.type_name == "list":
        if not is_ec2 and fields.get(path) == "":  # How the query protocol spells an empty list.
            del fields[path]
        items = []
        stem = path if is_ec2 else f"{path}.member"
        while (item := _take(fields, f"{stem}.{len(items) + 1}", shape.member, is_ec2)) is not None:
            items.append(item)
        return items
    return READERS.get(shape.type_name, str)(fields.pop(path))
