"""Run the command line as ``python -m camoloop``."""

from .cli.main import main

raise SystemExit(main())
