"""Checks of PUT bodies: by Microsoft's JSON schemas where they are at hand, else by its SDKs."""

import json
import re
from enum import Enum
from functools import cache
from importlib import import_module

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

from testbed.muster import SHARED

FOLDER = SHARED / "clouds/specs/azure/request-bodies"
# By namespace: the file of schemas, and the SDK's class for each type.
SOURCES = {
    "Microsoft.Compute": (
        "compute-2024-07-01.json",
        {
            "images": "Image",
            "proximityPlacementGroups": "ProximityPlacementGroup",
            "snapshots": "Snapshot",
            "virtualMachineScaleSets": "VirtualMachineScaleSet",
        },
    ),
    "Microsoft.MachineLearningServices": (
        "machinelearning-2025-09-01.json",
        {
            "workspaces/codes/versions": "CodeVersion",
            "workspaces/computes": "ComputeResource",
            "workspaces/environments/versions": "EnvironmentVersion",
            "workspaces/jobs": "JobBase",
            "workspaces/models/versions": "ModelVersion",
            "workspaces/onlineEndpoints": "OnlineEndpoint",
            "workspaces/onlineEndpoints/deployments": "OnlineDeployment",
        },
    ),
    "Microsoft.Network": (
        "network-2024-03-01.json",
        {
            "networkSecurityGroups": "NetworkSecurityGroup",
            "networkSecurityGroups/securityRules": "SecurityRule",
            "virtualNetworks": "VirtualNetwork",
        },
    ),
    "Microsoft.Storage": (
        None,
        {
            "storageAccounts": "StorageAccountCreateParameters",
            "storageAccounts/blobServices/containers": "BlobContainer",
        },
    ),
}
PLAIN = {"bool": (bool,), "int": (int,), "long": (int,), "float": (int, float)}


def check_body(kind, body):
    """A type that no source has is left to its service."""
    namespace, _, types = kind.partition("/")
    file, classes = SOURCES.get(namespace, (None, {}))
    if types not in classes:
        return
    if file and (FOLDER / file).exists() and types not in ("images", "snapshots"):
        error = best_match(_validator(file, types).iter_errors(body))
        assert not error, f"{error.json_path}: {error.message}"
    else:
        models = import_module(f"azure.mgmt.{namespace.partition('.')[2].lower()}.models")
        _check_value(models, classes[types], body, "$")


@cache
def _validator(file, types):
    definitions = json.loads((FOLDER / file).read_text())["definitions"]
    entry = f"#/definitions/PUT_{types.replace('/', '_')}"
    return Draft7Validator({"definitions": definitions, "$ref": entry})


def _check_value(models, kind, value, where):
    """`kind` is in the SDK's notation: a name, [ITEM] or {VALUE}."""
    if kind[0] in "[{":
        assert isinstance(value, list if kind[0] == "[" else dict), f"{where} is not {kind}"
        for key, item in enumerate(value) if kind[0] == "[" else value.items():
            _check_value(models, kind[1:-1], item, f"{where}.{key}")
    elif hasattr(models, kind):
        _check_model(models, getattr(models, kind), value, where)
    elif kind != "object":
        assert type(value) in PLAIN.get(kind, (str,)), f"{where} is not {kind}"


def _check_model(models, model, value, where):
    assert isinstance(value, dict), f"{where} is not an object"
    for name, variants in vars(model).get("_subtype_map", {}).items():
        chosen = value.get(model._attribute_map[name]["key"])
        assert chosen in variants, f"{where} has no known {name}"
        model = getattr(models, variants[chosen])
    fields = {each["key"]: name for name, each in model._attribute_map.items()}
    if any(key.startswith("properties.") for key in fields):  # The SDK flattens these.
        inner = {f"properties.{key}": item for key, item in value.get("properties", {}).items()}
        value = {key: item for key, item in value.items() if key != "properties"} | inner
    for key, name in fields.items():
        is_required = model._validation.get(name, {}).get("required")
        assert key in value or not is_required, f"{where}.{key} is required"
    for key, item in value.items():
        is_known = key in fields and not model._validation.get(fields[key], {}).get("readonly")
        assert is_known, f"{where}.{key} was unexpected"
        _check_value(models, model._attribute_map[fields[key]]["type"], item, f"{where}.{key}")
        choices = _choices(models, model, fields[key])
        is_chosen = not choices or not isinstance(item, str) or item in choices
        assert is_chosen, f"{where}.{key}: {item!r} is not one of {choices}"


def _choices(models, model, name):
    """Only the annotations of a constructor tell which strings are enumerations."""
    named = re.search(r"_models\.(\w+)", repr(model.__init__.__annotations__.get(name)))
    found = named and getattr(models, named[1])
    return [each.value for each in found] if found and issubclass(found, Enum) else []
