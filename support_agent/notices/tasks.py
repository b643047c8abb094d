from support_agent.celery import app
from support_agent.notices import slack


@app.task
def post_to_slack(post_id: int) -> None:
    slack.post_due()
