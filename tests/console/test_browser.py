import re
import threading

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from orders.models import Refund
from support_agent.conversations import staff_actions
from support_agent.conversations.models import Conversation, Run
from tests.support.factories import LineFactory, days_ago, lines
from tests.support.messages_api import Fails, Says, text, thinking, use
from tests.support.shop import Chat, add_order, denial, refund, set_policy, user, work

ORDER = {"order_id": "A-8821"}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def say(page, words):
    page.locator("textarea[name=text]").fill(words)
    page.keyboard.press("Enter")


@pytest.mark.any_database
def test_from_chat_to_refund(product, visit):
    set_policy()
    add_order()
    product.serve()
    page = visit("staff")
    page.get_by_label("Customer").fill("U-117")
    page.get_by_label("Message").fill("I want to return the headphones I bought last week")
    button(page, "Send").dblclick()

    expect(page.locator(".together .call.ok")).to_have_count(3)
    page.get_by_text("Looked up order A-8821").click()
    expect(page.locator("#context")).to_contain_text("Still refundable$79.00")
    say(page, "yes")
    expect(page.locator("[data-refund=succeeded]")).to_contain_text("sandbox, moves no money")
    expect(page.locator("#context")).to_contain_text("Still refundable$0.00")
    expect(page.locator("details[open]")).to_contain_text('"line_id": "1"')
    expect(page.locator(".item.reply").last).to_contain_text("has been paid")
    button(page, "Copy").last.click()
    assert "has been paid" in page.evaluate("navigator.clipboard.readText()")
    assert (Conversation.objects.count(), Refund.objects.count()) == (1, 1)


@pytest.mark.any_database
def test_a_hold_is_approved_by_keyboard_by_a_second_person(product, visit):
    order = add_order()
    product.serve()
    staff = visit("staff", f"/orders/{order.pk}/refund")
    staff.get_by_label("Wireless headphones").fill("1")
    expect(staff.locator("#quote")).to_contain_text("$79.00")
    button(staff, "Ask for approval").click()
    expect(staff.locator("[data-refund=needs_approval]")).to_be_visible()

    approver = visit("approver", "/approvals")
    approver.keyboard.type("cLooks right")
    for key in ("Escape", "a", "Enter"):
        approver.keyboard.press(key)
    expect(approver.get_by_text("Nothing is waiting for approval")).to_be_visible()
    expect(staff.locator("[data-refund=succeeded]")).to_contain_text(
        "Approved by approver: Looks right"
    )


@pytest.mark.any_database
def test_a_hand_off_arrives_live_and_is_taken_over(product, visit):
    chat = Chat(add_order().customer, channel="console")
    product.serve()
    page = visit("staff", "/?queue=person")
    chat.say("Let me talk to a person about A-8821")
    expect(page.locator("#queue-person b")).to_have_text("1")
    page.locator(".row").click()
    expect(page.locator("#needs-person")).to_contain_text("asked for a person")
    expect(page.locator("#about-order")).to_contain_text("A-8821")

    button(page, "Take over").click()
    expect(page.locator("#taken")).to_be_visible()
    say(page, "Where is A-8821?")
    expect(page.locator(".item.message")).to_have_count(2)
    assert Run.objects.filter(due_at__isnull=False).count() == 0
    button(page, "Hand back").click()
    expect(page.locator("#taken")).to_have_count(0)
    say(page, "Where is A-8821?")
    expect(page.locator(".item.reply").last).to_contain_text("was delivered")
    expect(page.locator(".item.reply")).to_have_count(2)


@pytest.mark.postgresql
def test_a_reload_mid_stream_loses_and_doubles_nothing_across_processes(
    product, visit, claude, redis_url
):
    chat, gate = Chat(add_order().customer, channel="console"), threading.Event()
    claude.will(
        [thinking("Check first."), use("get_order", ORDER)],
        Says([text("First half|later part.")], gate=gate),
    )
    product.env["CELERY_BROKER_URL"] = redis_url
    product.serve()
    page = visit("staff", f"/conversations/{chat.id}")
    say(page, "Where is it?")
    expect(page.locator("#activity")).to_contain_text("No worker is running")

    product.start("worker")
    expect(page.locator(".draft")).to_have_text("First half|")
    page.reload()
    expect(page.locator(".draft")).to_have_text("First half|")
    gate.set()

    expect(page.locator(".item.reply .prose")).to_have_text(["First half|later part."])
    expect(page.locator(".draft")).to_have_count(0)
    expect(page.locator(".item.message")).to_have_count(1)
    expect(page.get_by_text("Check first.")).to_be_hidden()
    page.get_by_text("Reasoning").click()
    expect(page.get_by_text("Check first.")).to_be_visible()


@pytest.mark.any_database
def test_a_turn_is_stopped_and_tried_again(product, visit, claude):
    gate = threading.Event()
    claude.will(
        Says([text("Never finished")], gate=gate), Fails(401, "authentication_error"), "Here I am"
    )
    product.serve()
    page = visit("staff", f"/conversations/{Chat(channel='console').id}")
    say(page, "Hello")
    expect(page.locator(".draft")).to_be_visible()
    button(page, "Stop").click()
    expect(page.locator("#needs-person")).to_contain_text("staff stopped the agent")
    gate.set()
    button(page, "Try again").click()
    expect(page.locator("#needs-person")).to_contain_text("ANTHROPIC_API_KEY")
    button(page, "Try again").click()
    expect(page.locator(".item.reply .prose")).to_have_text(["Here I am"])


