"""How the command line words an error."""

import sys


def report(error: Exception) -> None:
    """Print the cause on one line of standard error."""
    if isinstance(error, OSError) and error.filename is not None:
        cause = f"{error.filename}: {error.strerror}"
    else:
        cause = " ".join(line.strip() for line in str(error).splitlines())
    print(f"so3uformer: {cause}", file=sys.stderr)
