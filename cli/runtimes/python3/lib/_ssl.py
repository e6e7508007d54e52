"""What CPython's `ssl` takes from OpenSSL. No TLS is spoken here: hermitsh speaks it to the server, outside the sandbox.

A handshake only tells the socket's relay that its requests are for `https`. `wasi/src/relay/mod.rs` describes the bytes.
The host always verifies the server, against the certificates that it trusts, so a context's settings are kept and unused.
"""

import errno
import os
from _socket import socket
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn, Self

    from _typeshed import ReadableBuffer as Buffer

_HELLO, _ALERT = b"\x16", b"\x15"

# urllib3 refuses a library that does not call itself OpenSSL 1.1.1 or later.
OPENSSL_VERSION = "OpenSSL 3.0.0 (emulated: hermitsh speaks TLS outside the sandbox)"
OPENSSL_VERSION_NUMBER = 0x30000000
OPENSSL_VERSION_INFO = _OPENSSL_API_VERSION = (3, 0, 0, 0, 0)
_DEFAULT_CIPHERS = "DEFAULT"

HAS_SNI = HAS_ECDH = HAS_ALPN = HAS_TLSv1_2 = HAS_TLSv1_3 = True
HAS_NPN = HAS_SSLv2 = HAS_SSLv3 = HAS_TLSv1 = HAS_TLSv1_1 = HAS_PSK = HAS_TLS_UNIQUE = False

CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
ENCODING_PEM, ENCODING_DER = 1, 2
HOSTFLAG_NEVER_CHECK_SUBJECT = 32
PROTOCOL_SSLv23 = PROTOCOL_TLS = 2
PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 3, 4, 5, 16, 17
PROTO_MINIMUM_SUPPORTED, PROTO_MAXIMUM_SUPPORTED = -2, -1
PROTO_SSLv3, PROTO_TLSv1, PROTO_TLSv1_1, PROTO_TLSv1_2, PROTO_TLSv1_3 = range(768, 773)
SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_WANT_X509_LOOKUP, SSL_ERROR_SYSCALL = range(1, 6)
SSL_ERROR_ZERO_RETURN, SSL_ERROR_WANT_CONNECT, SSL_ERROR_EOF, SSL_ERROR_INVALID_ERROR_CODE = 6, 7, 8, 10
VERIFY_DEFAULT, VERIFY_CRL_CHECK_LEAF, VERIFY_CRL_CHECK_CHAIN, VERIFY_X509_STRICT = 0, 4, 12, 32
VERIFY_ALLOW_PROXY_CERTS, VERIFY_X509_TRUSTED_FIRST, VERIFY_X509_PARTIAL_CHAIN = 64, 1 << 15, 1 << 19
ALERT_DESCRIPTION_HANDSHAKE_FAILURE, ALERT_DESCRIPTION_INTERNAL_ERROR, ALERT_DESCRIPTION_UNRECOGNIZED_NAME = 40, 80, 112
OP_ALL = 0x80000050
OP_NO_SSLv2 = OP_SINGLE_DH_USE = OP_SINGLE_ECDH_USE = 0
OP_NO_SSLv3, OP_NO_TLSv1, OP_NO_TLSv1_2, OP_NO_TLSv1_1, OP_NO_TLSv1_3, OP_NO_RENEGOTIATION = (1 << bit for bit in range(25, 31))
OP_LEGACY_SERVER_CONNECT, OP_ENABLE_KTLS, OP_IGNORE_UNEXPECTED_EOF, OP_NO_TICKET = 4, 8, 128, 1 << 14
OP_NO_COMPRESSION, OP_ENABLE_MIDDLEBOX_COMPAT, OP_CIPHER_SERVER_PREFERENCE = 1 << 17, 1 << 20, 1 << 22

_PURPOSES = [
    (129, "serverAuth", "TLS Web Server Authentication", "1.3.6.1.5.5.7.3.1"),
    (130, "clientAuth", "TLS Web Client Authentication", "1.3.6.1.5.5.7.3.2"),
]


class SSLError(OSError):
    __module__ = "ssl"
    library: "str | None" = None
    reason: "str | None" = None

    def __str__(self) -> str:
        return self.strerror if isinstance(self.strerror, str) else str(self.args)


