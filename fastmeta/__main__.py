"""The process of the ``fastmeta`` command."""

import gc


def run() -> int:
    # Imports make many objects and no garbage: collecting takes a fifth of a short command.
    gc.set_threshold(500_000)
    from fastmeta.cli import main

    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    raise SystemExit(run())
