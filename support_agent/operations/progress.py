from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress, SpinnerColumn


@contextmanager
def counting(doing: str) -> Iterator[Callable[[int], None]]:
    """Show a count of rows, in a terminal only."""
    terminal = Console(stderr=True)
    columns = SpinnerColumn(), doing + ": {task.completed:,.0f} rows"
    with Progress(
        *columns, console=terminal, transient=True, disable=not terminal.is_terminal
    ) as bar:
        yield partial(bar.advance, bar.add_task(doing, total=None))
