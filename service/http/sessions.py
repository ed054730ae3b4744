"""The cookies of browsers that have signed in."""

import hashlib
import hmac
import secrets
import threading

from pydantic import BaseModel

from service.store.store import Store

MOST_ENDED = 1000
_KEY = "sessions"
_SIGNATURE = 2 * hashlib.sha256().digest_size


class _Ended(BaseModel, frozen=True):
    serials: frozenset[str] = frozenset()
    # Part of every signature, so that a new one ends all sessions.
    salt: str = ""


class Sessions:
    """A cookie is a serial number, signed with the token.

    Only those that have signed out are stored, so that signing in works on a full or damaged disk.
    """

    def __init__(self, token: str | None, store: Store) -> None:
        self._token = (token or "").encode()
        self._store = store
        self._lock = threading.Lock()
        with store.reading() as view:
            self._ended = _Ended.model_validate_json(view.remembered(_KEY) or "{}")

    def begin(self) -> str:
        return self._cookie(secrets.token_hex(8))

    def is_valid(self, cookie: str | None) -> bool:
        if not (cookie and cookie.isascii()):
            return False
        serial = cookie[:-_SIGNATURE]
        signed = hmac.compare_digest(cookie, self._cookie(serial))
        return signed and serial not in self._ended.serials

    def end(self, cookie: str | None) -> None:
        with self._lock:
            if not (cookie and self.is_valid(cookie)):
                return
            serials = self._ended.serials | {cookie[:-_SIGNATURE]}
            if len(serials) > MOST_ENDED:
                self._ended = _Ended(salt=secrets.token_hex(8))
            else:
                self._ended = _Ended(serials=serials, salt=self._ended.salt)
            with self._store.writing() as transaction:
                transaction.remember(_KEY, self._ended.model_dump_json())

    def _cookie(self, serial: str) -> str:
        # The first release's cookies have neither a salt nor a serial number.
        message = f"session{self._ended.salt}{serial}".encode()
        return serial + hmac.new(self._token, message, hashlib.sha256).hexdigest()
