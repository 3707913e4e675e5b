"""Resource Manager's paths, and which method serves each."""

from dataclasses import dataclass
from urllib.parse import unquote

RESOURCES = "Microsoft.Resources"
# The first of each is the one that Microsoft's clients are made to send.
VERSIONS = {
    RESOURCES: ("2024-07-01", "2021-04-01", "2022-09-01", "2022-12-01", "2025-04-01"),
    "Microsoft.Authorization": ("2022-04-01",),
    "Microsoft.Compute": ("2024-07-01",),
    "Microsoft.ContainerRegistry": ("2023-07-01",),
    "Microsoft.Insights": ("2022-10-01",),
    "Microsoft.Logic": ("2019-05-01",),
    "Microsoft.MachineLearningServices": ("2025-09-01",),
    "Microsoft.ManagedIdentity": ("2023-01-31",),
    "Microsoft.Network": ("2024-03-01",),
    "Microsoft.Storage": ("2023-05-01", "2024-01-01"),
}
RIGHTS = {"GET": "read", "HEAD": "read", "PUT": "write", "PATCH": "write", "DELETE": "delete"}


@dataclass(frozen=True)
class Target:
    """A path: `scope`/providers/`namespace`/`words`, where types and names take turns."""

    scope: str
    namespace: str
    words: tuple

    @property
    def names(self):
        return self.words[1::2]

    @property
    def shape(self):
        words = ("*" if index % 2 else word for index, word in enumerate(self.words))
        return "/".join([self.namespace, *words]).lower()

    def id_of(self, depth):
        """That of the resource which the first `depth` names lead to."""
        start = f"{self.scope}/providers/{self.namespace}" if self.scope else ""
        return "/".join([start, *self.words[: 2 * depth]])


def target_of(path):
    words = [unquote(word) for word in path.strip("/").split("/")]
    marks = [at for at in range(0, len(words), 2) if words[at].lower() == "providers"]
    if not marks or words[marks[-1] + 2 :] in ([], ["register"]):
        return Target("", RESOURCES, tuple(words))
    at = marks[-1]
    return Target("/" + "/".join(words[:at]), words[at + 1], tuple(words[at + 2 :]))


@dataclass(frozen=True)
class Route:
    """`kind` is the type of resource, and `query` the parameters that are modelled."""

    method: str
    shape: str
    namespace: str
    kind: str
    action: str
    needs: str | None
    query: str
    versions: tuple


def serves(methods, pattern, *, action=None, needs=True, query="", version=None):
    """Marks what answers these methods at NAMESPACE/TYPE/*/..., with * for each name.

    The caller must be allowed the action `needs`: by default the one that the path implies. With
    None, the function sees to that itself. `action` is the call's name, if not the usual one.
    """
    namespace, *words = pattern.split("/")

    def mark(function):
        function.routes = getattr(function, "routes", [])
        for method in methods.split():
            types, verb = words[::2], method.lower()
            if method == "POST":
                verb = types.pop()
            elif method == "GET" and len(words) % 2:
                verb = "list"
            kind = "/".join([namespace, *types])
            subject = next(each for each in reversed(types) if each != "versions")
            right = f"{kind}/{RIGHTS.get(method, f'{verb}/action')}"
            route = Route(
                method=method,
                shape=pattern.lower(),
                namespace=namespace,
                kind=kind,
                action=action or f"{subject}.{verb}",
                needs=right if needs is True else needs,
                query=query,
                versions=(version,) if version else VERSIONS[namespace],
            )
            function.routes.append(route)
        return function

    return mark