class SSLCertVerificationError(SSLError, ValueError):
    __module__ = "ssl"
    verify_code = 1
    verify_message = ""


class SSLZeroReturnError(SSLError):
    __module__ = "ssl"


class SSLWantReadError(SSLError):
    __module__ = "ssl"


class SSLWantWriteError(SSLError):
    __module__ = "ssl"


class SSLSyscallError(SSLError):
    __module__ = "ssl"


class SSLEOFError(SSLError):
    __module__ = "ssl"


class SSLSession:
    """No session is ever made."""


def _notice(what: str) -> None:
    __import__("_hermitsh").refuse(0, what)


def _refuse(what: str) -> "NoReturn":
    _notice(what)
    raise SSLError(SSL_ERROR_SSL, f"{what} is not supported in the sandbox")


def _error(kind: type[SSLError], reason: str, words: str) -> SSLError:
    error = kind(SSL_ERROR_SSL, f"[SSL: {reason}] {words}")
    error.library, error.reason = "SSL", reason
    return error


def _want_read() -> SSLError:
    return SSLWantReadError(SSL_ERROR_WANT_READ, "The operation did not complete (read)")


def txt2obj(txt: "str | int", name: bool = False) -> tuple[int, str, str, str]:
    for purpose in _PURPOSES:
        if txt in (purpose if name else purpose[3:]):
            return purpose
    raise ValueError(f"unknown object '{txt}'")


def nid2obj(nid: int) -> tuple[int, str, str, str]:
    return txt2obj(nid, name=True)


def RAND_status() -> bool:
    return True


def RAND_add(string: object, entropy: float) -> None:
    """The host's randomness needs no seed."""


RAND_bytes = os.urandom


def get_default_verify_paths() -> tuple[str, str, str, str]:
    return "SSL_CERT_FILE", "/usr/lib/ssl/cert.pem", "SSL_CERT_DIR", "/usr/lib/ssl/certs"


class MemoryBIO:
    def __init__(self) -> None:
        self._bytes, self._has_ended = bytearray(), False

    @property
    def pending(self) -> int:
        return len(self._bytes)

    @property
    def eof(self) -> bool:
        return self._has_ended and not self._bytes

    def read(self, size: int = -1, /) -> bytes:
        taken = bytes(self._bytes if size < 0 else self._bytes[:size])
        del self._bytes[: len(taken)]
        return taken

    def write(self, data: "Buffer", /) -> int:
        if self._has_ended:
            raise SSLError("cannot write() after write_eof()")
        self._bytes += memoryview(data)
        return memoryview(data).nbytes

    def write_eof(self) -> None:
        self._has_ended = True


class _Setting:
    """An attribute of a context. It is a descriptor since `ssl` and other libraries call its `__set__`."""

    def __init__(self, default: object) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._key = f"_setting_{name}"

    def __get__(self, context: object, owner: "type | None" = None) -> "Any":
        return self if context is None else getattr(context, self._key, self._default)

    def __set__(self, context: object, value: object) -> None:
        setattr(context, self._key, value)


