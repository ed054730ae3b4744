"""The token: the one in the settings, or else one that the service makes and keeps."""

import os
import secrets

from device.settings import Settings
from models.errors import ElmcamError
from service.loopback import is_loopback


def known_token(settings: Settings) -> str | None:
    if settings.token:
        return settings.token.get_secret_value()
    if token := settings.credential("token"):
        return token
    path = settings.state / "token"
    return path.read_text().strip() if os.access(path, os.R_OK) else None


def predict_token(settings: Settings) -> str | None:
    given = settings.predict_token
    return given.get_secret_value() if given else settings.credential("predict_token")


def serving_token(settings: Settings) -> str | None:
    """Only on loopback may there be none, and a token for predicting implies a main one."""
    optional = is_loopback(settings.http_address[0]) and not predict_token(settings)
    if optional and not (settings.token or settings.credential("token")):
        return None
    if token := known_token(settings):
        if token == predict_token(settings):
            raise ElmcamError("`predict_token` is the same as `token`, and so could do everything.")
        return token
    token, path = secrets.token_urlsafe(24), settings.state / "token"
    path.touch(mode=0o600)
    with path.open("w") as file:
        print(token, file=file, flush=True)
        os.fsync(file.fileno())
    return token
