"""Safe as they stand. Operators change them through the environment: see docs/settings.md."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured

from support_agent.settings.agent import *  # noqa: F403
from support_agent.settings.audit import *  # noqa: F403
from support_agent.settings.celery import *  # noqa: F403
from support_agent.settings.chat import *  # noqa: F403
from support_agent.settings.environment import (
    HOME,
    KEYS,  # noqa: F401
    KEYS_ARE_GIVEN,  # noqa: F401
    keys,
    number,
    optional_number,
    storage,
    text,
    words,
)
from support_agent.settings.mail import *  # noqa: F403
from support_agent.settings.mail import ANYMAIL, MAX_PROVIDER_BODY_BYTES
from support_agent.settings.sign_in import *  # noqa: F403

django_stubs_ext.monkeypatch()
env = environ.Env()
PACKAGE = Path(__file__).resolve().parent.parent


def _time_zone() -> str:
    try:
        return ZoneInfo(text("SUPPORT_AGENT_TIME_ZONE", "UTC")).key
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured("SUPPORT_AGENT_TIME_ZONE must be like Europe/Paris.") from None


def _database(url: str) -> dict[str, Any]:
    if url and not url.startswith(("postgres://", "postgresql://", "sqlite://")):
        raise ImproperlyConfigured("DATABASE_URL must start with postgresql://, or be left unset.")
    database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "db.sqlite3"}
    database |= env.db_url_config(url) if url else {}
    if "sqlite" in database["ENGINE"]:
        # A deferred transaction that reads and then writes fails at once, whatever the timeout.
        options = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # Without secure_delete, erased text would stay in the file's free pages.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
            ),
        }
    else:
        size = int(number("SUPPORT_AGENT_DATABASE_CONNECTIONS", 10))
        options = {"pool": {"min_size": 1, "max_size": size}}
        database["CONN_HEALTH_CHECKS"] = True
        # Behind PgBouncer in transaction mode, the next fetch could reach another connection.
        database["DISABLE_SERVER_SIDE_CURSORS"] = True
    return {**database, "OPTIONS": {**options, **database.get("OPTIONS", {})}}


# The product

LEASE_SECONDS = number("SUPPORT_AGENT_LEASE_SECONDS", 30)
ORDER_WAIT_SECONDS = number("SUPPORT_AGENT_ORDER_WAIT_SECONDS", 600)
STRIPE_API_KEY = text("STRIPE_API_KEY")
STRIPE_API_BASE = text("STRIPE_API_BASE")
# Merchants copy it from their browser's address bar.
SHOPIFY_SHOP = text("SHOPIFY_SHOP").lower().removeprefix("https://").rstrip("/")
SHOPIFY_CLIENT_ID = text("SHOPIFY_CLIENT_ID")
SHOPIFY_CLIENT_SECRET = text("SHOPIFY_CLIENT_SECRET")
SHOPIFY_ACCESS_TOKEN = text("SHOPIFY_ACCESS_TOKEN")
SHOPIFY_API_BASE = text("SHOPIFY_API_BASE")
PUBLIC_URL = text("SUPPORT_AGENT_URL", "http://127.0.0.1:8000").rstrip("/")
ERASURE_KEYS = keys("erasure")
RETENTION_DAYS = optional_number("SUPPORT_AGENT_RETENTION_DAYS")
MAX_BODY_BYTES = 2_000_000
MAX_UPLOAD_BYTES = 100_000_000

# Django

DEBUG = False
SECRET_KEY = keys("django-secret")[-1].hex()
ROOT_URLCONF = "support_agent.urls"
DATABASES = {"default": _database(text("DATABASE_URL"))}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = _time_zone()
USE_I18N = False
# A provider posts whole emails. `limit_bodies` still holds other addresses to their own limits.
DATA_UPLOAD_MAX_MEMORY_SIZE = (
    MAX_PROVIDER_BODY_BYTES if ANYMAIL.get("WEBHOOK_SECRET") else MAX_BODY_BYTES
)
DATA_UPLOAD_MAX_NUMBER_FIELDS = 1100

INSTALLED_APPS = [
    "support_agent",
    "support_agent.access.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "axes",
    "django_htmx",
    "drf_spectacular_sidecar",
    "audit",
    "orders",
    "support_agent.access.apps.AccessConfig",
    "support_agent.help.apps.HelpConfig",
    "support_agent.conversations.apps.ConversationsConfig",
    "support_agent.api",
    "support_agent.webhooks.apps.WebhooksConfig",
    "support_agent.mail.apps.MailConfig",
    "support_agent.console",
    "support_agent.storefront.apps.StorefrontConfig",
    "support_agent.operations.apps.OperationsConfig",
    "support_agent.setup",
    "support_agent.notices",
    "support_agent.bookkeeping",
    "support_agent.privacy",
    "support_agent.review",
    "support_agent.evals",
    *words("SUPPORT_AGENT_APPS"),
]
MIDDLEWARE = [
    "support_agent.operations.probes.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "support_agent.lib.limits.refuse_nul",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "support_agent.people.middleware.RequireSecondFactor",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # Inside the package in a wheel, and beside it in a checkout.
        "DIRS": [(PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent) / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "support_agent.console.context_processors.context",
            ]
        },
    }
]
CACHES = {
    # allauth keeps its counts of wrong codes and the used codes here, so all processes share it.
    # A full cache drops entries, which would reset those counts.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "access_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "process": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}
MEDIA_ROOT = HOME / "files"
FILES = text("SUPPORT_AGENT_FILES", str(MEDIA_ROOT))
STORAGES = {
    "default": storage("SUPPORT_AGENT_FILES", FILES),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
# Served from the packages themselves, so there is no collectstatic step.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

_LOG_FORMAT = text("SUPPORT_AGENT_LOG_FORMAT", "json" if text("CELERY_BROKER_URL") else "text")
if _LOG_FORMAT not in ("json", "text"):
    raise ImproperlyConfigured("SUPPORT_AGENT_LOG_FORMAT must be json or text.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "support_agent.lib.logs.JsonFormatter"},
        "text": {
            "class": "support_agent.lib.logs.TextFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s: %(message)s",
        },
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django.request": {"level": "ERROR"},
        "support_agent": {"level": "INFO" if _LOG_FORMAT == "json" else "WARNING"},
    },
}

# Access

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", urlsplit(PUBLIC_URL).hostname or "localhost"]
ALLOWED_HOSTS += words("SUPPORT_AGENT_ALLOWED_HOSTS")
_TLS = PUBLIC_URL.startswith("https://")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _TLS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _TLS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _TLS else 0
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if _TLS else []
# Whose X-Forwarded-Proto and X-Forwarded-For are believed.
PROXIES = words("SUPPORT_AGENT_PROXIES") or ["127.0.0.1", "::1"]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign_in"
LOGIN_REDIRECT_URL = "inbox"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS: list[dict[str, Any]] = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
# By name and address together: a whole office may share one address.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = 0.25  # hours
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "console/locked_out.html"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["support_agent.api.access.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["support_agent.api.access.RoleAllows"],
    "DEFAULT_THROTTLE_CLASSES": ["support_agent.api.access.TokenRate"],
    "DEFAULT_PARSER_CLASSES": ["support_agent.api.bodies.BodyParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "EXCEPTION_HANDLER": "support_agent.api.problems.handle",
    "DEFAULT_SCHEMA_CLASS": "support_agent.api.openapi.Operation",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "support-agent",
    "VERSION": "1",
    "DESCRIPTION": "Conversations, tools, orders and refunds. Make a token at /tokens.",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "POSTPROCESSING_HOOKS": [],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}
FINAL_SALE_TAG = text("SUPPORT_AGENT_FINAL_SALE_TAG", "final-sale")
API_REQUESTS_PER_MINUTE = int(number("SUPPORT_AGENT_API_REQUESTS_PER_MINUTE", 6000))
WEBHOOK_EVENTS_PER_MINUTE = int(number("SUPPORT_AGENT_WEBHOOK_EVENTS_PER_MINUTE", 30_000))
