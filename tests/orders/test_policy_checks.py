import json
from io import StringIO
from itertools import product
from random import Random

import pytest
from django.core.management import CommandError, call_command

from orders import policies
from orders.backtest import backtest
from orders.models import Product, Variant
from orders.policy.checks import check_rules
from orders.policy.facts import Facts, Item
from orders.policy.format import Conditions, Policy, Rule, parse_policy
from orders.policy.terms import apply_rules
from orders.policy.wording import changes
from orders.shop_words import ShopWords
from tests.support.factories import lines
from tests.support.random_policies import random_policy
from tests.support.shop import add_order, at_once, denial, refund, set_policy

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def shop(db):
    sofa = Product.objects.create(shop_id="Sofa-1", name="Sofa", category="Furniture")
    Variant.objects.create(product=sofa, sku="SOFA", price=100)
    Product.objects.create(shop_id="card", name="Card", category="Gifts", final_sale=True)
    add_order(lines=lines("10", category="Lamps"), customer__tier="Gold")


def rule(when, effects="deny = true", name="A"):
    return f'[[rules]]\nname = "{name}"\nwhen = {{ {when} }}\n{effects}\n'


def warnings(source):
    return [warning.text for warning in check_rules(parse_policy(source), ShopWords())]


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ('category = "furnitur"', "matches nothing. Did you mean “Furniture”?"),
        ('category = ["lamps", "rugs"]', "No product or order has the category “rugs”."),
        ('product = "bed"', "no product with the id “bed”, so the rule matches nothing"),
        ('tier = "silver"', "No customer has the tier “silver”, so the rule matches nothing"),
        ('status = "unpaid"', "An unpaid order is never refunded"),
        ("amount_over = {}", "in no currency"),
        ('product = "sofa-1", category = "lamps"', "none of its products in its categories"),
        ('product = "card", final_sale = false', "its products are all final sale"),
    ],
)
def test_a_rule_that_can_match_nothing_is_warned_of(shop, when, expected):
    [warning] = warnings(rule(when))

    assert expected in warning


@pytest.mark.parametrize(
    "when", ['category = ["LAMPS", "furniture", ""], tier = "gold"', 'product = "SOFA-1"', ""]
)
def test_the_shops_own_words_raise_no_warning(shop, when):
    assert warnings(rule(when)) == []


def test_a_rule_that_loses_only_one_effect_names_it():
    source = rule("", "hold = true") + rule('risk = "low"', "hold = false\nphoto = true", "B")

    assert warnings(source) == [
        "It never gets to “ask for no extra approval”, because that is always decided first by “A”."
    ]


def test_a_rule_is_called_shadowed_exactly_when_no_request_reaches_it(shop):
    random, shadowed = Random(19), 0
    values = {"category": ["lamps", "gifts"], "risk": ["low", "medium", "high"]}
    requests = [
        Facts(currency="USD", reason="other", status="paid", risk=risk, items=(Item(*item),))
        for risk, *item in product(
            values["risk"], ["lamps", "gifts", "x"], [True, False], [1, 6, 11]
        )
    ]

    def conditions():
        words = {
            kind: frozenset(random.sample(choices, random.randint(1, len(choices))))
            for kind, choices in values.items()
            if random.random() < 0.5
        }
        over = random.choice([None, None, {"USD": 5}, {"USD": 10}])
        return Conditions(**words, final_sale=random.choice([None, True, False]), amount_over=over)

    known = ShopWords()
    for _ in range(150):
        policy = Policy(rules=tuple(Rule(str(n), "", conditions(), hold=True) for n in range(5)))
        reached = {r.name for facts in requests for r in apply_rules(facts, policy).fired}
        warned = {warning.rule for warning in check_rules(policy, known)}
        assert warned == set("01234") - reached, policy
        shadowed += len(warned)
    assert shadowed > 50


def test_a_rule_about_a_product_applies_to_that_product_alone(shop):
    set_policy(rule('product = "sofa-1"'))
    add_order(id="sofa", lines=lines("10", sku="SOFA"))

    assert denial("sofa")["rules"] == ["A"]
    assert refund().status == "succeeded"


def test_a_rule_about_a_product_is_backtested(shop):
    set_policy()
    add_order(id="sofa", lines=lines("10", sku="SOFA"))
    refund("sofa")

    [change] = backtest(parse_policy(rule('product = "sofa-1"'))).changes

    assert change.now == "deny"


def test_a_request_logged_without_products_can_still_be_read():
    item = {"category": "", "final_sale": False, "value": 1}
    logged = {"currency": "USD", "reason": "other", "status": "paid", "other_items": []}

    assert Facts.from_json({**logged, "items": [item]}).items[0].product == ""


def test_changes_are_put_in_words(shop):
    old = "window_days = 30\n" + rule("", name="A") + rule("", name="B") + rule("", name="C")
    new = rule("", name="B") + rule('product = "sofa-1"', "fee_percent = 10") + rule("", name="D")

    assert list(map(str, changes(parse_policy(old), parse_policy(new), ShopWords()))) == [
        "Returns · Time to ask for a refund: 30 days from delivery -> No time limit",
        "Rule “C” is removed: Always: refuse the refund.",
        "Rule “A” changes: Always: refuse the refund. -> "
        "When the product is “Sofa (Sofa-1)”: keep a fee of 10%.",
        "Rule “D” is added, as number 3: Always: refuse the refund.",
        "The order of the rules changes: A, B, C -> B, A, D",
    ]


def test_any_policy_can_be_worded_and_checked():
    for seed in range(40):
        policy = parse_policy(random_policy(seed))
        named = {warning.rule for warning in check_rules(policy, ShopWords())}

        assert named <= {rule.name for rule in policy.rules}
        assert changes(policy, policy, ShopWords()) == []
        assert len(changes(Policy(), policy, ShopWords())) >= len(policy.rules) + len(policy.limits)


def test_the_commands_warn_and_only_check_fails(shop, tmp_path):
    file, out, errors = tmp_path / "policy.toml", StringIO(), StringIO()
    file.write_text(rule('category = "furnitur"'))

    with pytest.raises(CommandError, match="see the warnings"):
        call_command("policy", "check", file, stdout=StringIO(), stderr=errors)
    assert policies.active_version() is None
    call_command("policy", "backtest", file, "--json", stdout=out, stderr=errors)
    call_command("policy", "load", file, stdout=StringIO(), stderr=errors)

    assert errors.getvalue().count("Did you mean “Furniture”?") == 3
    assert len(json.loads(out.getvalue())["warnings"]) == 1
    assert policies.active_number() == 1


def test_the_printed_example_passes_its_check_in_an_empty_shop(tmp_path, capsys):
    call_command("policy", "example")
    (tmp_path / "policy.toml").write_text(capsys.readouterr().out)

    call_command("policy", "check", tmp_path / "policy.toml")

    assert capsys.readouterr().out.endswith("The policy is valid.\n")


def test_of_several_who_replace_one_version_at_once_only_one_does():
    set_policy()

    results = at_once(
        [lambda n=n: policies.activate(f"window_days = {n}", replaces=1) for n in range(4)]
    )

    assert sum(isinstance(result, policies.PolicyChanged) for result in results) == 3
    assert policies.active_number() == 2
