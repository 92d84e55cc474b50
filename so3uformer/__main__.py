"""`python -m so3uformer`, which is also how `torchrun -m so3uformer train ...` starts each process."""

import sys

from .cli import main

sys.exit(main())
