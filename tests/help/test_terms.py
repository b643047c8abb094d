"""Windows and fees come from the active policy, and never from an article."""

import pytest

from orders import policies
from support_agent.help import terms
from support_agent.help.search import search
from tests.help.sample import texts, titles, write
from tests.support.shop import set_policy


@pytest.mark.parametrize(
    ("sentence", "context", "states"),
    [
        ("You can return items within 14 days.", "", "window"),
        ("We have a 60-day money-back guarantee.", "", "window"),
        ("Send it back within a fortnight.", "", "window"),
        ("Exchanges are accepted for thirty (30) days.", "", "window"),
        ("Orders can be cancelled within 2 hours.", "", "window"),
        ("Gifts can be returned until January 31.", "", "window"),
        ("Refunds are issued for goods returned within 14 days.", "", "window"),
        ("Refunds are only issued within 14 days of purchase.", "", "window"),
        ("Returns must arrive within 14 days.", "", "window"),
        ("We process returns for up to 45 days after you receive your order.", "", "window"),
        ("You have 14 days.", "Returns", "window"),
        ("Tell us within 14 days of delivery.", "Shipping and returns", "window"),
        ("A 15% restocking fee applies.", "", "fee"),
        ("Return shipping costs $5.", "Shipping", "fee"),
        ("Returns are free.", "", "fee"),
        ("The label is £3.", "Returns", "fee"),
        ("A refund takes 5 days to show.", "Returns", ""),
        ("Refunds are processed within 3 business days.", "Returns", ""),
        ("You will be refunded within 10 business days.", "Returns", ""),
        ("Delivery takes 3 to 5 days.", "Shipping and returns", ""),
        ("Shipping costs $5.", "Shipping and returns", ""),
        ("Lamps have a 2-year warranty.", "Returns and warranty", ""),
        ("Feel free to ask about a return.", "", ""),
        ("You can cancel the newsletter at any time.", "", ""),
        ("Noise-cancelling headphones last 30 hours.", "", ""),
        ("You have 14 days to collect it.", "Pickup", ""),
    ],
)
def test_which_sentences_state_terms(sentence, context, states):
    assert terms.stated_in(sentence, context) == states


@pytest.mark.parametrize(
    ("question", "about_terms"),
    [
        ("what's your retrun policy", True),
        ("how long do I have to send it back?", True),
        ("can I cancel my order", True),
        ("Is there a restocking fee?", True),
        ("can I swap it for a larger one", True),
        ("how long does a refund take", False),
        ("cancel my newsletter", False),
        ("what exchange rate do you use", False),
        ("what is your privacy policy", False),
    ],
)
def test_which_questions_ask_for_terms(question, about_terms):
    assert terms.asked_about(question) == about_terms


def test_the_policy_comes_first_and_the_article_loses_its_window_and_fee(db):
    set_policy("window_days = 30")
    write("Use the original box for a return. You have 14 days. It costs $5.", "14-day returns")

    policy, article = search("return policy")

    assert policy.source == "policy"
    assert "within 30 days of delivery" in policy.text
    assert article.text == "Use the original box for a return."
    assert article.title == "Help article"


def test_a_tables_rows_and_a_heading_lose_their_terms_too(db):
    write("## Free returns\n\nUse a box.\n\n| Item | Window |\n|-|-|\n| Shoes | 10 days |")
    assert texts("returns") == ["Use a box."]


def test_a_new_policy_is_quoted_at_once(db):
    set_policy("window_days = 30")
    set_policy("window_days = 45")
    assert "within 45 days" in texts("how long do I have to return something")[0]


def test_without_a_policy_no_terms_are_made_up(db):
    assert search("return policy") == []


def test_the_example_policy_in_words(db):
    policies.activate(policies.example())
    assert texts("can I cancel?") == [
        "You can cancel an order free of charge until it is sent. "
        "You can return or exchange an item within 30 days of delivery. "
        "If an item is faulty, damaged or not what you ordered, we refund it with shipping for 90 "
        "days. Final sale items cannot be returned. Gift cards cannot be refunded. "
        "Gold members have 60 days and pay no restocking fee. "
        "Furniture is refunded once it is back with us, less a 10% restocking fee where one "
        "applies. We do not refund the original shipping when you change your mind. "
        "Pack the goods well, and put the reference in the parcel."
    ]


@pytest.mark.parametrize("when", ['risk = "high"', 'amount_over = { USD = "500.00" }'])
def test_a_rule_about_risk_or_size_is_not_told(db, when):
    rule = f'[[rules]]\nname = "A"\nsays = "Secret."\nwhen = {{ {when} }}\nwindow_days = 3'
    set_policy(rule, limits="")

    [text] = texts("return policy")

    assert "Secret" not in text
    assert "Other terms apply" in text


def test_a_fee_without_a_sentence_is_worded_and_cancelling_is_not_called_free(db):
    set_policy('[[rules]]\nname = "Staff name"\nwhen = { category = "sofas" }\nfee_percent = 20')

    [text] = texts("return policy")

    assert "For sofas, a fee of 20% applies." in text
    assert "free of charge" not in text


def test_of_many_rules_the_one_that_is_asked_about_is_kept(db):
    rule = '[[rules]]\nname = "{0}"\nwhen = {{ category = "{0}" }}\ndeny = true\n'
    set_policy("".join(rule.format(name) for name in (*(f"c{n}" for n in range(80)), "candles")))

    [text] = texts("can I return candles")

    assert "For candles, no refund is given. Other terms apply" in text
    assert len(text) < 1200


def test_how_long_a_refund_takes_is_left_to_the_articles(help_centre):
    set_policy("window_days = 30")
    assert titles("how long does a refund take") == ["Sending something back"]
