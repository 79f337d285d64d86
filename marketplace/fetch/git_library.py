"""The transport for machines without a `git` program: dulwich."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import requests.utils
import urllib3
from dulwich import client, errors
from dulwich.config import StackedConfig, apply_instead_of, env_config
from dulwich.object_store import peel_sha
from dulwich.objects import ObjectID
from dulwich.refs import Ref
from dulwich.repo import Repo

from marketplace.fetch import git_objects, network
from marketplace.fetch.selection import Selection
from marketplace.fetch.transport import Changed, GitError, Route, Want, head_of, peeled
from marketplace.fetch.workspace import Workspace
from marketplace.model.content import is_commit


class _Busy(Exception):
    """Its arguments are the status and the Retry-After header."""


class _NoRetry(urllib3.Retry):
    """dulwich's errors lose the answer's headers, and its requests cannot be sent twice."""

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        return status_code in network.BUSY_STATUSES

    def increment(self, *arguments: Any, **named: Any) -> Self:
        if (response := named.get("response")) and response.status in network.BUSY_STATUSES:
            raise _Busy(response.status, response.headers.get("Retry-After"))
        return super().increment(*arguments, **named)


class GitLibrary:
    can_filter = False

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        overrides = env_config(os.environ)
        self._config = StackedConfig(
            [*([overrides] if overrides else []), *StackedConfig.default_backends()]
        )

    def rewritten(self, url: str) -> str:
        return apply_instead_of(self._config, url)

    def refs(self, route: Route, names: Sequence[str]) -> dict[str, str]:
        prefixes = [name.removesuffix("*").encode() for name in names]
        with self._connect(route) as (remote, path):
            listed = remote.get_refs(path, ref_prefix=prefixes).refs
        found = peeled({os.fsdecode(name): sha.decode() for name, sha in listed.items() if sha})
        return {n: sha for n, sha in found.items() if any(fnmatchcase(n, name) for name in names)}

    def fetch(self, route: Route, want: Want, git_dir: Path) -> tuple[str, str]:
        name, by_id = want.name.encode(), is_commit(want.name)
        chosen: list[ObjectID] = []

        def choose(refs: Mapping[Any, ObjectID], depth: int | None = None) -> list[ObjectID]:
            if not (sha := ObjectID(name) if by_id else refs.get(name)):
                raise GitError("no-ref", route, want.name)
            chosen[:] = dict.fromkeys([sha, ObjectID((want.proof or sha.decode()).encode())])
            is_current = not by_id and [sha.decode() for sha in chosen] == [head_of(git_dir)]
            return [] if is_current else chosen

        with self._connect(route) as (remote, path), Repo(str(git_dir), bare=True) as repo:
            try:
                prefix = b"HEAD" if by_id else name
                result = remote.fetch(path, repo, choose, depth=1, ref_prefix=[prefix])
                commit, *_ = [peel_sha(repo.object_store, sha)[1].id.decode() for sha in chosen]
            except (errors.GitProtocolError, KeyError, ValueError) as error:
                # A server answers an unknown commit by hanging up, and so does one that is failing.
                hung_up = isinstance(error, errors.HangupException) or "not our ref" in str(error)
                is_refused = (by_id or want.proof) and chosen and hung_up
                if not isinstance(error, errors.GitProtocolError) or is_refused:
                    raise GitError("no-ref", route, want.name) from None
                raise
        return commit, os.fsdecode(result.symrefs.get(Ref(name), name))

    def repack(self, git_dir: Path, kept: Sequence[str]) -> None:
        with _translated(Route(str(git_dir))):
            git_objects.repack(git_dir, kept)

    def history(self, route: Route, tip: str, git_dir: Path) -> set[str]:
        wanted = [ObjectID(tip.encode())]
        with self._connect(route) as (remote, path), Repo(str(git_dir), bare=True) as repo:
            remote.fetch(path, repo, lambda refs, depth=None: wanted)
            return {entry.commit.id.decode() for entry in repo.get_walker(wanted)}

    def fetch_trees(self, route: Route, tip: str, git_dir: Path) -> None:
        self.history(route, tip, git_dir)

    def fetch_blobs(self, route: Route, git_dir: Path, blobs: list[str]) -> None:
        raise GitError("no-ref", route, blobs[0])  # `fetch_trees` has brought all that there is

    def check_out(
        self, route: Route | None, entry: Path, target: Path, index: Path, selection: Selection
    ) -> None:
        with _translated(route or Route(str(entry))):
            git_objects.write(self._config, entry, target, index, selection.holds)

    def changes(self, objects: Path, commit: str, entry: Path) -> list[Changed]:
        with _translated(Route(str(entry))):
            return git_objects.changes(objects, commit, entry)

    def write_files(self, entry: Path, target: Path, index: Path, paths: Sequence[str]) -> None:
        with _translated(Route(str(entry))):
            git_objects.write(self._config, entry, target, index, set(paths).__contains__)

    @contextmanager
    def _connect(self, route: Route) -> Iterator[tuple[client.GitClient, bytes]]:
        url = self.rewritten(route.url).replace("ssh+git://", "ssh://")
        options: dict[str, Any] = {}
        if url.startswith(("http://", "https://")):
            same_origin = Route(url).origin == route.origin
            login = (
                route.login if route.login and same_origin else requests.utils.get_netrc_auth(url)
            )
            options = {"pool_manager": self._pool(url)}
            options |= {"username": login[0], "password": login[1]} if login else {}
        elif not url.startswith(("file://", "/")):
            ssh = os.environ.get("GIT_SSH_COMMAND") or self._setting("core", "sshCommand")
            ssh = ssh or shlex.quote(os.environ.get("GIT_SSH", "ssh"))
            wait = max(1, int(network.silence_limit()))
            limits = (
                f"-o ConnectTimeout={wait} -o ServerAliveInterval={wait} -o ServerAliveCountMax=1"
            )
            options = {"ssh_command": f"{ssh} -o BatchMode=yes {limits}"}
        with _translated(route):
            remote, path = client.get_transport_and_path(url, **options)
            yield remote, os.fsencode(path)

    def _pool(self, url: str) -> urllib3.PoolManager:
        """dulwich's own would ignore the upper-case proxy variables and never time out."""
        configured = client.default_urllib3_manager(self._config, base_url=url)
        options: dict[str, Any] = {
            "headers": configured.headers,
            "ca_certs": configured.connection_pool_kw.get("ca_certs")
            or network.certificate_bundle(self._workspace),
            "ssl_context": network.tls_context(),
            "timeout": network.silence_limit(),
            "retries": _NoRetry(connect=0, read=0, other=0, redirect=5),
        }
        proxies = requests.utils.get_environ_proxies(url)
        proxy = self._setting("http", "proxy") or requests.utils.select_proxy(url, proxies)
        if not proxy or requests.utils.should_bypass_proxies(url, None):
            return urllib3.PoolManager(**options)
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        user, password = requests.utils.get_auth_from_url(proxy)
        headers = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}" if user else None)
        return urllib3.ProxyManager(proxy, proxy_headers=headers, **options)

    def _setting(self, section: str, name: str) -> str | None:
        try:
            return self._config.get(section, name).decode()
        except KeyError:
            return None


@contextmanager
def _translated(route: Route) -> Iterator[None]:
    try:
        yield
    except GitError:
        raise
    except _Busy as busy:
        raise GitError("busy", route, f"HTTP {busy.args[0]}", busy.args[1]) from None
    except client.HTTPUnauthorized:
        raise GitError("denied", route, "") from None
    except errors.NotGitRepository:
        raise GitError("no-repository", route, "") from None
    except Exception as error:  # dulwich's failures share no base class
        symptoms = {
            "disk": "No space left|quota exceeded",
            "busy": "_exchange_identif",
            "tls": "CERTIFICATE",
            "timeout": "timed out",
            "denied": "Permission denied|Host key|resp 403",
            "no-repository": "not found|does not appear",
            "network": "Connection|connection|resolve",
        }
        cause = next((c for c, s in symptoms.items() if re.search(s, str(error))), "other")
        raise GitError(cause, route, str(error) or type(error).__name__) from None
