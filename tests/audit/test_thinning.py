"""Old checkpoints are thinned out, which must neither raise an alarm nor hide a loss."""

import shutil
from pathlib import Path

import pytest

from audit import bundles, exports, keys, log, publishing, sealing, thinning
from audit.health import health
from audit.verification import Verification
from support_agent.review import audit_jobs
from tests.operations.test_hosts import Host
from tests.support.auditing import backup, new_stream, refusal, run, tamper
from tests.support.shop import later


@pytest.fixture
def store(db, settings, monkeypatch):
    """Checkpoints of 1 to 3 entries from one day, and of 4 to 8 from the next."""
    monkeypatch.setattr(thinning, "NEWEST_KEPT", 2)
    with later(days=-1):
        seal(3)
    seal(5)
    return Path(settings.AUDIT_CHECKPOINTS)


def seal(times):
    for _ in range(times):
        new_stream(1)
        sealing.seal()


def sizes():
    return [each.size for each in publishing.listed(1)]


def thin(days=8):
    with later(days=days):
        audit_jobs.verify_if_due()


def test_the_last_of_each_old_day_and_the_newest_stay(store):
    thin()

    assert sizes() == [3, 6, 7, 8]
    assert [entry.content["files"] for entry in log.scan(thinning.THINNED)] == [4]


def test_recent_ones_stay(store):
    thin(days=6)

    assert sizes() == [1, 2, 3, 4, 5, 6, 7, 8]


def test_thinning_is_not_taken_for_a_loss(store):
    thin()
    sealing.seal()

    assert "The audit log verifies" in run("audit_verify")
    assert health().alarm == ""


def test_a_bundle_and_a_copy_of_a_deleted_checkpoint_still_verify(store, tmp_path):
    bundle = exports.evidence_bundle(new_stream(), lambda: b"page")
    (copy := tmp_path / "copy").write_text((proved := publishing.newest()).note)
    seal(4)
    thin()
    assert not publishing.exists(proved)

    assert bundles.verify(bundle, keys.signers()[0].key).checkpoint == proved
    assert "The audit log verifies" in run("audit_verify", "--checkpoint", copy)


def test_a_real_loss_is_still_caught(store):
    thin()
    max(store.rglob("*.txt")).unlink()

    assert "Published checkpoints are missing" in refusal("audit_seal")


def test_a_backup_whose_checkpoint_was_thinned_is_a_rollback_and_can_be_restored(store):
    restore = backup()
    seal(4)
    thin()
    assert 8 not in sizes()
    restore()

    assert "rolled back" in refusal("audit_verify")
    run("audit_seal", "--restored", "Disk failure")
    assert "Sealed entries lost: 4" in run("audit_verify")
    assert health().alarm == ""


def test_a_backup_taken_while_a_checkpoint_was_missing_finds_it_afterwards(store, tmp_path):
    shutil.move(missing := max(store.rglob("*.txt")), tmp_path / "away")
    sealing.seal()
    restore = backup()
    shutil.move(tmp_path / "away", missing)
    seal(4)
    thin()
    assert 1 not in sizes()
    restore()

    run("audit_seal", "--restored", "Disk failure")

    assert "The audit log verifies" in run("audit_verify")


@pytest.mark.any_database
def test_the_commands_restore_backups_from_before_and_after_a_thinning(store, tmp_path):
    run("backup", tmp_path / "before.zip")
    seal(4)
    thin()
    assert 8 not in sizes()
    sealing.seal()
    run("backup", tmp_path / "after.zip")
    shutil.copytree(store, copy := tmp_path / "checkpoints")
    after, before = (Host(tmp_path / name, SUPPORT_AGENT_CHECKPOINTS=str(copy)) for name in "ab")

    after.run("restore", tmp_path / "after.zip")
    assert "The audit log verifies" in after.run("audit_verify")

    before.run("restore", tmp_path / "before.zip")
    assert "rolled back" in before.refuse("audit_verify")
    assert "Sealed entries lost: 5" in before.run("audit_seal", "--restored", "Disk failure")
    assert "The audit log verifies" in before.run("audit_verify")


def test_nothing_goes_while_the_log_does_not_verify(store):
    tamper("UPDATE audit_body SET content = '{}'")
    thin()

    assert len(sizes()) == 8


def test_another_kind_of_storage_is_left_alone(store, settings):
    backend = "django.core.files.storage.FileSystemStorage"
    settings.AUDIT_STORAGE = {**settings.AUDIT_STORAGE, "BACKEND": backend}
    (check := Verification()).run()

    with later(days=8):
        assert thinning.thin_out(check) == 0
    assert len(sizes()) == 8
