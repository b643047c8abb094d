"""The shop's records. Each has a key of our own, with the shop's id beside it."""

import re

from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Left

from orders.pseudonyms import PREFIX as ERASED_PREFIX

ID_LENGTH = 200
# The id that an import gives to a customer who has none.
MADE_UP_ID = re.compile("(?:customer|guest)-[0-9a-f]{16}")
# A whole name can be too long for an index.
BY_NAME = Left("name", 100)


class Customer(models.Model):
    shop_id = models.CharField(max_length=ID_LENGTH, unique=True)
    name = models.TextField(blank=True)
    email = models.TextField(blank=True)
    email_key = models.CharField(max_length=1000, blank=True, db_index=True)
    tier = models.TextField(blank=True)
    risk = models.CharField(max_length=10, blank=True)
    created_at = models.DateTimeField(null=True)
    # In the form of `orders.addresses`, or empty.
    address = models.JSONField(default=dict, blank=True, editable=False)
    # The addresses that actions have replaced. An import never brings one of them back.
    former_addresses = models.JSONField(default=list, blank=True, editable=False)
    # The date of the order that these details came from.
    as_of = models.DateTimeField(null=True)
    # By order id, the buyer's name on orders that were matched by email and bear another name.
    # If the email turns out to be shared by many people, this tells whose each order is.
    buyer_names = models.JSONField(default=dict, blank=True, editable=False)
    # The live platform that knows them by `shop_id`, if any.
    platform = models.CharField(max_length=20, blank=True, default="", editable=False)

    class Meta:
        indexes = [models.Index(BY_NAME, "id", name="customers_by_name")]

    def __str__(self) -> str:
        if self.name or self.email:
            return self.name or self.email
        # The ids that an erasure or an import makes up mean nothing to a reader.
        if self.shop_id.startswith(ERASED_PREFIX):
            return "Erased customer"
        return "Guest" if MADE_UP_ID.fullmatch(self.shop_id) else self.shop_id


class SharedEmail(models.Model):
    """An address that orders gave under many names, and that therefore identifies nobody."""

    digest = models.CharField(max_length=64, unique=True)


class Order(models.Model):
    shop_id = models.CharField(max_length=ID_LENGTH, unique=True)
    # The id as people type it: see lookup.number_key.
    number_key = models.CharField(max_length=3 * ID_LENGTH, db_index=True)
    # Shopify's own id, which its API takes. The order's name there, like #1001, is `shop_id`.
    shopify_id = models.CharField(max_length=ID_LENGTH, blank=True, default="")
    customer = models.ForeignKey(Customer, models.PROTECT, related_name="orders")
    currency = models.CharField(max_length=3)
    status = models.CharField(max_length=10)
    risk = models.CharField(max_length=10, blank=True)
    placed_at = models.DateTimeField(null=True, db_index=True)
    shipped_at = models.DateTimeField(null=True)
    delivered_at = models.DateTimeField(null=True)
    updated_at = models.DateTimeField(null=True)
    # In the form of `orders.addresses`, or empty.
    shipping_address = models.JSONField(default=dict)
    # The addresses that actions have replaced. An import never brings one of them back.
    former_addresses = models.JSONField(default=list)
    discount = models.PositiveBigIntegerField(default=0)
    tax = models.PositiveBigIntegerField(default=0)
    taxes_included = models.BooleanField(default=False)
    shipping = models.PositiveBigIntegerField(default=0)
    shipping_reserved = models.PositiveBigIntegerField(default=0)
    # What does not add up in the shop's export, if anything. It holds the order's refunds.
    discrepancy = models.TextField(blank=True, default="")
    # A hash of the imported document, so that an unchanged order is skipped quickly.
    digest = models.CharField(max_length=64, blank=True)
    # The live platform that it is read from, if any, and when that was last asked for it.
    platform = models.CharField(max_length=20, blank=True, default="")
    fetched_at = models.DateTimeField(null=True)
    # The rest come only from a platform.
    tags = models.JSONField(default=list)
    test = models.BooleanField(default=False)
    # The part of its refunds made elsewhere whose items are known, and have been taken off here.
    refunded_for_items = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(shipping_reserved__lte=F("shipping")), name="shipping_refunded_once"
            ),
            models.UniqueConstraint(
                fields=["shopify_id"], condition=~Q(shopify_id=""), name="shopify_order_once"
            ),
        ]

    def __str__(self) -> str:
        return self.shop_id


class Shipment(models.Model):
    class Status(models.TextChoices):
        PENDING = "pending", "Not sent yet"
        IN_TRANSIT = "in_transit", "On its way"
        DELIVERED = "delivered", "Delivered"
        FAILED = "failed", "Delivery failed"

    order = models.ForeignKey(Order, models.PROTECT, related_name="shipments", db_index=False)
    shop_id = models.CharField(max_length=ID_LENGTH)
    carrier = models.TextField(blank=True)
    tracking_number = models.TextField(blank=True)
    tracking_url = models.TextField(blank=True)
    status = models.CharField(max_length=10, choices=Status)
    shipped_at = models.DateTimeField(null=True)
    expected_at = models.DateTimeField(null=True)
    delivered_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["order", "shop_id"], name="shipment_id_once")
        ]


