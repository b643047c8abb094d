from tests.console.conftest import browser, complaints, visit  # noqa: F401
from tests.orders.conftest import notify, order, post  # noqa: F401
from tests.orders.shopify.conftest import api  # noqa: F401