@pytest.mark.any_database
def test_a_draft_survives_a_failed_send_and_a_composition(product, visit, complaints):
    server = product.serve()
    page = visit("staff", f"/conversations/{Chat(channel='console').id}")
    box = page.locator("textarea")
    box.fill("こんにちは")
    sends = []
    page.on("request", lambda request: request.method == "POST" and sends.append(request))
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})

    server.kill()
    server.wait()
    box.press("Enter")
    expect(page.locator("[data-error]")).to_contain_text("Your text is kept")
    assert len(sends) == 1

    # The page that stayed open finds the new server by itself.
    product.serve(product.port)
    staff_actions.add_note(Conversation.objects.get().pk, "Back again", by=user(), nonce=Run().turn)
    expect(page.locator(".item.note")).to_contain_text("Back again")
    page.reload()
    complaints.clear()
    expect(box).to_have_value("こんにちは")
    box.press("Enter")
    expect(page.locator(".item.message .bubble")).to_have_text(["こんにちは"])
    expect(box).to_have_value("")


@pytest.mark.any_database
def test_hostile_text_stays_text(product, visit, claude):
    hostile = '"><img src=/x onerror=alert(1)><b id=boo hx-get=/x hx-trigger=load>{{7*7}}'
    order = add_order(customer__name=hostile, lines=[LineFactory(name=hostile)])
    held, chat = refund(everything=True, note=hostile), Chat(order.customer)
    links = "[a](javascript:alert(1)) [b](JaVaScRiPt:x) [c](data:text/html,x) "
    links += "![d](/tracker.png) **bold**"
    claude.will(
        [thinking(hostile), use("find_orders", {"query": hostile})], f"{hostile}\n\n{links}"
    )
    chat.say(hostile)
    product.serve()

    page = visit("admin", f"/conversations/{chat.id}")
    expect(page.locator(".item.message .bubble")).to_have_text(hostile)
    expect(page.locator(".prose strong")).to_have_text("bold")
    expect(page.locator(".prose :is(a, img)")).to_have_count(0)
    paths = [
        "/",
        "/approvals",
        f"/refunds/{held.pk}",
        f"/orders/{order.pk}",
        "/orders",
        "/customers",
    ]
    for path in [f"/conversations/{chat.id}", *paths]:
        page.goto(path)
        expect(page.locator("main")).to_contain_text(hostile)
        expect(page.locator("main :is(img, #boo)")).to_have_count(0)


@pytest.mark.any_database
def test_a_large_count_stays_on_one_line_and_the_bars_end_together(product, visit):
    set_policy()
    add_order(lines=lines("1", "2"))
    refund(units={"1": 1}, reason="damaged")
    refund(units={"2": 1}, reason="other")
    product.serve()
    page = visit("admin")
    page.goto("/overview")

    figures = page.locator(".bars a").filter(has_text=re.compile("Damaged|Other"))
    expect(figures.locator("b")).to_have_text(["1", "1"])
    # A million refunds would take too long to make, and only the layout is in question.
    figures.locator("b").first.evaluate("count => count.textContent = '1,234,567'")
    large, small = (figure.bounding_box() for figure in figures.locator("b").all())
    assert large["height"] == small["height"]
    assert large["x"] == small["x"]


@pytest.mark.any_database
def test_a_phone_shows_the_current_section_and_tabs_first_to_the_skip_link(product, visit):
    product.serve()
    page = visit("admin")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/setup")

    expect(page.locator("#to-setup a")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_focused()


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark")])
@pytest.mark.any_database
def test_no_page_has_a_serious_accessibility_fault_or_scrolls_sideways(
    product, visit, width, scheme
):
    set_policy("window_days = 30", '[limits.USD]\nautomatic = "100"')
    order = add_order(lines=lines("10", "200", "5"), gateway="manual")
    add_order(id="late", delivered_at=days_ago(40))
    chat = Chat(order.customer)
    for words in ("Refund line 1 of A-8821", "yes", "I want a human", "Refund line 3 of A-8821"):
        chat.say(words)
    staff_actions.add_note(chat.id, "Called them", by=user(), nonce=chat.id)
    manual = Refund.objects.get()
    refund(units={"2": 1})
    denial("late")
    work()
    product.serve()
    page = visit("admin")
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=scheme)

    found = []
    for path in [
        *("/", "/conversations/new", f"/conversations/{chat.id}", "/approvals", "/overview"),
        *("/refunds", "/refunds/attention", "/refunds/denied", f"/refunds/{manual.pk}", "/policy"),
        *("/orders", f"/orders/{order.pk}", f"/orders/{order.pk}/refund", "/password", "/sign-in"),
        *("/customers", f"/customers/{order.customer_id}", "/shop", "/saved-replies"),
        *("/admin/webhooks/delivery/", f"/admin/orders/customer/{order.customer_id}/change/"),
    ]:
        page.goto(path)
        for violation in Axe().run(page).response["violations"]:
            if violation["impact"] in ("serious", "critical"):
                found.append((path, violation["id"], violation["nodes"][0]["target"]))
        overflowing = (
            "[...document.querySelectorAll('html, main, .table')]"
            ".some(e => e.scrollWidth > e.clientWidth)"
        )
        if page.evaluate(overflowing):
            found.append((path, "scrolls sideways"))
    assert found == []
