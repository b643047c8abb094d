"""Finding everywhere that a person's data is held."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from uuid import UUID

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from audit.models import Body
from orders.erasure import addresses_of, emails_of, shared_emails, streets_in, tracked_shipments
from orders.errors import NotFound
from orders.importing.emails import is_email, same_person
from orders.models import Action, Customer, Denial, Order, Payment, Refund
from orders.names import pattern, spellings_of
from support_agent.console.models import Upload
from support_agent.conversations.models import Conversation, Photo
from support_agent.privacy import emails as mail
from support_agent.privacy import erased_before, text_search, word_index
from support_agent.privacy.text_search import mentions
from support_agent.storefront import sessions
from support_agent.webhooks.inbound import customer_id_in
from support_agent.webhooks.models import Delivery, OutgoingEvent

Narrow = Callable[[word_index.Source, set[str]], Q]


@dataclass
class Phrases:
    """A person's names, or their streets. Another customer may have one of these too."""

    words: set[str]
    customers: list[Customer]
    holders_of: Callable[[set[str]], set[int]]

    @cached_property
    def sharing(self) -> list[Customer]:
        """This reads every customer, so it waits until a mention is in doubt."""
        others = self.holders_of(self.words) - {customer.pk for customer in self.customers}
        return list(Customer.objects.filter(pk__in=others))


@dataclass(frozen=True)
class Traces:
    # A shop may have several records of one person. They have one email. A visitor has none.
    customers: list[Customer]
    # Conversations that are about the person, in which a tool showed them, or that are a visitor's
    # at their address.
    linked: set[UUID]
    # Conversations that only name them.
    mentioning: set[UUID]
    # Shared by other customers whose names hold theirs, as Mary Ann Lee's holds Ann Lee's.
    names: Phrases
    # The first lines of their addresses.
    addresses: Phrases
    # Ids and emails that no record has: a visitor's address, or those that an earlier erasure
    # removed and that have been stored again since.
    former: set[str]
    # Emails of theirs that other people use too, in lower case. These are not searched for.
    shared: set[str]
    deliveries: set[int] = field(default_factory=set)
    uploads: set[int] = field(default_factory=set)
    received_mail: set[int] = field(default_factory=set)

    @property
    def emails(self) -> set[str]:
        return _emails(self.customers, self.former, self.shared)

    @property
    def streets(self) -> set[str]:
        return self.addresses.words

    @property
    def phrases(self) -> tuple[Phrases, Phrases]:
        return self.names, self.addresses

    @property
    def conversations(self) -> set[UUID]:
        return self.linked | self.mentioning

    def counts(self) -> dict[str, int]:
        """What an erasure would remove, for showing before it is confirmed."""
        outbox = OutgoingEvent.objects.filter(conversation__in=self.conversations).exclude(body="")
        return {
            "Customer records": len(self.customers),
            "Addresses": len(addresses_of(self.customers)),
            "Shipments' tracking numbers and links": tracked_shipments(self.customers).count(),
            "Conversations about them, or that looked them up": len(self.linked),
            "Other conversations that name them": len(self.mentioning),
            "Pictures": Photo.objects.filter(conversation__in=self.conversations).count(),
            "Emails received": len(self.received_mail),
            "Webhook events received": len(self.deliveries),
            "Events in the outbox": outbox.count(),
            "Uploaded files and their reports": len(self.uploads),
        }


def records_of(id_or_email: str) -> list[Customer]:
    text = id_or_email.strip()
    named, emails = list(Customer.objects.filter(shop_id=text)), set()
    if named and is_email(email := named[0].email_key):
        holders = _holders_of(email)
        # A record without a name could be any of these people's, so it has to fit them all.
        names = [named[0].name] if named[0].name else [c.name for c in holders]
        own = [c for c in holders if all(same_person(c.name, name) for name in names)]
        named += own
        if own == holders:
            emails.add(email)
    if is_email(text):
        named += _holders_of(text.casefold())
    keys = erased_before.related_records({text, *emails, *(c.shop_id for c in named)}, named)
    keys |= {customer.pk for customer in named}
    return list(Customer.objects.filter(pk__in=keys).order_by("pk"))


def _holders_of(email: str) -> list[Customer]:
    return list(Customer.objects.filter(Q(email_key=email) | Q(shop_id__iexact=email)))


