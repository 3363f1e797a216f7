"""`python -m autodiff`."""

import sys

from autodiff.cli.main import main

sys.exit(main())
