from support_agent.operations import tallies
from support_agent.schedule import Every

JOBS = [Every(tallies.FLUSH_SECONDS, tallies.flush)]
