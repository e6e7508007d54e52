"""What `hashlib` and `hmac` take from OpenSSL, made of CPython's own hashes."""

from _operator import _compare_digest, index
from abc import ABCMeta

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from _typeshed import ReadableBuffer as Buffer

_keys, _md5, _sha1, _sha2, _sha3 = map(__import__, ["_hermitsh_keys", "_md5", "_sha1", "_sha2", "_sha3"])

_CONSTRUCTORS: "dict[str, Callable[..., Any]]" = {
    "md5": _md5.md5,
    "sha1": _sha1.sha1,
    **{f"sha{bits}": getattr(_sha2, f"sha{bits}") for bits in (224, 256, 384, 512)},
    **{f"sha3{bits}": getattr(_sha3, f"sha3_{bits}") for bits in (224, 256, 384, 512)},
    **{f"shake{bits}": getattr(_sha3, f"shake_{bits}") for bits in (128, 256)},
}
_ONLY_IN_OPENSSL = {"md5sha1", "ripemd160", "sha512224", "sha512256", "sm3"}
_LARGEST_INT = 2**31 - 1

compare_digest = _compare_digest
openssl_md_meth_names: "frozenset[str]" = frozenset()
openssl_md5, openssl_sha1, openssl_sha256, openssl_sha512 = _md5.md5, _sha1.sha1, _sha2.sha256, _sha2.sha512


class HASH(metaclass=ABCMeta):
    """The type of a hash, which programs name in annotations."""


for _constructor in _CONSTRUCTORS.values():
    HASH.register(type(_constructor()))


class UnsupportedDigestmodError(ValueError):
    pass


def new(name: str, *arguments: "Buffer", **options: object) -> "Any":
    """Starts a hash, whose name may be spelt in any of OpenSSL's ways."""
    if not isinstance(name, str):
        raise TypeError("name must be a string")
    plain = name.lower().replace("sha2-", "sha").replace("-", "").replace("_", "").replace("/", "")
    if plain in _CONSTRUCTORS:
        return _CONSTRUCTORS[plain](*arguments, **options)
    if plain in ("blake2b", "blake2s", "blake2b512", "blake2s256"):
        return getattr(__import__("_blake2"), plain[:7])(*arguments, **options)
    if plain in _ONLY_IN_OPENSSL:
        __import__("_hermitsh").refuse(0, f"the hash {name}")
    raise UnsupportedDigestmodError(f"unsupported hash type {name}")


def hmac_new(*arguments: object, **options: object) -> None:
    """Makes `hmac` use its own code."""
    raise UnsupportedDigestmodError


hmac_digest = hmac_new


def get_fips_mode() -> int:
    return 0


def _check_count(name: str, value: int) -> None:
    if index(value) < 1:
        raise ValueError(f"{name} must be greater than 0.")
    if value > _LARGEST_INT:
        raise OverflowError(f"{name} is too great.")


def pbkdf2_hmac(hash_name: str, password: "Buffer", salt: "Buffer", iterations: int, dklen: "int | None" = None) -> bytes:
    """Derives a key by PBKDF2, with HMAC as its pseudorandom function."""
    key, salt, empty = bytes(memoryview(password)), bytes(memoryview(salt)), new(hash_name)
    dklen = empty.digest_size if dklen is None else dklen
    _check_count("iteration value", iterations)
    _check_count("key length", dklen)
    if len(key) > empty.block_size:
        key = new(hash_name, key).digest()
    pads = [bytes(byte ^ mask for byte in key.ljust(empty.block_size, b"\0")) for mask in (0x36, 0x5C)]
    keyed = [new(hash_name, pad) for pad in pads]

    def sign(message: bytes) -> bytes:
        for start in keyed:
            state = start.copy()
            state.update(message)
            message = state.digest()
        return message

    def finish(latest: bytes) -> bytes:
        if empty.name in ("sha1", "sha256", "sha512"):
            return bytes(_keys.pbkdf2_rounds(b"".join(pads), latest, iterations))
        total = int.from_bytes(latest)
        for _ in range(iterations - 1):
            latest = sign(latest)
            total ^= int.from_bytes(latest)
        return total.to_bytes(len(latest))

    blocks = range(1, 1 - -dklen // empty.digest_size)
    return b"".join(finish(sign(salt + number.to_bytes(4))) for number in blocks)[:dklen]


def scrypt(password: "Buffer", *, salt: "Buffer", n: int, r: int, p: int, maxmem: int = 0, dklen: int = 64) -> bytes:
    """Derives a key by scrypt. `maxmem` is 32 MiB if it is 0."""
    if not all(isinstance(number, int) and number >= 0 for number in (n, r, p)):
        raise TypeError("n, r and p are required and must be unsigned ints")
    if n < 2 or n & (n - 1):
        raise ValueError("n must be a power of 2.")
    if not 0 <= maxmem < _LARGEST_INT:
        raise ValueError(f"maxmem must be positive and smaller than {_LARGEST_INT}")
    if not 0 < dklen <= _LARGEST_INT:
        raise ValueError(f"dklen must be greater than 0 and smaller than {_LARGEST_INT}")
    size = 128 * r
    if not r or not p or n.bit_length() > 16 * r or size * (n + 2 + p) > (maxmem or 32 << 20):
        raise ValueError("Invalid parameter combination for n, r, p, maxmem: memory limit exceeded")
    blocks = pbkdf2_hmac("sha256", password, salt, 1, size * p)
    mixed = b"".join(_keys.ro_mix(blocks[start : start + size], n) for start in range(0, len(blocks), size))
    return pbkdf2_hmac("sha256", password, mixed, 1, dklen)