def visits_from(emails: set[str]) -> set[UUID]:
    """The conversations of visitors at these addresses."""
    return mentions(Conversation.objects.exclude(visitor_email=""), "visitor_email", "pk", emails)


def _visitors_address(text: str) -> str:
    """The address, if a visitor has written from it, or has given it in a message or to sign in."""
    said = Body.objects.filter(entry__stream__conversation__speaker=Conversation.Speaker.VISITOR)
    if is_email(text) and (
        visits_from({text})
        or mentions(said, "content", "pk", {text})
        or mail.with_address({text}, mail.stored())
        or sessions.has_address(text)
    ):
        return text
    raise NotFound(f"There is no customer {text!r}, and no visitor with that address.")


def find(id_or_email: str) -> Traces:
    """Reads every text, as an erasure must."""
    return _find(id_or_email, lambda source, words: Q())


def preview(id_or_email: str) -> Traces:
    """Finds the same, but skips the rows that the index rules out."""
    return _find(id_or_email, word_index.may_hold)


def _find(id_or_email: str, narrow: Narrow) -> Traces:
    customers = records_of(id_or_email)
    shared = shared_emails(customers) - {id_or_email.strip().casefold()}
    former = erased_before.former_ids_and_emails(customers)
    if not customers:
        former.add(_visitors_address(id_or_email.strip()))
    emails, ids = _emails(customers, former, shared), {c.shop_id for c in customers} | former
    linked = linked_conversations([c.pk for c in customers]) | _hand_offs(ids) | visits_from(emails)
    names = Phrases(_names_of(customers), customers, _named)
    streets = Phrases(streets_in(addresses_of(customers)), customers, _living_at)
    words = emails | names.words | streets.words
    found = Traces(customers, linked, set(), names, streets, former, shared)
    found = replace(found, mentioning=_mentioning(found, words, narrow))

    events = Delivery.objects.exclude(body="")
    theirs = events.filter(Q(conversation__in=found.conversations) | Q(customer__in=customers))
    deliveries = set(theirs.values_list("pk", flat=True))
    likely = narrow(word_index.DELIVERIES, words | ids | _references(customers))
    deliveries |= deliveries_naming(found, events.filter(likely).exclude(pk__in=deliveries))
    mail_keys = _mail_of(found, narrow(word_index.MAIL, words))
    return replace(found, deliveries=deliveries, uploads=_uploads(words), received_mail=mail_keys)


def _mentioning(found: Traces, words: set[str], narrow: Narrow) -> set[UUID]:
    # Withdrawing an action shows its address, in a conversation that may name nothing else.
    unique = found.emails | _action_ids(found.customers) | _tracking_numbers(found.customers)
    bodies = Body.objects.filter(narrow(word_index.LOG, words | unique))
    everywhere = bodies.filter(entry__stream__conversation__isnull=False)
    keys = mentions(everywhere, "content", "entry__stream", unique) - found.linked
    for each in found.phrases:
        if named := mentions(everywhere, "content", "entry__stream", each.words) - found.linked:
            keys |= named - linked_conversations([customer.pk for customer in each.sharing])
    return keys


def _mail_of(found: Traces, likely: Q) -> set[int]:
    """An email may name them in a header or a quote, of which the log has nothing."""
    in_conversations = mail.stored().filter(conversation__in=found.conversations)
    keys = set(in_conversations.values_list("pk", flat=True))
    keys |= mail.with_address(found.emails, mail.stored(), likely)
    for each in found.phrases:
        if named := mentions(mail.stored().filter(likely), "text", "pk", each.words) - keys:
            among = mail.stored().filter(pk__in=named)
            keys |= named - mail.with_address(emails_of(each.sharing), among)
    return keys


def _named(names: set[str]) -> set[int]:
    return mentions(Customer.objects.all(), "name", "pk", names)


def _tracking_numbers(customers: list[Customer]) -> set[str]:
    numbers = tracked_shipments(customers).values_list("tracking_number", flat=True)
    # A shorter one could be some other customer's order number or amount.
    return {number.casefold() for number in numbers if len(number) >= 9}


