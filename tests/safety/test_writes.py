"""Nothing that could write reaches a server that twintrace did not start: in a socket or within TLS, in any engine."""

import base64
import hashlib
import ipaddress
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import act, wait_for

from twintrace.system import http_client

TEXT, PONG = 1, 10


def self_signed(path):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t"), datetime.now(UTC)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + builder.add_extension(host, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
    )
    return path


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(self_signed(tmp_path / "trusted.pem")))
    http_client._verifying_context.cache_clear()
    yield tmp_path / "trusted.pem"
    http_client._verifying_context.cache_clear()


@contextmanager
def server(certificate=None):
    """Pings each socket and greets it once it has answered. `/wait` answers when a socket or a write has ended."""
    seen, done = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            if "Upgrade" in self.headers:
                self.converse()
                return
            if self.path == "/wait":
                done.wait(8)
            else:
                seen.append(f"{self.command} {self.path}")
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

        do_POST = do_GET

        def converse(self):
            key = self.headers["Sec-WebSocket-Key"].encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            self.send_response(101)
            self.send_header("Upgrade", "websocket")
            self.send_header("Connection", "Upgrade")
            self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key).digest()).decode())
            if protocol := self.headers["Sec-WebSocket-Protocol"]:
                self.send_header("Sec-WebSocket-Protocol", protocol)
            self.end_headers()
            self.wfile.write(b"\x89\x01?")
            self.close_connection = True
            with suppress(OSError):
                while head := self.rfile.read(6):
                    self.rfile.read(head[1] & 0x7F)
                    seen.append(head[0] & 0xF)
                    if seen[-1] != PONG:
                        break
                    self.wfile.write(b"\x81\x02hi")
            done.set()

        def log_message(self, *_):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as plain,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as main,
    ):
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            main.socket = context.wrap_socket(main.socket, server_side=True)
        for each in (plain, main):
            threading.Thread(target=each.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http{'s' * bool(certificate)}://127.0.0.1:{main.server_port}"
        yield url, seen, f"fetch('http://127.0.0.1:{plain.server_port}/wait')"
        done.set()
        plain.shutdown()
        main.shutdown()


def clicked(each_browser, script, **options):
    html = f"<button>Go</button><script>$('button').onclick = async () => {{ {script} }}</script>"
    return each_browser.play(html, act(0, "activate", "button"), **options)


def answering(url, protocols=()):
    return f"new WebSocket('ws{url[4:]}/live?token=1', {list(protocols)}).onmessage = (e) => e.target.send('delete')"


@pytest.mark.parametrize("kind", ["page", "worker", "encrypted"])
def test_a_socket_may_listen_but_its_first_message_stops_the_run(each_browser, trusted, kind):
    with server(trusted if kind == "encrypted" else None) as (url, seen, wait):
        script = answering(url)
        script = f"new Worker(URL.createObjectURL(new Blob([`{script}`])))" if kind == "worker" else script
        played = clicked(each_browser, f"{wait}; {script}")
    assert seen == [PONG]
    assert f"a WebSocket message for {url}/live to a server" in played.stopped


@pytest.mark.parametrize("reason", ["hot reload", "ours", "allowed"])
def test_messages_that_do_no_harm_go_through(each_browser, trusted, reason):
    with server(None if reason == "ours" else trusted) as (url, seen, wait):
        job = {"ours": {"own_servers": (url,)}, "allowed": {"allow_writes": True}}.get(reason)
        played = clicked(each_browser, f"{wait}; {answering(url, ['vite-hmr'] * (reason == 'hot reload'))}", job=job)
    assert (played.stopped, seen) == (None, [PONG, TEXT])


def test_within_tls_reading_is_free_and_writing_is_not(each_browser, trusted, tmp_path):
    if each_browser.name == "chromium":
        pytest.skip("its requests are paused before they are encrypted")
    with server(trusted) as (url, seen, _), server(self_signed(tmp_path / "other.pem")) as (impostor, fooled, _):
        reading = f"for (const url of {[url, impostor]}) log.push(await fetch(url).then((r) => r.text(), () => 'no'))"
        assert clicked(each_browser, reading).log == ["ok", "no"]
        assert f"POST {url}/items to a" in clicked(each_browser, f"fetch('{url}/items', {{ method: 'POST' }})").stopped
    assert (seen, fooled) == (["GET /"], [])


@pytest.mark.parametrize("way", ["beacon", "service worker"])
def test_a_write_from_the_background_is_refused(each_browser, way):
    with server() as (url, seen, _):
        files = {"worker.js": f"fetch('{url}/items', {{ method: 'POST' }})"}
        script = {
            "beacon": f"navigator.sendBeacon('{url}/items', 'x')",
            "service worker": "navigator.serviceWorker.register('worker.js')",
        }[way]
        wait_for(lambda: f"POST {url}/items to a" in (clicked(each_browser, script, files=files).stopped or ""))
    assert not seen
