"""Who is calling, and what GitHub lets them do."""

import secrets
import time
from dataclasses import dataclass
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

APP_ID = 4242
INSTALLATION_ID = 77
EVERYTHING_USUAL = {
    "actions": "read",
    "checks": "write",
    "contents": "write",
    "issues": "write",
    "metadata": "read",
    "pull_requests": "write",
}
USUAL_EVENTS = ("check_run", "issue_comment", "issues", "pull_request", "pull_request_review",
                "pull_request_review_comment", "workflow_run")  # fmt: skip


class Refusal(Exception):
    def __init__(self, status, message, *, errors=(), headers=None):
        self.status, self.headers = status, headers or {}
        self.body = {"message": message} | ({"errors": list(errors)} if errors else {})


def invalid(message):
    return Refusal(422, "Validation Failed", errors=[{"code": "custom", "message": message}])


@dataclass
class Token:
    value: str
    login: str
    permissions: dict
    repositories: list | None = None
    expired: bool = False

    @classmethod
    def new(cls, login, permissions, repositories=None):
        prefix = f"ghs_{APP_ID}_" if login.endswith("[bot]") else "github_pat_"
        return cls(prefix + secrets.token_urlsafe(60), login, permissions, repositories)

    def may(self, need):
        name, level = need.split(":")
        return self.permissions.get(name) in ("write", level)

    def require(self, *alternatives):
        if not any(self.may(need) for need in alternatives):
            caller = "integration" if self.login.endswith("[bot]") else "personal access token"
            accepted = "; ".join(need.replace(":", "=") for need in alternatives)
            raise Refusal(
                403, f"Resource not accessible by {caller}", headers={"X-Accepted-GitHub-Permissions": accepted}
            )


@cache
def _app_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def app_private_key():
    pem, pkcs1 = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return _app_key().private_bytes(pem, pkcs1, serialization.NoEncryption()).decode()


def require_app(credential):
    try:
        claims = jwt.decode(credential, _app_key().public_key(), algorithms=["RS256"], issuer=str(APP_ID))
    except jwt.InvalidTokenError:
        raise Refusal(401, "A JSON web token could not be decoded") from None
    if claims["exp"] > time.time() + 600:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