class _SSLContext:
    options = _Setting(OP_ALL | OP_NO_SSLv3 | OP_NO_COMPRESSION | OP_ENABLE_MIDDLEBOX_COMPAT | OP_CIPHER_SERVER_PREFERENCE)
    minimum_version, maximum_version = _Setting(PROTO_TLSv1_2), _Setting(PROTO_MAXIMUM_SUPPORTED)
    verify_flags, _host_flags = _Setting(VERIFY_X509_TRUSTED_FIRST), _Setting(0)
    post_handshake_auth, num_tickets, security_level = _Setting(False), _Setting(2), _Setting(2)
    sni_callback, _msg_callback, keylog_filename = _Setting(None), _Setting(None), _Setting(None)

    _protocol: int
    _verify_mode: int
    _checks_hostname: bool
    _has_own_authorities = _has_own_certificate = _offers_http1 = False

    def __new__(cls, protocol: int, /) -> "Self":
        if protocol not in (*range(PROTOCOL_TLS, PROTOCOL_TLSv1_2 + 1), PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER):
            raise ValueError(f"invalid or unsupported protocol version {protocol}")
        self = super().__new__(cls)
        self._protocol, self._checks_hostname = protocol, protocol == PROTOCOL_TLS_CLIENT
        self._verify_mode = CERT_REQUIRED if self._checks_hostname else CERT_NONE
        return self

    def __init__(self, *arguments: object, **options: object) -> None:
        """`__new__` has taken the arguments."""

    @property
    def protocol(self) -> int:
        return self._protocol

    @property
    def check_hostname(self) -> bool:
        return self._checks_hostname

    @check_hostname.setter
    def check_hostname(self, value: bool) -> None:
        self._checks_hostname = bool(value)
        if value and self._verify_mode == CERT_NONE:
            self._verify_mode = CERT_REQUIRED

    @property
    def verify_mode(self) -> int:
        return self._verify_mode

    @verify_mode.setter
    def verify_mode(self, value: int) -> None:
        if value not in (CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED):
            raise ValueError("invalid value for verify_mode")
        if value == CERT_NONE and self._checks_hostname:
            raise ValueError("Cannot set verify_mode to CERT_NONE when check_hostname is enabled.")
        self._verify_mode = value

    def load_verify_locations(self, cafile: "str | None" = None, capath: "str | None" = None, cadata: object = None) -> None:
        if cafile is None and capath is None and cadata is None:
            raise TypeError("cafile, capath and cadata cannot be all omitted")
        if cafile is not None:
            os.stat(cafile)
        # Libraries load certifi's bundle by default.
        self._has_own_authorities |= cafile is None or not os.fsdecode(cafile).endswith("certifi/cacert.pem")

    def load_cert_chain(self, certfile: str, keyfile: "str | None" = None, password: object = None) -> None:
        os.stat(certfile)
        self._has_own_certificate = True

    def _set_alpn_protocols(self, protocols: bytes, /) -> None:
        self._offers_http1 = b"\x08http/1.1" in protocols

    def set_default_verify_paths(self, *setting: object) -> None:
        """This and its other names set what only the host's side of TLS could use."""

    set_ciphers = set_ecdh_curve = load_dh_params = set_default_verify_paths

    def get_ca_certs(self, binary_form: bool = False) -> list[bytes]:
        return []

    def get_ciphers(self) -> list[object]:
        return []

    def cert_store_stats(self) -> dict[str, int]:
        return {"x509": 0, "crl": 0, "x509_ca": 0}

    def _wrap_socket(self, sock: socket, server_side: bool, server_hostname: "str | None" = None, **_: object) -> "_SSLSocket":
        return _OverSocket(self, server_side, server_hostname, sock)

    def _wrap_bio(
        self, incoming: MemoryBIO, outgoing: MemoryBIO, server_side: bool, server_hostname: "str | None" = None, **_: object
    ) -> "_SSLSocket":
        return _OverMemory(self, server_side, server_hostname, incoming, outgoing)


