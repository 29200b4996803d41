"""The `gcnkit` command. Libraries are imported inside the commands, so that help is instant."""

import sys
import warnings

from gcnkit.cli.commands import app
from gcnkit.errors import DataWarning, InputError

_INTERRUPTED = 130


def main() -> None:
    """Run a command. What the user can mend is reported in one message, without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda **_: None)(errors="backslashreplace")
    warnings.simplefilter("ignore", DataWarning)  # each is printed among the notes instead
    try:
        app(prog_name="gcnkit")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: this machine ran out of memory. {error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