class Line(models.Model):
    order = models.ForeignKey(Order, models.PROTECT, related_name="lines", db_index=False)
    shop_id = models.CharField(max_length=ID_LENGTH)
    # Its id on the order's live platform, if there is one.
    platform_id = models.CharField(max_length=ID_LENGTH, blank=True, default="")
    name = models.TextField()
    sku = models.TextField(blank=True)
    # The shop's id of the variant.
    variant_id = models.CharField(max_length=ID_LENGTH, blank=True, default="")
    options = models.JSONField(default=dict)
    category = models.TextField(blank=True)
    final_sale = models.BooleanField(default=False)
    # Zero if the shop removed the line, but a rejected or failed refund still refers to it.
    quantity = models.PositiveIntegerField()
    # Units that an order edit removed or added without payment, or that a live platform has
    # refunded. They take no discount or tax.
    unpaid_quantity = models.PositiveIntegerField(default=0)
    # The shop's export suggests that an edit removed the line, but its totals still count it.
    maybe_removed = models.BooleanField(default=False)
    unit_price = models.PositiveBigIntegerField()
    discount = models.PositiveBigIntegerField(default=0)
    tax = models.PositiveBigIntegerField(default=0)
    # Units that refunds and exchanges have taken, or are waiting to take.
    quantity_reserved = models.PositiveIntegerField(default=0)
    # Set on a line that an exchange added: the line whose units it took the place of.
    replaces = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    # On such a line, what it took over of the money paid. `tax` is the tax within that.
    paid = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["order", "shop_id"], name="line_id_once"),
            models.CheckConstraint(
                condition=Q(quantity_reserved__lte=F("quantity")), name="unit_refunded_once"
            ),
        ]


class Payments(models.QuerySet["Payment"]):
    def all_in_sandbox(self, **filters: object) -> bool:
        """Whether there are such payments, and all of them are sample data."""
        gateways = self.filter(**filters).order_by().values_list("gateway", flat=True).distinct()
        return list(gateways) == [Payment.Gateway.SANDBOX]


class Payment(models.Model):
    class Gateway(models.TextChoices):
        STRIPE = "stripe"
        SANDBOX = "sandbox"
        MANUAL = "manual"
        SHOPIFY = "shopify"

    order = models.ForeignKey(Order, models.PROTECT, related_name="payments", db_index=False)
    shop_id = models.CharField(max_length=ID_LENGTH)
    gateway = models.CharField(max_length=20, choices=Gateway)
    method = models.TextField(blank=True)
    amount = models.PositiveBigIntegerField()
    # Whether the shop calls it disputed. Disputes that the gateway reports have rows of their own.
    disputed = models.BooleanField(default=False)
    # When the shop last said so. Only a copy with a later date ends the dispute.
    disputed_at = models.DateTimeField(null=True)
    # Our refunds and fees, paid or still held.
    reserved = models.PositiveBigIntegerField(default=0)
    # The total refunded according to the shop, where it gives a sum and no list.
    shop_total = models.PositiveBigIntegerField(default=0)
    # The part of that total which cannot be our own refunds.
    shop_total_not_ours = models.PositiveBigIntegerField(default=0)
    # The highest total that the gateway's own list of refunds has accounted for.
    shop_total_explained = models.PositiveBigIntegerField(default=0)
    # What the gateway says that it collected, if that is less than `amount`.
    captured = models.PositiveBigIntegerField(null=True)
    # The part that was never captured, if the gateway lists that as a refund.
    released = models.PositiveBigIntegerField(default=0)
    # Staff recorded it for an exchange. It is no part of the shop's own copy of the order.
    for_exchange = models.BooleanField(default=False)

    objects = Payments.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["order", "shop_id"], name="payment_id_once"),
            # Manual payments have no gateway to hand out ids, so "1" may recur across orders.
            models.UniqueConstraint(
                fields=["gateway", "shop_id"],
                condition=~Q(gateway="manual"),
                name="gateway_payment_once",
            ),
            models.CheckConstraint(
                condition=Q(reserved__lte=F("amount")), name="never_more_than_paid"
            ),
        ]
        indexes = [models.Index(fields=["gateway", "shop_id"])]


class OutsideRefund(models.Model):
    """A refund that the shop or the gateway lists. If its id is one of ours, it is not counted."""

    payment = models.ForeignKey(
        Payment, models.CASCADE, related_name="outside_refunds", db_index=False
    )
    gateway_id = models.CharField(max_length=255)
    amount = models.PositiveBigIntegerField()
    # It moved no money: it failed, or only released what was never captured.
    failed = models.BooleanField(default=False)
    # Set if the gateway listed it. An import then cannot change it.
    from_gateway = models.BooleanField(default=False)
    # When Stripe or Shopify says that it was made. An import gives no date.
    made_at = models.DateTimeField(null=True, db_index=True)
    # The rest come only from Shopify: how much of it is store credit, and what it was for.
    credit = models.PositiveBigIntegerField(default=0, db_default=0)
    items = models.BigIntegerField(null=True)
    tax = models.BigIntegerField(null=True)
    shipping = models.BigIntegerField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["payment", "gateway_id"], name="outside_refund_once")
        ]


class Dispute(models.Model):
    payment = models.ForeignKey(Payment, models.CASCADE, related_name="disputes", db_index=False)
    gateway_id = models.CharField(max_length=255)
    status = models.CharField(max_length=50)
    # Open, or closed with the money gone.
    blocks_refunds = models.BooleanField()
    # It is no chargeback, and the gateway still takes refunds. An approver may send one.
    refundable = models.BooleanField(default=False)
    as_of = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["payment", "gateway_id"], name="dispute_once")
        ]
