from support_agent.celery import app
from support_agent.webhooks import processing, sending


@app.task
def process_delivery(delivery_id: int) -> None:
    processing.process(delivery_id)


@app.task
def send_event(event_id: int) -> None:
    sending.send(event_id)
