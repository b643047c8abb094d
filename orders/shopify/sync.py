"""Reading the store, newest first: everything once, and after that only what has changed.

A pass over one kind of record works backwards in time, and stores how far it has come after each
page. Each page is the first of a new window that ends there, so Shopify's limit on paging is never
met, and a pass that was killed goes on from its last page.
"""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import DatabaseError, DataError, IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from orders.errors import InvalidRequest
from orders.models import Order, PolicyText, Product, Store
from orders.platforms import NeedsPerson, NoAnswer, PlatformError, Unavailable
from orders.shopify import connection, fetching, queries, refund_details, saving, subscriptions
from orders.shopify.client import RESERVE, Json, Reply, TooCostly, connect, gid, settings_problem
from orders.shopify.listings import LISTINGS, Listing
from orders.shopify.reading import NAME
from orders.shopify.snapshots import Snapshot
from orders.work import Queue, shutting_down
from orders.work.leases import kept_alive

# Called with the report so far.
Progress = Callable[[Json], object]

EVERY = timedelta(minutes=5)
# Shopify's search can lag behind a change, and its clock is not ours.
OVERLAP = timedelta(minutes=5)
# Shopify does not date every change to an order, so some open ones are read again in each sync.
STALE_AFTER, STALE_AT_ONCE, OPEN_FOR = timedelta(hours=6), 25, timedelta(days=60)
MAX_PROBLEMS = 100
# Well below the 25,000 records at which Shopify stops paging.
MAX_IN_WINDOW = 10_000
# Seconds before each further try of a request that Shopify did not answer.
WAITS = (0.5, 2)
PRODUCTS_EXIST = "query Exist($ids: [ID!]!) { nodes(ids: $ids) { id } }"
POLICIES = "query Policies { shop { shopPolicies { type title body url updatedAt } } }"


class Stopped(Exception):
    """The process is shutting down."""


def request_sync() -> None:
    """Have a worker start one now, unless one is running."""
    Store.objects.filter(pk=connection.store().pk, lease=None).update(due_at=timezone.now())


def sync_now(progress: Progress = lambda report: None) -> Json:
    """Sync in this process, after any sync that is running, and return the report.

    Raises PlatformError if the settings are incomplete.
    """
    while True:
        store = connection.store()
        running = store.lease and store.due_at and store.due_at > timezone.now()
        if not running and store.claim():
            with kept_alive(store):
                return Sync(store, progress).run()
        progress(store.report)
        time.sleep(0.2)


def _handle(store: Store) -> None:
    if settings_problem():
        store.retry_in(EVERY.total_seconds(), crashes=0)
    else:
        Sync(store, lambda report: None).run()


QUEUE = Queue(Store.objects.filter(pk=NAME), _handle)


