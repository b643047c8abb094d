from support_agent.schedule import Wake
from support_agent.webhooks import processing, sending, tasks

JOBS = [
    Wake(tasks.process_delivery, processing.deliveries_due),
    Wake(tasks.send_event, sending.events_due),
]