def _living_at(streets: set[str]) -> set[int]:
    """The customers with one of these streets in any of their addresses, in whatever town."""
    found = set()
    for rows, customer, columns in (
        (Customer.objects.all(), "pk", ("address", "former_addresses")),
        (Order.objects.all(), "customer", ("shipping_address", "former_addresses")),
        (Action.objects.all(), "customer", ("details",)),
    ):
        for column in columns:
            as_text = rows.annotate(text=Cast(column, TextField()))
            found |= mentions(as_text, "text", customer, streets)
    return found


def _action_ids(customers: list[Customer]) -> set[str]:
    return set(Action.objects.filter(customer__in=customers).values_list("pk", flat=True))


def _emails(
    customers: list[Customer], former: Collection[str], shared: Collection[str]
) -> set[str]:
    emails = emails_of(customers).union(filter(is_email, former))
    return {email for email in emails if email.casefold() not in shared}


def _hand_offs(ids: set[str]) -> set[UUID]:
    """Conversations that quote an event with one of these ids, from before we knew the customer."""
    quoted = Body.objects.filter(entry__kind="conversation.event_received")
    # The quote may be cut short or malformed, so it cannot be parsed.
    choices = "|".join(map(re.escape, ids))
    given = re.compile(rf'"customer(_id"|"\s*:\s*{{[^{{}}]*"id")\s*:\s*"?\s*({choices})\s*[",}}]')
    rows = quoted.filter(text_search.may_hold("content", ids)).values_list(
        "entry__stream", "content"
    )
    return {key for key, content in rows.iterator() if text_search.holds(content, given)}


def _names_of(customers: list[Customer]) -> set[str]:
    # A lone first name would match half the shop.
    full = {c.name for c in customers if " " in c.name}
    others = {c.name for c in customers if c.name[1:] and not c.name.isascii()}
    return others.union(*map(spellings_of, full))


def deliveries_naming(found: Traces, events: QuerySet[Delivery]) -> set[int]:
    keys = deliveries_of(found.customers, events, found.former, found.shared)
    for each in found.phrases:
        if named := mentions(events, "body", "pk", each.words) - keys:
            keys |= named - deliveries_of(each.sharing, events.filter(pk__in=named))
    return keys


def deliveries_of(
    customers: list[Customer],
    events: QuerySet[Delivery],
    former: Collection[str] = (),
    shared: Collection[str] = (),
) -> set[int]:
    """The events that give the id, the email, a payment or an action of one of these customers."""
    # An event gets its customer only once it is over, and only if we knew them by then.
    found, ids = set(), {customer.shop_id for customer in customers}.union(former)
    for batch in text_search.batches(ids):
        likely = events.filter(text_search.may_hold("body", batch), customer=None)
        rows = likely.values_list("pk", "body").iterator()
        found |= {key for key, body in rows if customer_id_in(body) in ids}
    found |= set(events.filter(customer__in=customers).values_list("pk", flat=True))
    words = _emails(customers, former, shared) | _references(customers)
    return found | mentions(events, "body", "pk", words)


def _references(customers: list[Customer]) -> set[str]:
    # Stripe's events carry billing details, and name nothing of ours but the payment.
    payments = Payment.objects.filter(order__customer__in=customers, gateway=Payment.Gateway.STRIPE)
    return set(payments.values_list("shop_id", flat=True)) | _action_ids(customers)


def linked_conversations(keys: list[int]) -> set[UUID]:
    found: Iterable[Iterable[UUID]] = (
        Conversation.objects.filter(customer__in=keys).values_list("pk", flat=True),
        Conversation.objects.filter(customers__in=keys).values_list("pk", flat=True),
        Conversation.objects.filter(orders__customer__in=keys).values_list("pk", flat=True),
        Refund.objects.filter(order__customer__in=keys).values_list("stream", flat=True),
        Action.objects.filter(customer__in=keys).values_list("stream", flat=True),
        Action.objects.filter(order__customer__in=keys).values_list("stream", flat=True),
        Denial.objects.filter(order__customer__in=keys).values_list("stream", flat=True),
    )
    return set().union(*found)


def _uploads(words: set[str]) -> set[int]:
    """Uploads that name the person. A stored file may be compressed, so each one is included."""
    whole = pattern(words)
    return {
        upload.pk
        for upload in Upload.objects.all()
        if upload.parts.exists()
        or text_search.holds(json.dumps([upload.name, upload.problem, upload.report]), whole)
    }
