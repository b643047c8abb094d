"""How django-allauth is set up, and the OpenID Connect provider, if there is one."""

from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from support_agent.mail.accounts import is_loopback
from support_agent.settings.environment import keys, text

_MICROSOFT = "login.microsoftonline.com"
_KNOWN = {"accounts.google.com": "Google", _MICROSOFT: "Microsoft"}


def single_sign_on() -> dict[str, Any]:
    """The provider as allauth describes an app, or nothing."""
    names = [f"SUPPORT_AGENT_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")]
    issuer, client_id, secret = given = [text(name) for name in names]
    if not any(given):
        return {}
    if not all(given):
        raise ImproperlyConfigured(f"Single sign-on needs all of {', '.join(names)}.")
    return {
        "provider_id": "sso",
        "name": text("SUPPORT_AGENT_OIDC_NAME", _KNOWN.get(_host(issuer), "single sign-on")),
        "client_id": client_id,
        "secret": secret,
        "settings": {
            "server_url": issuer.rstrip("/"),
            "oauth_pkce_enabled": True,
            "fetch_userinfo": False,
        },
    }


def _host(issuer: str) -> str:
    try:
        parts = urlsplit(issuer)
    except ValueError:
        parts = urlsplit("")
    host = parts.hostname or ""
    if not (host and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host)))):
        raise ImproperlyConfigured("SUPPORT_AGENT_OIDC_ISSUER must start with https://.")
    # These addresses serve many tenants, so no token names them as its issuer.
    if host == _MICROSOFT and parts.path.startswith(("/common", "/organizations", "/consumers")):
        raise ImproperlyConfigured(
            f"SUPPORT_AGENT_OIDC_ISSUER must name one tenant: https://{_MICROSOFT}/TENANT_ID/v2.0."
        )
    return host


SINGLE_SIGN_ON = single_sign_on()
# A key of its own would be missing from every SUPPORT_AGENT_KEYS that is already set.
SECOND_FACTOR_KEYS = keys("django-secret")
PASSWORD_RESET_TIMEOUT = 3600

ACCOUNT_ADAPTER = "support_agent.people.adapters.AccountAdapter"
ACCOUNT_SIGNUP_ENABLED = False
# Only an administrator sets a person's address, so there is nothing to verify.
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_AUTHENTICATED_LOGIN_REDIRECTS = False
ACCOUNT_RATE_LIMITS = {
    # Wrong codes, for each person. django-axes counts wrong passwords.
    "login_failed": "5/5m/key,20/h/key",
    "reset_password": "20/m/ip,5/h/key",
}

MFA_ADAPTER = "support_agent.people.adapters.SecondFactorAdapter"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_REAUTHENTICATION_REQUIRED = True
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER = "support-agent"
# A phone's clock may be half a minute out.
MFA_TOTP_TOLERANCE = 1

SOCIALACCOUNT_ADAPTER = "support_agent.people.single_sign_on.Adapter"
SOCIALACCOUNT_AUTO_SIGNUP = False
# Some providers let people choose their own email claim.
SOCIALACCOUNT_EMAIL_AUTHENTICATION = False
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [SINGLE_SIGN_ON] if SINGLE_SIGN_ON else []}}
