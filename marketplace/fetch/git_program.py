"""The transport that runs `git`, which knows the user's credentials, proxy and ssh set-up."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from marketplace.fetch import network
from marketplace.fetch.transport import GitError, Route, make_git_dir, peeled
from marketplace.fetch.workspace import Workspace
from marketplace.model.errors import MktError
from marketplace.system import native, process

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
    "badTimezone", "badDate", "badEmail", "badName", "missingEmail", "missingSpaceBeforeDate",
    "missingSpaceBeforeEmail", "missingTaggerEntry", "zeroPaddedDate", "zeroPaddedFilemode",
)  # fmt: skip
_SETTINGS = (
    *(f"fetch.fsck.{flaw}=ignore" for flaw in _COSMETIC),
    f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "maintenance.auto=false", "gc.auto=0",
    "fetch.writeCommitGraph=false", "fetch.recurseSubmodules=false", "submodule.recurse=false",
    "fetch.unpackLimit=1", "fetch.fsckObjects=true", "checkout.workers=0",
    "core.fsync=none",  # the store is a cache, and a damaged entry is fetched again
    # What is written must not depend on the user's settings.
    "core.autocrlf=false", "core.eol=lf", f"core.attributesFile={os.devnull}",
    f"core.symlinks={native.HAS_MODES_AND_LINKS}", "core.longpaths=true",
)  # fmt: skip
_LOGIN_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$MKT_USER" "$MKT_PASSWORD"; }; f'
_SYMPTOMS = {
    "disk": "No space left|quota exceeded|unable to write|write error",
    "no-ref": "couldn't find remote ref|not our ref|no such remote ref|invalid refspec",
    "tls": "certificate|SSL CA cert|CAfile",
    "denied": "Authentication failed|could not read (Username|Password)|Permission denied"
    "|Host key verification|error: 40[13]",
    "no-repository": "not found|does not appear to be a git repository|not valid: is this a git",
    "timeout": "too slow|timed out",
    "network": "unable to access|Could not resolve|Connection|early EOF|RPC failed|hung up",
}


class GitProgram:
    can_filter = True

    def __init__(self, program: str, workspace: Workspace) -> None:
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
        return peeled({line[41:]: line[:40] for line in listing.splitlines()})

    def fetch(self, route: Route, want: str, git_dir: Path, *, filtered: bool) -> str:
        fetch = ["fetch", "--quiet", "--no-tags", *["--filter=blob:none"] * filtered]
        try:
            self._git(route, git_dir, [*fetch, "--depth=1", "mkt", want], promisor=filtered)
        except GitError as error:
            # Plain file servers cannot cut history, and old ones hand out only named refs.
            if not re.search("does not support shallow|unadvertised object", error.message):
                raise
            is_named = not re.fullmatch("[0-9a-f]{40}", want)
            everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
            self._git(route, git_dir, [*fetch[:3], "mkt", *([want] if is_named else everything)])
            if not is_named:
                return self._commit(route, git_dir, want)
        if want.startswith("refs/tags/"):
            return self._commit(route, git_dir, "FETCH_HEAD")
        return (git_dir / "FETCH_HEAD").read_bytes()[:40].decode()

    def history(self, route: Route, tip: str, git_dir: Path) -> set[str]:
        fetch = ["fetch", "--quiet", "--no-tags", "--filter=tree:0", "mkt", tip]
        self._git(route, git_dir, fetch, promisor=True)
        return set(self._git(route, git_dir, ["rev-list", "FETCH_HEAD"], promisor=True).split())

    def fetch_trees(self, route: Route, tip: str, git_dir: Path) -> None:
        fetch = ["fetch", "--quiet", "--no-tags", "--filter=blob:none", "mkt", tip]
        self._git(route, git_dir, fetch, promisor=True)

    def fetch_blobs(self, route: Route, git_dir: Path, blobs: list[str]) -> None:
        fetch = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "mkt"]
        for start in range(0, len(blobs), 500):  # as many as any system's command line takes
            self._git(route, git_dir, [*fetch, *blobs[start : start + 500]], promisor=True)

    def check_out(
        self, route: Route | None, objects: Path, commit: str, target: Path, folders: Sequence[str]
    ) -> None:
        git_dir = make_git_dir(self._workspace.new_path(), commit)
        (git_dir / "info").mkdir()
        (git_dir / "info/attributes").write_bytes(b"* -filter\n")
        if folders:
            (git_dir / "info/sparse-checkout").write_bytes(os.fsencode(_cone(folders)))
        sparse = [
            "-c",
            f"core.sparseCheckout={bool(folders)}",
            "-c",
            "core.sparseCheckoutCone=false",
        ]
        self._git(
            route or Route(str(objects)),
            git_dir,
            [*sparse, f"--work-tree={target}", "read-tree", "--reset", "-u", commit],
            promisor=route is not None,
            GIT_OBJECT_DIRECTORY=str(objects),
            **({} if route else {"GIT_ALLOW_PROTOCOL": "none"}),
        )

    def _commit(self, route: Route, git_dir: Path, name: str) -> str:
        try:
            return self._git(
                route, git_dir, ["rev-parse", "--verify", f"{name}^{{commit}}"]
            ).strip()
        except GitError:
            raise GitError("no-ref", route, name) from None

    def _empty(self) -> Path:
        return self._workspace.once("empty", lambda: make_git_dir(self._workspace.new_path()))

    def _git(
        self, route: Route, git_dir: Path, words: list[str], promisor: bool = False, **extra: str
    ) -> str:
        settings = [*_SETTINGS, f"remote.mkt.url={route.url}", "http.lowSpeedLimit=1"]
        settings.append(f"http.lowSpeedTime={max(1, int(network.silence_limit()))}")
        if promisor:
            settings += ["remote.mkt.promisor=true", "remote.mkt.partialCloneFilter=blob:none"]
        if route.login:
            # The user's helpers are left out, or they would store it. Only this origin gets it.
            origin = "/".join(route.url.split("/")[:3])
            settings += ["credential.helper=", f"credential.{origin}.helper={_LOGIN_HELPER}"]
            extra |= {"MKT_USER": route.login[0], "MKT_PASSWORD": route.login[1]}
        options = [word for setting in settings for word in ("-c", setting)]
        command = [self._program, *options, f"--git-dir={git_dir}", *words]
        for level in range(3):
            trust = self._trust[route.url] if route.url in self._trust else self._trust_at(level)
            done = _run(route, command, git_dir, self._env | trust | extra)
            if done.ok:
                if words[0] in ("fetch", "ls-remote") and "--get-url" not in words:
                    self._trust[route.url] = trust
                return done.output
            said = re.sub(r"\S+://\S+", "", done.errors)
            cause = next((c for c, s in _SYMPTOMS.items() if re.search(s, said)), "other")
            if cause != "tls":
                break
        raise GitError(cause, route, done.errors)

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


def _run(route: Route, command: list[str], folder: Path, env: dict[str, str]) -> process.Finished:
    watch = process.Watch(network.silence_limit(), _is_still_connecting)
    try:
        done = process.run(command, cwd=folder, timeout=network.time_limit(), env=env, watch=watch)
    except MktError as error:
        raise GitError("timeout", route, error.message) from None
    return done._replace(errors=re.sub(_TRACE_LINE, "", done.errors))


def _is_still_connecting(trace: str) -> bool:
    return "== Info:" in trace and "=> Send header: GET " not in trace


def _cone(folders: Sequence[str]) -> str:
    """Sparse patterns for whole folders, and the files that lie directly in their parents."""

    def escaped(path: PurePosixPath) -> str:
        return "".join("/" + re.sub(r"([*?[\\])", r"\\\1", part) for part in path.parts)

    paths = [PurePosixPath(folder) for folder in folders]
    parents = sorted({parent for path in paths for parent in path.parents})
    above = [f"{escaped(parent)}/*\n!{escaped(parent)}/*/\n" for parent in parents]
    return "".join([*above, *(f"{escaped(path)}/**\n" for path in paths)])
