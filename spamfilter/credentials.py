"""Passwords and certificates, read from the files that the settings name."""

import ssl

from spamfilter.errors import ConfigError


def read_secret(path: str) -> str:
    """The first line of the file."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.readline().rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise ConfigError(f"cannot read the password in {path}: {cause}; check the file") from None


def client_tls(authorities: str) -> ssl.SSLContext:
    """A context that verifies the server's certificate and name."""
    try:
        return ssl.create_default_context(cafile=authorities or None)
    except OSError as error:
        problem = f"cannot load certificates from {authorities}: {error.strerror}"
        raise ConfigError(f"{problem}; give a PEM file") from None


def server_tls(certificate: str, key: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key or None)
    except OSError as error:
        problem = f"cannot load the certificate {certificate} and its key: {error.strerror}"
        raise ConfigError(f"{problem}; check tls_cert and tls_key") from None
    return context