def _text(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Sync:
    """One run, by whoever holds the store's lease. An error in one part stops no other."""

    def __init__(self, store: Store, progress: Progress) -> None:
        self.store, self.progress, self.client = store, progress, connect()
        counts = ("total", "created", "updated", "unchanged", "refused")
        self.report: Json = {listing.name: dict.fromkeys(counts, 0) for listing in LISTINGS}
        self.report |= {"policies": 0, "problems": [], "errors": [], "warnings": []}
        self.costs: dict[str, float] = {}
        # The records that were refused before, and that this run has read again.
        self.tried: set[str] = set()

    def run(self) -> Json:
        ending: dict[str, Any] = {"due_at": timezone.now()}
        try:
            self._run_parts()
        except Stopped:
            pass
        except KeyboardInterrupt:
            self.store.update_if_leased(lease=None, **ending)
            raise
        else:
            ending["due_at"] += EVERY
            if not self.report["errors"]:
                ending["synced_at"] = timezone.now()
        self.store.update_if_leased(lease=None, crashes=0, report=self.report, **ending)
        return self.report

    def _run_parts(self) -> None:
        try:
            found = connection.check()
        except PlatformError as error:
            self.report["errors"].append(str(error))
            return
        self.store.currency, self.store.scopes = found.currency, found.scopes
        self.report["warnings"] = connection.warnings_for(found)
        self._part("Webhooks", lambda: self._register(found))
        self._part("Policy texts", self._read_policies, "read_legal_policies")
        for listing in LISTINGS:
            self._part(listing.name.capitalize(), self._pass_over(listing), f"read_{listing.name}")
        if not self.report["errors"]:
            self._part("Open orders", self._read_stale_orders, "read_orders")
            if "read_products" in self.store.scopes:
                self._part("Deleted products", self._retire_deleted_products)

    def _part(self, label: str, work: Callable[[], None], scope: str = "") -> None:
        if scope and scope not in self.store.scopes:
            severity = "errors" if scope == "read_orders" else "warnings"
            self.report[severity].append(f"{label} were not read: the app lacks the scope {scope}.")
            return
        try:
            work()
        except PlatformError as error:
            self.report["errors"].append(f"{label}: {error}")

    def _ask(self, query: str, variables: Json) -> Reply:
        for wait in (*WAITS, None):
            self.client.leave_reserve(self.costs.get(query, 0))
            if shutting_down.is_set():
                raise Stopped
            try:
                reply = self.client.ask(query, variables)
            except Unavailable as error:
                if wait is None or isinstance(error, TooCostly):
                    raise
                shutting_down.wait(wait)
            else:
                break
        self.costs[query] = reply.cost
        return reply

    def _register(self, found: Store) -> None:
        self.report["warnings"] += subscriptions.register(found, self._ask)

    def _read_policies(self) -> None:
        policies = self._ask(POLICIES, {}).data["shop"]["shopPolicies"]
        with transaction.atomic():
            PolicyText.objects.exclude(
                kind__in=[each["type"].lower() for each in policies]
            ).delete()
            for each in policies:
                values = {"title": each["title"], "html": each["body"], "url": each["url"]}
                values["updated_at"] = each["updatedAt"]
                PolicyText.objects.update_or_create(kind=each["type"].lower(), defaults=values)
        self.report["policies"] = len(policies)

    def _pass_over(self, listing: Listing) -> Callable[[], None]:
        def work() -> None:
            position = self._position(listing)
            earlier = list(self._refused(listing))[:MAX_PROBLEMS]
            counted = self._ask(listing.count_query, {"q": listing.search(position)}).data["all"]
            self.report[listing.name]["total"] = counted["count"] if counted else 0
            for records, asked_at in self._pages(listing, position):
                for record in records:
                    self._take(listing, record, asked_at)
                self._save_position(listing, position)
            for key in earlier:
                if key not in self.tried:
                    self._take(listing, {"id": key}, timezone.now())
            self._save_position(
                listing, {"since": position["next_since"], "access": self._access()}
            )

        return work

    def _access(self) -> list[str]:
        """What decides how much of a record Shopify shows."""
        found = Store.objects.get(pk=NAME)
        reading = ("read_all_orders", "read_customers", "read_products")
        return [found.customer_data, *(scope for scope in reading if scope in found.scopes)]

    def _position(self, listing: Listing) -> Json:
        """`since` is where the pass ends, and `until` how far back it has come."""
        position: Json = self.store.positions.get(listing.name, {})
        access = self._access()
        if not set(access) <= set(position.get("access", ())):
            # Shopify now shows more than it did, so everything is read again.
            position = {"since": None, "access": access}
        return {"until": None, "next_since": _text(timezone.now() - OVERLAP)} | position

    def _save_position(self, listing: Listing, position: Json) -> None:
        self.store.positions[listing.name] = position
        self.store.renew(positions=self.store.positions, report=self.report)
        self.progress(self.report)

    def _pages(self, listing: Listing, position: Json) -> Iterator[tuple[list[Json], datetime]]:
        """Yield each page's new records, with `position` already moved past them."""
        by, query = listing.sorted_by(position), listing.page_query(position)
        size, after, window, in_window = listing.page_size, None, dict(position), 0
        # A new window starts with the records at its edge, which have been read already.
        seen: dict[str, str] = {}
        while True:
            variables = {"first": size, "after": after, "q": listing.search(window)}
            self.client.leave_reserve(self.costs.get(query, 0))
            asked_at = timezone.now()
            try:
                reply = self._ask(query, variables)
            except TooCostly:
                if not (size := size // 2):
                    raise
                continue
            except NoAnswer:
                # One record that Shopify cannot serve spoils its page, so each is asked for alone.
                reply = self._ask(listing.page_query(position, bare=True), variables)
            if reply.cost > self.client.allowance.size * (1 - RESERVE):
                size = max(size // 2, 1)
            page = reply.data["page"]
            times = {record["id"]: record[f"{by}At"] for record in page["nodes"] if record}
            records = [each for each in page["nodes"] if each and each["id"] not in seen]
            position["until"] = min(
                filter(None, [position["until"], *times.values()]), default=None
            )
            yield records, asked_at
            if not page["pageInfo"]["hasNextPage"]:
                return
            seen |= times
            after, in_window = page["pageInfo"]["endCursor"], in_window + size
            cut = listing.precision if in_window < MAX_IN_WINDOW else None
            if position["until"][:cut] != (window["until"] or "")[:cut]:
                after, window, in_window = None, dict(position), 0
                edge = position["until"][: listing.precision]
                seen = {key: at for key, at in seen.items() if at.startswith(edge)}

    def _refused(self, listing: Listing) -> list[str]:
        """The ids of the records that could not be read. Each sync tries some of them again."""
        refused: list[str] = self.store.positions.setdefault(f"refused {listing.name}", [])
        return refused

    def _take(self, listing: Listing, record: Json, asked_at: datetime) -> None:
        key, refused = record["id"], self._refused(listing)
        try:
            if "legacyResourceId" not in record:
                record = self._ask(listing.one_query, {"id": key}).data["record"]
            outcome = self._save(listing, record, asked_at) if record else "unchanged"
        except (InvalidRequest, NeedsPerson, NoAnswer, DataError, IntegrityError) as error:
            outcome = "refused"
            name = record.get("name") or record.get("handle") or key.rpartition("/")[2]
            # The database's own words could quote a customer's details.
            why = "The database refused it." if isinstance(error, DatabaseError) else error
            self._problem(f"{listing.kind} {name}: {why}")
        if key in refused:
            refused.remove(key)
            self.tried.add(key)
        if outcome == "refused":
            refused.append(key)
        self.report[listing.name][outcome] += 1

    def _save(self, listing: Listing, record: Json, asked_at: datetime) -> str:
        if listing.kind == "Order":
            queries.complete_order(record, self._ask)
            return saving.save_order(Snapshot(record, asked_at))
        if listing.kind == "Product":
            queries.VARIANTS.complete(record, self._ask)
            return saving.save_product(record, self.store.currency)
        return saving.save_shop_customer(record)

    def _retire_deleted_products(self) -> None:
        """No list shows a deletion, so once a day we ask whether each product is still there."""
        if self.store.positions.get("products checked") == (today := str(timezone.localdate())):
            return
        on_sale = Product.objects.exclude(platform_id="").filter(variants__available=True)
        ids = list(on_sale.values_list("platform_id", flat=True).distinct())
        for batch in (ids[n : n + 250] for n in range(0, len(ids), 250)):
            found = self._ask(PRODUCTS_EXIST, {"ids": batch}).data["nodes"]
            for key in set(batch) - {each["id"] for each in found if each}:
                saving.retire_product(key)
        self.store.positions["products checked"] = today
        self.store.renew(positions=self.store.positions)

    def _problem(self, text: str) -> None:
        if len(self.report["problems"]) < MAX_PROBLEMS:
            self.report["problems"].append(text)

    def _read_stale_orders(self) -> None:
        now = timezone.now()
        live, recent = Order.objects.filter(platform=NAME), Q(placed_at__gt=now - OPEN_FOR)
        unread = live.filter(fetched_at__lt=now - STALE_AFTER)
        in_sight = unread if "read_all_orders" in self.store.scopes else unread.filter(recent)
        self._read_again(unread.filter(recent, status__in=("unpaid", "paid", "shipped")))
        self._read_again(live.filter(pk__in=refund_details.orders_paid_by_hand(now - OPEN_FOR)))
        self._read_again(in_sight.filter(pk__in=refund_details.orders_with_undated()))

    def _read_again(self, stale: QuerySet[Order]) -> None:
        now = timezone.now()
        for order in stale.order_by("fetched_at")[:STALE_AT_ONCE]:
            self.client.leave_reserve(0)
            if shutting_down.is_set():
                raise Stopped
            try:
                fetching.fetch_order(gid("Order", order.shopify_id))
            except NeedsPerson as error:
                self._problem(str(error))
            # One that is out of sight must not stay at the head of the list.
            stale.filter(pk=order.pk).update(fetched_at=now)
