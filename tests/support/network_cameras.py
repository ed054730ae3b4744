"""Cameras on loopback: one for HTTP snapshots and MJPEG, one for H.264 over RTSP."""

import base64
import contextlib
import hashlib
import re
import socket
import socketserver
import ssl
import struct
import threading
import time
from fractions import Fraction
from http.server import BaseHTTPRequestHandler
from urllib.request import parse_http_list, parse_keqv_list

import av
from PIL import Image

from tests.support.sources import RED, plain


def _md5(*words):
    return hashlib.md5(":".join(words).encode()).hexdigest()


class Camera(socketserver.ThreadingTCPServer):
    """`login` is (scheme, user, password). While `stalled` is set it sends no pictures."""

    daemon_threads = allow_reuse_address = True

    def __init__(
        self, handler, port=0, login=None, certificate=None, cipher=None, host="127.0.0.1"
    ):
        super().__init__((host, port), handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            if cipher:
                context.maximum_version = ssl.TLSVersion.TLSv1_2
                context.set_ciphers(cipher)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.port = self.server_address[1]
        self.login = login
        self.stalled = False
        self.rate = 50
        self.sent = self.connections = 0
        self.redirect = None
        self.authorizations = []
        self.clients = set()
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.clients.add(request)
        self.connections += 1
        try:
            with contextlib.suppress(OSError):
                super().finish_request(request, address)
        finally:
            self.clients.discard(request)

    def challenge(self, method, authorization):
        """The WWW-Authenticate header to refuse with, or None to let the request in."""
        if not self.login:
            return None
        self.authorizations.append(authorization)
        scheme, user, password = self.login
        if scheme == "Bearer":
            return None if authorization == f"Bearer {password}" else "Bearer"
        if scheme == "Basic":
            right = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
            return None if authorization == right else 'Basic realm="cam"'
        if authorization.startswith("Digest "):
            given = parse_keqv_list(parse_http_list(authorization[7:]))
            secret, request = _md5(user, "cam", password), _md5(method, given["uri"])
            right = _md5(secret, "n0nce", given["nc"], given["cnonce"], "auth", request)
            if given["response"] == right:
                return None
        return 'Digest realm="cam", nonce="n0nce", qop="auth"'

    def ticks(self):
        due = time.monotonic()
        while not self.stopped.wait(due - time.monotonic()):
            due = max(due + 1 / self.rate, time.monotonic())
            if not self.stalled:
                yield
                self.sent += 1

    def close(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()
        for client in list(self.clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.close()


class HttpCamera(Camera):
    """Serves `picture` at /snapshot, /stream, /bare (no lengths) and /chunked (as an ESP32).

    /esphome gives the picture of the request before, and /proxy the same under no name.
    """

    def __init__(self, **options):
        self.picture = self.buffered = plain(RED)
        super().__init__(_Http, **options)


class _Http(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        camera, path = self.server, self.path.partition("?")[0]
        if challenge := camera.challenge("GET", self.headers.get("Authorization", "")):
            self._begin(401, {"WWW-Authenticate": challenge, "Content-Length": 0})
        elif camera.redirect:
            self._begin(302, {"Location": camera.redirect, "Content-Length": 0})
        elif path == "/snapshot":
            while camera.stalled and not camera.stopped.wait(0.02):
                pass
            picture = camera.picture
            self._begin(200, {"Content-Type": "image/jpeg", "Content-Length": len(picture)})
            self.wfile.write(picture)
        elif path in ("/esphome", "/proxy"):
            picture, camera.buffered = camera.buffered, camera.picture
            name = {"Content-Disposition": "inline; filename=capture.jpg"}
            self._begin(200, {"Content-Length": len(picture), **(name if path != "/proxy" else {})})
            self.wfile.write(picture)
        elif path in ("/drip-header", "/drip-chunk"):
            chunked = b"Transfer-Encoding: chunked\r\n\r\n1;" if path == "/drip-chunk" else b"X: "
            self.wfile.write(b"HTTP/1.1 200 OK\r\n" + chunked)
            for _ in camera.ticks():
                self.wfile.write(b"x")
        elif path == "/drip":
            self._begin(200, {"Content-Length": 10**6})
            for _ in camera.ticks():
                self.wfile.write(b"x")
        elif path in ("/stream", "/bare", "/chunked"):
            self._stream(path)
        else:
            self.send_error(404)

    def _stream(self, path):
        framing = {"Transfer-Encoding": "chunked"} if path == "/chunked" else {}
        self._begin(200, {"Content-Type": "multipart/x-mixed-replace;boundary=--edge", **framing})
        for _ in self.server.ticks():
            picture = self.server.picture
            length = b"" if path == "/bare" else b"Content-Length: %d\r\n" % len(picture)
            for piece in (
                b"\r\n--edge\r\n",
                b"Content-Type: image/jpeg\r\n%b\r\n" % length,
                picture,
            ):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if framing else piece)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class RtspCamera(Camera):
    """Encodes `scene` live, and sends it as RTP inside the RTSP connection (RFC 2326, 6184)."""

    def __init__(self, keyframe_every=20, *, b_frames=0, late_by=0, **options):
        self.b_frames = b_frames
        self.late_by = late_by  # how many frames a viewer has missed on joining
        self.scene = Image.new("RGB", (320, 240), RED)
        self.keyframe_every = keyframe_every
        super().__init__(_Rtsp, **options)

    def packets(self):
        encoder = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height = self.scene.size
        encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, self.rate)
        encoder.gop_size, encoder.thread_count = self.keyframe_every, 1
        encoder.options = {"preset": "ultrafast", "tune": "zerolatency"}
        encoder.options["x264-params"] = f"bframes={self.b_frames}"
        shown = None
        for number, _ in enumerate(self.ticks()):
            if shown is not self.scene:
                shown = self.scene
                frame = av.VideoFrame.from_image(shown).reformat(format="yuv420p")
            frame.pts = number
            yield from (each for each in encoder.encode(frame) if each.pts >= self.late_by)


class _Rtsp(socketserver.StreamRequestHandler):
    DESCRIPTION = (
        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=cam\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
        "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
    )

    def handle(self):
        while request := self.rfile.readline().decode():
            method = request.split()[0]
            lines = iter(lambda: self.rfile.readline().decode().strip(), "")
            headers = dict(line.split(": ", 1) for line in lines)
            status, more, body = "200 OK", "Session: 1", ""
            if challenge := self.server.challenge(method, headers.get("Authorization", "")):
                status, more = "401 Unauthorized", f"WWW-Authenticate: {challenge}"
            elif self.server.redirect:
                status, more = "302 Moved Temporarily", f"Location: {self.server.redirect}"
            elif method == "DESCRIBE":
                more, body = "Content-Type: application/sdp", self.DESCRIPTION
            elif method == "SETUP":
                more += "\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1"
            self.wfile.write(
                f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{more}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if method == "PLAY" and not challenge:
                return self._play()
        return None

    def _play(self):
        sequence = 0
        for packet in self.server.packets():
            stamp = packet.pts * 90000 // self.server.rate
            units = re.split(b"\0\0\0?\1", bytes(packet))[1:]
            payloads = [piece for unit in units for piece in _fragments(unit)]
            for count, payload in enumerate(payloads, 1):
                kind = 96 | (128 if count == len(payloads) else 0)
                sequence = (sequence + 1) % 2**16
                rtp = struct.pack("!BBHII", 128, kind, sequence, stamp, 1) + payload
                self.wfile.write(struct.pack("!cBH", b"$", 0, len(rtp)) + rtp)


def _fragments(unit, size=1400):
    if len(unit) <= size:
        return [unit]
    return [
        bytes([unit[0] & 0xE0 | 28, (at == 1) << 7 | (at + size >= len(unit)) << 6 | unit[0] & 31])
        + unit[at : at + size]
        for at in range(1, len(unit), size)
    ]
