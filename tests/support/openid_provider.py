"""An OpenID Connect provider, which approves at once whoever `claims` describes."""

import hashlib
import secrets
import time
from base64 import urlsafe_b64encode
from functools import cache
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID, CLIENT_SECRET = "our-client", "our-secret"


@cache
def signing_key():
    return rsa.generate_private_key(65537, 2048)


class OpenIDProvider:
    def __init__(self):
        self.claims = {"sub": "1001", "email": "bo@example.com", "email_verified": True}
        self.declines = self.is_down = False
        self.grants = {}

    @property
    def env(self):
        given = {"ISSUER": self.url, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET}
        return {f"SUPPORT_AGENT_OIDC_{k}": v for k, v in {**given, "NAME": "Acme ID"}.items()}

    def handle(self, request):
        address = urlsplit(request.path)
        if self.is_down:
            request.answer(503, {})
        elif address.path == "/.well-known/openid-configuration":
            request.answer(200, self._configuration())
        elif address.path == "/authorize":
            request.answer(302, {}, {"Location": self._authorize(dict(parse_qsl(address.query)))})
        elif address.path == "/token":
            request.answer(*self._token(dict(parse_qsl(request.body.decode()))))
        elif address.path == "/keys":
            key = jwt.algorithms.RSAAlgorithm.to_jwk(signing_key().public_key(), as_dict=True)
            request.answer(200, {"keys": [{**key, "kid": "1"}]})
        else:
            request.answer(404, {})

    def _configuration(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
            "token_endpoint_auth_methods_supported": ["client_secret_post"],
        }

    def _authorize(self, asked):
        code = secrets.token_hex()
        self.grants[code] = asked
        answer = {"error": "access_denied"} if self.declines else {"code": code}
        return f"{asked['redirect_uri']}?{urlencode({**answer, 'state': asked['state']})}"

    def _token(self, form):
        asked = self.grants.pop(form.get("code"), {})
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return 401, {"error": "invalid_client"}
        challenge = urlsafe_b64encode(digest).decode().rstrip("=")
        if (
            asked.get("code_challenge") != challenge
            or asked["redirect_uri"] != form["redirect_uri"]
        ):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 300, **self.claims}
        token = jwt.encode(claims, signing_key(), "RS256", headers={"kid": "1"})
        return 200, {"access_token": secrets.token_hex(), "token_type": "Bearer", "id_token": token}
