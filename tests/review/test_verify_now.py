from audit import log, sealing
from audit.health import health
from audit.verification import Verification
from orders.models import Action, Refund
from support_agent.review import audit_jobs, pages
from support_agent.review.models import RunningVerification
from tests.review import histories
from tests.review.test_pages import timeline, words
from tests.review.test_status import alter
from tests.support.auditing import new_stream, run, tamper
from tests.support.shop import later, signed_in

STATUS = "/admin/audit/status/"


def verify_now():
    return signed_in("auditor").post(f"{STATUS}verify/", follow=True)


def verified():
    verify_now()
    audit_jobs.verify_if_due()
    return signed_in("auditor").get(STATUS)


def test_a_worker_does_it_and_the_page_follows(chat, monkeypatch):
    sealing.seal()
    run("audit_verify")
    before, client, shown = health().seal.verified_at, signed_in("auditor"), []
    assert "Verify now" in words(client.get(STATUS))

    assert "waiting for a worker" in words(verify_now())
    assert health().seal.verified_at == before
    save = Verification.save_result

    def look_and_save(check):
        shown.extend([words(client.get(f"{STATUS}progress/")), words(verify_now())])
        save(check)

    monkeypatch.setattr(Verification, "save_result", look_and_save)
    audit_jobs.verify_if_due()

    assert "Verifying: 99%" in shown[0]
    assert "running already" in shown[1]
    assert client.get(f"{STATUS}progress/").status_code == 204
    assert health().seal.verified_at > before
    assert len(list(log.scan("log.verification_requested"))) == 1


def test_a_dead_workers_progress_does_not_block_it(db):
    run("audit_verify")
    RunningVerification.objects.create(done=1, total=4)
    assert audit_jobs.progress().percent == 25

    with later(minutes=11):
        assert "waiting for a worker" in words(verify_now())


def test_a_broken_refund_is_named_and_linked(chat):
    Refund.objects.update(amount=1)

    page = verified()

    assert "Refund A-8821 Maya Chen Entry" in words(page)
    assert f'href="/admin/audit/refunds/{Refund.objects.get().pk}/"' in page.text


def test_a_broken_action_is_named_and_linked(shop):
    made = histories.approved_redirect()
    Action.objects.update(automatic=True)

    page = verified()

    assert "Action A-8821 Maya Chen" in words(page)
    assert f'href="/admin/audit/actions/{made.pk}/"' in page.text


def test_a_broken_entry_is_named_and_linked(chat):
    alter(chat.id)

    page = verified()

    assert "Conversation A-8821 Maya Chen Entry 2: its content was changed" in words(page)
    assert f'href="{timeline(chat.id)}#entry-2"' in page.text


def test_many_faults_are_paged(db):
    stream = new_stream(pages.PER_PAGE + 5)
    tamper("UPDATE audit_body SET content = '{}'")

    assert "1–50 of 55" in words(verified())
    assert f"{timeline(stream)}#entry-55" in signed_in("auditor").get(STATUS, {"page": 2}).text


def test_a_worker_with_nothing_due_only_reads_one_row(db, django_assert_num_queries):
    run("audit_verify")

    with django_assert_num_queries(1) as made:
        audit_jobs.verify_if_due()

    assert made.captured_queries[0]["sql"].startswith("SELECT")
