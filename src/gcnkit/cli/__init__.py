"""The `gcnkit` command. Libraries are imported inside the commands, so that help is instant."""

import atexit
import gc
import sys
import warnings

from gcnkit.cli.commands import app
from gcnkit.errors import DataWarning, InputError

_INTERRUPTED, _YOUNG_OBJECTS = 130, 200_000


def main() -> None:
    """Run a command. What the user can mend is reported in one message, without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda **_: None)(errors="backslashreplace")
    warnings.simplefilter("ignore", DataWarning)  # each is printed among the notes instead
    # Imports make a million lasting objects, which the collector would go over again and again.
    thresholds = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        app(prog_name="gcnkit")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: this machine ran out of memory. {error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    finally:
        gc.set_threshold(*thresholds)
        atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # whose bindings would report each object as a leak
        gc.freeze()
