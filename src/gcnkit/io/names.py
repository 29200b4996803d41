"""The names that columns usually go by."""

import re

from gcnkit.graph.attributes import fold

SOURCES = (
    "source", "src", "from", "start", "head", "u", "node1", "nodea", "id1", "vertex1", "v1",
    "citing", "sender", "follower", "origin", "parent", "subject", "user1", "left",
)  # fmt: skip
TARGETS = (
    "target", "dst", "dest", "destination", "to", "end", "tail", "v", "node2", "nodeb", "id2",
    "vertex2", "v2", "cited", "receiver", "recipient", "followee", "followed", "child", "object",
    "user2", "right", "tgt", "trg",
)  # fmt: skip
WEIGHTS = ("weight", "weights", "edgeweight", "w", "strength")
IDS = ("id", "nodeid", "node", "vertexid", "vertex", "key", "name", "nodename")
USERS = ("user", "customer", "client", "member", "buyer", "viewer", "reader", "listener", "visitor")
ITEMS = ("item", "product", "movie", "film", "book", "song", "track", "artist", "video", "article")
_USUAL = {*SOURCES, *TARGETS, *WEIGHTS, *IDS, "label", "class"}


def forms(name: str) -> set[str]:
    """Return the usual names that a column's name could be: FromNodeId is also "from"."""
    return {fold(name), re.sub(r"(node|vertex)?(id|name)?$", "", fold(name)) or fold(name)}


def is_usual(name: str) -> bool:
    """Tell whether a cell reads like a column's name. Short ones and "node1" could be ids."""
    return any(len(form) > 1 and form.isalpha() for form in forms(name) & _USUAL)


def find_usual(names: list[str], usual: tuple[str, ...]) -> str | None:
    """Return the name that matches the earliest of the usual ones."""
    known = {form: name for name in reversed(names) for form in forms(name)}
    exact = {fold(name): name for name in reversed(names)}
    return next((exact.get(form, known[form]) for form in usual if form in known), None)
