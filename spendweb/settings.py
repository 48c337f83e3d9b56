"""Django's settings, all from SPENDWEB_ variables. docs/configuration.md lists them."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from csp.constants import NONE, SELF, UNSAFE_INLINE
from django.core.exceptions import ImproperlyConfigured

from spendweb import variables
from spendweb.variables import read

PACKAGE = Path(__file__).parent
# A wheel carries the templates and the manual inside the package; a checkout has them beside it.
CONTENT_ROOT = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

SECRET_KEY = read("SECRET_KEY", str)
# The first key encrypts stored secrets, and all of them decrypt. See spendweb.encryption.
ENCRYPTION_KEYS = [*read("ENCRYPTION_KEYS", variables.encryption_keys, ""), SECRET_KEY]
DEBUG = False
PUBLIC_URL = read("PUBLIC_URL", variables.origin, "http://127.0.0.1:8000")
PUBLIC_HOST = re.sub(r":\d*$", "", urlsplit(PUBLIC_URL).netloc)
ALLOWED_HOSTS = [PUBLIC_HOST, "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]

# An https address means a proxy in front that ends TLS and sets X-Forwarded-Proto and X-Forwarded-For.
HTTPS = PUBLIC_URL.startswith("https:")
ALLAUTH_TRUSTED_PROXY_COUNT = read("PROXY_COUNT", variables.count, "1" if HTTPS else "0")
SESSION_COOKIE_NAME = "spendweb_session"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = HTTPS
if HTTPS:
    if len(SECRET_KEY) < 50:
        raise ImproperlyConfigured("SPENDWEB_SECRET_KEY must be at least 50 random characters.")
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SILENCED_SYSTEM_CHECKS = ["security.W021"]  # Joining browsers' preload list is for the domain's owner to decide.

GRPC_PORT = read("GRPC_PORT", variables.count, "4317")  # 0 turns OTLP over gRPC off.
# Where exporters reach it, or "" while it is off. A TLS proxy serves it beside the pages.
GRPC_URL = "" if not GRPC_PORT else PUBLIC_URL if HTTPS else f"http://{PUBLIC_HOST}:{GRPC_PORT}"

_connection = {"ENGINE": "spendweb.database", "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
DATABASES = {"default": read("DATABASE_URL", variables.postgres) | _connection}
if _replica := read("REPLICA_URL", variables.postgres, ""):
    DATABASES["replica"] = _replica | _connection
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL = read("REDIS_URL", variables.redis)
CACHES = {
    # allauth counts sign-in attempts in the default cache. In Postgres, the limits hold while Redis is away.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "accounts_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "redis": {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": REDIS_URL,
        "OPTIONS": {"socket_connect_timeout": 1, "socket_timeout": 1},
    },
}

_smtp = read("EMAIL_URL", variables.smtp, "")
MAIL_ENABLED = bool(_smtp)
vars().update(_smtp)
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = read("EMAIL_FROM", variables.sender, f"spendweb@{PUBLIC_HOST}")

INSTALLED_APPS = [
    "spendweb.pages",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "spendweb.database",
    "spendweb.audit",
    "spendweb.accounts",
    "pricing.book",
    "pricing.plans",
    "ingest.ledger",
    "ingest.drift",
    "ingest.uploads",
    "spendweb.cost_centres",
    "spendweb.reports",
    "spendweb.budgets",
    "spendweb.insights",
    "spendweb.connectors",
    "spendweb.devices",
    "spendweb.finance",
    "spendweb.jobs",
    "spendweb.demo",
]
MIDDLEWARE = [
    "spendweb.api.probes.ProbeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "spendweb.api.otlp.ExportMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "spendweb.pages.ui.zone.OrganisationZoneMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "spendweb.urls"
APPEND_SLASH = False
AUTH_USER_MODEL = "accounts.User"
USE_I18N = False
TIME_ZONE = "UTC"  # Reports use the organisation's zone.

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "/login"
LOGIN_REDIRECT_URL = "/"
PASSWORD_RESET_TIMEOUT = 3600
ACCOUNT_ADAPTER = "spendweb.pages.accounts.adapters.AccountAdapter"
SOCIALACCOUNT_ADAPTER = "spendweb.pages.accounts.adapters.SingleSignOnAdapter"
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "none"  # An admin or the identity provider vouches for every address.
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = ""
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_REAUTHENTICATION_METHODS = ("password", "mfa")
MFA_ADAPTER = "spendweb.accounts.two_factor.EncryptingAdapter"
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "Spendweb"
MFA_TOTP_TOLERANCE = 1

OIDC_ISSUER = read("OIDC_ISSUER", variables.issuer, "")
OIDC_DOMAINS = read("OIDC_DOMAINS", variables.domains) if OIDC_ISSUER else []
OIDC_GROUPS_CLAIM = read("OIDC_GROUPS_CLAIM", str, "groups")
OIDC_GROUPS = {
    role: read(f"OIDC_{role.upper()}_GROUPS", variables.words, "") for role in ("admin", "lead", "finance", "member")
}
OIDC_TRUST_EMAILS = read("OIDC_TRUST_EMAILS", variables.boolean, "false")
if OIDC_ISSUER:
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "APPS": [
                {
                    "provider_id": "sso",
                    "name": read("OIDC_NAME", str, "single sign-on"),
                    "client_id": read("OIDC_CLIENT_ID", str),
                    "secret": read("OIDC_CLIENT_SECRET", str),
                    "settings": {
                        "server_url": OIDC_ISSUER,
                        "oauth_pkce_enabled": True,
                        "scope": read("OIDC_SCOPES", str, "openid profile email").replace(",", " ").split(),
                    },
                }
            ]
        }
    }

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [CONTENT_ROOT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "spendweb.pages.accounts.context.organisation",
                "spendweb.pages.ui.viewer.viewer",
            ]
        },
    }
]
FORM_RENDERER = "spendweb.pages.ui.forms.Renderer"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Served from the packages, so that no host keeps state on disk.
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "style-src": [SELF, UNSAFE_INLINE],  # Plotly writes style attributes.
        "img-src": [SELF, "data:", "blob:"],
        "base-uri": [NONE],
        "object-src": [NONE],
        "frame-ancestors": [NONE],
    }
}

# Django's other handler spools large uploads to disk, where a prompt must never land.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20

METRICS_TOKEN = read("METRICS_TOKEN", str, "")
TOKEN_CALLS_PER_MINUTE = read("TOKEN_CALLS_PER_MINUTE", variables.positive, "60000")
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["spendweb.api.access.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["spendweb.api.access.TokenThrottle"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["spendweb.api.bodies.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "spendweb.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,  # format=csv is the report's own parameter.
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Spendweb",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "ENUM_NAME_OVERRIDES": {"PullRequestStateEnum": "spendweb.insights.models.PullRequestState"},
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enums", "spendweb.api.schema.add_refusals"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
