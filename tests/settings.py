from support_agent.settings import *  # noqa: F403
from support_agent.settings import DATABASES

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

# PostgreSQL mostly gives unordered rows as they were written, so what relies on that would fail
# only now and then. SQLite gives them backwards to every process that has these settings.
if "init_command" in (options := DATABASES["default"]["OPTIONS"]):
    options["init_command"] += "; PRAGMA reverse_unordered_selects=ON"
