"""The trust and patience that downloads and both git transports share."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from marketplace.fetch.workspace import Workspace
from marketplace.model.errors import MktError
from marketplace.system import native, process

if TYPE_CHECKING:
    from ssl import SSLContext

_CERTIFICATE_VARIABLES = (
    "GIT_SSL_CAINFO", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
)  # fmt: skip
SILENCE_SECONDS = 30
BUSY_STATUSES = (429, 502, 503, 504)
_PAUSES = (0.25, 1.0, 3.0)


def time_limit() -> float:
    setting = os.environ.get("CLAUDE_CODE_PLUGIN_GIT_TIMEOUT_MS", "")
    return int(setting) / 1000 if setting.isdecimal() and int(setting) else 120


def silence_limit() -> float:
    return min(time_limit(), SILENCE_SECONDS)


def wait_to_retry(failures: int, retry_after: str | None) -> bool:
    """After a passing failure. False when it is time to give up, or the server asks too much."""
    if failures >= len(_PAUSES):
        return False
    seconds = max(_PAUSES[failures], _seconds_until(retry_after))
    if seconds > silence_limit():
        return False
    process.pause(seconds)
    return True


def _seconds_until(retry_after: str | None) -> float:
    from email.utils import parsedate_to_datetime

    text = (retry_after or "0").strip()
    try:
        return (
            int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
        )
    except ValueError:
        return 0


def named_certificates() -> list[str]:
    paths = dict.fromkeys(os.environ.get(name, "") for name in _CERTIFICATE_VARIABLES)
    return [path for path in paths if os.path.isfile(path)]


def certificate_bundle(workspace: Workspace) -> str:
    """The system's roots, and those that any of the usual variables names."""

    def build() -> str:
        import ssl

        import certifi

        roots = ssl.get_default_verify_paths().cafile or certifi.where()
        bundle = workspace.new_path()
        paths = dict.fromkeys([roots, *named_certificates()])
        bundle.write_bytes(b"\n".join(Path(path).read_bytes() for path in paths))
        return str(bundle)

    return workspace.once("certificates", build)


def tls_context() -> "SSLContext":
    """Trusts what the system's own store trusts, and shows Claude Code's client certificate."""
    import ssl

    if native.HAS_CERTIFICATE_STORE:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
    else:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if certificate := os.environ.get("CLAUDE_CODE_CLIENT_CERT"):
        key = os.environ.get("CLAUDE_CODE_CLIENT_KEY") or None
        passphrase = os.environ.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "")  # None would prompt
        try:
            context.load_cert_chain(certificate, key, passphrase)
        except OSError as error:
            message = f"CLAUDE_CODE_CLIENT_CERT names {certificate}, which cannot be used"
            advice = "Check it, CLAUDE_CODE_CLIENT_KEY and CLAUDE_CODE_CLIENT_KEY_PASSPHRASE."
            raise MktError("error_auth", f"{message} ({error.strerror}). {advice}") from None
    return context
