"""Model-written articles and questions. docs/help.md gives the results on them."""

from support_agent.demo import articles as demo
from support_agent.help import articles
from support_agent.help.models import Article
from support_agent.help.search import search

ARTICLES = demo.ARTICLES | {
    "Your account": """
## Forgotten password
Choose "Forgot password" on the sign-in page, and we will email you a link to reset it.

## Newsletter
To unsubscribe from the newsletter, use the link at the bottom of any of our emails.

## Deleting your account
Write to us, and we will delete your account and personal data within a month.
""",
    "Contact and opening hours": """
Our phone line is open Monday to Friday, from 9 to 5. The number is 555 0100.

Our store is located at 12 Mill Lane, Portland. It is open on Saturday too, and closed on Sunday.
""",
    "Sizes": """
Our jackets run small, so choose one size up.

| Size | Chest |
| --- | --- |
| Medium | 96 cm |
| Large | 104 cm |
""",
    "Discount codes": """
Enter your code at the checkout. Two codes cannot be combined.

Students get 10% off with a valid student ID.
""",
    "Customs and duties": "Orders from abroad may be charged customs duties or import tax.",
    "Gift wrapping": "We can wrap any item and add a handwritten note, for $4.",
}
# Each question, with words of the passage that answers it.
ANSWERABLE = {
    "do you guys ship to Canada?": "Canada",
    "how long does delivery take": "3 to 5",
    "Hi! Quick question, how much is shipping?": "price of shipping",
    "do u deliver to the united kingdom": "We ship to",
    "what does postage cost": "price of shipping",
    "do you ship internationally": "international",
    "how long does shiping take to the UK": "7 to 10",
    "which countries do you deliver to?": "We ship to",
    "Do you ship to Germany?": "other countries",
    "can I pay with paypal": "PayPal",
    "what paymnet methods do you take?": "Visa",
    "do you take amex": "American Express",
    "when will you charge my card": "place the order",
    "are debit cards ok": "debit",
    "how long does a refund take to show up?": "5 working days",
    "is there a warrenty on electronics?": "two-year",
    "does the guarantee cover accidents": "accidents",
    "how long is the warranty on the kettle": "two-year",
    "can the skillet go in the dishwasher": "dishwasher",
    "how do I clean my wool blanket?": "wool cycle",
    "I forgot my pasword": "reset",
    "how do i unsubscribe": "unsubscribe",
    "please tell me how to delete my account": "delete your",
    "I can't log in": "reset",
    "what are your opening hours": "9 to 5",
    "whats your phone number": "555",
    "are you open on sundays?": "Sunday",
    "where is your shop": "Mill Lane",
    "do the jackets run small or large": "run small",
    "is there a size chart": "96 cm",
    "where do I enter a promo code": "Enter your code",
    "any student discount?": "Students",
    "will I have to pay customs": "customs duties",
    "can you gift wrap it": "wrap any",
    "My sister's birthday is next week and I'd love to surprise her, do you do gift wrapping?": (
        "wrap any"
    ),
}
UNANSWERABLE = (
    "do you sell gift cards",
    "can I pay in bitcoin",
    "do you price match",
    "are you hiring?",
    "is the blanket made in Portugal",
    "do you have a loyalty programme",
    "is there parking at the store",
    "can I get an invoice with my VAT number",
    "do you offer wholesale prices",
    "is your packaging recyclable",
    "what's the weather like in Canada",
    "my card was stolen",
    "does the lamp come with a bulb",
    "is the jacket waterproof",
    "do you have an app for my phone",
    "can I change the email on my account",
    "who owns the company",
    "when will the grinder be back in stock",
    "do you assemble furniture on delivery",
    "what is the exchange rate",
    "can I pay in instalments",
    "tell me a joke",
    "hello, how are you?",
    "is shipping carbon neutral",
    "my discount code does not work",
)


def write(body, title="Article", **fields):
    articles.save(article := Article(title=title, body=body, **fields))
    return article


def titles(query):
    return [found.title for found in search(query)]


def texts(query):
    return [found.text for found in search(query)]
