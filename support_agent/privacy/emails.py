"""Finding and erasing the emails that came in. Mail that went out is only in the log."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet

from orders.erasure import emails_of
from orders.models import Customer
from support_agent.mail.models import Raw, Received, Sent
from support_agent.privacy import word_index
from support_agent.privacy.text_search import mentions


def stored() -> QuerySet[Received]:
    return Received.objects.exclude(status=Received.Status.ERASED)


def with_address(
    addresses: set[str], among: QuerySet[Received], likely: Q | None = None
) -> set[int]:
    """One that no worker has read yet has only its sender to be found by."""
    sent_by = among.filter(sender__in=[address.lower() for address in addresses])
    in_text = mentions(among.filter(likely or Q()), "text", "pk", addresses)
    return set(sent_by.values_list("pk", flat=True)) | in_text


def holders(keys: Collection[int]) -> Q:
    """The customers who sent these emails, or in whose conversations they are."""
    emails = stored().filter(pk__in=keys)
    senders = emails.exclude(sender="").values("sender")
    return Q(customer__email_key__in=senders) | Q(
        customer__in=emails.values("conversation__customer")
    )


def erase(emails: QuerySet[Received]) -> None:
    """Each keeps its digest, so that it is still dropped if it is fetched again."""
    word_index.forget(word_index.MAIL, emails)
    Raw.objects.filter(received__in=emails).delete()
    blank = dict.fromkeys(("sender", "subject", "message_id", "text", "reason"), "")
    emails.update(status=Received.Status.ERASED, **blank)


def erase_in_conversation(key: UUID) -> None:
    """Its tokens go too, so that its links and its old mail no longer lead to it."""
    erase(stored().filter(conversation=key, due_at=None))
    Sent.objects.filter(reply__conversation=key).delete()


def erase_old_screened(cutoff: datetime, held: Collection[Customer]) -> None:
    old = stored().filter(conversation=None, due_at=None, received_at__lt=cutoff)
    erase(old.exclude(pk__in=with_address(emails_of(held), old)))
