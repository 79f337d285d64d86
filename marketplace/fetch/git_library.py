"""The transport for machines without a `git` program: dulwich."""

import os
import posixpath
import re
import shlex
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import Path
from typing import Any

import requests.utils
import urllib3
from dulwich import attrs, client, errors
from dulwich.config import StackedConfig, apply_instead_of, env_config
from dulwich.index import get_path_element_validator, validate_path
from dulwich.object_store import DiskObjectStore, iter_tree_contents, peel_sha
from dulwich.objects import S_ISGITLINK, Commit, ObjectID
from dulwich.repo import Repo

from marketplace.fetch import modes, network
from marketplace.fetch.transport import GitError, Route, peeled
from marketplace.fetch.workspace import Workspace
from marketplace.system import native, trees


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

    def fetch(self, route: Route, want: str, git_dir: Path, *, filtered: bool) -> str:
        by_id = re.fullmatch("[0-9a-f]{40}", want)
        chosen: list[ObjectID] = []

        def choose(refs: Mapping[Any, ObjectID], depth: int | None = None) -> list[ObjectID]:
            if not (sha := ObjectID(want.encode()) if by_id else refs.get(want.encode())):
                raise GitError("no-ref", route, want)
            chosen[:] = [sha]
            return chosen

        with self._connect(route) as (remote, path), Repo(str(git_dir), bare=True) as repo:
            try:
                prefix = b"HEAD" if by_id else want.encode()
                remote.fetch(path, repo, choose, depth=1, ref_prefix=[prefix])
                return peel_sha(repo.object_store, chosen[0])[1].id.decode()
            except (errors.GitProtocolError, KeyError, IndexError) as error:
                # A server answers an unknown commit by hanging up, and so does one that is failing.
                hung_up = isinstance(error, errors.HangupException) or "not our ref" in str(error)
                if not isinstance(error, errors.GitProtocolError) or (by_id and chosen and hung_up):
                    raise GitError("no-ref", route, want) from None
                raise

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
        self, route: Route | None, objects: Path, commit: str, target: Path, folders: Sequence[str]
    ) -> None:
        origin, target = route or Route(str(objects)), Path(native.long_path(target))
        is_safe = get_path_element_validator(self._config)
        with _translated(origin), closing(DiskObjectStore(objects)) as store:
            head = store[ObjectID(commit.encode())]
            assert isinstance(head, Commit)
            entries = [e for e in iter_tree_contents(store, head.tree) if _wanted(e.path, folders)]
            if unsafe := [e.path for e in entries if not validate_path(e.path, is_safe)]:
                raise GitError("other", origin, f"invalid path {unsafe[0]!r}")
            rules = [
                (attrs.Pattern(pattern, posixpath.dirname(entry.path)), values)
                for entry in sorted(entries, key=lambda entry: entry.path.count(b"/"))
                if posixpath.basename(entry.path) == b".gitattributes" and stat.S_ISREG(entry.mode)
                for pattern, values in attrs.parse_git_attributes(
                    BytesIO(store.get_raw(entry.sha)[1])
                )
            ]
            # Folders come first and nothing is overwritten, so no write can pass through a link.
            for folder in {posixpath.dirname(entry.path) for entry in entries}:
                trees.make_folders(target / os.fsdecode(folder))
            for entry in entries:
                path = target / os.fsdecode(entry.path)
                if S_ISGITLINK(entry.mode):
                    path.mkdir()
                elif stat.S_ISLNK(entry.mode):
                    modes.make_link(path, os.fsdecode(store.get_raw(entry.sha)[1]))
                else:
                    path.touch(0o777 if entry.mode & 0o100 else 0o666, exist_ok=False)
                    values = attrs.match_path(rules, entry.path)
                    path.write_bytes(_converted(store.get_raw(entry.sha)[1], entry.sha, values))

    @contextmanager
    def _connect(self, route: Route) -> Iterator[tuple[client.GitClient, bytes]]:
        url = self.rewritten(route.url).replace("ssh+git://", "ssh://")
        options: dict[str, Any] = {}
        if url.startswith(("http://", "https://")):
            same_origin = url.split("/")[:3] == route.url.split("/")[:3]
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
            "retries": urllib3.Retry(connect=0, read=0, other=0, redirect=5),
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
    except client.HTTPUnauthorized:
        raise GitError("denied", route, "") from None
    except errors.NotGitRepository:
        raise GitError("no-repository", route, "") from None
    except Exception as error:  # dulwich's failures share no base class
        symptoms = {
            "disk": "No space left|quota exceeded",
            "tls": "CERTIFICATE",
            "timeout": "timed out",
            "denied": "Permission denied|Host key|resp 403",
            "no-repository": "not found|does not appear",
            "network": "Connection|connection|resolve",
        }
        cause = next((c for c, s in symptoms.items() if re.search(s, str(error))), "other")
        raise GitError(cause, route, str(error) or type(error).__name__) from None


def _wanted(path: bytes, folders: Sequence[str]) -> bool:
    name = os.fsdecode(path)
    parent = name[: name.rfind("/") + 1]
    return not folders or any(name.startswith(f"{f}/") or f.startswith(parent) for f in folders)


def _converted(data: bytes, sha: bytes, attributes: Mapping[bytes, Any]) -> bytes:
    """Apply the attributes that a repository sets for itself, as gitattributes(5) describes."""
    if attributes.get(b"ident") is True:
        data = re.sub(rb"\$Id(:[^$\n]*)?\$", b"$Id: " + sha + b" $", data)
    text = False if attributes.get(b"binary") else attributes.get(b"text")
    left_alone = text is False or (text == b"auto" and (b"\0" in data or b"\r" in data))
    if attributes.get(b"eol") == b"crlf" and not left_alone:
        data = re.sub(rb"(?<!\r)\n", b"\r\n", data)
    if data and isinstance(encoding := attributes.get(b"working-tree-encoding"), bytes):
        mark = "\ufeff" * encoding.upper().endswith(b"-BOM")
        data = (mark + data.decode()).encode(encoding.decode().upper().removesuffix("-BOM"))
    return data
