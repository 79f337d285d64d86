"""The ways to reach a repository, and trying them in turn."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

from marketplace.fetch import network
from marketplace.fetch.transport import GitError, Route
from marketplace.fetch.workspace import Workspace
from marketplace.model.address import parse_address, split_login
from marketplace.model.sources import Git
from marketplace.model.text import redact

R = TypeVar("R")
_HTTP_CONNECTIONS = 16
_SSH_CONNECTIONS = 8  # OpenSSH starts to drop them at ten that have not logged in


def remember_login(workspace: Workspace, url: str) -> None:
    """A typed password serves the whole run, for repositories on that same server."""
    bare, login = split_login(url)
    if login:
        workspace.logins[Route(bare).origin] = login


def routes_to(workspace: Workspace, source: Git) -> list[Route]:
    url, login = split_login(source.url)
    routes = [Route(url, login or workspace.logins.get(Route(url).origin))]
    if login and not login[1]:  # what looked like a token may be a name, for a credential helper
        routes.append(Route(source.url))
    address = parse_address(url)
    if address and address.origin == ("https", "github.com", None):
        if token := os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN"):
            routes.append(Route(url, ("x-access-token", token)))
        prefers_https = os.environ.get("CLAUDE_CODE_PLUGIN_PREFER_HTTPS", "0") not in ("", "0")
        if source.is_shorthand and not prefers_https:
            routes.append(Route(f"git@github.com:{address.repository_path}.git"))
    return routes


def reach(workspace: Workspace, routes: list[Route], request: Callable[[Route], R]) -> R:
    """The first route's failure is the one to report."""
    failures: list[GitError] = []
    with workspace.fetching(redact(routes[0].url)):
        for route in routes:
            try:
                return _patiently(workspace, route, request)
            except GitError as error:
                if error.cause == "no-ref":
                    raise
                failures.append(error)
                if error.cause in ("timeout", "disk", "other"):
                    break
    raise failures[0]


def _patiently(workspace: Workspace, route: Route, request: Callable[[Route], R]) -> R:
    address = parse_address(route.url)
    limit = _HTTP_CONNECTIONS if address and address.is_http else _SSH_CONNECTIONS
    key = "connections", address and address.host, limit
    connections = workspace.once(key, lambda: threading.Semaphore(limit))
    failures = 0
    while True:
        try:
            with connections:
                return request(route)
        except GitError as error:
            if error.cause != "busy" or not network.wait_to_retry(failures, error.retry_after):
                raise
        failures += 1
