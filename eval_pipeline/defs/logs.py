"""Messages for whoever started the run."""

import sys

from eval_pipeline.defs.resources import Context
from eval_pipeline.reporting.text import printable


def tell(context: Context, message: str) -> None:
    """The CLI hides Dagster's own log, so this goes to the terminal as well."""
    context.log.info(printable(message))
    print(printable(message), file=sys.stderr)
