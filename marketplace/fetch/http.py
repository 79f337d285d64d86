"""Downloads, kept in the store under their SHA-256."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from marketplace import __version__
from marketplace.fetch import network
from marketplace.fetch.workspace import Workspace
from marketplace.model.address import parse_address
from marketplace.model.errors import MktError
from marketplace.model.text import human_size, redact

if TYPE_CHECKING:
    from requests import Response
    from requests.adapters import HTTPAdapter

_MAX_REDIRECTS = 5


def stored(workspace: Workspace, sha256: str | None) -> Path | None:
    path = workspace.store / "downloads" / (sha256 or "-").lower()
    try:
        return path if path.is_file() and _sha256(path) == path.name else None
    except OSError:  # the store is only a cache
        return None


def store(workspace: Workspace, file: Path) -> Path:
    return workspace.publish(file, workspace.store / "downloads" / _sha256(file))


def download(
    workspace: Workspace,
    url: str,
    headers: Mapping[str, str],
    limit: int,
    url_problem: Callable[[str], str | None] = lambda url: None,
) -> Path:
    """The file's name is its SHA-256."""
    with workspace.fetching(redact(url)):
        import requests
        import urllib3

        deadline, file = time.monotonic() + network.time_limit(), workspace.new_path()
        try:
            with _follow(workspace, url, headers, url_problem) as response, file.open("wb") as out:
                # read1 returns what has arrived, so a dripping server meets the deadline too.
                while chunk := response.raw.read1(1 << 16, decode_content=True):
                    out.write(chunk)
                    if out.tell() > limit:
                        cause = f"it is larger than the limit of {human_size(limit)}"
                        raise _failure("error_validation", url, cause)
                    if time.monotonic() > deadline:
                        raise _failure("error_network", url, "it takes too long")
        except ValueError:  # whose text may repeat a header's secret value
            raise _failure("error_validation", url, "a header or redirect is malformed") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _failure("error_network", url, _root_cause(error)) from None
    return store(workspace, file)


def _follow(
    workspace: Workspace,
    start: str,
    headers: Mapping[str, str],
    url_problem: Callable[[str], str | None],
) -> "Response":
    """Redirects are followed by hand: requests would pass custom headers to another origin."""
    import requests

    session, url, first = requests.Session(), start, parse_address(start)
    for _ in range(_MAX_REDIRECTS + 1):
        address = parse_address(url)
        if not first or not address or address.scheme not in (first.scheme, "https"):
            raise _failure("error_network", start, f"{url} is not an https address")
        if problem := url_problem(url):
            raise _failure("error_validation", start, f"it redirects, and {problem}")
        if address.origin != first.origin:
            headers = {}
        elif first.userinfo and not address.userinfo:
            url = url.replace("://", f"://{first.userinfo}@", 1)
        # Any `auth` keeps .netrc from replacing an Authorization header.
        has_auth = any(name.lower() == "authorization" for name in headers)
        request = requests.Request(
            "GET",
            url,
            {"User-Agent": f"mkt/{__version__}", **headers},
            auth=_unchanged if has_auth else None,
        )
        trust = address.scheme == "http" or network.certificate_bundle(workspace)
        options: Any = session.merge_environment_settings(url, {}, True, trust, None)
        # The adapter, unlike the session, does not read a redirect's body without limit.
        adapter = _tls_adapter() if address.scheme == "https" else session.get_adapter(url)
        prepared = session.prepare_request(request)
        send = partial(adapter.send, prepared, timeout=network.silence_limit(), **options)
        response = _patiently(send)
        if response.status_code == 200:
            return response
        response.close()
        if not response.is_redirect:
            codes = {404: "download_not_found", 401: "error_auth", 403: "error_auth"}
            status = response.status_code
            raise _failure(codes.get(status, "error_network"), start, f"HTTP {status}")
        url = urljoin(url, response.headers["Location"])
    raise _failure("error_network", start, f"more than {_MAX_REDIRECTS} redirects")


def _tls_adapter() -> "HTTPAdapter":
    from requests.adapters import HTTPAdapter

    class Adapter(HTTPAdapter):
        def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
            host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
            return host, {**pool, "ssl_context": network.tls_context()}

    return Adapter()


def _patiently(send: Callable[[], "Response"]) -> "Response":
    failures = 0
    while (response := send()).status_code in network.BUSY_STATUSES:
        response.close()
        if not network.wait_to_retry(failures, response.headers.get("Retry-After")):
            break
        failures += 1
    return response


def _unchanged(request: Any) -> Any:
    return request


def _root_cause(error: BaseException) -> str:
    """The outer messages repeat the URL's query, which may hold a token."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error).partition(" with url")[0] or type(error).__name__


def _failure(code: str, url: str, cause: str) -> MktError:
    return MktError(code, redact(f"Cannot download {url} ({cause})."))


def _sha256(path: Path) -> str:
    import hashlib

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
