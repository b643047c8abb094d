"""The sample shop's help articles."""

from support_agent.help import articles
from support_agent.help.models import Article

ARTICLES = {
    "Shipping and delivery": """
## Where do you ship?
We ship to the United States, Canada and the United Kingdom. We do not ship to other countries.

## How long does delivery take?
Delivery takes 3 to 5 working days in the United States, and 7 to 10 days for international orders.

## How much does shipping cost?
The checkout shows the price of shipping before you pay. It depends on the parcel's weight.
""",
    "Paying": """
## Which payment methods do you accept?
We accept Visa, Mastercard and American Express credit and debit cards, and PayPal.

## When is my card charged?
Your card is charged when you place the order.
""",
    "Sending something back": """
Ask us in the chat, and we will tell you what you get back before anything is done.
You have 30 days to return an item.

## How long does a refund take?
A refund takes up to 5 working days to show on your statement.
""",
    "Warranty": """
Electronics and kitchen appliances have a two-year warranty. It covers faults, but not accidents.
""",
    "Caring for your things": """
## Cast iron skillet
Wash it by hand, dry it at once and rub in a little oil. It is not dishwasher safe.

## Wool blanket
Wash it cold on a wool cycle, and dry it flat.
""",
}


def load_articles() -> None:
    for title, body in ARTICLES.items():
        articles.save(Article(title=title, body=body.strip()))
