"""botocore's models, and every constraint that they state."""

import re
import string
from functools import cache

import botocore.session
from botocore.validate import validate_parameters

# Users name these, and AWS has an error of its own for a wrong one.
OPEN_ENUMS = ("InstanceType", "BucketLocationConstraint")
# The models use Java's classes, always between brackets. Past ASCII, all is taken for a letter.
CLASSES = {
    "Alnum": "a-zA-Z0-9",
    "L": "a-zA-Z\u00aa-\U0010ffff",
    "M": "",
    "N": "0-9",
    "P": re.escape("".join(sorted(set(string.punctuation) - set("$+<=>^`|~")))),
    "Print": " -~",
    "S": re.escape("$+<=>^`|~"),
    "Z": " ",
}


@cache
def session():
    """One for all, because it holds the models, which are slow to load."""
    return botocore.session.get_session()


@cache
def model_of(service):
    return session().get_service_model(service)


def check(value, shape):
    """Raises unless the model allows `value`. No shape allows only nothing."""
    if shape is None:
        assert not value, f"nothing is expected, not {value}"
        return
    validate_parameters(value, shape)
    _check_limits(value, shape, shape.name)


def _check_limits(value, shape, path):
    limits = shape.metadata
    if shape.type_name in ("integer", "long"):
        assert not isinstance(value, bool), f"{path} is not a number"
    if "max" in limits:
        size = value if isinstance(value, int | float) else len(value)
        assert size <= limits["max"], f"{path} is {size}, over {limits['max']}"
    match shape.type_name:
        case "structure":
            for name, member in value.items():
                _check_limits(member, shape.members[name], f"{path}.{name}")
        case "list":
            for item in value:
                _check_limits(item, shape.member, path)
        case "map":
            for key, item in value.items():
                _check_limits(key, shape.key, path)
                _check_limits(item, shape.value, f"{path}.{key}")
        case "string":
            if shape.enum and shape.name not in OPEN_ENUMS:
                assert value in shape.enum, f"{path} cannot be {value!r}"
            if pattern := limits.get("pattern"):
                assert _compile(pattern).fullmatch(value), f"{path}: {value!r} is not {pattern}"


@cache
def _compile(pattern):
    pattern = pattern.replace(r"\uD800\uDC00-\uDBFF\uDFFF", r"\U00010000-\U0010ffff")
    pattern = re.sub(r"^(\\p\{Print\})", r"[\1]", pattern)
    return re.compile(re.sub(r"\\p\{(\w+)\}", lambda found: CLASSES[found[1]], pattern), re.ASCII)
