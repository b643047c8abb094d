from django.db import models

from orders.models.shop import Customer


class ErasedName(models.Model):
    """A keyed hash of an erased customer's id or email, so that no import brings them back."""

    digest = models.CharField(max_length=64, db_index=True)
    # The blank record that keeps their orders.
    customer = models.ForeignKey(Customer, models.PROTECT, related_name="erased_names")
    at = models.DateTimeField()