class _SSLSocket:
    """A connection to a relay. Its two kinds say how bytes get there."""

    server_side = session_reused = False
    session = None

    def __init__(self, context: _SSLContext, server_side: bool, server_hostname: "str | None") -> None:
        if server_side:
            _refuse("a TLS server")
        if context._has_own_certificate:
            _refuse("a client certificate for TLS")
        self.context, self.server_hostname = context, server_hostname
        self._has_greeted = self._is_established = self._has_read = False
        self._alert = b""

    def _send(self, data: "Buffer") -> int:
        raise NotImplementedError

    def _receive(self, size: int) -> bytes:
        raise NotImplementedError

    def _peer(self) -> str:
        return ""

    def do_handshake(self) -> None:
        if not self._has_greeted:
            self._send(_HELLO + (self.server_hostname or "").encode() + b"\n")
            self._has_greeted = True
        if not self._is_established:
            answer = self._receive(1)
            if not answer:
                raise SSLEOFError(SSL_ERROR_EOF, "EOF occurred in violation of protocol")
            if answer != _HELLO:
                raise _error(SSLError, "WRONG_VERSION_NUMBER", "wrong version number")
            self._is_established = True

    def _failure(self) -> SSLError:
        words = self._alert[2:].decode(errors="replace")
        if self._alert[1:2] != b"c":
            return _error(SSLError, "HANDSHAKE_FAILURE", words or "TLS failed")
        if self.context._verify_mode == CERT_NONE:
            _notice("turning off the host's check of certificates")
        elif self.context._has_own_authorities:
            _notice("a certificate authority of the script's own")
        error = _error(SSLCertVerificationError, "CERTIFICATE_VERIFY_FAILED", f"certificate verify failed: {words}")
        vars(error).update(verify_message=words)
        return error

    def write(self, data: "Buffer", /) -> int:
        self.do_handshake()
        try:
            return self._send(data)
        except OSError as error:
            if error.errno != errno.EPROTO:
                raise
        self.read(1)
        raise self._failure()

    def read(self, size: int, buffer: "Buffer | None" = None, /) -> "bytes | int":
        view = None if buffer is None else memoryview(buffer).cast("B")
        if view is not None and not 0 < size <= len(view):
            size = len(view)
        if size < 0:
            raise ValueError("size should not be negative")
        self.do_handshake()
        try:
            data = self._receive(size) if size else b""
        except OSError as error:
            if error.errno != errno.EPROTO:
                raise
            raise self._failure() from None
        if not self._has_read and data.startswith(_ALERT):
            try:
                data += self._receive(1 << 16)
            except OSError:
                pass  # All of it had been read.
            self._alert = data
            raise self._failure()
        self._has_read |= bool(data)
        if view is None:
            return data
        view[: len(data)] = data
        return len(data)

    def pending(self) -> int:
        return 0

    def getpeercert(self, binary_form: bool = False, /) -> "dict[str, object] | None":
        """Gives only the name that the host will check. Libraries match it again, and asyncio always asks."""
        if binary_form:
            _refuse("reading a server's certificate")
        name = self.server_hostname or self._peer()
        kind = "IP Address" if ":" in name or name.replace(".", "").isdigit() else "DNS"
        return _Certificate(subjectAltName=((kind, name),))

    def selected_alpn_protocol(self) -> "str | None":
        return "http/1.1" if self.context._offers_http1 else None

    def _unknown(self, *arguments: object) -> None:
        """Only the host knows."""

    cipher = shared_ciphers = version = compression = get_channel_binding = _unknown
    get_unverified_chain = get_verified_chain = _unknown


class _Certificate(dict[str, object]):
    def __missing__(self, key: str) -> "NoReturn":
        _notice("reading a server's certificate")
        raise KeyError(key)


class _OverSocket(_SSLSocket):
    def __init__(self, context: _SSLContext, server_side: bool, server_hostname: "str | None", sock: socket) -> None:
        super().__init__(context, server_side, server_hostname)
        # The socket owns this object, and must close as soon as it is dropped.
        self._socket = ref(sock)

    def shutdown(self) -> socket:
        """Gives the socket beneath."""
        if (sock := self._socket()) is None:
            raise SSLError(SSL_ERROR_SSL, "Underlying socket connection gone")
        return sock

    def _peer(self) -> str:
        return str(self.shutdown().getpeername()[0])

    def _send(self, data: "Buffer") -> int:
        try:
            return socket.send(self.shutdown(), data)
        except BlockingIOError:
            raise SSLWantWriteError(SSL_ERROR_WANT_WRITE, "The operation did not complete (write)") from None

    def _receive(self, size: int) -> bytes:
        try:
            return socket.recv(self.shutdown(), min(size, 1 << 18))
        except BlockingIOError:
            raise _want_read() from None
        except TimeoutError:
            raise TimeoutError("The read operation timed out") from None


class _OverMemory(_SSLSocket):
    def __init__(
        self, context: _SSLContext, server_side: bool, server_hostname: "str | None", incoming: MemoryBIO, outgoing: MemoryBIO
    ) -> None:
        super().__init__(context, server_side, server_hostname)
        self._incoming, self._outgoing = incoming, outgoing

    def shutdown(self) -> None:
        """There is no session to end."""

    def pending(self) -> int:
        return self._incoming.pending

    def _send(self, data: "Buffer") -> int:
        return self._outgoing.write(data)

    def _receive(self, size: int) -> bytes:
        if not self._incoming.pending and not self._incoming.eof:
            raise _want_read()
        return self._incoming.read(size)
