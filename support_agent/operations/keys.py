"""Holding every host to the same keys. What one wrote under other keys, no other could verify."""

import hashlib
from collections.abc import Mapping, Sequence

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from support_agent.operations.models import KeyPrint

HOW = (
    "Set SUPPORT_AGENT_KEYS to what `support-agent keys` prints on a host that works, or restore "
    "the keys folder from a backup."
)


def as_setting(keys: Mapping[str, Sequence[bytes]]) -> str:
    return ",".join(f"{name}:{key.hex()}" for name in sorted(keys) for key in keys[name])


def check(keys: Mapping[str, Sequence[bytes]]) -> None:
    known = dict(KeyPrint.objects.values_list("name", "digest"))
    wrong = [name for name in keys if name in known and known[name] not in map(_digest, keys[name])]
    if wrong:
        raise ImproperlyConfigured(
            f"This host's keys are not those of the database: {', '.join(wrong)}. {HOW}"
        )


def enrol(*, replace: bool = False) -> None:
    """Raises ImproperlyConfigured if this host lacks a key that another has used."""
    newest = {name: _digest(keys[-1]) for name, keys in settings.KEYS.items()}
    known = dict(KeyPrint.objects.values_list("name", "digest"))
    if newest.items() <= known.items():
        return
    if not replace:
        check(settings.KEYS)
    for name, digest in newest.items():
        # Conditional, so that of two hosts that start at once with other keys, one is refused.
        if name in known:
            KeyPrint.objects.filter(name=name, digest=known[name]).update(digest=digest)
        else:
            KeyPrint.objects.get_or_create(name=name, defaults={"digest": digest})
    check(settings.KEYS)


def _digest(key: bytes) -> str:
    return hashlib.sha256(b"key print\n" + key).hexdigest()
