"""The transport that runs `git`, which knows the user's credentials, proxy and ssh set-up."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from marketplace.fetch import network
from marketplace.fetch.selection import Selection
from marketplace.fetch.transport import (
    Changed,
    GitError,
    Route,
    Want,
    empty_git_dir,
    head_of,
    make_git_dir,
    peeled,
    use_sha256,
)
from marketplace.fetch.workspace import Workspace
from marketplace.model.content import is_commit, is_sha256
from marketplace.model.errors import MktError
from marketplace.system import files, native, process

# Inside a git hook these name the user's own repository.
_LOCAL_VARIABLES = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE",
    "GIT_PREFIX", "GIT_QUARANTINE_PATH", "GIT_ATTR_SOURCE", "GIT_NO_LAZY_FETCH",
)  # fmt: skip
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
}
# Git's own limit on silence starts only once it is connected. Its trace shows whether it is.
_TRACE = {"GIT_TRACE_CURL": "2", "GIT_TRACE_CURL_NO_DATA": "1", "GIT_TRACE_BARE": "1"}
_TRACE_LINE = r"(?m)^(== Info:|=> Send |<= Recv ).*\n?"
_COSMETIC = (
    "badTimezone", "badDate", "badEmail", "badName", "badDateOverflow",
    "missingNameBeforeEmail", "missingEmail", "missingSpaceBeforeDate",
    "missingSpaceBeforeEmail", "missingTaggerEntry", "zeroPaddedDate", "zeroPaddedFilemode",
)  # fmt: skip
_SETTINGS = (
    *(f"fetch.fsck.{flaw}=ignore" for flaw in _COSMETIC),
    f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "maintenance.auto=false", "gc.auto=0",
    "fetch.writeCommitGraph=false", "fetch.recurseSubmodules=false", "submodule.recurse=false",
    "fetch.unpackLimit=1", "fetch.fsckObjects=true",
    f"checkout.workers={max(4, os.cpu_count() or 1)}",  # shares are by count, and so uneven
    "core.fsync=none",  # the store is a cache, and a damaged entry is fetched again
    # What is written must not depend on the user's settings.
    "core.autocrlf=false", "core.eol=lf", f"core.attributesFile={os.devnull}",
    f"core.symlinks={native.HAS_MODES_AND_LINKS}", "core.longpaths=true",
    "core.sparseCheckoutCone=false", "core.splitIndex=false", "core.ignoreStat=false",
)  # fmt: skip
_FETCH = ("fetch", "--quiet", "--no-tags")
_FILTERS_SINCE = (2, 29)  # before, checking a filtered pack fails on a missing .gitmodules
_PATHS_PER_COMMAND = 100
_LOGIN_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$MKT_USER" "$MKT_PASSWORD"; }; f'
_SYMPTOMS = {
    "disk": "No space left|quota exceeded|unable to write|write error",
    "other": "unresolved delta|bad object|is corrupt|packfile|did not send all necessary",
    "busy": rf"(error:|HTTP) ({'|'.join(map(str, network.BUSY_STATUSES))})\b|_exchange_identif",
    "no-ref": "couldn't find remote ref|not our ref|no such remote ref|invalid refspec",
    "tls": "certificate|SSL CA cert|CAfile",
    "denied": "Authentication failed|could not read (Username|Password)|Permission denied"
    "|Host key verification|error: 40[13]",
    "no-repository": "not found|does not appear to be a git repository|not valid: is this a git",
    "timeout": "too slow|timed out",
    "network": "unable to access|Could not resolve|Connection|early EOF|RPC failed|hung up",
}


class GitProgram:
    @classmethod
    def find(cls, workspace: Workspace) -> "GitProgram | None":
        """A Mac without the developer tools has a `git` that only offers to install them."""
        if not (program := process.which("git")):
            return None
        try:
            said = process.run([program, "version"], cwd=Path(program).parent, timeout=30).output
        except OSError:
            return None
        found = re.search(r"git version (\d+)\.(\d+)", said)
        return cls(program, (int(found[1]), int(found[2])), workspace) if found else None

    def __init__(self, program: str, version: tuple[int, int], workspace: Workspace) -> None:
        self.can_filter = version >= _FILTERS_SINCE
        self._program = program
        self._workspace = workspace
        self._trust: dict[str, dict[str, str]] = {}
        self._env = {k: v for k, v in os.environ.items() if k not in _LOCAL_VARIABLES}
        self._env |= _NO_PROMPTS | {"LC_ALL": "C", "LANGUAGE": "C", "GIT_ATTR_NOSYSTEM": "1"}
        self._env |= _TRACE

    def rewritten(self, url: str) -> str:
        return self._git(Route(url), self._empty(), ["ls-remote", "--get-url", "mkt"]).strip()

    def refs(self, route: Route, names: Sequence[str]) -> dict[str, str]:
        # Only these flags narrow what the server sends; the patterns filter it afterwards.
        kinds = [f"--{k}" for k in ("heads", "tags") if any(f"refs/{k}/" in n for n in names)]
        patterns = [*names, *(f"{name}^{{}}" for name in names)]
        listing = self._git(route, self._empty(), ["ls-remote", *kinds, "mkt", *patterns])
        return peeled({name: commit for commit, name in re.findall(r"(\w+)\t(.+)", listing)})

    def fetch(self, route: Route, want: Want, git_dir: Path) -> tuple[str, str]:
        name, base = want.name, head_of(git_dir)
        options = ["--depth=1", "--filter=blob:none"] if want.filtered else ["--depth=1"]
        words = [*_FETCH, *options, "mkt", name, *filter(None, [want.proof])]
        # Only the trace tells what the server's refs are, short of another connection.
        trace = git_dir / "trace"

        def heard(pattern: str) -> re.Match[str] | None:
            return re.search(pattern, files.read_text(trace) or "")

        def is_unmoved() -> bool:
            """A shallow fetch would go on to ask for a pack, even of a commit that git has."""
            return want.proof in (None, base) and bool(heard(rf"< {base} {re.escape(name)}[\s\\]"))

        try:
            env, until = {"GIT_TRACE_PACKET": str(trace)}, is_unmoved if base else None
            self._git(route, git_dir, words, promisor=want.filtered, env=env, until=until)
        except GitError as error:
            if "mismatched algorithms: client sha1" in error.message and not base:
                use_sha256(git_dir)
                return self.fetch(route, want, git_dir)
            if not re.search("does not support shallow|unadvertised object", error.message):
                raise
            return self._fetch_with_history(route, want, git_dir), name
        head = name == "HEAD" and heard(r"(?: HEAD symref-target|symref=HEAD):(\S+)")
        full_name = head[1] if head else name
        if base and is_unmoved():
            return base, full_name
        if name.startswith("refs/tags/"):
            return self._commit(route, git_dir, "FETCH_HEAD"), full_name
        return (git_dir / "FETCH_HEAD").read_bytes().split()[0].decode(), full_name

    def _fetch_with_history(self, route: Route, want: Want, git_dir: Path) -> str:
        """Plain file servers cannot cut history, and old ones hand out only named refs."""
        if head_of(git_dir):
            raise GitError("other", route, "it cannot add to a shallow clone")
        named = [] if is_commit(want.name) else [want.name]
        everything = ["+refs/heads/*:refs/all/*", "+refs/tags/*:refs/tags/*"]
        wanted = named if named and not want.proof else [*named, *everything]
        self._git(route, git_dir, [*_FETCH, "mkt", *wanted])
        if want.proof:
            self._commit(route, git_dir, want.proof)
        return self._commit(route, git_dir, "FETCH_HEAD" if named else want.name)

    def repack(self, git_dir: Path, kept: Sequence[str]) -> None:
        repack = ["repack", "-adqn", "--no-write-bitmap-index", "--window=0"]
        self._git(Route(str(git_dir)), git_dir, [*repack, *(f"--keep-pack={p}" for p in kept)])

    def history(self, route: Route, tip: str, git_dir: Path) -> set[str]:
        fetch = [*_FETCH, "--filter=tree:0", "mkt", tip]
        self._git(route, git_dir, fetch, promisor=True)
        return set(self._git(route, git_dir, ["rev-list", "FETCH_HEAD"], promisor=True).split())

    def fetch_trees(self, route: Route, tip: str, git_dir: Path) -> None:
        fetch = [*_FETCH, "--filter=blob:none", "mkt", tip]
        self._git(route, git_dir, fetch, promisor=True)

    def fetch_blobs(self, route: Route, git_dir: Path, blobs: list[str]) -> None:
        fetch = ["-c", "fetch.negotiationAlgorithm=noop", *_FETCH, "mkt"]
        for start in range(0, len(blobs), 500):  # as many as any system's command line takes
            self._git(route, git_dir, [*fetch, *blobs[start : start + 500]], promisor=True)

    def check_out(
        self, route: Route | None, entry: Path, target: Path, index: Path, selection: Selection
    ) -> None:
        git_dir = self._empty(like=entry.stem)
        if selection.paths:
            git_dir = _without_filters(make_git_dir(self._workspace.new_path(), entry.stem))
            (git_dir / "info/sparse-checkout").write_bytes(selection.patterns())
        words = ["-c", f"core.sparseCheckout={bool(selection.paths)}", f"--work-tree={target}"]
        env = _places(entry, index) | ({} if route else {"GIT_ALLOW_PROTOCOL": "none"})
        words += ["read-tree", "--reset", "-u", entry.stem]
        self._git(route or Route(str(entry)), git_dir, words, promisor=route is not None, env=env)

    def changes(self, objects: Path, commit: str, entry: Path) -> list[Changed]:
        git_dir = empty_git_dir(self._workspace.new_path(), commit)
        (git_dir / "objects/info").mkdir()
        (git_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{entry}\n{objects}\n"))
        words = ["diff-tree", "-r", "-t", "-z", "--no-renames", "--ignore-submodules=none"]
        trees = [f"{commit}^{{tree}}", f"{entry.stem}^{{tree}}"]
        listing = self._git(Route(str(entry)), git_dir, [*words, *trees])
        rows = re.findall(r":(\d+) (\d+) [^\0]*\0([^\0]*)\0", listing)
        return [Changed(path, int(before, 8), int(after, 8)) for before, after, path in rows]

    def write_files(self, entry: Path, target: Path, index: Path, paths: Sequence[str]) -> None:
        git_dir, env = self._empty(like=entry.stem), _places(entry, index)
        commands = [["read-tree", "--reset", "-i", "--no-sparse-checkout", entry.stem]]
        for start in range(0, len(paths), _PATHS_PER_COMMAND):
            share = paths[start : start + _PATHS_PER_COMMAND]
            commands.append(["checkout-index", "--index", "--", *share])
        for words in commands:
            self._git(Route(str(entry)), git_dir, [f"--work-tree={target}", *words], env=env)

    def _commit(self, route: Route, git_dir: Path, name: str) -> str:
        try:
            return self._git(
                route, git_dir, ["rev-parse", "--verify", f"{name}^{{commit}}"]
            ).strip()
        except GitError:
            raise GitError("no-ref", route, name) from None

    def _empty(self, like: str = "") -> Path:
        """Shared by the commands that write nothing in it."""

        def make() -> Path:
            return _without_filters(empty_git_dir(self._workspace.new_path(), like))

        return self._workspace.once(("empty", is_sha256(like)), make)

    def _git(
        self,
        route: Route,
        git_dir: Path,
        words: list[str],
        *,
        promisor: bool = False,
        env: Mapping[str, str] = {},
        until: Callable[[], bool] | None = None,
    ) -> str:
        """Git is stopped as soon as `until` holds, which counts as success."""
        extra = dict(env)
        settings = [*_SETTINGS, f"remote.mkt.url={route.url}", "http.lowSpeedLimit=1"]
        settings.append(f"http.lowSpeedTime={max(1, int(network.silence_limit()))}")
        if promisor:
            settings += ["remote.mkt.promisor=true", "remote.mkt.partialCloneFilter=blob:none"]
        if route.login:
            # The user's helpers are left out, or they would store it. Only this origin gets it.
            settings += ["credential.helper=", f"credential.{route.origin}.helper={_LOGIN_HELPER}"]
            extra |= {"MKT_USER": route.login[0], "MKT_PASSWORD": route.login[1]}
        options = [word for setting in settings for word in ("-c", setting)]
        command = [self._program, *options, f"--git-dir={git_dir}", *words]
        connects = words[0] in ("fetch", "ls-remote") and "--get-url" not in words
        is_stuck: Callable[[str], bool] = _is_still_connecting
        if connects and not route.url.startswith("http"):
            # ssh has no trace of its own, but its server is the first to send a packet.
            packets = extra.setdefault("GIT_TRACE_PACKET", str(self._workspace.new_path()))
            is_stuck = partial(_has_heard_nothing, Path(packets))
        meanwhile = self._workspace.while_waiting if connects else None
        watch = process.Watch(network.silence_limit(), is_stuck, until, meanwhile)
        for level in range(3):
            trust = self._trust[route.url] if route.url in self._trust else self._trust_at(level)
            done = _run(route, command, git_dir, self._env | trust | extra, watch)
            if done.ok or (until and until()):
                if connects:
                    self._trust[route.url] = trust
                return done.output
            errors = re.sub(_TRACE_LINE, "", done.errors)
            said = re.sub(r"\S+://\S+", "", errors)
            cause = next((c for c, s in _SYMPTOMS.items() if re.search(s, said)), "other")
            if cause != "tls":
                break
        retry_after = re.search(r"(?im)^<= Recv header: Retry-After:(.*)", done.errors)
        raise GitError(cause, route, errors, retry_after[1] if retry_after else None)

    def _trust_at(self, level: int) -> dict[str, str]:
        """Each level trusts more, and is tried when the one before rejects the certificate.

        Debian's git reads every root twice, from a bundle and from a folder; leaving the
        folder out saves half the time of a small fetch.
        """
        if level == 0 and native.HAS_CERTIFICATE_FOLDER and "GIT_SSL_CAPATH" not in os.environ:
            return {"GIT_SSL_CAPATH": str(self._empty() / "refs")}
        if level == 2 and network.named_certificates():
            return {"GIT_SSL_CAINFO": network.certificate_bundle(self._workspace)}
        return {}


def _without_filters(git_dir: Path) -> Path:
    (git_dir / "info").mkdir()
    (git_dir / "info/attributes").write_bytes(b"* -filter\n")
    return git_dir


def _places(entry: Path, index: Path) -> dict[str, str]:
    return {"GIT_OBJECT_DIRECTORY": str(entry), "GIT_INDEX_FILE": str(index)}


def _run(
    route: Route, command: list[str], folder: Path, env: dict[str, str], watch: process.Watch
) -> process.Finished:
    try:
        return process.run(command, cwd=folder, timeout=network.time_limit(), env=env, watch=watch)
    except MktError as error:
        raise GitError("timeout", route, error.message) from None


def _is_still_connecting(trace: str) -> bool:
    return "== Info:" in trace and "=> Send header: GET " not in trace


def _has_heard_nothing(packets: Path, trace: str) -> bool:
    return not files.read_text(packets)
