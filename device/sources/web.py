"""`http://…` and `https://…`: a camera's snapshot or its MJPEG stream, whichever it sends."""

import contextlib
from dataclasses import replace
from urllib.parse import urlsplit

import certifi
import requests
import urllib3
from requests.auth import AuthBase, HTTPBasicAuth, HTTPDigestAuth

from device.sources.fitting import MAX_BYTES, fit
from device.sources.http_transport import CameraAdapter, asking_a_camera
from device.sources.mjpeg import MjpegStream
from device.sources.settings import SourceSettings
from service.cameras.source import Frame, LoginError, SourceError
from service.machine import Clock


class WebCamera:
    pushes = False

    def __init__(self, settings: SourceSettings, clock: Clock) -> None:
        self.hang_timeout = 8 * settings.timeout + 1  # a login and two pictures: four requests
        self._settings = settings
        self._clock = clock
        parts = urlsplit(settings.url)
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._session = requests.Session()
        self._session.trust_env = False  # a proxy has no business with the camera's pictures
        self._session.headers.update({"Accept-Encoding": "identity", "Cache-Control": "no-cache"})
        verify = settings.verify or bool(settings.ca_file)
        # By its path, since some versions of requests load none into a context that is ours.
        self._session.verify = str(settings.ca_file or certifi.where()) if verify else False
        for scheme in "http://", "https://":
            adapter = CameraAdapter(verify=verify, refused_networks=settings.refused_networks)
            self._session.mount(scheme, adapter)
        if token := settings.bearer_token:
            self._session.headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        self._lags = False
        self._response: requests.Response | None = None
        self._stream: MjpegStream | None = None
        self._fitted = (b"", b"")

    def read(self) -> Frame:
        return self._take(may_be_old=False)

    def poll(self) -> Frame:
        return self._take(may_be_old=True)

    def _take(self, *, may_be_old: bool) -> Frame:
        stamp = Frame.now(b"", self._clock)
        stream = self._stream
        data = stream.next(self._settings.timeout) if stream else self._fetch()
        # An ESP32 hands over the picture that it took after the request before. Behind a proxy
        # nothing gives it away, so a read that must be new asks every camera twice.
        if not stream and (self._lags or not may_be_old):
            data = self._stream.next(self._settings.timeout) if self._stream else self._fetch()
        # Many cameras renew their snapshot less often than we ask.
        if not data or data != self._fitted[0]:
            self._fitted = (data, fit(data, self._settings))
        return replace(stamp, data=self._fitted[1])

    def check(self) -> None:
        self.poll()

    def close(self) -> None:
        response, self._response, self._stream = self._response, None, None
        if response is not None:
            # Raises if the reply has ended already.
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                response.raw.shutdown()
        self._session.close()
        self._session.auth = None
        self._fitted = (b"", b"")

    def _fetch(self) -> bytes:
        where = self._settings.address
        token = asking_a_camera.set(True)
        try:
            self._response = response = self._get()
            # ESPHome and Espressif's own example both name their snapshots so.
            self._lags = "filename=capture.jpg" in response.headers.get("Content-Disposition", "")
            if response.headers.get("Content-Type", "").lower().startswith("multipart/"):
                self._stream = stream = MjpegStream(response)
                return stream.next(self._settings.timeout, first=True)
            with response:
                return self._body(response)
        except requests.exceptions.SSLError as error:
            remedy = "check that this port speaks HTTPS, or try http://"
            if "mismatch" in str(error):
                remedy = "its certificate is for another name: use that, or set verify = false"
            elif "CERTIFICATE_VERIFY_FAILED" in str(error):
                remedy = "give its certificate as ca_file, or set verify = false"
            elif "NO_CERTIFICATE" in str(error) or "PEM" in str(error):
                remedy = "check that ca_file is a certificate in PEM form"
            raise SourceError(f"TLS with {where} failed; {remedy}.") from None
        except (requests.Timeout, urllib3.exceptions.TimeoutError, TimeoutError):
            raise SourceError(f"{where} does not answer in time; check its network.") from None
        except (requests.ConnectionError, urllib3.exceptions.HTTPError):
            raise SourceError(
                f"Cannot reach {where}, or it hung up; check its power, network and address."
            ) from None
        except OSError as error:
            raise SourceError(
                f"Cannot fetch from {where} ({type(error).__name__}); check its url and ca_file."
            ) from None
        finally:
            asking_a_camera.reset(token)

    def _get(self) -> requests.Response:
        response = self._session.get(self._url, stream=True, timeout=self._settings.timeout)
        # Wait to be asked, so that a camera with Digest never gets the password in the clear.
        if response.status_code == 401 and not self._session.auth and self._settings.login:
            response.close()
            self._session.auth = _login(response, *self._settings.login)
            return self._get()
        if response.status_code == 200:
            return response
        response.close()
        where = self._settings.address
        if response.status_code in (401, 403):
            login = "bearer_token" if self._settings.bearer_token else "user name and password"
            raise LoginError(f"{where} refused the login; check the {login}.")
        raise SourceError(f"{where} answered {response.status_code}; check the path in its url.")

    def _body(self, response: requests.Response) -> bytes:
        body = bytearray()
        while chunk := response.raw.read1(2**18, decode_content=True):
            body += chunk
            if len(body) > MAX_BYTES:
                raise SourceError("Its reply is too large; use its snapshot or MJPEG address.")
        return bytes(body)


def _login(challenge: requests.Response, username: str, password: str) -> AuthBase:
    if "digest" in challenge.headers.get("WWW-Authenticate", "").lower():
        return HTTPDigestAuth(username, password)
    return HTTPBasicAuth(username.encode(), password.encode())
