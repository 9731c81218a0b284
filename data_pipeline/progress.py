"""Progress bars, shown only on a terminal and gone when the work ends."""

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn


def progress_bars(*columns: ProgressColumn) -> Progress:
    """Bars on standard error, each with its description before it and `columns` after."""
    console = Console(stderr=True)
    return Progress(
        "{task.description}",
        BarColumn(),
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
