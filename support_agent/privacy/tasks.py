from support_agent.celery import app
from support_agent.privacy import follow_ups, retention


@app.task
def erase_old_content() -> None:
    retention.erase_old_content()


@app.task
def follow_up(erasure_id: int) -> None:
    follow_ups.follow_up(erasure_id)
