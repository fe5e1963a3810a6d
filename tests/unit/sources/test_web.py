import datetime
import ipaddress
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gkenap.errors import Failed, Refused
from gkenap.sources import limits
from gkenap.sources.url import Url
from gkenap.sources.web import get

OK = b"HTTP/1.0 200 OK\r\n"


def endless(start, piece, pause):
    def page(write, closing):
        write(start)
        while not closing.wait(pause):
            write(piece)

    return page


def redirect(target):
    return f"HTTP/1.0 302 Found\r\nLocation: {target}\r\n\r\n".encode()


def fetch(url):
    return get(Url(url, "field"), "field")


BAD_ANSWERS = {
    "not found": (b"HTTP/1.0 404 hunter2\r\n\r\n", Refused, "404 Not Found"),
    "partial content": (b"HTTP/1.0 206 Part\r\n\r\na", Refused, "206"),
    "server error": (b"HTTP/1.0 503 Busy\r\n\r\n", Failed, "503"),
    "throttled": (b"HTTP/1.0 429 Slow\r\n\r\n", Failed, "429"),
    "cut short": (OK + b"Content-Length: 9\r\n\r\nabc", Failed, "closed before the end"),
    "cut short in chunks": (OK + b"Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n", Failed, "closed before the end"),
    "announced as huge": (OK + b"Content-Length: 99999999999\r\n\r\n", Refused, "larger than"),
    "endless": (endless(OK + b"\r\n", b"x" * 2**20, 0), Refused, "larger than"),
    "not HTTP": (b"HTTP/1.0 hunter2\r\n", Failed, "not valid HTTP"),
    "redirect loop": (redirect("/a?key=hunter2"), Refused, "redirects without end"),
    "redirect to a file": (redirect("file:///absent?hunter2"), Refused, "from http to file"),
    "redirect to no address": (redirect("http://[hunter2"), Failed, "not valid HTTP"),
    "no answer": (lambda write, closing: None, Failed, "closed connection"),
}
SLOW_ANSWERS = {
    "dripping body": (endless(OK + b"\r\n", b"x", 0.01), "MAX_DOWNLOAD_SECONDS", Refused, "takes more than"),
    "dripping header": (endless(OK + b"A: ", b"x", 0.01), "MAX_DOWNLOAD_SECONDS", Refused, "takes more than"),
    "silence": (endless(b"", b"", 1), "MAX_SILENCE_SECONDS", Failed, "sent nothing"),
}


@pytest.mark.parametrize(("page", "error", "message"), BAD_ANSWERS.values(), ids=BAD_ANSWERS)
def test_bad_answers_are_named_without_secrets(server, page, error, message):
    server.pages["/a?key=hunter2"] = page
    with pytest.raises(error, match=f"field: cannot download {server.url}/a.*{message}") as caught:
        fetch(server.url.replace("//", "//me:hunter2@") + "/a?key=hunter2")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("page", "limit", "error", "message"), SLOW_ANSWERS.values(), ids=SLOW_ANSWERS)
def test_slow_answers(server, monkeypatch, page, limit, error, message):
    monkeypatch.setattr(limits, limit, 0.1)
    server.pages["/a"] = page
    with pytest.raises(error, match=message):
        fetch(f"{server.url}/a")


@pytest.mark.parametrize("url", ["https://", "http://[", "http://me:hunter2/x@127.0.0.1/a", "file:///hunter2"])
def test_invalid_urls(url):
    with pytest.raises(Refused, match="not a valid") as caught:
        Url(url, "field")
    assert "hunter2" not in str(caught.value)


def test_a_url_may_be_typed_unescaped(server):
    server.pages["/%C3%A9%20b%20c"] = b"x"
    assert fetch(f"{server.url}/é b%20c#part") == b"x"


def test_credentials_follow_redirects_on_one_server_only(serve):
    first, second = serve(), serve()
    first.pages = {"/a": endless(redirect("/b"), b"x", 0.01), "/b": redirect(f"{second.url}/c")}
    second.pages["/c"] = b"x"
    assert fetch(first.url.replace("//", "//me:p%40ss@") + "/a") == b"x"
    assert first.requests + second.requests == [
        ("/a", "Basic bWU6cEBzcw=="),
        ("/b", "Basic bWU6cEBzcw=="),
        ("/c", None),
    ]


def test_no_login_comes_from_netrc(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.pages = {"/a": redirect("/b"), "/b": b"x"}
    fetch(f"{server.url}/a")
    assert server.requests == [("/a", None), ("/b", None)]


def test_the_proxy_variables_are_obeyed(serve, monkeypatch):
    origin, proxy = serve(), serve()
    url = f"{origin.url}/a"
    origin.pages["/a"], proxy.pages[url] = b"direct", b"proxied"
    monkeypatch.setenv("http_proxy", proxy.url)
    assert fetch(url) == b"direct"
    monkeypatch.setenv("no_proxy", "other.example")
    assert fetch(url) == b"proxied"


def test_https_is_verified_and_never_left(serve, tmp_path, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
        )
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, encoding = tmp_path / "server.pem", serialization.Encoding.PEM
    private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    pem.write_bytes(certificate.public_bytes(encoding) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    secure, plain = serve(tls), serve()
    secure.pages = {"/a": b"x", "/down": redirect(f"{plain.url}/a")}
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pem))
    monkeypatch.setattr("requests.adapters.DEFAULT_CA_BUNDLE_PATH", str(pem))
    with pytest.raises(Failed, match="certificate verify failed"):
        fetch(f"{secure.url}/a")
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    assert fetch(f"{secure.url}/a") == b"x"
    with pytest.raises(Refused, match="redirects from https to http"):
        fetch(f"{secure.url}/down")
    assert plain.requests == []
